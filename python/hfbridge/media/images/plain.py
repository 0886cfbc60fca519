"""Images as `datasets` decodes them, in any size."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...arrow.base import Extents, Reader
from ...arrow.scan import Part
from ...support.arrays import Array, Ints
from ...support.cached import cached_property
from . import decode, native
from .column import ImageColumn
from .options import array_layout
from .sizes import common, each_kind
from .task import Task


def addresses_in(batch: Array | list[Array]) -> Ints:
    if isinstance(batch, list):
        return np.array(list(map(native.address, batch)), np.int64)
    return native.address(batch) + np.arange(len(batch)) * batch.strides[0]


class Images(Reader):
    """Images of any size: a list of arrays, or with `stacks_alike` one array if they fit one."""

    def __init__(
        self, column: ImageColumn, stacks_alike: bool = False, parts: Sequence[Part] = ()
    ) -> None:
        self.column, self.stacks_alike, self._parts = column, stacks_alike, parts

    @cached_property
    def cell_kind(self) -> tuple[str, int] | None:
        """For Julia: the dtype and the number of axes, if all images share them."""
        options = self.column.options
        mode = options.mode or options.feature_mode
        modes = [mode] if mode else (mode for _, mode in each_kind(self.column, self._parts))
        return common(
            (dtype, len(shape)) for shape, dtype in (array_layout(m, 1, 1) for m in modes)
        )

    def prepare(self, positions: Ints) -> None:
        self.column.expect(positions)

    def extents(self, starts: Ints, stops: Ints) -> Extents:
        return self.column.extents(starts, stops)

    def take(self, positions: Ints) -> Any:
        task = Task(self.column, positions, decode.PLAIN_USE)
        known = task.jobs["status"] == native.TO_DO
        task.aim(shapes := task.jobs["base"] * known[:, None], np.uint8, planar=False)
        images = [np.empty(shape[: 2 + (shape[2] > 1)], np.uint8) for shape in shapes.tolist()]
        for index, pixels in task.run(addresses_in(images) * known).items():
            images[index] = pixels
        alike = self.stacks_alike and len({(image.shape, image.dtype) for image in images}) == 1
        return np.stack(images) if alike else images

    def describe(self) -> dict[str, Any]:
        return {"kind": "uneven_images", "reader": self}
