"""One pass over a stream as Arrow tables, from any row on."""

import json
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import datasets
import pyarrow as pa
from xxhash import xxh3_64_hexdigest

from ..errors import PastTheEnd
from ..pickling import Fields, Pickled
from ..remote import hub
from ..upstream import internals, stages
from .blocks import BLOCK_ROWS
from .build import Tree
from .node import Node, arranged
from .pieces import BEGINNING, Cursor
from .running import Parallelism, Runner
from .shards import tokens_of
from .sources import FromShards


def use_tokens(hf: datasets.IterableDataset) -> None:
    """From now on, requests to its repositories carry the tokens that it was loaded with."""
    hub.tokens.update(tokens_of(hf))


def tree_of(hf: datasets.IterableDataset, epoch: int = 0) -> Tree:
    """The stream in this epoch, without the stages that decode media: our readers do that."""
    use_tokens(hf)
    if internals.node(hf) is None:
        return Tree(stages.without_decoding(stages.root(hf, epoch)), hf.features)
    plain = stages.with_root(hf, stages.without_decoding(stages.root(hf)))
    return Tree(stages.for_its_node(plain, epoch), hf.features)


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
        self,
        node: Node,
        runner: Runner,
        start: int,
        known: int,
        saved: object,
        mark: Sequence[int] = (0, 0),
    ) -> Iterator[pa.Table]:
        """The rows from `start` on, by a node that begins at `mark`.

        `known` is the row, at most `start`, that the mark and the `saved` cursor were taken at.
        """
        cursor, row = self.parse(saved, known) or (None, known - mark[1]), known
        row, self.stateful = mark[1] if cursor == BEGINNING else row, runner.stateful
        shard, marked, self.reached = 0, list(mark), 0
        for piece in node.read(cursor[0], cursor[1], runner):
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

    @property
    def latest_start(self) -> Any:
        return self._points[-1].cursor[0]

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
        return tuple(json.loads(text)) if signature == self._signature(text, row) else None


class StreamTables:
    """One pass over a whole stream. A `key` shuffles its shards, if it keeps those apart.

    Its progress is then a *mark*: `[shards read, rows in them]`. Otherwise it is a cursor.
    """

    def __init__(
        self,
        hf: datasets.IterableDataset,
        epoch: int = 0,
        key: int | None = None,
        how: Parallelism | None = None,
    ) -> None:
        self._hf, self._key, self._how, self._tree = hf, key, how, tree_of(hf, epoch)
        self.trail = Trail(epoch, self._tree.shape)
        # In later epochs, and for a node, `datasets` chooses the shards itself.
        self.by_shard = self._tree.root.keeps_shards and not epoch and internals.node(hf) is None

    def tables(
        self, start: int = 0, saved: Mapping[str, Any] = {}, known: int = 0, reach: int = 0
    ) -> Iterator[pa.Table]:
        """From the row `start` on. `saved` is the `progress` at `known`, of `reach` rows."""
        node, mark = self._tree.root, saved.get("mark", (0, 0)) if self.by_shard else (0, 0)
        if self.by_shard and isinstance(source := node.base, FromShards):
            order = arranged(len(source.ranges), self._key)[mark[0] :]
            node = node.on(source.of([source.ranges[number] for number in order]))
        with self._tree.running(self._how) as runner:
            known = max(known, mark[1])
            yield from self.trail.follow(node, runner, start, known, saved.get("cursor"), mark)
        check_reached(self.trail.reached, max(start, reach))

    def progress(self, trail: Trail, row: int) -> dict[str, Any]:
        """For a state, at a row that the pass with this trail has read."""
        if self.by_shard and not trail.stateful:
            return {"mark": list(trail.mark(row))}
        # The buffer of `shuffle` can only be filled again from the start.
        useful = internals.node(self._hf) is None and not internals.has_shuffle_buffer(self._hf)
        return {"mark": [0, 0]} | (
            {"cursor": trail.cursor(row)} if useful or trail.stateful else {}
        )

    def fits(self, mark: Sequence[int], row: int) -> bool:
        """Whether such a pass can have left this mark at or before `row`."""
        shards, rows = mark
        return (
            (rows <= row and shards < self._hf.num_shards and self.by_shard) if shards else not rows
        )


def check_reached(rows: int, claimed: int) -> None:
    if rows < claimed:
        raise PastTheEnd(f"the state does not fit: it is at row {claimed}, past the stream's end")
