"""The nodes of `mix`: sources that each cycle by themselves, woven in exact shares."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from ..arrow.tables import copy_rows
from ..order import permutations
from ..order.blend import Blend
from ..order.keys import derive_key
from ..pickling import Pickled
from ..support.arrays import Ints
from ..upstream import internals, stages
from .blocks import BLOCK_ROWS, block_at, join
from .node import Chain, Deal, Node
from .nodes import cycled
from .pieces import BEGINNING, Feed, Piece, Start, dropping, in_turns, woven
from .running import Runner

_LEAST_ROWS = 100  # of a piece. It is shorter where a rank holds those of many shares
_KEPT_CYCLES = 1 << 14  # more than any source begins between the consumer and the read-ahead


@dataclass(frozen=True)
class MixSettings(Pickled, kind="mix settings"):
    names: tuple[str, ...]
    weights: tuple[float, ...]  # they add up to 1
    seed: int | None  # None keeps the stored order
    column: str | None  # for each row's source


@dataclass
class FromDataset(Node):
    """The rows of a dataset without end, in a new order for each cycle. A start is always 0."""

    batches: list[pa.RecordBatch]
    ends: Ints  # of the batches
    indices: pa.ChunkedArray | None
    deal: Deal = field(default_factory=Deal)

    @staticmethod
    def of(source: stages.Stage) -> "FromDataset":
        hf = (stages.datasets_in(source) or [])[0]
        table = hf.data.table.select(list(hf.features))
        batches = table.replace_schema_metadata(hf.features.arrow_schema.metadata).to_batches()
        indices = internals.indices(hf)
        indices = None if indices is None else indices.column(0).combine_chunks()
        return FromDataset(batches, np.cumsum(list(map(len, batches))), indices)

    def __len__(self) -> int:
        return int(self.ends[-1]) if self.indices is None else len(self.indices)

    def share(self, deal: Deal) -> "FromDataset":
        return replace(self, deal=deal)

    def read(self, start: int | None, skip: int, runner: Runner) -> Iterator[Piece]:
        while True:
            size = _piece_at(skip, self.deal)
            own = np.arange(skip, skip + size) * self.deal.shares + self.deal.number
            yield Piece(self.take(own), 0, skip)
            skip += size

    def take(self, places: Ints) -> pa.Table:
        """The rows at these places, which count on from one cycle to the next."""
        cycles, rows = np.divmod(places, len(self))
        if (key := self.deal.key) is not None:
            for cycle in np.unique(cycles).tolist():
                own = cycles == cycle
                rows[own] = _order(len(self), derive_key(key, cycle))(rows[own])
        if self.indices is not None:
            rows = self.indices.take(rows).to_numpy().astype(np.int64)
        # Arrow's `take` would first join all the batches, so we take from each by itself.
        homes = self.ends.searchsorted(rows, "right")
        by_home, rows = np.argsort(homes, kind="stable"), rows - np.append(0, self.ends)[homes]
        used, firsts, counts = np.unique(homes[by_home], return_index=True, return_counts=True)
        parts, rows = [], rows[by_home]
        for home, first, count in zip(used.tolist(), firsts.tolist(), counts.tolist(), strict=True):
            batch, own = self.batches[home], rows[first : first + count]
            if count > 16:
                parts += copy_rows(pa.table(batch), own).to_batches()
            else:
                parts += [batch.slice(row, 1) for row in own.tolist()]
        return copy_rows(pa.Table.from_batches(parts), np.argsort(by_home))


_order = lru_cache(16)(permutations.shuffled_places)


def _piece_at(first: int, deal: Deal) -> int:
    most = max(BLOCK_ROWS // deal.shares, _LEAST_ROWS)
    return min(block_at(first), most - first % most)


@dataclass
class Mixture(Node):
    """A start holds the number of rows so far, and each source's cursor.

    `share` gives a copy for one pass, which may be given `changes` of weights, and takes notes.
    """

    sources: Sequence[Node]
    mixing: MixSettings
    deal: Deal = field(default_factory=Deal)
    changes: Sequence[tuple[int, Sequence[float]]] = ()  # from which row on which weights hold
    places: Callable[[Ints], Ints] | None = None  # of the rows to read, if all sources are datasets
    keeps_rows = True

    def __post_init__(self) -> None:
        self.reached = 0  # rows that were read
        # For each stream among the sources: at which of its rows which cycle began.
        self._cycles = [deque([(0, 0)], _KEPT_CYCLES) for _ in self.sources]

    @property
    def of_datasets(self) -> bool:
        return all(isinstance(source, FromDataset) for source in self.sources)

    @property
    def description(self) -> str:
        """What a state must match. The weights may change."""
        sizes = (f" ({len(s)} rows)" if isinstance(s, FromDataset) else "" for s in self.sources)
        return f"{', '.join(map(str.__add__, self.mixing.names, sizes))}; seed {self.mixing.seed}"

    def share(self, deal: Deal) -> Node:
        return replace(self, deal=deal)

    def _blend(self) -> Blend:
        return Blend(self.changes or [(0, self.mixing.weights)], self.deal.number, self.deal.shares)

    def _endless(self, number: int) -> Node:
        keys = [key for key in (self.mixing.seed, self.deal.key) if key is not None]
        deal = self.deal._replace(
            key=derive_key(*keys, number) if keys else None, is_partition=True
        )
        source = self.sources[number]
        if isinstance(source, FromDataset):
            return source.share(deal)
        if isinstance(source.base, Mixture) and source.keeps_rows:  # a buffer would blur its cycles
            return Chain(lambda _: source.share(deal), 1)
        return cycled(source, deal)

    def read(self, start: Start | None, skip: int, runner: Runner) -> Iterator[Piece]:
        nodes = list(map(self._endless, range(len(self.sources))))
        if self.places is not None:
            return self._gathered(nodes, self.places, skip)
        first, cursors = start or (0, [BEGINNING] * len(nodes))
        feeds = [Feed(n.read(c[0], c[1], runner), c) for n, c in zip(nodes, cursors, strict=True)]
        return dropping(skip, self._woven(feeds, first))

    def _gathered(
        self, nodes: list[Node], places: Callable[[Ints], Ints], skip: int
    ) -> Iterator[Piece]:
        blend, datasets = self._blend(), [node for node in nodes if isinstance(node, FromDataset)]
        while True:
            picks, given = blend.picks(places(np.arange(skip, skip + BLOCK_ROWS)))
            parts = [datasets[n].take(given[picks == n]) for n in np.unique(picks).tolist()]
            with self._joining():
                rows = in_turns(join(parts), picks)
            yield Piece(self._named(rows, picks), 0, skip)
            skip += BLOCK_ROWS

    def _woven(self, feeds: list[Feed], first: int) -> Iterator[Piece]:
        blend = self._blend()
        for cycles, feed in zip(self._cycles, feeds, strict=True):
            cycles[0] = 0, (feed.cursor[0] or [0])[0]
        while True:
            start = [first, [feed.cursor for feed in feeds]]
            picks, given = blend.picks(np.arange(first, first + _piece_at(first, self.deal)))
            for number in np.unique(picks).tolist():
                self._note_cycles(number, feeds[number], given[picks == number])
            self.reached = first = first + len(picks)
            with self._joining():
                rows = woven(feeds, picks)
            yield Piece(self._named(rows, picks), start, 0)

    @contextmanager
    def _joining(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise ValueError(
                f"the sources {list(self.mixing.names)} of the mixture have a column that no one "
                f"type holds ({error}); cast, rename or remove it"
            ) from error

    def _note_cycles(self, number: int, feed: Feed, wanted: Ints) -> None:
        if feed.has(len(wanted) + 1) <= len(wanted):
            raise ValueError(f"the source {self.mixing.names[number]!r} of the mixture has no rows")
        row, cycles = int(wanted[0]), self._cycles[number]
        for piece in feed.held if not isinstance(self.sources[number], FromDataset) else ():
            if piece.start[0] > cycles[-1][1]:
                cycles.append((row, piece.start[0]))
            row += len(piece.rows)

    def _named(self, table: pa.Table, picks: Ints) -> pa.Table:
        if (column := self.mixing.column) is None:
            return table
        if column in table.column_names:
            raise ValueError(f"a source has a column {column!r}; give mix another column=, or None")
        return table.append_column(column, pa.array(self.mixing.names).take(picks))

    def tally(self, rows: int) -> Ints:
        """For each source, its rows among so many, and the cycles that those have finished."""
        found = []
        counts = self._blend().counts(np.array([rows]))[:, 0].tolist()
        for source, cycles, count in zip(self.sources, self._cycles, counts, strict=True):
            if isinstance(source, FromDataset):
                found.append((count, (count * self.deal.shares + self.deal.number) // len(source)))
            else:
                found.append((count, max((n for row, n in cycles if row <= count), default=0)))
        return np.array(found)
