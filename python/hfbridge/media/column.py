"""The files of one column, with their codec, their numbers in a collection, and their store."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from xxhash import xxh3_64_hexdigest

from ..arrow.base import Extents, Reader, expand_runs
from ..arrow.convert import ArrayConverter, Convert
from ..errors import CellError
from ..remote.retries import is_fault
from ..steps import Step
from ..support import progress
from ..support.arrays import Array, Ints
from ..support.cached import cached_property
from .codec import Codec, Decoded
from .collection import Collection
from .files import Files
from .store import RECORD, Store

C = TypeVar("C", bound=Codec)
S = TypeVar("S", bound=Step)


class MediaColumn(Generic[C]):
    rechecks = False  # whether each read looks if a stored cell's file has changed

    def __init__(
        self,
        files: Files,
        codec: C,
        collection: Collection | None,
        warn: Callable[[CellError], None],
    ) -> None:
        firsts = collection.first_numbers(files.arrays) if collection else None
        self.files, self.codec, self._warn = files, codec, warn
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
        if collection is None or not self.codec.store:
            return None
        name = xxh3_64_hexdigest(repr(self.codec).encode())
        if folder := collection.folder():
            with contextlib.suppress(OSError):
                total = collection.numbering.total
                return collection.stores.get(name, lambda: Store(folder, name, total))
        return None

    def unstored(self, positions: Ints) -> Ints:
        if self.store is None:
            return positions
        return positions[self.store.slots.take(self.numbers(positions)) == 0]

    def find(self, positions: Ints) -> tuple[Ints, Array]:
        """The offset in the store of each cell's array, or 0, and its record."""
        if self.store is None:
            return np.zeros(len(positions), np.int64), np.zeros(len(positions), RECORD)
        return self.store.find(
            self.numbers(positions), lambda some: self.stamps(positions[some]), self.rechecks
        )

    def keep(self, positions: Ints, stamps: Ints, arrays: Array, tag: int) -> None:
        if self.store is not None:
            self.store.keep(self.numbers(positions), stamps, arrays, tag)

    def note(self, position: int, stamp: Ints, cell: Decoded) -> None:
        """Keep a cell that has just been decoded, and warn of its flaw."""
        self.keep(np.array([position]), stamp, cell.array[None], cell.tag)
        if cell.flaw is not None:
            self._warn(CellError(cell.flaw, self.files.paths.cell(position), position))

    def decoded(self, positions: Ints) -> list[Decoded]:
        """Each cell from the store, or else from its file. The caller owns the arrays."""
        offsets, records = self.find(positions)
        missing = positions[offsets == 0]
        files = zip(
            missing.tolist(), self.stamps(missing), self.files.sources(missing), strict=True
        )
        found = []
        with progress.counting(len(positions), f"Decoding {self.codec.noun}") as advance:
            for offset, record in zip(offsets.tolist(), records, strict=True):
                if self.store is not None and offset:
                    cell = Decoded(self.store.array(offset, record).copy(), int(record["tag"]))
                else:
                    position, stamp, source = next(files)
                    with self.blaming(position):
                        cell = self.codec.decode(self.files.read(source))
                    self.note(position, stamp, cell)
                found.append(cell)
                advance(1)
        return found

    @contextlib.contextmanager
    def blaming(self, position: int) -> Iterator[None]:
        """A failure inside becomes this cell's, unless the machine or the network is at fault."""
        try:
            yield
        except (CellError, ImportError, MemoryError):
            raise
        except Exception as error:  # decoders raise all kinds
            if is_fault(error):
                raise
            reason = f"the {self.codec.noun} cannot be decoded: {error}"
            raise CellError(reason, self.files.paths.cell(position), position) from error

    def stamps(self, positions: Ints) -> Ints:
        """A number for each cell that changes when its file does."""
        stamps = np.zeros(len(positions), np.int64)
        if self.files.has_paths and self.collection is not None:
            named = np.flatnonzero(~self.files.embedded.take(positions))
            load = int(self.collection.numbering.load, 16)  # for a file that cannot be looked at
            stamps[named] = [
                _stamp(path) or load for path in self.files.paths.cells(positions[named])
            ]
        return stamps


class MediaReader(Reader, Generic[C]):
    """A list with the array of each cell. A codec with a quicker way overrides `take`."""

    def __init__(self, column: MediaColumn[C]) -> None:
        self.column = column

    def take(self, positions: Ints) -> Any:
        return [cell.array for cell in self.column.decoded(positions)]

    def converter(self, format: ArrayConverter) -> Convert:
        return format.array

    def prepare(self, positions: Ints) -> None:
        if self.column.files.has_urls:
            self.column.files.expect(self.column.unstored(positions))

    def extents(self, starts: Ints, stops: Ints) -> Extents:
        positions = self.column.unstored(expand_runs(starts, stops))
        return self.column.files.data.extents(positions, positions + 1)


@dataclass(frozen=True)
class Wanted:
    """What an entry asks of the files in its column, at whatever depth they lie."""

    steps: tuple[Step, ...] = ()  # those before collating
    planar: bool = False  # whether the format has channels first

    def step(self, kind: type[S]) -> S | None:
        return next((step for step in self.steps if isinstance(step, kind)), None)


def _stamp(path: str | None) -> int | None:
    try:
        status = os.stat((path or "").split("::")[-1])  # "zip://inner::outer" is in its archive
    except (OSError, ValueError):
        return None
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
