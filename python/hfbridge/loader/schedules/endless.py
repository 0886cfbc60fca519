"""The schedule of a mixture, or of a stream in partitions: each epoch goes on from the last.

The run is one sequence of rows, whatever the ranks. Place `n` of it is the next row of partition
`n % partitions`, and a rank reads only the partitions that its batches draw on. Without
partitions there is one, which every rank reads. A mixture of datasets alone needs none, as any of
its places can be read by itself.

For each of a rank's partitions, a state holds a `_Point`. It also holds each set of weights that
the run has had, as the place of a row says which source it is from only together with those.
"""

import copy
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from ...arrow.tables import copy_rows
from ...order import keys
from ...order.keys import derive_key
from ...pickling import Fields, Pickled
from ...streams.blocks import BLOCK_ROWS
from ...streams.mixing import Mixture
from ...streams.node import Deal, Node
from ...streams.nodes import cycled, in_buffer
from ...streams.pieces import Feed, Piece, woven
from ...streams.running import Runner
from ...streams.tables import Trail
from ...support.arrays import Ints, round_up
from ...support.checks import is_count
from . import state
from .base import Progress
from .shards import OfShares


class _Point(NamedTuple):
    """How far a partition has come."""

    rows: int = 0
    cursor: str | None = None  # of the last of those
    changes: Sequence[int] = (0,)  # the row of the mixture at which each set of weights begins


@dataclass
class _Reading(Pickled, kind="partitions being read"):
    weights: list[list[float]]
    points: dict[int, _Point]  # at which the pass began
    trails: dict[int, Trail] = field(default_factory=dict)
    mixtures: dict[int, Mixture] = field(default_factory=dict)

    def _fields(self) -> Fields:
        points = {number: tuple(point) for number, point in self.points.items()}
        trails = {number: copy.copy(trail) for number, trail in self.trails.items()}
        return {"weights": self.weights, "points": points, "trails": trails}

    def _restore(self, fields: Fields) -> None:
        points = {number: _Point(*point) for number, point in fields["points"].items()}
        vars(self).update(fields, points=points, mixtures={})


@dataclass(eq=False, kw_only=True)
class EndlessSchedule(OfShares, kind="endless schedule"):
    steps: int | None
    partitions: int | None  # None for one for each rank
    trail: _Reading | None = None  # type: ignore[assignment]
    # The latest pass and the furthest before it, with their places. All copies share this list.
    passes: list[tuple["EndlessSchedule", Ints]] = field(default_factory=list)
    progress_keys = ("rows", "step_rows", "weights", "points", "form")

    def _fields(self) -> Fields:
        return vars(self) | {"passes": []}

    # Settings

    @property
    def count(self) -> int | None:
        return self.steps and self.steps * self.step_rows

    @property
    def is_shuffled(self) -> bool:
        return True  # in that an epoch which starts again never reaches the later rows

    @property
    def _mixture(self) -> Mixture | None:
        return base if isinstance(base := self.shares.tree.root.base, Mixture) else None

    @property
    def _gathers(self) -> bool:
        mixture = self._mixture
        return mixture is not None and mixture.of_datasets and self.shares.tree.root.keeps_rows

    @property
    def _is_buffered(self) -> bool:
        """A mixture is shuffled already, but not the rows that `pack` cuts from one document."""
        is_plain = self._mixture is not None and self.shares.tree.root.keeps_rows
        return self.batching.shuffle and not is_plain

    @property
    def _parts(self) -> int:
        return 1 if self._gathers else self.partitions or self.world_size

    @property
    def _is_apart(self) -> bool:
        return self._gathers or self._parts > 1

    def check_ranks(self) -> None:
        super().check_ranks()
        if self._parts > 1 and self._parts % self.world_size:
            raise ValueError(
                f"partitions={self._parts} cannot be shared among {self.world_size} ranks: it must "
                "be a multiple of their number"
            )

    def settings(self) -> dict[str, object]:
        """Neither the batch size nor the length of an epoch changes the sequence."""
        batching, mixture = self.batching, self._mixture
        found: dict[str, object] = {"shuffle": batching.shuffle, "partitions": self._parts}
        if self._is_buffered or (mixture and not mixture.of_datasets):
            found["buffer_size"] = batching.buffer_size
        if mixture is None:
            return found | self._mix_settings()
        return found | {"mixture": mixture.description} | self._mix_settings(1)

    # Places

    def _place_in_run(self, place: int) -> int:
        return self.saved.get("rows", 0) + place - self.start

    def _own_places(self, first: int, stop: int) -> Ints:
        """This rank's, in the order of its batches."""
        places, parts, ranks = np.arange(first, stop), self._parts, self.world_size
        if parts == 1:
            return self._own(places)
        if first % parts or self.step_rows % parts:
            return places[places % ranks == self.rank]
        # Then the ranks' batches, end to end, are in the same order on any number of ranks.
        rounds = places.reshape(-1, self.step_rows // parts, ranks, parts // ranks)
        return rounds[:, :, self.rank].transpose(0, 2, 1).ravel()

    def _own_partitions(self, first: int) -> list[int]:
        stop = first + round_up(self._parts, self.step_rows)
        return np.unique(self._own_places(first, stop) % self._parts).tolist()

    def _rows_of(self, partition: int, place: int) -> int:
        """Those before this place of the epoch."""
        return -((partition - self._place_in_run(place)) // self._parts)

    def at(self, epoch: int, start: int = 0, saved: Progress | None = None) -> Self:
        """It starts from the nearest known point before the epoch, and reads on from there."""
        if saved is not None:
            return replace(super().at(epoch, start, saved), passes=[])
        known = [(each, int(place[0])) for each, place in self.passes]
        known.append((self, self.start))
        earlier = [(each, at) for each, at in known if (each.epoch, each.start) <= (epoch, 0)]
        if not earlier:
            return super().at(epoch, 0, {"rows": epoch * (self.count or 0)})
        earlier = [(each, at * (each.epoch < epoch)) for each, at in earlier]
        last, place = max(earlier, key=lambda pair: pair[0]._place_in_run(pair[1]))
        first = last._place_in_run((epoch - last.epoch) * self.count if self.count else place)
        return super().at(epoch, 0, last.progress(place) | {"rows": first})

    def after(self, steps: int) -> Self | None:
        """Each partition skips rows from its known point on."""
        if state.keeps_state(self.dataset):
            return None
        start = self._place_after(steps)
        return replace(self, start=start, saved=self.saved | {"rows": self._place_in_run(start)})

    # Reading

    def _saved_reading(self, saved: Mapping[str, Any]) -> _Reading:
        mixture, own = self._mixture, self._own_partitions(saved.get("rows", 0))
        if "points" not in saved:
            weights = [list(mixture.mixing.weights)] if mixture else []
            return _Reading(weights, dict.fromkeys(own, _Point()))
        if missing := [number for number in own if str(number) not in saved["points"]]:
            raise ValueError(
                f"the state lacks partition {missing[0]}, which rank {self.rank} reads. Save a "
                "state on each rank, and give load_state_dict the list of them all"
            )
        points = {number: _Point(*json.loads(saved["points"][str(number)])) for number in own}
        return _Reading(json.loads(saved["weights"]), points)

    def _open(self, partition: int, reading: _Reading) -> tuple[Node, Trail]:
        batching, tree = self.batching, self.shares.tree
        key = derive_key(self.seed, keys.SHARDS) if batching.shuffle else None
        deal = Deal(
            partition, self._parts, key, is_partition=True, buffer_size=batching.buffer_size
        )
        node = cycled(tree.root, deal) if self._mixture is None else tree.root.share(deal)
        if isinstance(mixture := node.base, Mixture):
            changes = zip(reading.points[partition].changes, reading.weights, strict=True)
            mixture.changes, reading.mixtures[partition] = list(changes), mixture
            if self._is_buffered:
                node = in_buffer(node, deal, derive_key(self.seed, keys.WINDOW, partition))
        return node, Trail(partition, self._parts, tree.shape)

    def _with_new_weights(self, reading: _Reading, weights: list[float]) -> _Reading:
        """They hold from the first row of the mixture that no delivered row was made from."""
        points = {}
        for number, point in reading.points.items():
            used = self._rows_of(number, self.start) if self._gathers else point.rows
            if used and not self.shares.tree.root.keeps_rows:
                node, trail = self._open(number, reading)
                with self.shares.tree.running() as runner:
                    next(trail.follow(node, runner, used - 1, used - 1, point.cursor))
                used = reading.mixtures[number].reached
            points[number] = point._replace(changes=[*point.changes, max(used, *point.changes)])
        return _Reading([*reading.weights, weights], points)

    def _tables(self, place: Ints, runner: Runner) -> Iterator[pa.Table]:
        reading, mixture = self._saved_reading(self.saved), self._mixture
        if mixture and reading.weights[-1] != (weights := list(mixture.mixing.weights)):
            reading = self._with_new_weights(reading, weights)
        self.trail = reading
        by_place = sorted(self.passes, key=lambda pair: pair[0]._place_in_run(int(pair[1][0])))
        self.passes[:] = [*by_place[-1:], (self, place)]
        feeds = []
        for number, point in reading.points.items():
            node, trail = self._open(number, reading)
            if self._gathers:
                reading.mixtures[0].places = self._gathered_places
                tables: Iterator[pa.Table] = (piece.rows for piece in node.read(None, 0, runner))
            else:
                reading.trails[number], known = trail, max(point.rows - 1, 0)
                first = self._rows_of(number, self.start)
                tables = trail.follow(node, runner, first, known, point.cursor)
            feeds.append(Feed(Piece(table, 0, 0) for table in tables))
        for first, stop in self._blocks():
            for number, trail in reading.trails.items():
                trail.forget_before(self._rows_of(number, int(place[0]) - self.step_rows) - 1)
            yield self._block(feeds, list(reading.points), first, stop)

    def _gathered_places(self, rows: Ints) -> Ints:
        """Of this rank's rows, counted from the start of the pass."""
        steps, rest = np.divmod(rows, size := self.batching.batch_size)
        return self._place_in_run(self.start) + steps * self.step_rows + self.rank * size + rest

    def _blocks(self) -> Iterator[tuple[int, int]]:
        size = round_up(BLOCK_ROWS * (self.world_size if self._is_apart else 1), self.step_rows)
        first, end = self.start, self.count or np.inf
        while first < end:
            stop = int(min(first - first % size + size, end))
            yield self._place_in_run(first), self._place_in_run(first := stop)

    def _block(self, feeds: list[Feed], own: list[int], first: int, stop: int) -> pa.Table:
        places = self._own_places(first, stop)
        read = places if self._is_apart else np.arange(first, stop)
        picks = np.searchsorted(own, read % self._parts)
        for feed, count in zip(feeds, np.bincount(picks).tolist(), strict=False):
            if feed.has(count) < count:
                raise ValueError("this stream has no rows")
        table = woven(feeds, picks)
        return copy_rows(table, places - first) if len(table) > len(places) else table

    # States

    def progress(self, place: int) -> Progress:
        found = {"rows": self._place_in_run(place), "step_rows": self.step_rows}
        if (reading := self.trail) is None or place <= self.start:
            reading, place = self._saved_reading(self.saved), self.start
        points = dict(reading.points)
        for number, trail in reading.trails.items():
            if (rows := self._rows_of(number, place)) > self._rows_of(number, self.start):
                points[number] = _Point(rows, trail.cursor(rows - 1), points[number].changes)
        texts = {str(n): json.dumps(point, separators=(",", ":")) for n, point in points.items()}
        found |= {"weights": json.dumps(reading.weights), "points": texts}  # type: ignore[dict-item]
        return found | self._form(place // self.world_size)

    def merged(self, states: Sequence[Any]) -> Any:
        """Those of all ranks as one, with its position in steps of the present size."""
        first = super().merged(states)
        if not isinstance(first, Mapping) or "points" not in first:
            return first
        try:
            points = {name: text for each in states for name, text in each["points"].items()}
            epoch, position = max((each["epoch"], each["position"]) for each in states)
            steps = position // first["step_rows"]
        except (AttributeError, KeyError, TypeError, ZeroDivisionError):
            raise ValueError("the state is damaged: it has no sound points or step_rows") from None
        if self.steps and steps > self.steps:
            raise ValueError(f"the state is at step {steps}, past steps_per_epoch={self.steps}")
        return {**first, "points": points, "epoch": epoch, "position": steps * self.step_rows}

    def checked(self, saved: Mapping[str, Any]) -> Progress:
        try:
            sets, sources = (
                json.loads(saved["weights"]),
                len(self._mixture.sources) if self._mixture else 0,
            )
            points = [_Point(*json.loads(text)) for text in saved["points"].values()]
            sound = is_count(saved["rows"]) and all(len(weights) == sources for weights in sets)
            sound &= all(len(point.changes) == max(len(sets), 1) for point in points)
            sound &= all(all(map(is_count, [point.rows, *point.changes])) for point in points)
        except (KeyError, TypeError, ValueError):
            sound = False
        if not sound:
            raise ValueError("the state is damaged: its rows, weights or points are not sound")
        self._saved_reading(saved)
        kept = {name: copy.copy(saved[name]) for name in ("rows", "weights", "points")}
        return kept | self._checked_form(saved)

    def stats(self) -> dict[str, Any]:
        if not self.passes or (mixture := self._mixture) is None:
            return {}
        latest, place = self.passes[-1]
        mixtures, is_exact = (
            latest.trail.mixtures if latest.trail else {},
            self.shares.tree.root.keeps_rows,
        )
        tallies = [
            each.tally(latest._rows_of(number, int(place[0])) if is_exact else each.reached)
            for number, each in mixtures.items()
        ]
        rows, cycles = np.sum(tallies, 0)[:, 0].tolist(), np.min(tallies, 0)[:, 1].tolist()
        found = zip(mixture.mixing.names, rows, cycles, strict=True)
        return {"sources": {name: {"rows": n, "cycles": done} for name, n, done in found}}
