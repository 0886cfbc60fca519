"""Images under `with_image_transforms`."""

from typing import Any

import numpy as np

from ...arrow.base import Description, Reader
from ...arrow.bits import VALIDITY, Bits
from ...arrow.convert import ArrayConverter, Convert
from ...errors import CellError
from ...order.draws import Draws
from ...steps import Follower, Leader, Spec
from ...support.arrays import Array, Ints
from ...system import recycled
from ...upstream.internals import FeatureType
from .augment import Augment
from .codec import TRANSFORM_USE
from .followers import Boxes, Masks
from .plain import Images
from .task import ImageColumn, Task, addresses_in


class TransformedImages(Images, Leader[Task]):
    """Every image has a channel axis. `size` is that of all results, if they have one."""

    refuses_nulls = True

    def __init__(
        self,
        column: ImageColumn,
        augment: Augment,
        size: tuple[int, int] | None,
        channels: int,
        planar: bool,
    ) -> None:
        super().__init__(column)
        self.augment, self.size, self.channels = augment, size, channels
        self.planar, self.dense = planar, size is not None
        self._valid, self._scales = Bits(column.files.arrays, VALIDITY), augment.scales(channels)
        self.dtype = np.dtype(augment.result(Spec()).dtype)

    def start(self, positions: Ints, draws: Draws | None, planar: bool = False) -> Task:
        if not (valid := self._valid.take(positions)).all():
            raise CellError("it is null, so it cannot be transformed", None, positions[~valid][0])
        task = Task(self.column, positions, TRANSFORM_USE)
        program = self.augment.program(task.sizes(), draws)
        if self.size is not None:
            program.refuse(
                (program.sizes != self.size).any(1), f"is unlike the others, {self.size}"
            )
        if program.refused is not None:
            position, files = int(positions[program.refused[0]]), self.column.files
            reason = f"the image cannot be transformed: {program.refused[1]}"
            raise CellError(reason, files.paths.cell(position), position)
        shapes = np.column_stack([program.sizes, np.full(len(positions), self.channels)])
        task.aim(shapes, self.dtype, planar or self.planar, program.ops, self._scales)
        return task

    def _shape(self, height: int, width: int) -> tuple[int, ...]:
        return (self.channels, height, width) if self.planar else (height, width, self.channels)

    def finish(self, task: Task) -> Array | list[Array]:
        batch: Any
        if self.size is not None:
            batch = recycled.empty((len(task.jobs), *self._shape(*self.size)), self.dtype)
        else:
            sizes = task.jobs["out"].tolist()
            batch = [np.empty(self._shape(h, w), self.dtype) for h, w, _ in sizes]
        task.run(addresses_in(batch))
        return batch

    def take(self, positions: Ints) -> Array | list[Array]:
        return self.finish(self.start(positions, None))

    def follower(self, name: str, feature: FeatureType, reader: Reader) -> Follower[Task]:
        if name in self.augment.masks:
            return Masks(name, feature, reader, self.dense)
        return Boxes(reader, [(p[1:], form) for p, form in self.augment.boxes if p[0] == name])

    def converter(self, format: ArrayConverter) -> Convert:
        return format.planes

    def describe(self) -> Description:
        shape = self.size and (self.channels, *self.size)
        return {"kind": "transformed", "reader": self, "shape": shape, "dtype": self.dtype.name}
