"""What is done to each image of a batch, as numbers that Pillow and the kernels both run.

An operation of `hfbridge.vision` adds *instructions* to a program: for each image, the kind of
instruction and its arguments. Those work on bytes. What follows them, such as turning bytes into
floats, is a list of steps on the whole batch. Drawing random numbers ends here.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ...support.arrays import Array, Ints
from .codec import MAX_PIXELS
from .finishing import Finishing

LENGTH = 12  # of an instruction: its number, and then its arguments
END = -1  # the number that fills up a shorter program
_CROP = 0
BOX_FORMATS = ("xyxy", "xywh", "cxcywh")
_by_number: dict[int, type["Instruction"]] = {}


class Instruction:
    """A subclass is a dataclass of integers. Its `number` is that of its kernel, if it has one."""

    number: ClassVar[int]
    moves_pixels: ClassVar[bool] = True  # or else it only changes their colours
    data: Array  # the bytes that `Program.keep` was given

    def __init_subclass__(cls, number: int | None = None) -> None:
        if number is not None:
            if _by_number.setdefault(number, cls) is not cls:
                raise TypeError(f"{cls.__name__} has the number of {_by_number[number].__name__}")
            cls.number = number

    @property
    def size(self) -> tuple[int, int] | None:
        """That of its result, if it sets one."""
        fields = vars(self)
        return (fields["height"], fields["width"]) if "width" in fields else None

    def on_pixels(self, image: Image.Image) -> Image.Image:
        """The reference, which the kernel must match to the bit.

        The mode is "L" or "RGB". An instruction that moves pixels must take any mode.
        """
        raise NotImplementedError

    def on_mask(self, mask: Array, fill: int) -> Array:
        """Its first two axes are height and width. No two of its values may be blended."""
        raise NotImplementedError(f"a mask cannot follow {type(self).__name__}")

    def on_boxes(self, corners: Array, extent: Ints) -> tuple[Array, Ints]:
        """The low and high corners, as `(2, ..., 2)` of x and y, and their image's extent."""
        raise NotImplementedError(f"boxes cannot follow {type(self).__name__}")

    def scaled(self, down: float, across: float) -> "Instruction":
        """The same move, for an image that is so many times as high and as wide."""
        raise NotImplementedError(f"another image cannot follow {type(self).__name__}")


class Code(NamedTuple):
    """Instructions as the kernels take them."""

    ops: Ints  # (images, instructions, LENGTH)
    data: Array
    channels: int  # that they work on

    def of(self, image: int) -> Iterator[Instruction]:
        for number, *arguments in self.ops[image].tolist():
            if number != END:
                kind = _by_number[number]
                instruction = kind(*arguments[: len(kind.__annotations__)])
                instruction.data = self.data
                yield instruction


class Pictures(Protocol):
    """The images that a program is for."""

    def arrays(self, code: Code, shapes: Ints) -> list[Array]: ...

    def replaced(self, arrays: list[Array]) -> "Pictures": ...


class Program:
    """Operations see only the chosen `rows`, so they need not know that they are optional."""

    def __init__(
        self, sizes: Ints, channels: int, images: Pictures | None = None, limit: int = MAX_PIXELS
    ) -> None:
        self.all_sizes = np.array(sizes)  # heights and widths, after the instructions so far
        self.rows = np.arange(len(sizes))
        self.channels = self._widest = channels
        self.images, self.limit = images, limit
        self.finishing: list[Finishing] = []
        self.is_tensor = False  # whether torchvision would have a tensor here, and no PIL image
        self.is_float = self.is_normalized = False
        self.is_padded = False  # whether a colour was put around some image
        self.is_reshaped = False  # whether a function has changed a size, which nothing can follow
        self.refused: tuple[int, str] | None = None  # the first image that cannot be done, and why
        self._added: list[tuple[Ints, Ints]] = []  # rows, and an instruction for each
        self._done, self._data = 0, bytearray()

    @property
    def sizes(self) -> Ints:
        return self.all_sizes.take(self.rows, 0)

    @sizes.setter
    def sizes(self, sizes: ArrayLike) -> None:
        self.all_sizes[self.rows] = sizes

    @contextlib.contextmanager
    def only(self, chosen: Array) -> Iterator[None]:
        before, self.rows = self.rows, self.rows[chosen]
        yield
        self.rows = before

    def add(self, kind: type[Instruction], *arguments: ArrayLike) -> None:
        """Each argument is one number for all images, or a number for each."""
        op = np.zeros((len(self.rows), LENGTH), np.int64)
        for column, values in enumerate((kind.number, *arguments)):
            op[:, column] = values
        self._added.append((self.rows, op))

    def reorder(self, orders: Ints) -> None:
        """Put the latest few instructions in an order of its own for each image."""
        ops = np.stack([op for _, op in self._added[-orders.shape[1] :]], 1)
        ops = np.take_along_axis(ops, orders[:, :, None], 1).swapaxes(0, 1)
        self._added[-len(ops) :] = [(self.rows, op) for op in ops]

    def keep(self, table: Array) -> Ints:
        """For an argument that is no number: where each row of `table` lies in the code's data."""
        start = len(self._data)
        self._data += table.tobytes()
        return start + np.arange(len(table)) * table[:1].nbytes

    def set_channels(self, channels: int) -> None:
        self.channels, self._widest = channels, max(self._widest, channels)

    def refuse(self, images: Array, why: str) -> None:
        if self.refused is None and images.any():
            height, width = self.sizes[index := int(images.argmax())]
            self.refused = int(self.rows[index]), f"at {height}x{width} it {why}"

    def code(self, whole: bool = False) -> Code:
        """What has yet to be run on `images`, or the `whole` of it."""
        added, count = self._added[0 if whole else self._done :], len(self.all_sizes)
        ops = np.full((count, len(added), LENGTH), END, np.int64)
        if all(len(rows) == count for rows, _ in added):
            for place, (_, op) in enumerate(added):
                ops[:, place] = op
        else:
            used = np.zeros(count, np.int64)
            for rows, op in added:
                ops[rows, used[rows]] = op
                used[rows] += 1
            ops = ops[:, : used.max()].copy()
        return Code(ops, np.frombuffer(bytes(self._data), np.uint8), self._widest)

    @property
    def shapes(self) -> Ints:
        """The height, width and channels of each result."""
        shapes = np.full((len(self.all_sizes), 3), self.channels)
        shapes[:, :2] = self.all_sizes
        return shapes

    def take_crop(self, image: Image.Image) -> Image.Image:
        """For one image: do a first instruction that is a crop, so that less leaves Pillow."""
        if not self._added or self._added[0][1][0, 0] != _CROP:
            return image
        self._done = 1
        return next(self.code(whole=True).of(0)).on_pixels(image)

    def change(self, f: Callable[[list[Array]], list[Array]]) -> None:
        """Run the instructions so far, and go on with `f` of the images, each `(H, W, C)`."""
        if self.images is None:
            raise ValueError("the sizes after a function are not known without the images")
        if self.refused is not None or not len(self.rows):
            return
        arrays, before = self.images.arrays(self.code(), self.shapes), self.sizes
        changed = f([arrays[row] for row in self.rows.tolist()])
        for row, array in zip(self.rows.tolist(), changed, strict=True):
            arrays[row] = array
        self.images, self._done = self.images.replaced(arrays), len(self._added)
        self.sizes = [array.shape[:2] for array in changed]
        self.is_reshaped |= bool((self.sizes != before).any())
        self.channels = self._widest = max(array.shape[2] for array in arrays)
