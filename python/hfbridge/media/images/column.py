"""The images of one column: their files, their numbers in a collection, and their store."""

import contextlib
import dataclasses
import os
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from ...arrow.base import Extents, expand_runs
from ...support.arrays import Ints
from ...support.cached import cached_property
from ..collection import Collection
from ..files import Files
from ..store import Store
from .options import ImageOptions


class ImageColumn:
    def __init__(self, files: Files, options: ImageOptions, collection: Collection | None) -> None:
        firsts = collection.first_numbers(files.arrays) if collection else None
        self.files, self.options = files, options
        self.collection = None if firsts is None else collection
        self._chunks = files.embedded.chunks
        self._shifts: Any = None if firsts is None else firsts - self._chunks.starts
        self.length = sum(map(len, files.arrays))

    def numbers(self, positions: Ints) -> Ints:
        return positions + self._chunks.pick(self._shifts, positions)

    @cached_property
    def store(self) -> Store | None:
        """One for each way of decoding. None if it is turned off, or there is no room for it."""
        collection = self.collection
        if collection is None or not self.options.store:
            return None
        name = xxh3_64_hexdigest(repr(dataclasses.astuple(self.options)).encode())
        if name not in collection.opened and (folder := collection.folder()):
            with contextlib.suppress(OSError):
                collection.opened.setdefault(name, Store(folder, name, collection.numbering.total))
        return collection.opened.get(name)

    def unstored(self, positions: Ints) -> Ints:
        if self.store is None:
            return positions
        return positions[self.store.slots.take(self.numbers(positions)) == 0]

    def expect(self, positions: Ints) -> None:
        if self.files.has_urls:
            self.files.expect(self.unstored(positions))

    def extents(self, starts: Ints, stops: Ints) -> Extents:
        positions = self.unstored(expand_runs(starts, stops))
        return self.files.data.extents(positions, positions + 1)

    def stamps(self, positions: Ints) -> Ints:
        """A number for each image that changes when its file does."""
        stamps = np.zeros(len(positions), np.int64)
        if self.files.has_paths and self.collection is not None:
            named = np.flatnonzero(~self.files.embedded.take(positions))
            load = int(self.collection.numbering.load, 16)  # for a file that cannot be looked at
            stamps[named] = [
                _stamp(path) or load for path in self.files.paths.cells(positions[named])
            ]
        return stamps


def _stamp(path: str | None) -> int | None:
    try:
        status = os.stat((path or "").split("::")[-1])  # "zip://inner::outer" is in its archive
    except (OSError, ValueError):
        return None
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
