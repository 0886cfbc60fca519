"""What is done to each image of a batch, as numbers, and doing it to pixels, masks and boxes.

Every operation comes down to crops, resizes and flips. The kernels run the same numbers.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from ...support.arrays import Array, Ints

CROP, RESIZE, FLIP = range(3)
PADDINGS = ("constant", "edge", "reflect", "symmetric")
BOX_FORMATS = ("xyxy", "xywh", "cxcywh")


class Program:
    """`ops[image]` has a row of 8 numbers for each step, as hfbridge.h describes them."""

    def __init__(self, sizes: Ints) -> None:
        self.sizes = sizes  # each image's height and width, after the steps so far
        self.refused: tuple[int, str] | None = None  # the first image that cannot be done, and why
        self._ops: list[Array] = []

    @property
    def ops(self) -> Array:
        return np.stack(self._ops, 1) if self._ops else np.empty((len(self.sizes), 0, 8), np.int32)

    def _add(self, kind: int, corners: Any, sizes: Any, how: int = 0, fill: int = 0) -> None:
        op = np.empty((len(self.sizes), 8), np.int32)
        op[:] = kind, 0, 0, 0, 0, how, fill, 0
        op[:, 1:3], op[:, 3:5] = corners, sizes
        self._ops.append(op)
        self.sizes = op[:, 3:5].astype(np.int64)

    def crop(self, corners: Any, sizes: Any, padding: str = "constant", fill: Any = ()) -> None:
        """What lies outside the image is padding."""
        self._add(CROP, corners, sizes, PADDINGS.index(padding), int.from_bytes(fill, "little"))

    def resize(self, sizes: Any, filter: str) -> None:
        self._add(RESIZE, 0, sizes, Image.Resampling[filter.upper()])

    def flip(self, axes: Array) -> None:
        self._add(FLIP, axes, self.sizes)

    def refuse(self, images: Array, why: str) -> None:
        if self.refused is None and images.any():
            height, width = self.sizes[index := int(images.argmax())]
            self.refused = index, f"at {height}x{width} it {why}"


def _steps(ops: Array) -> Iterator[tuple[int, list[int], list[int], int, int]]:
    return ((op[0], op[1:3], op[3:5], op[5], op[6]) for op in ops.tolist())


def _cropped(indices: Ints, start: int, length: int, padding: int) -> Ints:
    """Of one axis. The fill has the index -1."""
    before, after = max(-start, 0), max(start + length - len(indices), 0)
    how: Any = {"mode": PADDINGS[padding]} | ({} if padding else {"constant_values": -1})
    padded = np.pad(indices, (before, after), **how) if before or after else indices
    return padded[start + before :][:length]


def _picked(pixels: Array, axes: list[Ints], fill: Any, first: int = 0) -> Array:
    """The rows and columns at these indices, of the axes from `first` on."""
    picked = pixels.take(axes[0], first).take(axes[1], first + 1)
    for axis, indices in enumerate(axes, first):
        picked.swapaxes(0, axis)[indices < 0] = fill
    return picked


def on_pixels(pixels: Array, mode: str, ops: Array) -> Array:
    """With Pillow, after converting to the mode "L" or "RGB"."""
    for kind, (top, left), (height, width), _, _ in _steps(ops[:1]):
        area = pixels[top:, left:][:height, :width]
        if (
            kind == CROP and min(top, left) >= 0 and area.shape[:2] == (height, width)
        ):  # spares a copy of the rest
            pixels, ops = np.ascontiguousarray(area), ops[1:]
    image = Image.fromarray(pixels)
    image = image if image.mode == mode else image.convert(mode)
    for kind, (top, left), (height, width), how, fill in _steps(ops):
        if kind == RESIZE:
            image = image.resize((width, height), how)
        elif kind == FLIP:
            image = image.transpose(Image.Transpose.FLIP_TOP_BOTTOM) if top else image
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if left else image
        elif how or fill:
            rows = _cropped(np.arange(image.height), top, height, how)
            columns = _cropped(np.arange(image.width), left, width, how)
            colour = list(fill.to_bytes(3, "little"))[: len(image.mode)]
            image = Image.fromarray(_picked(np.asarray(image), [rows, columns], colour))
        else:
            image = image.crop((left, top, left + width, top + height))
    return np.asarray(image)


def _nearest(before: int, after: int) -> Ints:
    """The pixels that Pillow picks. It sums its steps, which rounds otherwise than multiplying."""
    steps = np.full(after, before / after)
    steps[0] /= 2
    return np.minimum(steps.cumsum().astype(np.int64), before - 1)


def on_mask(mask: Array, first: int, size: Ints, ops: Array) -> Array:
    """By nearest neighbours, after a resize to `size`. Its height is the axis `first`."""
    axes = [_nearest(mask.shape[first + n], size[n]) for n in (0, 1)]
    for kind, corner, sides, how, _ in _steps(ops):
        for n, indices in enumerate(axes):
            if kind == RESIZE:
                axes[n] = indices[_nearest(len(indices), sides[n])]
            elif kind == FLIP:
                axes[n] = indices[::-1] if corner[n] else indices
            else:
                axes[n] = _cropped(indices, corner[n], sides[n], how)
    return _picked(mask, axes, 0, first)


def on_boxes(boxes: Array, format: str, stored: Ints, size: Ints, ops: Array) -> Array:
    """`(..., 4)` in pixels of an image of the `stored` size, which was first resized to `size`.

    A box that is cropped away stays, with no area, so that it keeps its place beside its label.
    """
    first, second = np.split(boxes.astype(np.float64), 2, -1)
    if format == "cxcywh":
        first = first - second / 2
    corners = np.stack([first, second if format == "xyxy" else first + second])
    extent = size[::-1]
    corners = corners * extent / stored[::-1]
    for kind, corner, sides, _, _ in _steps(ops):
        if kind == RESIZE:
            corners = corners * sides[::-1] / extent
        elif kind == FLIP:
            corners = np.where(corner[::-1], extent - corners[::-1], corners)
        else:
            corners = (corners.clip(0, extent) - corner[::-1]).clip(0, sides[::-1])
        extent = np.array(sides[::-1])
    low, high = corners.clip(0, extent)
    first = (low + high) / 2 if format == "cxcywh" else low
    return np.concatenate([first, high if format == "xyxy" else high - low], -1).astype(np.float32)
