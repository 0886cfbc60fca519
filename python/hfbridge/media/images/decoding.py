"""The task of a batch of a column's images.

Planning finds each image in the store or else locates its file, learns its size, and reserves room
in the store.
"""

import contextlib
import ctypes
import io
from collections.abc import Iterator
from functools import partial

import numpy as np

from ...errors import CellError
from ...support.arrays import Array, Ints
from .. import pool
from ..codec import Decoded
from ..column import MediaColumn
from ..store import whole
from . import native
from .codec import ANY_USE, CHANNELS, TRANSFORM_USE, ImageCodec
from .from_cache import from_cache
from .native import DECLINED, DONE, TO_DO, address
from .task import ImageTask, addresses_in

ImageColumn = MediaColumn[ImageCodec]


class ColumnTask(ImageTask):
    """`use` is what the pixels are decoded for. `rows` has the position to blame for each."""

    def __init__(
        self, column: ImageColumn, positions: Ints, use: int, rows: Ints | None = None
    ) -> None:
        jobs = np.zeros(len(positions), native.JOB)
        super().__init__(
            jobs, partial(_blaming, column, positions, positions if rows is None else rows)
        )
        self.column, self.positions, self._use = column, positions, use
        self._filter, self._always_threads = column.codec.filter, bool(column.codec.size)
        self._drafts = column.codec.draft
        self._offsets = np.zeros(len(positions), np.int64)
        self._files: dict[int, bytes] = {}
        self._cached: dict[int, Decoded] = {}
        # A cell has one slot. Reads of two kinds would take it from each other without end.
        self._is_taken = np.zeros(len(positions), bool)
        jobs["status"] = DECLINED
        if (store := column.store) is not None:
            self._store = store.file
            offsets, records = column.find(positions)
            self._offsets = offsets * ((records["tag"] == ANY_USE) | (records["tag"] == use))
            self._is_taken = (offsets > 0) & (records["tag"] == TRANSFORM_USE)
            whole(jobs["record"])[:], jobs["base"] = whole(records), records["shape"]
            jobs["data"], jobs["size"] = address(store.bytes) + offsets, len(store.bytes) - offsets
            jobs["status"][records["dtype"] == b"B"] = TO_DO
        if len(missing := np.flatnonzero(self._offsets == 0)):
            self._plan_files(missing)

    def _plan_files(self, missing: Ints) -> None:
        column, codec, positions = self.column, self.column.codec, self.positions[missing]
        jobs, data = np.zeros(len(missing), native.JOB), column.files.data
        jobs["record"]["stamp"] = column.stamps(positions)  # before the files are read
        starts, stops = data.bounds(positions)
        jobs["data"], jobs["size"], jobs["is_file"] = starts + data.span.address, stops - starts, 1
        if column.files.has_paths:
            named = np.flatnonzero(~column.files.embedded.take(positions))
            files = self._read_files(missing[named])
            jobs["data"][named] = [
                ctypes.cast(ctypes.c_char_p(f), ctypes.c_void_p).value for f in files
            ]
            jobs["size"][named] = list(map(len, files))
        shapes = native.shapes(jobs["data"], jobs["size"])
        modes = [mode for mode in (codec.feature_mode, codec.mode) if mode]
        # The kernels convert once, and resize the whole of an image.
        able = len(set(modes)) < 2 and set(modes) <= CHANNELS.keys() and not codec.crop
        taken = (shapes[:, 2] > 0) & (shapes[:, 0] * shapes[:, 1] <= codec.max_pixels) & able
        shapes[:, :2] = codec.resized(shapes[:, :2])
        shapes[:, 2] = CHANNELS.get(modes[0], 0) if modes else shapes[:, 2]
        jobs["base"] = jobs["record"]["shape"] = shapes = shapes * taken[:, None]
        jobs["status"], jobs["record"]["dtype"] = np.where(taken, TO_DO, DECLINED), b"B"
        jobs["record"]["axes"] = 2 + (shapes[:, 2] > 1)
        if column.cache is not None:
            for at, cell in from_cache(column.cache, codec, self._use, jobs).items():
                self._cached[int(missing[at])], taken[at] = cell, False
                if not self._is_taken[missing[at]]:
                    column.note(int(positions[at]), jobs["record"]["stamp"][at], cell)
        if (store := column.store) is not None and taken.any():
            numbers = column.numbers(positions)
            kept = np.flatnonzero(taken)
            kept = np.sort(kept[np.unique(numbers[kept], return_index=True)[1]])
            jobs["keep_at"][kept] = store.reserve(shapes[kept].prod(1))
            jobs["slot"] = address(store.slots) + 8 * numbers
        whole(self.jobs)[missing] = whole(jobs)

    def _read_files(self, indices: Ints) -> list[bytes]:
        sources = self.column.files.sources(self.positions[indices])

        def work(start: int, stop: int) -> None:
            for index, source in zip(
                indices[start:stop].tolist(), sources[start:stop], strict=True
            ):
                with self.blaming(index):
                    self._files[index] = self.column.files.read(source)

        pool.run(work, len(indices), 16)
        return [self._files[index] for index in indices.tolist()]

    def _file(self, index: int) -> bytes:
        found = self._files.get(index)
        return self.column.files.data.cell(self.positions[index]) if found is None else found

    def sizes(self) -> Ints:
        """The height and width of each image, before any program."""
        sizes = self.jobs["base"][:, :2]
        for index in np.flatnonzero(sizes[:, 0] == 0).tolist():
            with self.blaming(index):
                shape, dtype = self.column.codec.probe(io.BytesIO(self._file(index)))
                sizes[index] = (shape or ())[:2]
                self.jobs["record"]["dtype"][index] = np.dtype(dtype).char
        return sizes.copy()

    def without_pillow(self) -> list[Array | None]:
        """Each image as a view of the store, or as the kernels decode it. None for the others."""
        jobs, store = self.jobs, self.column.store
        found: list[Array | None] = [
            store.array(offset, record) if store and offset else None
            for offset, record in zip(self._offsets.tolist(), jobs["record"], strict=True)
        ]
        jobs["status"][self._offsets > 0] = DECLINED
        if len(todo := np.flatnonzero(jobs["status"] == TO_DO)):
            arrays = [np.empty(shape, np.uint8) for shape in jobs["base"][todo].tolist()]
            (outs := np.zeros(len(jobs), np.int64))[todo] = addresses_in(arrays)
            self.aim(jobs["base"], np.uint8, planar=False)
            self.run_kernels(outs)
            for index, array in zip(todo.tolist(), arrays, strict=True):
                found[index] = array if jobs["status"][index] == DONE else None
        return found

    def _decoded(self, index: int) -> Array:
        job, store = self.jobs[index], self.column.store
        if store is not None and (offset := self._offsets[index]):
            return store.array(offset, job["record"])
        if index in self._cached:
            return self._cached[index].array
        cell = self.column.decode(self._file(index), self._use)
        if not self._is_taken[index]:
            self.column.note(int(self.positions[index]), job["record"]["stamp"], cell)
        return cell.array


@contextlib.contextmanager
def _blaming(column: ImageColumn, positions: Ints, rows: Ints, index: int) -> Iterator[None]:
    try:
        with column.blaming(position := int(positions[index])):
            yield
    except CellError as error:
        error.position, error.file = (
            int(rows[index]),
            error.file or column.files.paths.cell(position),
        )
        raise
