"""Documents of any length as rows of one length.

Both strategies come down to *pieces*: runs of tokens that lie side by side in a row, and whose
positions count from 0.
"""

import itertools
from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import datasets
import numpy as np
import pyarrow as pa

from ..errors import CellError, require_name
from ..reading.readers.nullable import without_nulls
from ..reading.readers.padded import Padding
from ..reading.source import Source
from ..support.arrays import Array, Ints
from ..support.checks import check_int
from .pieces import BEGINNING, Cursor, Node, Piece, dropping

POSITIONS = "position_ids"
_WINDOW_ROWS = 512  # packed at a time. Only the last row of a window is left half empty
_STREAMED_ROWS = 64  # for "concat", whose result does not depend on it: resuming repeats as many


class Documents(NamedTuple):
    """Some documents, with the tokens of each column end to end."""

    lengths: Ints
    tokens: dict[str, Array]
    cursor: Cursor  # of the first


@dataclass(frozen=True)
class Packing:
    values: Mapping[str, Any]  # the pad value of each column
    length: int
    strategy: str

    def __post_init__(self) -> None:
        if not isinstance(self.values, Mapping) or not self.values:
            raise TypeError('pack takes a pad value for each column, as in {"input_ids": 0}')
        if POSITIONS in self.values:
            raise ValueError(f"pack makes the column {POSITIONS!r} by itself")
        if self.strategy not in ("concat", "best_fit"):
            raise ValueError(f"strategy={self.strategy!r} must be 'concat' or 'best_fit'")
        object.__setattr__(self, "length", check_int("length", self.length, 1, (1 << 31) - 1))
        object.__setattr__(self, "values", dict(self.values))

    def features(self, before: datasets.Features) -> datasets.Features:
        items = {}
        for name, value in self.values.items():
            require_name("column", name, before)
            items[name] = item = getattr(before[name], "feature", None)
            dtype = item.dtype if isinstance(item, datasets.Value | datasets.ClassLabel) else ""
            if not dtype.startswith(("int", "uint", "float", "bool")):
                raise ValueError(
                    f"column {name!r} cannot be packed: it is {before[name]}, not lists of numbers"
                )
            Padding(value).fill_value(name, np.dtype(dtype))
        items[POSITIONS] = datasets.Value("int32")
        return datasets.Features(
            {n: datasets.List(f, length=self.length) for n, f in items.items()}
        )

    def documents(self, source: Source, rows: Ints, cursor: Cursor) -> Iterator[Documents]:
        """These rows, in parts that each hold about a window of tokens."""
        first = next(iter(self.values))
        bounds = {
            name: source.read(name, rows, _Column(source, name).bounds) for name in self.values
        }
        lengths = bounds[first][1] - bounds[first][0]
        for name, (starts, stops) in bounds.items():
            if len(unequal := np.flatnonzero(stops - starts != lengths)):
                at = unequal[0]
                reason = f"it has {stops[at] - starts[at]} items, where {first!r} has {lengths[at]}"
                raise source.blame(name, int(rows[at]), CellError(reason))
        windows = (np.cumsum(lengths) - lengths) // (_WINDOW_ROWS * self.length)
        edges = [0, *(np.flatnonzero(np.diff(windows)) + 1).tolist(), len(rows)]
        for start, stop in itertools.pairwise(edges):
            some = rows[start:stop]
            tokens = {
                name: source.read(name, some, _Column(source, name).tokens) for name in bounds
            }
            yield Documents(lengths[start:stop], tokens, [cursor[0], cursor[1] + start])

    def rows(
        self, parts: Iterable[Documents], offset: int = 0, rows: int = _WINDOW_ROWS
    ) -> Iterator[tuple[Any, pa.Table]]:
        """Tables, each with the cursor of its first document and the tokens of that before it."""
        held, lengths, start = list[dict[str, Array]](), np.empty(0, np.int64), None
        window = self.length * (rows if self.strategy == "concat" else _WINDOW_ROWS)
        for part in parts:
            ends = np.cumsum(part.lengths)
            while offset < ends[-1]:
                document = int(ends.searchsorted(offset, "right"))
                inside = offset - int(ends[document] - part.lengths[document])
                start = start or [[part.cursor[0], part.cursor[1] + document], inside]
                stop, is_full = self._stop(offset + window - int(lengths.sum()), ends)
                held.append({name: tokens[offset:stop] for name, tokens in part.tokens.items()})
                added = np.diff(ends.clip(offset, stop), prepend=offset)
                lengths, offset = np.concatenate([lengths, added[added > 0]]), stop
                if is_full:
                    yield start, self._table(held, lengths)
                    held, lengths, start = [], lengths[:0], None
            offset -= int(ends[-1])
        if held:
            yield start, self._table(held, lengths)

    def _stop(self, wanted: int, ends: Ints) -> tuple[int, bool]:
        """Up to which token of a part to take, and whether that fills the window."""
        if wanted > ends[-1]:
            return int(ends[-1]), False
        return wanted if self.strategy == "concat" else int(ends[ends.searchsorted(wanted)]), True

    def _table(self, held: list[dict[str, Array]], lengths: Ints) -> pa.Table:
        size, ends = self.length, np.cumsum(lengths)
        tokens = {name: _joined([part[name] for part in held]) for name in self.values}
        if self.strategy == "concat":
            cuts = np.union1d(ends, np.arange(0, ends[-1] + size, size))
            sizes, spare = np.diff(cuts), -int(ends[-1]) % size
            starts = np.array([0, -1]), np.array([ends[-1], spare])
        else:
            starts = _best_fit(ends - lengths, lengths, size)
            sizes, spare = starts[1], True
        columns = {}
        for name, flat in tokens.items():
            filler = np.full(size, Padding(self.values[name]).fill_value(name, flat.dtype))
            columns[name] = _gathered(flat, filler, *starts) if spare else flat
        counting = np.arange(size, dtype=np.int32)
        columns[POSITIONS] = _gathered(counting, counting, np.zeros_like(sizes), sizes)
        return pa.table({n: pa.FixedSizeListArray.from_arrays(c, size) for n, c in columns.items()})


class _Column:
    """A column of lists, where a null is an error."""

    def __init__(self, source: Source, name: str) -> None:
        self._reader: Any = source.reader(name, ragged=True)
        self._lists: Any = without_nulls(self._reader)

    def bounds(self, positions: Ints) -> tuple[Ints, Ints]:
        if self._lists is not self._reader and not self._reader.valid.take(positions).all():
            raise CellError("it is null, and only lists can be packed; filter such rows first")
        return self._lists.bounds(positions)

    def tokens(self, positions: Ints) -> Array:
        tokens = self._lists.items.take_runs(*self.bounds(positions))
        if np.ma.is_masked(tokens):
            raise CellError("it holds a null, which cannot be packed")
        return np.ma.getdata(tokens)


def _joined(arrays: list[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _gathered(flat: Array, filler: Array, starts: Ints, sizes: Ints) -> Array:
    """Runs of `flat`, end to end. One that starts at -1 comes from `filler`."""
    tokens, padding = flat.view(np.uint8).data, filler.view(np.uint8).data
    runs = zip((starts * flat.itemsize).tolist(), (sizes * flat.itemsize).tolist(), strict=True)
    parts = [padding[:size] if start < 0 else tokens[start : start + size] for start, size in runs]
    return np.frombuffer(b"".join(parts), flat.dtype)


def _best_fit(starts: Ints, lengths: Ints, size: int) -> tuple[Ints, Ints]:
    """The starts and sizes of the pieces of each row in turn, with a start of -1 for its padding.

    From the longest down, each piece goes into the fullest row that has room for it.
    """
    counts = -(-lengths // size)
    before = size * (np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts))
    starts, sizes = (
        np.repeat(starts, counts) + before,
        np.minimum(np.repeat(lengths, counts) - before, size),
    )
    homes, rooms = np.arange(len(sizes)), list[tuple[int, int]]()  # a row is named by its longest
    order = np.argsort(-sizes, kind="stable")
    for piece, needed in zip(order.tolist(), sizes[order].tolist(), strict=True):
        at = bisect_left(rooms, (needed, 0))
        room, row = rooms.pop(at) if at < len(rooms) else (size, piece)
        homes[piece] = row
        if room > needed:
            insort(rooms, (room - needed, row))
    spare, unfilled = np.array(rooms, np.int64).reshape(-1, 2).T
    order = np.argsort(np.concatenate([homes, unfilled]), kind="stable")
    return np.concatenate([starts, np.full(len(spare), -1)])[order], np.concatenate([sizes, spare])[
        order
    ]


@dataclass
class Packed:
    """The node that packs a node of tables."""

    inner: Node
    packing: Packing

    def read(self, start: Any, skip: int) -> Iterator[Piece]:
        cursor, offset = start or (BEGINNING, 0)
        tables = self.packing.rows(self._documents(cursor), offset, _STREAMED_ROWS)
        return dropping(skip, (Piece(table, start, 0) for start, table in tables))

    def _documents(self, cursor: Cursor) -> Iterator[Documents]:
        row = 0
        for piece in self.inner.read(*cursor):
            table: Any = piece.rows
            features = datasets.Features.from_arrow_schema(table.schema)
            # The types of a few Python rows are inferred, and empty lists have none.
            if features.get(next(iter(self.packing.values))) != datasets.List(
                datasets.Value("null")
            ):
                self.packing.features(features)
                source = Source(table, features, first_row=row)
                yield from self.packing.documents(source, np.arange(len(table)), piece.cursor)
            row += len(table)
