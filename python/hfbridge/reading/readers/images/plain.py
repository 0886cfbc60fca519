"""Images as `datasets` decodes them: decoded on first use, and then gathered from the store."""

import contextlib
import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....errors import CellError
from ....images import decode, headers, native
from ....images.options import array_layout
from ....support import recycled
from ....support.arrays import Array, Ints
from ....support.cached import cached_property
from ..base import Extents, Reader
from ..scan import Part
from .column import ImageColumn
from .sizes import Layout, common, each_kind
from .task import Task, keep

_SMALL = 1 << 14  # bytes; a batch of such images is too quick to share among threads
_WORTH_A_TASK = 1 << 20  # bytes; numpy puts the channels of a smaller batch first sooner
_NEIGHBOURS = 512  # small images that a loop over rows decodes together
_AHEAD = 1 << 24  # bytes of small images that are decoded before they are asked for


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


class StackedImages(Images):
    """Images of one layout, as one array. `planar` puts the channels of colour images first."""

    dense = True

    def __init__(self, column: ImageColumn, layout: Layout, planar: bool) -> None:
        super().__init__(column)
        shape, self.dtype = layout[0], np.dtype(layout[1])
        self._base, self.planar = (*shape, 1)[:3], planar and len(shape) == 3
        self.shape = (shape[-1], *shape[:-1]) if self.planar else shape
        self._stored, self._lone_misses = shape, 0
        self._size = math.prod(shape) * self.dtype.itemsize
        # Where each image lies in the store, in units of 8 bytes, once it is known to fit.
        self._units = np.zeros(0 if column.store is None else column.length, np.int64)
        if column.store is not None:
            memory = column.store.bytes
            count = max((len(memory) - self._size) // 8 + 1, 0)
            self._window = np.ndarray(count, (np.void, self._size), memory, strides=(8,))

    def take(self, positions: Ints) -> Array:
        if not self.planar:
            return self._channels_last(positions)
        batch = recycled.empty((len(positions), *self.shape), self.dtype)
        if batch.nbytes >= _WORTH_A_TASK and native.library():
            self.task(positions, planar=True).run(addresses_in(batch))
        else:
            # A plane at a time: numpy is slow on an inner axis of three.
            for channel, plane in enumerate(self._channels_last(positions).transpose(3, 0, 1, 2)):
                batch[:, channel] = plane
        return batch

    def _channels_last(self, positions: Ints) -> Array:
        if len(self._units):
            units = self._units.take(positions)
            if np.count_nonzero(units) == len(units) or (units := self._find(positions)).all():
                return self._window[units].view(self.dtype).reshape(-1, *self._stored)
        batch = np.empty((len(positions), *self._stored), self.dtype)
        if native.library() or not self._decode_plain_pngs(positions, batch):
            self.task(positions).run(addresses_in(batch))
        self._look_up(positions)
        return batch

    def take_into(self, positions: Ints, address: int) -> None:
        """For Julia, which owns the memory."""
        if native.library() and len(positions) > 1:
            self.task(positions).run(address + np.arange(len(positions)) * self._size)
            self._look_up(positions)
        else:
            batch = self.take(positions)
            ctypes.memmove(address, native.address(batch), batch.nbytes)

    def cell(self, position: int) -> Array:
        if len(self._units) and not self.planar and (unit := self._units.item(position)):
            return np.ndarray(self.shape, self.dtype, self._window.base, 8 * unit).copy()
        return self.take(np.array([position]))[0]

    def _find(self, positions: Ints) -> Ints:
        """A task costs as much as decoding a hundred small images, so a loop over rows reads on."""
        self._lone_misses += len(positions) == 1
        if len(positions) == 1 and self._lone_misses > 16 and not self.column.files.has_paths:
            start = positions[0] - positions[0] % _NEIGHBOURS
            self.prepare(np.arange(start, min(start + _NEIGHBOURS, len(self._units))))
        return self._look_up(positions)

    def _look_up(self, positions: Ints) -> Ints:
        column = self.column
        if column.store is None:
            return positions[:0]
        numbers = column.numbers(positions)
        offsets, records = column.store.find(numbers, lambda some: column.stamps(positions[some]))
        fits = (records["shape"] == self._base).all(1) & (records["use"] != decode.TRANSFORM_USE)
        fits &= records["dtype"] == self.dtype.char.encode()
        self._units[positions] = units = (offsets >> 3) * fits
        return units

    def task(self, positions: Ints, planar: bool = False) -> Task:
        task = Task(self.column, positions, decode.PLAIN_USE)
        task.aim(self._base, self.dtype, planar)
        return task

    def task_if_unstored(self, positions: Ints) -> Task | None:
        """For Julia, which gathers from the store by itself."""
        stored = len(self._units) and self._look_up(positions).all()
        return None if stored else self.task(positions)

    def prepare(self, positions: Ints) -> None:
        super().prepare(positions)
        if (
            self.column.files.has_urls
            or not len(self._units)
            or self._size > _SMALL
            or not native.library()
        ):
            return
        positions = positions[: _AHEAD // self._size]
        if np.count_nonzero(self._units.take(positions)) < len(positions):
            with contextlib.suppress(CellError):  # it is raised when its own batch is read
                store = self.column.store
                assert store is not None
                positions = np.sort(positions)
                absent = self.column.unstored(positions)
                if store.room() >= len(absent) * self._size:
                    self.task(absent).run_kernels(None)
                self._look_up(positions)

    def _decode_plain_pngs(self, positions: Ints, batch: Array) -> bool:
        """Without the kernels, straight from the Arrow buffers: Python for each would double it."""
        column, data = self.column, self.column.files.data
        small = self._size <= _SMALL and not column.files.has_paths
        if not (
            small
            and len(batch)
            and self.dtype == np.uint8
            and column.options.keeps((self._stored, "uint8"))
        ):
            return False
        bounds = data.bounds(positions)
        if (headers.plain_png_shapes(data.span, *bounds) != self._base).any():
            return False
        if not decode.try_fast("png", data.span.slices(*bounds), batch):
            return False
        if column.store is not None:
            _, new = np.unique(positions, return_index=True)
            if len(new := new[self._units[positions[new]] == 0]):
                keep(column.store, column.numbers(positions[new]), 0, decode.ANY_USE, batch[new])
        return True

    def describe(self) -> dict[str, Any]:
        store = self.column.store
        return {
            "kind": "images",
            "reader": self,
            "shape": self.shape,
            "dtype": self.dtype.name,
            "units": native.address(self._units) if store else 0,
            "store": native.address(store.bytes) if store else 0,
        }
