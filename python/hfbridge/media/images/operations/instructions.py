"""Crops, resizes and flips, which the geometric operations come down to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ....support.arrays import Array, Ints
from ..program import Instruction, Program

PADDINGS = ("constant", "edge", "reflect", "symmetric")


@dataclass
class Cropping(Instruction, number=0):
    """What lies outside the image is padding."""

    top: int
    left: int
    height: int
    width: int
    padding: int  # an index into `PADDINGS`
    fill: int  # 0xBBGGRR

    def on_pixels(self, image: Image.Image) -> Image.Image:
        if self.padding:
            padded = image.crop((0, 0, self.width, self.height))  # for its mode and palette
            padded.frombytes(Image.fromarray(self.on_mask(np.asarray(image), 0)).tobytes())
            return padded
        right, bottom = self.left + self.width, self.top + self.height
        cropped = image.crop((self.left, self.top, right, bottom))
        if self.fill:
            # Pasting the colour itself would put it in both bytes of a 16-bit pixel.
            cropped.paste(Image.new(image.mode, cropped.size, colour_for(image, self.fill)))
            cropped.paste(image, (-self.left, -self.top))
        return cropped

    def on_mask(self, mask: Array, fill: int) -> Array:
        for axis, (start, length) in enumerate([(self.top, self.height), (self.left, self.width)]):
            indices = np.arange(mask.shape[axis])
            before, after = max(-start, 0), max(start + length - len(indices), 0)
            outside = {} if self.padding else {"constant_values": -1}
            indices = np.pad(indices, (before, after), PADDINGS[self.padding], **outside)  # type: ignore[call-overload]
            mask = mask.take(indices := indices[start + before :][:length], axis)
            mask.swapaxes(0, axis)[indices < 0] = fill
        return mask

    def on_boxes(self, corners: Array, extent: Ints) -> tuple[Array, Ints]:
        after = np.array([self.width, self.height])
        return (corners.clip(0, extent) - (self.left, self.top)).clip(0, after), after

    def scaled(self, down: float, across: float) -> Self:
        top, height = round(self.top * down), max(round(self.height * down), 1)
        left, width = round(self.left * across), max(round(self.width * across), 1)
        return replace(self, top=top, left=left, height=height, width=width)


@dataclass
class Resizing(Instruction, number=1):
    height: int
    width: int
    filter: int = 0  # Pillow's

    def on_pixels(self, image: Image.Image) -> Image.Image:
        return image.resize((self.width, self.height), self.filter)

    def on_mask(self, mask: Array, fill: int) -> Array:
        """The pixels that Pillow picks. It sums its steps, which rounds unlike a product."""
        for axis, after in enumerate((self.height, self.width)):
            if (before := mask.shape[axis]) != after:
                steps = np.full(after, before / after)
                steps[0] /= 2
                mask = mask.take(np.minimum(steps.cumsum().astype(np.int64), before - 1), axis)
        return mask

    def on_boxes(self, corners: Array, extent: Ints) -> tuple[Array, Ints]:
        after = np.array([self.width, self.height])
        return corners * after / extent, after

    def scaled(self, down: float, across: float) -> Self:
        height, width = max(round(self.height * down), 1), max(round(self.width * across), 1)
        return replace(self, height=height, width=width)


@dataclass
class Flipping(Instruction, number=2):
    upside_down: int
    mirrored: int

    def on_pixels(self, image: Image.Image) -> Image.Image:
        image = image.transpose(Image.Transpose.FLIP_TOP_BOTTOM) if self.upside_down else image
        return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if self.mirrored else image

    def on_mask(self, mask: Array, fill: int) -> Array:
        return mask[:: -1 if self.upside_down else 1, :: -1 if self.mirrored else 1]

    def on_boxes(self, corners: Array, extent: Ints) -> tuple[Array, Ints]:
        return np.where([self.mirrored, self.upside_down], extent - corners[::-1], corners), extent

    def scaled(self, down: float, across: float) -> Self:
        return self


def packed(colour: Sequence[int]) -> int:
    return int.from_bytes(colour, "little")


def colour_for(image: Image.Image, fill: int) -> tuple[int, ...] | int:
    red, green, blue = fill.to_bytes(3, "little")
    bands = len(image.getbands())
    return red if bands == 1 else (red, green, blue, red)[:bands]


def crop(
    program: Program,
    corners: Array,
    sizes: ArrayLike,
    padding: str = "constant",
    fill: Sequence[int] = (0, 0, 0),
) -> None:
    outside: Any = (corners < 0) | (corners + np.asarray(sizes) > program.sizes)
    if padding == "constant" and outside.any():
        program.is_padded = True
        if program.is_normalized:  # torchvision pads with 0 there, which no byte becomes
            program.refuse(outside.any(1), "would be padded after Normalize; put the crop first")
    program.sizes = sizes
    program.add(Cropping, *corners.T, *program.sizes.T, PADDINGS.index(padding), packed(fill))


def resize(program: Program, sizes: ArrayLike, filter: str) -> None:
    program.sizes = sizes
    heights, widths = program.sizes.T
    program.refuse(heights * widths > program.limit, f"is over max_pixels={program.limit:,}")
    program.add(Resizing, heights, widths, Image.Resampling[filter.upper()])
