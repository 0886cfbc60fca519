"""A source is an Arrow table, the position in it of each row, and the readers built over it.

Copies of a dataset that differ only in their format share one, so a column is scanned once.
Readers know why a cell is bad but not where it is, so the source finds its row and file.
"""

import contextlib
import warnings
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cache, partial
from typing import Any, Self, TypeVar

import datasets
import numpy as np
import pyarrow as pa

from ..arrow import opened, paging
from ..arrow.base import Reader
from ..arrow.build import Context, build_reader
from ..arrow.fixed import Fixed
from ..arrow.offsets import DAMAGED
from ..arrow.scan import History, Part
from ..arrow.tables import checked, chunks_with
from ..errors import CellError, RowError
from ..media.collection import Collection, Numbering, collection_of
from ..media.column import Wanted
from ..media.kinds import holds_media, media_reader, stored_arrays
from ..remote import hub
from ..support.arrays import Array, Ints
from ..support.cached import cached_property
from ..support.checks import first_failure
from ..support.recent import Recent
from ..support.terminal import one_line
from ..upstream import internals

T = TypeVar("T")
_AS_STORED = Wanted()


class Source:
    def __init__(
        self,
        table: pa.Table,
        features: datasets.Features,
        indices: internals.Table | None = None,
        *,
        joined: list[list[internals.Table]] | None = None,
        history: History | None = None,
        first_row: int = 0,
    ) -> None:
        self.stored, self.features = table, features
        self.indices: Any = indices
        self.history = history
        self.tokens = dict(hub.tokens)  # for a worker that is sent this source
        self.collections: dict[str, Collection | None] = {}
        self.first_row = first_row  # of a block in its stream
        self.length: int = len(table if indices is None else indices)
        self._joined = joined or []
        self.opened: dict[str, opened.Identity | None] = {}
        self._readers: dict[Hashable, Reader] = {}
        self._with_steps = Recent[Reader]()  # each may hold a store of its own

    @classmethod
    def of(cls, hf: datasets.Dataset, inherited: Mapping[str, Numbering] | None = None) -> Self:
        features, joined = hf.info.features, internals.tables_under(hf)
        source = cls(hf.data.table, features, internals.indices(hf), joined=joined)
        source.opened = opened.identify(hf)
        for name in (name for name, feature in features.items() if holds_media(feature)):
            arrays = [
                (array, (file := source.opened.get(path or "")) and (file.size, file))
                for _, path, table in source._files(name)
                for chunk in table.column(name).chunks
                for array in stored_arrays(features[name], chunk)
            ]
            source.collections[name] = collection_of(arrays, (inherited or {}).get(name))
        return source

    def with_rows(self, indices: internals.Table | None) -> "Source":
        """The same table, with other rows of it."""
        other = Source(self.stored, self.features, indices, joined=self._joined)
        other.opened, other.collections = self.opened, self.collections
        return other

    def serves(self, hf: datasets.Dataset) -> bool:
        same_rows = hf.data.table is self.stored and internals.indices(hf) is self.indices
        return same_rows and hf.info.features == self.features

    @cached_property
    def _stored_mapping(self) -> Fixed:
        column = self.indices.table.column(0)
        if column.type != pa.uint64():
            column = column.cast(pa.uint64(), safe=False)
        column.validate()
        return Fixed.over([chunk for chunk in column.chunks if len(chunk)], np.int64)

    @cached_property
    def _narrowed(self) -> tuple[pa.Table, Fixed | None]:
        """Building a reader costs time for each chunk, so a few rows keep only their own chunks."""
        if self.indices is None:
            return self.stored, None
        chunks = self.stored.column(0).num_chunks if self.stored.num_columns else 0
        if 0 < self.length < chunks:
            positions = self._stored_mapping.take(np.arange(self.length))
            if _all_below(positions, len(self.stored)):
                table, positions = chunks_with(self.stored, positions)
                return table, Fixed.over([pa.array(positions)], np.int64)
        return self.stored, self._stored_mapping

    @cached_property
    def table(self) -> pa.Table:
        return self._narrowed[0]

    @cached_property
    def mapping(self) -> Fixed | None:
        """The position of each row, where `shuffle`, `select` or `filter` left one. Unchecked."""
        return self._narrowed[1]

    def positions(self, rows: Ints) -> Ints:
        if (mapping := self.mapping) is None:
            return rows
        if not _all_below(positions := mapping.take(rows), len(self.table)):
            raise self._stale()
        return positions

    def stored_positions(self, rows: Ints) -> Ints:
        """In the whole table, of which `table` may be a part."""
        positions = rows if self.indices is None else self._stored_mapping.take(rows)
        if self.indices is not None and not _all_below(positions, len(self.stored)):
            raise ValueError(f"a row cannot be read: {self._stale()}")
        return positions

    def position(self, row: int) -> int:
        if (mapping := self.mapping) is None:
            return row
        if not 0 <= (position := int(mapping.cell(row))) < len(self.table):
            raise self._stale()
        return position

    def _stale(self) -> CellError:
        reason = f"its index lies outside the table's {len(self.stored)} rows"
        path = getattr(self.indices, "path", None)
        return CellError(f"{reason}, so the dataset's indices are stale or damaged", path)

    def reader(self, name: str, ragged: bool = False, wanted: Wanted = _AS_STORED) -> Reader:
        """`ragged` keeps the outermost lists apart even where they have one length."""
        key = (name, ragged, wanted)
        if wanted.steps:
            return self._with_steps.get(key, partial(self._build, *key))
        if key not in self._readers:
            self._readers.setdefault(key, self._build(*key))
        return self._readers[key]

    def _build(self, name: str, ragged: bool, wanted: Wanted) -> Reader:
        column, collection = self.table.column(name), self.collections.get(name)
        media = partial(media_reader, collection, wanted)
        context = Context((name,), media, self.warner(name), self.history)
        parts = self._parts(column)
        if self.opened:  # building reads the offsets of every chunk
            paging.advise_headers(column.chunks)
        try:
            return build_reader(self.features[name], column.type, parts, context, ragged)
        except CellError as error:
            raise self._blame_column(name, error) from None

    def _parts(self, column: pa.ChunkedArray) -> list[Part]:
        if self.mapping is None:
            return [Part(chunk) for chunk in column.chunks]
        reached = cache(partial(self._reached, self.mapping))

        def live(start: int, stop: int) -> Callable[[], Array]:
            return lambda: reached()[start:stop]

        ends = np.cumsum([len(chunk) for chunk in column.chunks]).tolist()
        return [
            Part(c, live(end - len(c), end)) for c, end in zip(column.chunks, ends, strict=True)
        ]

    def _reached(self, mapping: Fixed) -> Array:
        reached = np.zeros(len(self.table), bool)
        for start in range(0, self.length, 1 << 16):
            positions = mapping.take(np.arange(start, min(start + (1 << 16), self.length)))
            reached[positions[positions.view(np.uint64) < len(reached)]] = True
        return reached

    def read(self, column: str, rows: Ints, take: Callable[[Ints], T]) -> T:
        """`take` of these rows' positions. If that fails, halving finds the row to blame."""
        try:
            return take(self.positions(rows))
        except CellError as error:
            failure = error
        row = rows[first_failure(lambda some: take(self.positions(some)), rows, CellError)]
        try:
            take(self.positions(np.array([row])))
        except CellError as error:
            raise self.blame(column, int(row), error) from error.__cause__
        raise failure

    @contextlib.contextmanager
    def blaming(self, column: str, rows: Ints) -> Iterator[None]:
        """For work on these rows that says which position failed, and is not to be repeated."""
        try:
            yield
        except CellError as error:
            failed = rows[self.positions(rows) == error.position]
            raise self.blame(column, int(failed[0]), error) from error.__cause__

    def stored_row(self, row: int) -> pa.Table:
        """One row as a table that Arrow's own code can read safely."""
        try:
            return checked(self.table.slice(self.position(row), 1))
        except CellError as error:
            raise self.blame(self.table.column_names[0], row, error) from None
        except RowError as error:
            raise self.blame(str(error.column), row, CellError(DAMAGED)) from None

    def blame(self, column: str, row: int, error: CellError) -> RowError:
        column = error.column or column
        position = row if self.indices is None else int(self._stored_mapping.cell(row))
        holders = (path for span, path, _ in self._files(column) if position in span)
        arrow, row = next(holders, None), row + self.first_row
        paths = " in ".join(one_line(file) for file in (error.file, arrow) if file)
        where = f"column {column!r}, row {row}" + (f" ({paths})" if paths else "")
        return RowError(f"{where}: {error}", column, row, error.file or arrow)

    def warner(self, column: str) -> Callable[[CellError], None]:
        """It holds the source weakly, so that a store goes as soon as its dataset does."""
        return partial(Source._warn, weakref.proxy(self), column)

    def _warn(self, column: str, flaw: CellError) -> None:
        row = flaw.position or 0
        if self.mapping is not None:
            row = int((self.mapping.take(np.arange(self.length)) == row).argmax())
        warnings.warn(str(self.blame(column, row, flaw)), stacklevel=2)

    def _blame_column(self, column: str, error: CellError) -> RowError:
        for _, path, table in self._files(column):
            try:
                checked(table.table.select([column]))
            except RowError:
                where = f"column {column!r}" + (f" ({one_line(path)})" if path else "")
                return RowError(f"{where}: {error}", column, file=path)
        return RowError(f"column {column!r}: {error}", column)

    def _files(self, column: str) -> Iterator[tuple[range, str | None, internals.Table]]:
        """The tables that hold a column, each with its positions and, if it has one, its file."""
        start = 0
        for side_by_side in self._joined:
            stop = start + len(side_by_side[0])
            for table in side_by_side:
                if column in table.column_names:
                    yield range(start, stop), getattr(table, "path", None), table
            start = stop


def _all_below(positions: Ints, limit: int) -> bool:
    unsigned = positions.view(np.uint64)  # so that a negative one counts as huge
    return not len(unsigned) or unsigned[unsigned.argmax()] < limit  # `max` costs more
