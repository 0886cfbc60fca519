"""Documents of any length as rows of one length.

Both strategies come down to *segments*: runs of tokens that lie side by side in a row, and whose
positions count from 0.
"""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import datasets
import numpy as np
import pyarrow as pa

from ..arrow.fixed import Fixed
from ..arrow.nullable import without_nulls
from ..arrow.padded import fill_value
from ..errors import CellError, require_name
from ..pickling import Pickled
from ..pipeline.source import Source
from ..support.arrays import Array, Ints
from ..support.checks import check_int
from ..upstream.features import is_number
from .pieces import BEGINNING, Cursor, Node, Piece, Start, dropping

POSITIONS = "position_ids"
_WINDOW_ROWS = 512  # packed at a time. Only the last row of a window is left half empty
_STREAMED_ROWS = 64  # for "concat", whose result does not depend on it: resuming repeats as many


class TokenLists(NamedTuple):
    lengths: Ints
    tokens: dict[str, list[Array]]  # of each column and document, where they are stored
    cursor: Cursor  # of the first


@dataclass(frozen=True)
class Packing(Pickled, kind="packing"):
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
            if item is None or not is_number(item):
                raise ValueError(
                    f"column {name!r} cannot be packed: it is {before[name]}, not lists of numbers"
                )
            fill_value(value, name, np.dtype(item.dtype))
        items[POSITIONS] = datasets.Value("int32")  # the narrowest that an embedding takes
        return datasets.Features(
            {n: datasets.List(f, length=self.length) for n, f in items.items()}
        )

    def documents(self, source: Source, rows: Ints, cursor: Cursor) -> TokenLists:
        found = {
            name: source.read(name, rows, partial(_tokens, source, name)) for name in self.values
        }
        first, (lengths, _) = next(iter(found.items()))
        for name, (own, _) in found.items():
            if len(unequal := np.flatnonzero(own != lengths)):
                reason = (
                    f"it has {own[unequal[0]]} items, where {first!r} has {lengths[unequal[0]]}"
                )
                raise source.blame(name, int(rows[unequal[0]]), CellError(reason))
        return TokenLists(lengths, {name: tokens for name, (_, tokens) in found.items()}, cursor)

    def rows(
        self, parts: Iterable[TokenLists], offset: int = 0, concat_rows: int = _WINDOW_ROWS
    ) -> Iterator[tuple[Any, pa.Table]]:
        """Tables, each with the cursor of its first document and the tokens of that before it."""
        window = self.length * (concat_rows if self.strategy == "concat" else _WINDOW_ROWS)
        held: dict[str, list[Array]] = {name: [] for name in self.values}
        lengths, start = list[int](), None
        for part in parts:
            ends = np.cumsum(part.lengths)
            while offset < ends[-1]:
                wanted = offset + window - sum(lengths)
                first, last = ends.searchsorted([offset + 1, min(wanted, ends[-1])]).tolist()
                stop = int(min(wanted, ends[last]) if self.strategy == "concat" else ends[last])
                before = offset - int(ends[first] - part.lengths[first])
                after = int(ends[last]) - stop
                start = start or [[part.cursor[0], part.cursor[1] + first], before]
                for name, tokens in part.tokens.items():
                    some = tokens[first : last + 1]
                    some[-1] = some[-1][: len(some[-1]) - after]
                    some[0] = some[0][before:]
                    held[name] += some
                lengths += np.diff(ends[first : last + 1].clip(max=stop), prepend=offset).tolist()
                if (offset := stop) >= wanted:
                    yield start, self._table(held, np.array(lengths))
                    held, lengths, start = {name: [] for name in held}, [], None
            offset -= int(ends[-1])
        if lengths:
            yield start, self._table(held, np.array(lengths))

    def _table(self, tokens: dict[str, list[Array]], lengths: Ints) -> pa.Table:
        size, counting = self.length, np.arange(self.length, dtype=np.int32)
        segments = (_in_order if self.strategy == "concat" else _best_fit)(lengths, size)
        documents, starts, sizes = (each.tolist() for each in segments)
        columns = {}
        for name, views in tokens.items():
            value = fill_value(self.values[name], name, views[0].dtype)
            if self.strategy == "concat":  # the segments are the documents, end to end
                parts = [*views, np.full(-lengths.sum() % size, value)]
            else:
                views = [*views, np.full(size, value)]
                parts = [
                    views[d][a : a + n] for d, a, n in zip(documents, starts, sizes, strict=True)
                ]
            columns[name] = np.concatenate(parts)
        counts = counting.tobytes()
        positions = b"".join([counts[:n] for n in (segments[2] * counting.itemsize).tolist()])
        columns[POSITIONS] = np.frombuffer(positions, counting.dtype)
        return pa.table({n: pa.FixedSizeListArray.from_arrays(c, size) for n, c in columns.items()})


def _tokens(source: Source, name: str, positions: Ints) -> tuple[Ints, list[Array]]:
    """The lengths and the items of lists. A null is an error."""
    reader: Any = source.reader(name, ragged=True)
    lists: Any = without_nulls(reader)
    if lists is not reader and not reader.valid.take(positions).all():
        raise CellError("it is null, and only lists can be packed; filter such rows first")
    (starts, stops), items = lists.bounds(positions), lists.items
    lengths = stops - starts
    if type(items) is Fixed and not (items.bases % items.stride).any():
        flat = items.span.window(items.dtype, items.stride)
        starts = items.addresses(starts) // items.stride
    else:
        flat, starts = items.take_runs(starts, stops), np.cumsum(lengths) - lengths
        if np.ma.is_masked(flat):
            raise CellError("it holds a null, which cannot be packed")
    view = np.ma.getdata(flat)
    return lengths, [
        view[a:b] for a, b in zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
    ]


def _cut(lengths: Ints, firsts: Ints, size: int) -> tuple[Ints, Ints, Ints]:
    """Documents as segments, where the first of each has at most `firsts` tokens."""
    counts = (lengths > 0) * (1 + -(-np.maximum(lengths - firsts, 0) // size))
    documents = np.repeat(np.arange(len(lengths)), counts)
    numbers = np.arange(len(documents)) - (np.cumsum(counts) - counts)[documents]
    stops = firsts[documents] + numbers * size
    starts = np.maximum(stops - size, 0) * (numbers > 0)
    return documents, starts, np.minimum(stops, lengths[documents]) - starts


def _in_order(lengths: Ints, size: int) -> tuple[Ints, Ints, Ints]:
    """The document, start and size of each segment in turn. Padding is one more document."""
    lengths = np.append(lengths, -lengths.sum() % size)
    return _cut(lengths, size - (np.cumsum(lengths) - lengths) % size, size)


def _best_fit(lengths: Ints, size: int) -> tuple[Ints, ...]:
    """Likewise. From the longest down, each segment goes into the fullest row with room for it."""
    documents, starts, sizes = _cut(lengths, np.full(len(lengths), size), size)
    count, order = len(sizes), np.argsort(-sizes, kind="stable")
    rows, rooms = list(range(count)), list[int]()  # a row is named by its longest segment
    for segment, needed in zip(order.tolist(), (sizes[order] * count).tolist(), strict=True):
        # One number holds a row's room and its name, since those compare quicker than pairs.
        at = bisect_left(rooms, needed)
        left = (rooms.pop(at) if at < len(rooms) else size * count + segment) - needed
        rows[segment] = left % count
        if left >= count:
            insort(rooms, left)
    spare, unfilled = np.divmod(np.array(rooms, np.int64), count)
    padding = np.full(len(spare), len(lengths)), np.zeros_like(spare), spare
    order = np.argsort(np.append(rows, unfilled), kind="stable")
    return tuple(
        np.append(*pair)[order] for pair in zip((documents, starts, sizes), padding, strict=True)
    )


@dataclass
class PackedRows:
    """The node that packs a node of tables."""

    inner: Node
    packing: Packing

    def read(self, start: Start | None, skip: int) -> Iterator[Piece]:
        cursor, offset = start or (BEGINNING, 0)
        tables = self.packing.rows(self._documents(cursor), offset, _STREAMED_ROWS)
        return dropping(skip, (Piece(table, start, 0) for start, table in tables))

    def _documents(self, cursor: Cursor) -> Iterator[TokenLists]:
        row = 0
        for piece in self.inner.read(*cursor):
            table = self._typed(piece.rows)
            features = datasets.Features.from_arrow_schema(table.schema)
            self.packing.features(features)
            source = Source(table, features, first_row=row)
            yield self.packing.documents(source, np.arange(len(table)), piece.cursor)
            row += len(table)

    def _typed(self, table: pa.Table) -> pa.Table:
        """Empty lists and nulls from Python have no type. Any will do, as they hold no token."""
        for at, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
            if name in self.packing.values and column.type in (pa.null(), pa.list_(pa.null())):
                table = table.set_column(at, name, column.cast(pa.list_(pa.float64())))
        return table
