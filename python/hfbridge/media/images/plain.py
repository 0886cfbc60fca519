"""Images as `datasets` decodes them, in any size."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...arrow.base import Description
from ...arrow.convert import ArrayConverter, Convert
from ...arrow.scan import Part
from ...support.arrays import Array, Ints
from ...support.cached import cached_property
from ..column import MediaReader
from . import native
from .codec import PLAIN_USE, ImageCodec, spec_of
from .decoding import ColumnTask, ImageColumn
from .sizes import common, each_kind
from .task import addresses_in


class Images(MediaReader[ImageCodec]):
    """Images of any size: a list of arrays, or with `stacks_alike` one array if they fit one."""

    gives_numbers = True

    def __init__(
        self, column: ImageColumn, stacks_alike: bool = False, parts: Sequence[Part] = ()
    ) -> None:
        super().__init__(column)
        self.stacks_alike = self.needs_whole_batch = stacks_alike
        self._parts = parts

    @cached_property
    def cell_kind(self) -> tuple[str, int] | None:
        """For Julia: the dtype and the number of axes, if all images share them."""
        mode = self.column.codec.final_mode
        modes = [mode] if mode else (mode for _, mode in each_kind(self.column, self._parts))
        specs = (spec_of(mode, (1, 1)) for mode in modes)
        return common((str(dtype), len(shape or ())) for shape, dtype in specs)

    def take(self, positions: Ints) -> Any:
        task = ColumnTask(self.column, positions, PLAIN_USE)
        known = task.jobs["status"] == native.TO_DO
        task.aim(shapes := task.jobs["base"] * known[:, None], np.uint8, planar=False)
        images = [np.empty(shape[: 2 + (shape[2] > 1)], np.uint8) for shape in shapes.tolist()]
        for index, pixels in task.run(addresses_in(images) * known).items():
            images[index] = pixels
        alike = self.stacks_alike and len({(image.shape, image.dtype) for image in images}) == 1
        return np.stack(images) if alike else images

    def converter(self, format: ArrayConverter) -> Convert:
        def convert(pixels: Array, axes: int = 0) -> object:
            """`axes` are those before an image's own."""
            return format.images(pixels, grey=pixels.ndim == 2 + axes)

        return convert

    def describe(self) -> Description:
        return {"kind": "uneven_images", "reader": self}
