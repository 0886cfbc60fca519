"""Crops, resizes and flips, which the geometric operations come down to."""

from dataclasses import dataclass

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
        if not (self.padding or self.fill):
            return image.crop((self.left, self.top, self.left + self.width, self.top + self.height))
        colour = list(self.fill.to_bytes(3, "little"))[: len(image.mode)]
        return Image.fromarray(self._cut(np.asarray(image), colour))

    def on_mask(self, mask: Array) -> Array:
        return self._cut(mask, 0)

    def _cut(self, pixels: Array, fill: ArrayLike) -> Array:
        for axis, (start, length) in enumerate([(self.top, self.height), (self.left, self.width)]):
            indices = np.arange(pixels.shape[axis])
            before, after = max(-start, 0), max(start + length - len(indices), 0)
            outside = {} if self.padding else {"constant_values": -1}
            indices = np.pad(indices, (before, after), PADDINGS[self.padding], **outside)  # type: ignore[call-overload]
            pixels = pixels.take(indices := indices[start + before :][:length], axis)
            pixels.swapaxes(0, axis)[indices < 0] = fill
        return pixels

    def on_boxes(self, corners: Array, extent: Ints) -> tuple[Array, Ints]:
        after = np.array([self.width, self.height])
        return (corners.clip(0, extent) - (self.left, self.top)).clip(0, after), after


@dataclass
class Resizing(Instruction, number=1):
    height: int
    width: int
    filter: int = 0  # Pillow's

    def on_pixels(self, image: Image.Image) -> Image.Image:
        return image.resize((self.width, self.height), self.filter)

    def on_mask(self, mask: Array) -> Array:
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


@dataclass
class Flipping(Instruction, number=2):
    upside_down: int
    mirrored: int

    def on_pixels(self, image: Image.Image) -> Image.Image:
        image = image.transpose(Image.Transpose.FLIP_TOP_BOTTOM) if self.upside_down else image
        return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if self.mirrored else image

    def on_mask(self, mask: Array) -> Array:
        return mask[:: -1 if self.upside_down else 1, :: -1 if self.mirrored else 1]

    def on_boxes(self, corners: Array, extent: Ints) -> tuple[Array, Ints]:
        return np.where([self.mirrored, self.upside_down], extent - corners[::-1], corners), extent


def crop(
    program: Program, corners: Array, sizes: ArrayLike, padding: str = "constant", fill: int = 0
) -> None:
    program.sizes = np.broadcast_to(sizes, program.sizes.shape)
    program.add(Cropping, *corners.T, *program.sizes.T, PADDINGS.index(padding), fill)


def resize(program: Program, sizes: ArrayLike, filter: str) -> None:
    program.sizes = np.broadcast_to(sizes, program.sizes.shape)
    program.add(Resizing, *program.sizes.T, Image.Resampling[filter.upper()])
