"""Documents of any length as rows of one length.

Both strategies come down to *segments*: runs of tokens that lie side by side in a row, and whose
positions count from 0.
"""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import datasets
import numpy as np
import pyarrow as pa

from ..arrow.nullable import without_nulls
from ..arrow.padded import fill_value
from ..errors import CellError, require_name
from ..pickling import Pickled
from ..pipeline.source import Source
from ..support.arrays import Array, Ints
from ..support.checks import check_int
from ..upstream.features import is_number
from .node import Passing
from .pieces import BEGINNING, Cursor, Piece, Start, dropping
from .running import Runner

POSITIONS = "position_ids"
_WINDOW_ROWS = 512  # packed at a time. Only the last row of a window is left half empty
_STREAMED_ROWS = 64  # for "concat", whose result does not depend on it: resuming repeats as many
_CONCAT_TOKENS = 1 << 19


class TokenLists(NamedTuple):
    lengths: Ints
    tokens: dict[str, Array]  # of each column, end to end
    cursor: Cursor  # of the first


@dataclass(frozen=True)
class Packing(Pickled, kind="packing"):
    values: Mapping[str, Any]  # the pad value of each column
    length: int
    strategy: str
    # The repr names cached files, which releases without these two have written.
    eos: Any = field(default=None, repr=False)  # becomes the last item of each column's documents
    overlong: str = field(default="split", repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.values, Mapping) or not self.values:
            raise TypeError('pack takes a pad value for each column, as in {"input_ids": 0}')
        if POSITIONS in self.values:
            raise ValueError(f"pack makes the column {POSITIONS!r} by itself")
        if self.strategy not in ("concat", "best_fit"):
            raise ValueError(f"strategy={self.strategy!r} must be 'concat' or 'best_fit'")
        object.__setattr__(self, "length", check_int("length", self.length, 1, (1 << 31) - 1))
        object.__setattr__(self, "values", dict(self.values))
        if self.overlong not in ("split", "truncate", "drop"):
            raise ValueError(f"overlong={self.overlong!r} must be 'split', 'truncate' or 'drop'")
        if self.eos is not None:
            object.__setattr__(self, "eos", _last_items(self.eos, list(self.values)))

    @property
    def identity(self) -> str:
        """Equal for packings that give equal rows."""
        edits = self.eos, self.overlong
        return repr(self) + ("" if edits == (None, "split") else repr(edits))

    def features(self, before: datasets.Features) -> datasets.Features:
        items = {}
        for name, value in self.values.items():
            require_name("column", name, before)
            items[name] = item = getattr(before[name], "feature", None)
            if item is None or not is_number(item):
                raise ValueError(
                    f"column {name!r} cannot be packed: it is {before[name]}, not lists of numbers"
                )
            for each in (value, *([self.eos[name]] if self.eos else ())):
                fill_value(each, name, np.dtype(item.dtype))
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
        return TokenLists(*self._edited(lengths, {n: t for n, (_, t) in found.items()}), cursor)

    def _edited(self, lengths: Ints, tokens: dict[str, Array]) -> tuple[Ints, dict[str, Array]]:
        """With `eos` and `overlong` applied. A dropped document stays, with no tokens."""
        if self.eos is not None:
            ends, lengths = np.cumsum(lengths), lengths + 1
            tokens = {
                name: np.insert(flat, ends, fill_value(self.eos[name], name, flat.dtype))
                for name, flat in tokens.items()
            }
        if self.overlong == "split" or not (is_long := lengths > self.length).any():
            return lengths, tokens
        kept = np.where(is_long, self.length if self.overlong == "truncate" else 0, lengths)
        starts = np.cumsum(lengths) - lengths
        return kept, {name: _joined(flat, starts, kept) for name, flat in tokens.items()}

    def rows(
        self, parts: Iterable[TokenLists], offset: int = 0, concat_rows: int = _WINDOW_ROWS
    ) -> Iterator[tuple[Any, pa.Table]]:
        """Tables, each with the cursor of its first document and the tokens of that before it."""
        concat_rows = min(concat_rows, max(_CONCAT_TOKENS // self.length, 1))
        window = self.length * (concat_rows if self.strategy == "concat" else _WINDOW_ROWS)
        held, count, start = list[TokenLists](), 0, None
        for part in parts:
            ends = np.cumsum(part.lengths)
            while offset < ends[-1]:
                wanted = offset + window - count
                first, last = ends.searchsorted([offset + 1, min(wanted, ends[-1])]).tolist()
                stop = int(min(wanted, ends[last]) if self.strategy == "concat" else ends[last])
                before = offset - int(ends[first] - part.lengths[first])
                start = start or [[part.cursor[0], part.cursor[1] + first], before]
                lengths = np.diff(ends[first : last + 1].clip(max=stop), prepend=offset)
                tokens = {name: flat[offset:stop] for name, flat in part.tokens.items()}
                held.append(TokenLists(lengths, tokens, part.cursor))
                count, offset = count + stop - offset, stop
                if stop >= wanted:
                    yield start, self._table(held)
                    held, count, start = [], 0, None
            offset -= int(ends[-1])
        if held:
            yield start, self._table(held)

    def _table(self, parts: list[TokenLists]) -> pa.Table:
        size, lengths = self.length, np.concatenate([part.lengths for part in parts])
        is_in_order = self.strategy == "concat"  # then the segments are the documents, end to end
        documents, starts, sizes = (_in_order if is_in_order else _best_fit)(lengths, size)
        starts += np.cumsum(np.append(0, lengths))[documents]
        columns = {}
        for name, value in self.values.items():
            tokens = [part.tokens[name] for part in parts]
            padding = -lengths.sum() % size if is_in_order else size
            flat = np.concatenate(
                [*tokens, np.full(padding, fill_value(value, name, tokens[0].dtype))]
            )
            columns[name] = flat if is_in_order else _joined(flat, starts, sizes)
        columns[POSITIONS] = _joined(np.arange(size, dtype=np.int32), np.zeros_like(sizes), sizes)
        return pa.table({n: pa.FixedSizeListArray.from_arrays(c, size) for n, c in columns.items()})


def _last_items(eos: Any, columns: list[str]) -> dict[str, Any]:
    """A lone id is for the tokens and their labels."""
    if not isinstance(eos, Mapping):
        tokens, id = "input_ids" if "input_ids" in columns else columns[0], check_int("eos", eos, 0)
        usual = {"attention_mask": 1, "labels": id, tokens: id}
        eos = {name: usual[name] for name in columns if name in usual}
    for name in eos:
        require_name("packed column", name, columns)
    if missing := [name for name in columns if name not in eos]:
        example = ", ".join(f"{name!r}: {eos.get(name, '...')}" for name in columns)
        raise ValueError(f"column {missing[0]!r} needs a last item too, as in eos={{{example}}}")
    return {name: eos[name] for name in columns}


def _joined(flat: Array, starts: Ints, sizes: Ints) -> Array:
    """These runs of an array, end to end."""
    data, joined, width = flat.view(np.uint8).data, bytearray(), flat.itemsize
    for start, size in zip((starts * width).data, (sizes * width).data, strict=True):
        joined += data[start : start + size]
    return np.frombuffer(joined, flat.dtype)


def _tokens(source: Source, name: str, positions: Ints) -> tuple[Ints, Array]:
    """The lengths of lists, and their items end to end. A null is an error."""
    reader: Any = source.reader(name, ragged=True)
    lists: Any = without_nulls(reader)
    if lists is not reader and not reader.valid.take(positions).all():
        raise CellError("it is null, and only lists can be packed; filter such rows first")
    starts, stops = lists.bounds(positions)
    if np.ma.is_masked(flat := lists.items.take_runs(starts, stops)):
        raise CellError("it holds a null, which cannot be packed")
    return stops - starts, np.ma.getdata(flat)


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
    rows, rooms = np.arange(count).data, list[int]()  # a row is named by its longest segment
    for segment, needed in zip(order.data, (sizes[order] * count).data, strict=True):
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
class PackedRows(Passing):
    """The node that packs a node of tables."""

    packing: Packing

    def read(self, start: Start | None, skip: int, runner: Runner) -> Iterator[Piece]:
        cursor, offset = start or (BEGINNING, 0)
        tables = self.packing.rows(
            self._documents(self.inner.read(cursor[0], cursor[1], runner)), offset, _STREAMED_ROWS
        )
        return dropping(skip, (Piece(table, start, 0) for start, table in tables))

    def _documents(self, pieces: Iterator[Piece]) -> Iterator[TokenLists]:
        row = 0
        for piece in pieces:
            table = self._typed(piece.rows)
            features = datasets.Features.from_arrow_schema(table.schema)
            self.packing.features(features)
            source = Source(table, features, first_row=row)
            yield self.packing.documents(source, np.arange(len(table)), piece.cursor)
            row += len(table)

    def _typed(self, table: pa.Table) -> pa.Table:
        """Empty lists and nulls from Python have no type. Any will do that holds their `eos`."""
        for at, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
            if name in self.packing.values and column.type in (pa.null(), pa.list_(pa.null())):
                item = pa.scalar(self.packing.eos[name]).type if self.packing.eos else pa.float64()
                table = table.set_column(at, name, column.cast(pa.list_(item)))
        return table
