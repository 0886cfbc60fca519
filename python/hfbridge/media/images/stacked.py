"""Images of one shape and dtype: decoded on first use, and then gathered from the store."""

import contextlib
import ctypes
import math
from functools import partial

import numpy as np

from ...arrow.base import Description
from ...arrow.convert import ArrayConverter, Convert
from ...errors import CellError
from ...support.arrays import Array, Ints
from ...system import recycled
from . import native, pngs
from .codec import ANY_USE, CHANNELS, PLAIN_USE, TRANSFORM_USE
from .decoding import ColumnTask, ImageColumn
from .plain import Images
from .task import ImageTask, addresses_in

Layout = tuple[tuple[int, ...], np.dtype[np.generic]]  # of one image
_SMALL = 1 << 14  # bytes; a batch of such images is too quick to share among threads
_WORTH_A_TASK = 1 << 20  # bytes; numpy puts the channels of a smaller batch first sooner
_NEIGHBOURS = 512  # small images that a loop over rows decodes together
_AHEAD = 1 << 24  # bytes of small images that are decoded before they are asked for


class StackedImages(Images):
    """Images as one array. `planar` puts the channels of colour images first."""

    dense = True

    def __init__(self, column: ImageColumn, layout: Layout, planar: bool) -> None:
        super().__init__(column)
        shape, self.dtype = layout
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
        if native.library() or self._size > _SMALL or not self._from_plain_pngs(positions, batch):
            self.task(positions).run(addresses_in(batch))
        self._look_up(positions)
        return batch

    def _from_plain_pngs(self, positions: Ints, batch: Array) -> bool:
        """Fill the batch and the store without the kernels, unless some image needs more."""
        column, data = self.column, self.column.files.data
        codec, (height, width, channels) = column.codec, self._base
        modes = {mode for mode in (codec.mode, codec.feature_mode) if mode}
        is_kept = all(CHANNELS.get(mode) == channels for mode in modes)
        if column.files.has_paths or not is_kept or height * width > codec.max_pixels:
            return False
        bounds = data.bounds(positions)
        if self.dtype != np.uint8 or (pngs.plain_shapes(data.span, *bounds) != self._base).any():
            return False
        if (decoded := pngs.decode_plain(data.span.slices(*bounds), self._base)) is None:
            return False
        batch[...] = decoded.reshape(batch.shape)
        _, firsts = np.unique(positions, return_index=True)
        if len(new := firsts[np.isin(positions[firsts], column.unstored(positions[firsts]))]):
            column.keep(positions[new], column.stamps(positions[new]), batch[new], ANY_USE)
        return True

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
        offsets, records = column.find(positions)
        fits = (records["shape"] == self._base).all(1) & (records["tag"] != TRANSFORM_USE)
        fits &= records["dtype"] == self.dtype.char.encode()
        self._units[positions] = units = (offsets >> 3) * fits
        return units

    def task(self, positions: Ints, planar: bool = False) -> ImageTask:
        task = ColumnTask(self.column, positions, PLAIN_USE)
        task.aim(self._base, self.dtype, planar)
        return task

    def task_if_unstored(self, positions: Ints) -> ImageTask | None:
        """For Julia, which gathers from the store by itself."""
        stored = len(self._units) and self._look_up(positions).all()
        return None if stored else self.task(positions)

    def prepare(self, positions: Ints) -> None:
        super().prepare(positions)
        store, is_small = self.column.store, self._size <= _SMALL
        if store is None or not is_small or self.column.files.has_urls or not native.library():
            return
        positions = positions[: _AHEAD // self._size]
        if np.count_nonzero(self._units.take(positions)) < len(positions):
            with contextlib.suppress(CellError):  # it is raised when its own batch is read
                positions = np.sort(positions)
                absent = self.column.unstored(positions)
                if store.room() >= len(absent) * self._size:
                    self.task(absent).run_kernels(None)
                self._look_up(positions)

    def converter(self, format: ArrayConverter) -> Convert:
        return format.planes if self.planar else partial(format.images, grey=len(self.shape) == 2)

    def batch_converter(self, format: ArrayConverter) -> Convert | None:
        return format.batches_of(self.dtype, widens=False) if self.planar else None

    def describe(self) -> Description:
        store = self.column.store
        return {
            "kind": "images",
            "reader": self,
            "shape": self.shape,
            "dtype": self.dtype.name,
            "units": native.address(self._units) if store else 0,
            "store": native.address(store.bytes) if store else 0,
        }
