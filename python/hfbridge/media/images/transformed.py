"""A column's images under one recipe."""

import numpy as np

from ...arrow.bits import VALIDITY, Bits
from ...errors import CellError
from ...order.draws import Draws
from ...support.arrays import Ints
from .codec import TRANSFORM_USE
from .decoding import ColumnTask, ImageColumn
from .operations.control import Compose
from .plain import Images
from .program import Program
from .task import ImageTask


class TransformedImages(Images):
    """`size` is that of all results, if they have one. The images start with these `channels`."""

    refuses_nulls = True

    def __init__(
        self,
        column: ImageColumn,
        recipe: Compose,
        size: tuple[int, int] | None,
        channels: int,
        planar: bool,
    ) -> None:
        super().__init__(column)
        self.recipe, self.size, self.channels, self.planar = recipe, size, channels, planar
        self._valid = Bits(column.files.arrays, VALIDITY)

    def task(self, positions: Ints, rows: Ints) -> ColumnTask:
        if not (valid := self._valid.take(positions)).all():
            raise CellError("it is null, so it cannot be transformed", None, rows[~valid][0])
        return ColumnTask(self.column, positions, TRANSFORM_USE, rows)

    def program(self, images: ImageTask, sizes: Ints, draws: Draws | None) -> Program:
        program = Program(sizes, self.channels, images, self.column.codec.max_pixels)
        random = np.empty((len(sizes), 0))
        if count := self.recipe.draws:
            random = (draws or Draws.fresh(len(sizes))).uniform(count)
        self.recipe.add_to(program, random)
        if self.size is not None:
            program.refuse(
                (program.sizes != self.size).any(1), f"is unlike the others, {self.size}"
            )
        if program.refused is not None:
            index, why = program.refused
            with images.blaming(index):
                raise CellError(f"the image cannot be transformed: {why}")
        return program
