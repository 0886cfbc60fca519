"""What is done to each image of a batch, as numbers that Pillow and the kernels both run.

An operation of `hfbridge.vision` adds *instructions* to a program: for each image, the kind of
instruction and its arguments. Drawing random numbers ends there.
"""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ...support.arrays import Array, Ints

LENGTH = 8  # of an instruction: its number, and then its arguments
BOX_FORMATS = ("xyxy", "xywh", "cxcywh")
_by_number: dict[int, type["Instruction"]] = {}


class Instruction:
    """A subclass is a dataclass of integers. Its `number` is that of its kernel, if it has one."""

    number: ClassVar[int]

    def __init_subclass__(cls, number: int) -> None:
        if _by_number.setdefault(number, cls) is not cls:
            raise TypeError(f"{cls.__name__} has the number of {_by_number[number].__name__}")
        cls.number = number

    def on_pixels(self, image: Image.Image) -> Image.Image:
        """The reference, which the kernel must match to the bit. The mode is "L" or "RGB"."""
        raise NotImplementedError

    def on_mask(self, mask: Array) -> Array:
        """Its first two axes are height and width. No two of its values may be blended."""
        raise NotImplementedError(f"a mask cannot follow {type(self).__name__}")

    def on_boxes(self, corners: Array, extent: Ints) -> tuple[Array, Ints]:
        """The low and high corners, as `(2, ..., 2)` of x and y, and their image's extent."""
        raise NotImplementedError(f"boxes cannot follow {type(self).__name__}")


class Program:
    def __init__(self, sizes: Ints) -> None:
        self.sizes = sizes  # each image's height and width, after the instructions so far
        self.refused: tuple[int, str] | None = None  # the first image that cannot be done, and why
        self._ops: list[Array] = []

    @property
    def ops(self) -> Array:
        """`(images, instructions, LENGTH)`."""
        empty = np.empty((len(self.sizes), 0, LENGTH), np.int32)
        return np.stack(self._ops, 1) if self._ops else empty

    def add(self, kind: type[Instruction], *arguments: ArrayLike) -> None:
        """Each argument is one number for all images, or a number for each."""
        op = np.zeros((len(self.sizes), LENGTH), np.int32)
        for column, values in enumerate((kind.number, *arguments)):
            op[:, column] = values
        self._ops.append(op)

    def refuse(self, images: Array, why: str) -> None:
        if self.refused is None and images.any():
            height, width = self.sizes[index := int(images.argmax())]
            self.refused = index, f"at {height}x{width} it {why}"


def instructions(ops: Array) -> Iterator[Instruction]:
    """From one image's part of `Program.ops`."""
    for number, *arguments in ops.tolist():
        kind = _by_number[number]
        yield kind(*arguments[: len(kind.__annotations__)])
