"""The files of one column, with their codec, their numbers in a collection, and their store."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, Generic, TypeVar

import numpy as np
from xxhash import xxh3_64_hexdigest

from ..arrow.base import Extents, Reader, expand_runs
from ..arrow.convert import ArrayConverter, Convert
from ..errors import CellError
from ..remote.retries import is_fault
from ..steps import Step
from ..support.arrays import Array, Ints
from ..support.cached import cached_property
from . import pool
from .cached import DecodedCache
from .codec import Codec, Decoded
from .collection import Collection
from .files import Files
from .store import RECORD, Store

C = TypeVar("C", bound=Codec)
S = TypeVar("S", bound=Step)
T = TypeVar("T")
_STORED_PIECE = 64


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

    @cached_property
    def cache(self) -> DecodedCache | None:
        return DecodedCache.of(self.codec)

    def decode(self, data: bytes, *use: int) -> Decoded:
        """`codec.decode`, by way of the cache that lasts. An array from there is read-only."""
        decode = partial(self.codec.decode, data, *use)
        return self.cache.through(self.cache.key(data, *use), decode) if self.cache else decode()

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
            self.warn(position, cell.flaw)

    def warn(self, position: int, flaw: str) -> None:
        self._warn(CellError(flaw, self.files.paths.cell(position), position))

    def may_keep(self, size: int) -> bool:
        return self.store is not None and self.store.may_keep(size)

    def decoded(self, positions: Ints) -> list[Decoded]:
        """Each cell from the store, or else from its file. The caller owns the arrays."""
        return self.visit(positions, _owned)

    def visit(
        self,
        positions: Ints,
        use: Callable[[int, Decoded], T],
        decode_part: Callable[[int, IO[bytes]], Decoded | None] | None = None,
        is_heavy: bool = False,
    ) -> list[T]:
        """`use(index, cell)` for each cell, on the pool of threads. A stored array is read-only.

        For a cell that is not stored, `decode_part(index, file)` may give all that `use` needs.
        Unless `use` is heavy, a thread takes many stored cells at a time.
        """
        store, (offsets, records) = self.store, self.find(positions)
        files = {}
        if len(missing := np.flatnonzero(offsets == 0)):
            stamps, sources = self.stamps(positions[missing]), self.files.views(positions[missing])
            files = dict(zip(missing.tolist(), zip(stamps, sources, strict=True), strict=True))

        def cell(index: int) -> Decoded:
            if store is not None and index not in files:
                array = store.array(offsets.item(index), record := records[index])
                array.flags.writeable = False
                return Decoded(array, int(record["tag"]))
            position, (stamp, source) = positions.item(index), files[index]
            with self.blaming(position), self.files.open_once(source) as file:
                if decode_part is not None:
                    if (part := decode_part(index, file)) is not None:
                        return part
                    file.seek(0)
                whole = self.decode(file.read())
            self.note(position, stamp, whole)
            return whole

        results: list[Any] = [None] * len(positions)
        failures: dict[int, CellError] = {}  # the first is raised, whichever thread finds it

        def work(start: int, stop: int) -> None:
            for index in range(start, min([stop, *failures])):
                try:
                    results[index] = use(index, cell(index))
                except CellError as error:
                    failures[index] = error
                    return

        piece = 1 if files or is_heavy else _STORED_PIECE
        pool.run(work, len(positions), piece, f"Decoding {self.codec.noun}")
        if failures:
            raise failures[min(failures)]
        return results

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


def _owned(index: int, cell: Decoded) -> Decoded:
    return cell if cell.array.flags.writeable else cell._replace(array=cell.array.copy())


def _stamp(path: str | None) -> int | None:
    try:
        status = os.stat((path or "").split("::")[-1])  # "zip://inner::outer" is in its archive
    except (OSError, ValueError):
        return None
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
