"""The last steps of a recipe, on a whole batch `(N, C, H, W)` with all its draws made.

They use only what numpy arrays and torch tensors have in common, so the CPU and a device run the
same code and give the same values. Each may change its batch in place.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...support.arrays import Array

Batch = Any  # an array or a tensor


class Finishing(Protocol):
    def __call__(self, batch: Batch) -> Batch: ...

    def for_image(self, index: int) -> "Finishing":
        """For a batch of that image alone. Images that differ in size are finished in that way."""


class Scaling(NamedTuple):
    """A value becomes the float `(value - offset) / divisor`, with those of its channel."""

    offset: Array
    divisor: Array

    def __call__(self, batch: Batch) -> Batch:
        batch = batch - self.offset.reshape(-1, 1, 1)
        batch /= self.divisor.reshape(-1, 1, 1)
        return batch

    def for_image(self, index: int) -> "Scaling":
        return self

    def rounded(self, channels: int) -> "Scaling":
        """Until a recipe is complete the two are float64, so that a chain of them rounds once."""
        both = np.empty((2, channels), np.float32)
        both[0], both[1] = self
        return Scaling(*both)


class Erasing(NamedTuple):
    # For each area: its image, top, left, height and width, and where its noise starts.
    areas: list[list[int]]
    values: Array  # (channels or 1, 1, 1), or flat noise for all areas

    def __call__(self, batch: Batch) -> Batch:
        for image, top, left, height, width, start in self.areas:
            area, values = batch[image, :, top : top + height, left : left + width], self.values
            if values.ndim == 1:
                values = values[start : start + len(area) * height * width].reshape(area.shape)
            area[...] = values
        return batch

    def for_image(self, index: int) -> "Erasing":
        return self._replace(areas=[[0, *rest] for image, *rest in self.areas if image == index])


class Mixing(NamedTuple):
    """Each image keeps this `share`, and gets the rest from the one before it."""

    share: float
    box: tuple[int, int, int, int] | None = None  # top, bottom, left and right of what is pasted

    def __call__(self, batch: Batch) -> Batch:
        if self.box is not None:
            top, bottom, left, right = self.box
            area = batch[..., top:bottom, left:right]
            before = area * 1
            area[1:], area[:1] = before[:-1], before[-1:]
            return batch
        # numpy is quickest on as much as fits the processor's cache, and a device on all at once.
        step = 1 if isinstance(batch, np.ndarray) and batch[:1].nbytes > 1 << 15 else len(batch) + 1
        carried = batch[-1:] * (1 - self.share)
        for start in range(0, len(batch), step):
            part = batch[start : start + step]
            lent = part * (1 - self.share)
            part *= self.share
            part[1:] += lent[:-1]
            part[:1] += carried
            carried = lent[-1:]
        return batch

    def for_image(self, index: int) -> "Mixing":
        raise ValueError("MixUp and CutMix need images of one size; put a Resize or a crop first")


class Permuting(NamedTuple):
    """It moves the channels to this axis, -3 or -1, from the other. The memory stays as it is."""

    axis: int

    def __call__(self, batch: Batch) -> Batch:
        return batch.swapaxes(-2, -4 - self.axis).swapaxes(-2, self.axis)


class Grouping(NamedTuple):
    """It puts each row's `size` images on an axis of their own."""

    size: int

    def __call__(self, batch: Batch) -> Batch:
        return batch.reshape(len(batch) // self.size, self.size, *batch.shape[1:])


def mixed_labels(labels: Array, classes: int | None, steps: Iterable[Finishing]) -> Array:
    """Class ids, or rows of shares, as float32 `(N, classes)` that are mixed as the images are."""
    if labels.ndim == 1:
        if classes is None:
            raise ValueError("MixUp and CutMix need num_classes")
        if labels.dtype.kind == "f" or ((labels < 0) | (labels >= classes)).any():
            raise ValueError(f"a label must be a class id, from 0 to {classes - 1}")
        labels = labels[:, None] == np.arange(classes)
    labels = labels.astype(np.float32)
    for step in steps:
        labels = Mixing(step.share)(labels) if isinstance(step, Mixing) else labels
    return labels
