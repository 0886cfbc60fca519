"""One pass over a stream as Arrow tables, from any row on."""

import copy
import json
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple, TypeVar

import datasets
import pyarrow as pa
from xxhash import xxh3_64_hexdigest

from ..pickling import Fields, Pickled
from ..remote import hub
from ..upstream import internals, stages
from .blocks import BLOCK_ROWS
from .build import Builder
from .pieces import BEGINNING, Cursor, Node
from .running import Parallelism, Runner
from .shards import tokens_of

B = TypeVar("B", bound=Builder)
FETCHED_AHEAD = 3  # pieces of each file that is being read; a piece is at most a row group


def use_tokens(hf: datasets.IterableDataset) -> None:
    """From now on, requests to its repositories carry the tokens that it was loaded with."""
    hub.tokens.update(tokens_of(hf))


def last_stage(hf: datasets.IterableDataset, epoch: int = 0) -> stages.Stage:
    """The stream's stages for this epoch, without those that decode media: our readers do that."""
    use_tokens(hf)
    if internals.node(hf) is not None:
        return stages.for_its_node(
            stages.with_root(hf, stages.without_decoding(stages.root(hf))), epoch
        )
    return stages.without_decoding(stages.root(hf, epoch))


def running(
    builder: B,
    how: Parallelism | None,
    items: Callable[[B], Iterator[pa.Table]],
    apart: bool = False,
) -> Iterator[pa.Table]:
    """Yield from `items(builder)`, with a runner for the stream's maps that closes afterwards."""
    builder = copy.copy(builder)  # passes that run side by side must not share one
    with closing(Runner(builder.known, how or Parallelism(), apart)) as builder.runner:
        yield from items(builder)


class _Point(NamedTuple):
    row: int
    cursor: Cursor
    mark: list[int]


class Trail(Pickled, kind="trail"):
    """Where the latest rows of a pass came from. A state holds that as a *cursor*, in text."""

    # Stages that keep state of their own. A pass with any can only resume from its beginning.
    stateful: Collection[object] = ()

    def __init__(self, *context: object) -> None:
        """A cursor is only valid in the same `context`."""
        self._context, self._points = context, list[_Point]()

    def follow(
        self, node: Node, start: int, known: int, saved: object, mark: Sequence[int] = (0, 0)
    ) -> Iterator[pa.Table]:
        """The rows from `start` on, by a node that begins at `mark`.

        `known` is the row, at most `start`, that the mark and the `saved` cursor were taken at.
        """
        cursor, row = self.parse(saved, known) or [None, known - mark[1]], known
        if cursor == BEGINNING:
            row = mark[1]
        shard, marked, self.reached = 0, list(mark), 0
        for piece in node.read(*cursor):
            if piece.shard != shard:
                shard, marked = piece.shard, [mark[0] + piece.shard, row]
            self._points.append(_Point(row, piece.cursor, marked))
            firsts = range(max(start - row, 0), len(piece.rows), BLOCK_ROWS)
            self.reached = row = row + len(piece.rows)
            yield from (piece.rows[first : first + BLOCK_ROWS] for first in firsts)

    def _fields(self) -> Fields:
        return {
            "context": self._context,
            "points": list(map(tuple, self._points)),
            "stateful": list(self.stateful),
        }

    def _restore(self, fields: Fields) -> None:
        self._context, self._points = fields["context"], list(map(_Point._make, fields["points"]))
        self.stateful = fields.get("stateful", ())

    def _index(self, row: int) -> int:
        return max(bisect_right(self._points, row, key=lambda point: point.row) - 1, 0)

    def forget_before(self, row: int) -> None:
        del self._points[: self._index(row)]

    def mark(self, row: int) -> list[int]:
        """The shards before that of a row which has been read, and the rows in them."""
        return self._points[self._index(row)].mark

    def cursor(self, row: int) -> str:
        first, (start, skip), _ = self._points[self._index(row)]
        cursor = BEGINNING if self.stateful else [start, skip + row - first]
        text = json.dumps(cursor, separators=(",", ":"))
        return f"{text} {self._signature(text, row)}"

    def _signature(self, text: str, row: int) -> str:
        return xxh3_64_hexdigest(repr((text, row, self._context)).encode())

    def parse(self, saved: object, row: int) -> Cursor | None:
        """The cursor in a state, or None if it was not saved at this row of such a pass."""
        text, _, signature = str(saved).partition(" ")
        return json.loads(text) if signature == self._signature(text, row) else None


class StreamTables:
    """One pass over a stream, whole or by `shards` in the given order.

    By shards, its progress is a *mark*: `[shards read, rows in them]`. Otherwise it is a cursor.
    """

    def __init__(
        self,
        hf: datasets.IterableDataset,
        epoch: int = 0,
        shards: Sequence[int] | None = None,
        how: Parallelism | None = None,
    ) -> None:
        self.hf, self.shards, self._how, self._top = hf, shards, how, last_stage(hf, epoch)
        self.trail = Trail(epoch, [stages.kind(stage) for stage in stages.stages_under(self._top)])

    def tables(
        self, start: int = 0, saved: Any = None, known: int = 0, reach: int = 0
    ) -> Iterator[pa.Table]:
        """From the row `start` on. `saved` is the `progress` at `known`, of `reach` rows."""
        saved, shards = saved or {}, self.shards
        mark = (0, 0) if shards is None else saved.get("mark", (0, 0))
        builder = Builder(
            self._top, FETCHED_AHEAD * (self._how is not None), shards and shards[mark[0] :]
        )

        def tables(builder: Builder) -> Iterator[pa.Table]:
            node = builder.tables(self._top, self.hf.features)
            self.trail.stateful = builder.runner.stateful
            return self.trail.follow(node, start, max(known, mark[1]), saved.get("cursor"), mark)

        yield from running(builder, self._how, tables)
        check_reached(self.trail.reached, max(start, reach))


def progress_at(
    hf: datasets.IterableDataset, trail: Trail, row: int, by_shard: bool
) -> dict[str, Any]:
    """For a state, at a row that has been read."""
    if by_shard and not trail.stateful:
        return {"mark": list(trail.mark(row))}
    # The buffer of `shuffle` can only be filled again from the start.
    useful = internals.node(hf) is None and not internals.has_shuffle_buffer(hf)
    return {"mark": [0, 0]} | ({"cursor": trail.cursor(row)} if useful or trail.stateful else {})


def fits(hf: datasets.IterableDataset, mark: Sequence[int], row: int) -> bool:
    """Whether a pass over this stream can have left this mark at or before `row`."""
    shards, rows = mark
    if not shards:
        return not rows
    return rows <= row and shards < hf.num_shards and internals.splits_by_shard(hf)


def check_reached(rows: int, claimed: int) -> None:
    if rows < claimed:
        raise ValueError(f"the state does not fit: it is at row {claimed}, past the stream's end")
