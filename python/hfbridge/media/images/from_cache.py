"""Giving a batch's jobs their pixels from the cache that lasts, in place of their files."""

import contextlib

import numpy as np
import pyarrow as pa

from ...support.arrays import Array
from ...system.cache import BLOCK
from .. import pool
from ..cached import DecodedCache
from ..codec import Decoded
from .codec import ImageCodec
from .native import DONE, TO_DO, address
from .task import ImageTask, addresses_in

_BYTE = np.dtype(np.uint8)


def from_cache(cache: DecodedCache, codec: ImageCodec, use: int, jobs: Array) -> dict[int, Decoded]:
    """By index, the cells that these jobs now point to. The caller must hold them.

    While the cache has room, the kernels first decode into it what it lacks. They decode an image
    of less than a disk's block sooner than it could be read, so that stays with its file.
    """
    is_able = jobs["status"] == TO_DO
    wanted = np.flatnonzero(~is_able | (jobs["base"].prod(1) >= BLOCK)).tolist()
    starts, sizes = jobs["data"].tolist(), jobs["size"].tolist()
    keys: dict[int, str] = {}
    cells: dict[int, Decoded] = {}

    def find(start: int, stop: int) -> None:
        for index in wanted[start:stop]:
            keys[index] = cache.key(memoryview(pa.foreign_buffer(starts[index], sizes[index])), use)
            if (cell := cache.get(keys[index])) is not None:
                cells[index] = cell

    pool.run(find, len(wanted), 8)
    new = [index for index in wanted if is_able[index] and index not in cells]
    if new and cache.may_have_room():
        made = [(new[at], cell) for at, cell in _Decoding(jobs[new], codec).cells()]
        pool.run(lambda at, _: cache.put(keys[made[at][0]], made[at][1]), len(made), 1)
        cells.update(made)
    if cells:
        _point(jobs, list(cells), [cell.array for cell in cells.values()])
    return cells


class _Decoding(ImageTask):
    def __init__(self, jobs: Array, codec: ImageCodec) -> None:
        super().__init__(jobs, contextlib.nullcontext)
        self._filter, self._drafts = codec.filter, codec.draft

    def cells(self) -> list[tuple[int, Decoded]]:
        """Those that the kernels do not decline, each after its index."""
        self.aim(shapes := self.jobs["base"], np.uint8, planar=False)
        arrays = [np.empty(shape[: 2 + (shape[2] > 1)], np.uint8) for shape in shapes.tolist()]
        self.run_kernels(addresses_in(arrays))
        done = np.flatnonzero(self.jobs["status"] == DONE).tolist()
        return [(at, Decoded(arrays[at])) for at in done]


def _point(jobs: Array, indices: list[int], arrays: list[Array]) -> None:
    jobs["data"][indices] = list(map(address, arrays))
    jobs["size"][indices] = [array.nbytes for array in arrays]
    jobs["base"][indices] = [(*array.shape, 1)[:3] for array in arrays]
    jobs["record"]["dtype"][indices] = [array.dtype.char for array in arrays]
    jobs["status"][[i for i, a in zip(indices, arrays, strict=True) if a.dtype == _BYTE]] = TO_DO
    jobs["is_file"][indices] = 0
