"""From a finished program to its batch."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from ...arrow.base import split
from ...steps import Unfinished, Work
from ...support.arrays import Array, Ints
from ...system import recycled
from .finishing import Finishing, Grouping, Permuting, Scaling
from .program import Program
from .task import ImageTask, addresses_in, array_at


class ImageWork(Work):
    """`size` is that of every image, if they are stacked. `planar` puts their channels first.

    Where a row has several images, `groups` is their number, or a number for each row.
    """

    def __init__(
        self,
        program: Program,
        size: Sequence[int] | None,
        planar: bool,
        groups: int | Ints | None = None,
    ) -> None:
        self.task, self._code, self._shapes = (
            cast(ImageTask, program.images),
            program.code(),
            program.shapes,
        )
        self._size, self._channels = size, program.channels
        self._planar, self._groups, self._is_float = planar, groups, program.is_float
        self._steps: list[Finishing] = [
            step.rounded(program.channels) if isinstance(step, Scaling) else step
            for step in program.finishing
        ]

    def _aim(self, planar: bool, scales: bool = True) -> list[Finishing]:
        """The kernels also do a first step that is a scaling. This gives the other steps."""
        first = self._steps[0] if scales and self._steps else None
        scaling = first if isinstance(first, Scaling) else None
        dtype = np.uint8 if scaling is None else np.float32
        self.task.aim(self._shapes, dtype, planar, self._code, scaling)
        return self._steps[scaling is not None :]

    def _shape(self, height: int, width: int) -> tuple[int, ...]:
        channels = self._channels
        return (channels, height, width) if self.task.planar else (height, width, channels)

    def _run(self) -> Any:
        batch: Array | list[Array]
        if self._size is not None:
            batch = recycled.empty((len(self._shapes), *self._shape(*self._size)), self.task.dtype)
        else:
            batch = [
                np.empty(self._shape(h, w), self.task.dtype) for h, w, _ in self._shapes.tolist()
            ]
        self.task.run(addresses_in(batch))
        return batch

    def _laid_out(self, steps: Sequence[Any], planar: bool) -> tuple[Any, ...]:
        """With those around them that put the channels first, and back where they belong."""
        if not steps and self.task.planar == planar:
            return ()
        return *[Permuting(-3)] * (not self.task.planar), *steps, *[Permuting(-1)] * (not planar)

    def finish(self) -> Any:
        steps, planar = self._aim(self._planar), self._planar
        batch = self._run()
        if self._size is not None:
            batch = Unfinished(batch, self._laid_out(steps, planar)).finish()
        elif steps:
            own = ([step.for_image(index) for step in steps] for index in range(len(batch)))
            batch = [
                Unfinished(image[None], self._laid_out(its, planar)).finish()[0]
                for image, its in zip(batch, own, strict=True)
            ]
        if self._groups is None:
            return batch
        if isinstance(self._groups, int) and self._size is not None:
            return Grouping(self._groups)(batch)
        lengths = self._groups
        if isinstance(lengths, int):
            lengths = np.full(len(batch) // lengths, lengths)
        return split(batch, lengths)

    def for_device(self, channels_last: bool) -> object:
        groups, are_plain = self._groups, all(isinstance(step, tuple) for step in self._steps)
        if (
            self._size is None
            or isinstance(groups, np.ndarray)
            or self.task.has_deep
            or not are_plain
        ):
            return self.finish()
        steps = self._aim(self._planar and not (channels_last and groups is None), scales=False)
        grouping: list[Any] = [] if groups is None else [Grouping(groups)]
        return Unfinished(self._run(), (*self._laid_out(steps, self._planar), *grouping))

    def for_julia(self) -> tuple[object, ...] | None:
        """The dtype, the shape of the batch or of each image, whether steps remain, and `call`."""
        self._left, count = self._aim(planar=True), len(self._shapes)
        # The steps that are left must work in place, on one array.
        changes_dtype = self._is_float and self.task.dtype == np.uint8
        is_list = self._size is None and bool(self._left or self._groups is not None)
        if changes_dtype or is_list or isinstance(self._groups, np.ndarray):
            self._planar = True
            return None
        shapes: list[Any] = [self._shape(h, w) for h, w, _ in self._shapes.tolist()]
        if self._size is not None:
            rows = (count,) if self._groups is None else (count // self._groups, self._groups)
            shapes = [*rows, *self._shape(*self._size)]
        return (
            self.task.dtype.name,
            shapes,
            self._size is not None,
            count,
            bool(self._left),
            self.task.call(),
        )

    def run(self, outs: Ints) -> None:
        """For Julia: do what the kernels have left, in its memory."""
        self.task.run(outs)
        if self._left and self._size is not None and len(outs):
            whole = array_at(int(outs[0]), (len(outs), *self._shape(*self._size)), self.task.dtype)
            whole[...] = Unfinished(whole, tuple(self._left)).finish()
