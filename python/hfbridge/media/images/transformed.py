"""Images under `with_image_transforms`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...arrow.bits import Bits
from ...arrow.scan import Part
from ...errors import CellError
from ...support.arrays import Ints
from ...system import recycled
from . import decode
from .column import ImageColumn
from .plain import Images, addresses_in
from .sizes import common, each_kind
from .task import Task
from .transforms import Draws, ImageTransforms


def channels_of(column: ImageColumn, parts: Sequence[Part], transforms: ImageTransforms) -> int:
    """1 if every image is grey, else 3. Headers are read only up to the first in colour."""
    if (mode := column.options.mode or column.options.feature_mode) in decode.GREY_MODES:
        return 3 if transforms.needs_colour else 1
    if mode or transforms.needs_colour:
        return 3
    return 1 if all(mode in decode.GREY_MODES for _, mode in each_kind(column, parts)) else 3


def size_of(column: ImageColumn, parts: Sequence[Part], transforms: ImageTransforms) -> Any:
    """That of every result, or None if they differ."""
    sizes = (transforms.size_after(size) for size, _ in each_kind(column, parts))
    return transforms.size_after(column.options.size) or common(sizes)


class TransformedImages(Images):
    """Every image has a channel axis. `size` is that of all results, if they have one."""

    def __init__(
        self,
        column: ImageColumn,
        valid: Bits,
        transforms: ImageTransforms,
        size: tuple[int, int] | None,
        channels: int,
        planar: bool,
    ) -> None:
        super().__init__(column)
        self.valid, self.transforms, self.size = valid, transforms, size
        self.channels, self.planar, self.dense = channels, planar, size is not None
        self._scales = transforms.scales(channels)
        self.dtype = np.dtype(np.uint8 if self._scales is None else np.float32)

    def task(self, positions: Ints, draws: Draws | None, planar: bool) -> Task:
        if not (valid := self.valid.take(positions)).all():
            raise CellError("it is null, so it cannot be transformed", None, positions[~valid][0])
        task = Task(self.column, positions, decode.TRANSFORM_USE)
        program = self.transforms.program(task.sizes(), draws)
        if self.size is not None:
            program.refuse(
                (program.sizes != self.size).any(1), f"is unlike the others, {self.size}"
            )
        if program.refused is not None:
            position, files = int(positions[program.refused[0]]), self.column.files
            reason = f"the image cannot be transformed: {program.refused[1]}"
            raise CellError(reason, files.paths.cell(position), position)
        shapes = np.column_stack([program.sizes, np.full(len(positions), self.channels)])
        task.aim(shapes, self.dtype, planar, program.ops, self._scales)
        return task

    def _shape(self, height: int, width: int) -> tuple[int, ...]:
        return (self.channels, height, width) if self.planar else (height, width, self.channels)

    def finish(self, task: Task) -> Any:
        batch: Any
        if self.size is not None:
            batch = recycled.empty((len(task.jobs), *self._shape(*self.size)), self.dtype)
        else:
            sizes = task.jobs["out"].tolist()
            batch = [np.empty(self._shape(h, w), self.dtype) for h, w, _ in sizes]
        task.run(addresses_in(batch))
        return batch

    def take(self, positions: Ints) -> Any:
        return self.finish(self.task(positions, None, self.planar))

    def describe(self) -> dict[str, Any]:
        shape = self.size and (self.channels, *self.size)
        return {"kind": "transformed", "reader": self, "shape": shape, "dtype": self.dtype.name}
