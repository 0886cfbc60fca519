"""The instructions that change colours and move no pixel. Each gives what Pillow gives."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageEnhance, ImageOps

from ....support.arrays import Array
from ..program import Instruction, Program

_LEVELS = np.arange(256, dtype=np.uint8)


class Recolouring(Instruction):
    moves_pixels = False


@dataclass
class LookingUp(Recolouring, number=4):
    """Each byte becomes its entry in a table. The kernels fuse tables that follow each other."""

    table: int  # where it lies in `data`

    def on_pixels(self, image: Image.Image) -> Image.Image:
        return image.point(self.data[self.table :][:256].tolist() * len(image.mode))


def _as_float(bits: int) -> float:
    return float(np.int32(bits).view(np.float32))


@dataclass
class Contrasting(Recolouring, number=5):
    factor: int  # the bits of a float32

    def on_pixels(self, image: Image.Image) -> Image.Image:
        return ImageEnhance.Contrast(image).enhance(_as_float(self.factor))


@dataclass
class Saturating(Recolouring, number=6):
    factor: int

    def on_pixels(self, image: Image.Image) -> Image.Image:
        return ImageEnhance.Color(image).enhance(_as_float(self.factor))


@dataclass
class Sharpening(Recolouring, number=7):
    factor: int

    def on_pixels(self, image: Image.Image) -> Image.Image:
        return ImageEnhance.Sharpness(image).enhance(_as_float(self.factor))


@dataclass
class ShiftingHue(Recolouring, number=8):
    shift: int  # of the 256 that make a circle

    def on_pixels(self, image: Image.Image) -> Image.Image:
        if image.mode == "L":
            return image
        table = [*np.roll(_LEVELS, -self.shift).tolist(), *range(256), *range(256)]
        return image.convert("HSV").point(table).convert("RGB")


@dataclass
class Stretching(Recolouring, number=9):
    """Each channel's darkest value becomes 0, and its lightest 255."""

    def on_pixels(self, image: Image.Image) -> Image.Image:
        return ImageOps.autocontrast(image)


@dataclass
class Equalizing(Recolouring, number=10):
    def on_pixels(self, image: Image.Image) -> Image.Image:
        return ImageOps.equalize(image)


@dataclass
class Blurring(Recolouring, number=11):
    """Down and then across, in 16 bits. The image is reflected at its edges."""

    down: int  # where the weights lie in `data`, as uint16 that sum to 65535
    down_count: int
    across: int
    across_count: int

    def on_pixels(self, image: Image.Image) -> Image.Image:
        values = np.asarray(image).astype(np.uint32) << 8
        for at, count in ((self.down, self.down_count), (self.across, self.across_count)):
            length, reach = len(values), count // 2
            padded = values[np.pad(np.arange(length), reach, "reflect")]
            # Each product is rounded down, so the sum starts with half a unit for each.
            values = np.full_like(values, min(reach, 63))
            for start, weight in enumerate(self.data[at:][: 2 * count].view(np.uint16).tolist()):
                values += padded[start : start + length] * weight >> 16
            values = values.swapaxes(0, 1)
        return Image.fromarray((values + 128 >> 8).astype(np.uint8))


def enhance(program: Program, kind: type[Recolouring], factors: ArrayLike) -> None:
    program.add(kind, np.asarray(factors, np.float32).view(np.int32))


def _look_up(program: Program, tables: Array) -> None:
    """One table for all images, or one for each."""
    program.add(LookingUp, program.keep(tables.astype(np.uint8).reshape(-1, 256)))


def brighten(program: Program, factors: Array) -> None:
    _look_up(program, np.minimum(factors.astype(np.float32)[:, None] * _LEVELS, 255))


def solarize(program: Program, thresholds: ArrayLike) -> None:
    _look_up(program, np.where(np.reshape(thresholds, (-1, 1)) > _LEVELS, _LEVELS, ~_LEVELS))


def posterize(program: Program, bits: ArrayLike) -> None:
    _look_up(program, _LEVELS & 0xFF00 >> np.reshape(bits, (-1, 1)).astype(np.int64))


def blur(program: Program, sigmas: Array, height: int, width: int) -> None:
    arguments: list[ArrayLike] = []
    for size in (height, width):
        bell = np.exp(-0.5 * np.square((np.arange(size) - size // 2) / sigmas[:, None]))
        sums = np.round(bell.cumsum(1) / bell.sum(1, keepdims=True) * 65535)
        weights = np.diff(sums, prepend=0).astype(np.uint16)
        unused = (weights + weights[:, ::-1].astype(np.int64) > 0).argmax(1)  # at each end
        arguments += [program.keep(weights) + 2 * unused, size - 2 * unused]
    program.add(Blurring, *arguments)
