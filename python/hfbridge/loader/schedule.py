"""Which rows a rank reads at each step, and how far the consumer has come.

An epoch is one sequence of rows, whatever the ranks and threads. A step takes the next
`batch_size * world_size` of them and cuts them into a batch per rank, so one number, the
*place* in that sequence, is the whole progress of every rank.
"""

import secrets
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..api.dataset import Dataset
from ..api.stream import IterableDataset
from ..images.transforms import Draws
from ..reading.files import check_unchanged
from ..reading.view import View
from ..streams.blocks import BLOCK_ROWS, regroup, take
from ..streams.tables import StreamTables, fits
from ..support.arrays import Ints
from ..support.cached import cached_property
from ..support.checks import check_int
from ..support.datasets_internals import has_shuffle_buffer, node, splits_by_shard
from ..support.splitmix import derive_key
from . import order, sampling, state

_PLANNED_ROWS = 1 << 14  # enough to hide numpy's cost per call, and still in the CPU's cache


class Steps(NamedTuple):
    """Consecutive steps. Step `k` reads `rows[k * batch_size:][:batch_size]` of `view`."""

    view: View
    rows: Ints
    ends: list[int]  # the place after each step
    first_batch: int  # counted over all ranks, so the next is `world_size` higher
    draws: Draws | None  # for each of the rows, if images are transformed at random
    repeats: int  # the last of the rows that only fill up the epoch's last step


class Schedule:
    """`given` holds the arguments of `Loader`, by name. Those that decide the order are used."""

    def __init__(self, dataset: Dataset | IterableDataset, given: Mapping[str, Any]) -> None:
        self.dataset, self.group_by_length = dataset, given["group_by_length"]
        self.shuffle, self.drop_last = bool(given["shuffle"]), bool(given["drop_last"])
        self.batch_size = check_int("batch size", given["batch_size"], 1)
        self.buffer_size = check_int("buffer_size", given["buffer_size"], 1)
        self._any_seed = self._seed_is_drawn = given["seed"] is None
        seed = secrets.randbits(32) if self._any_seed else given["seed"]
        self.seed = check_int("seed", seed, 0, (1 << 63) - 1)
        self.set_ranks(given["rank"], given["world_size"])
        weights, balance, num_samples = given["weights"], given["balance"], given["num_samples"]
        self._weights = self._lengths = self._count = None
        if isinstance(dataset, Dataset):
            if weights is not None or balance is not None:
                self._weights = sampling.cumulative_weights(dataset, weights, balance)
            elif num_samples is not None:
                raise ValueError("num_samples needs weights or balance")
            if self.group_by_length is not None:
                self._lengths = sampling.length_reader(dataset, self.group_by_length)
            self._count = len(dataset)
            if num_samples is not None:
                self._count = check_int("num_samples", num_samples, 1)
        elif any(x is not None for x in (weights, balance, num_samples, self.group_by_length)):
            raise ValueError("weights, balance and group_by_length need a Dataset, not a stream")
        self._go_to(0)

    def set_ranks(self, rank: int | None, world_size: int | None) -> None:
        self.rank, self.world_size = _ranks(rank, world_size)
        if self.world_size == 1:
            return
        if isinstance(self.dataset, IterableDataset) and node(self.dataset.hf) is not None:
            raise ValueError(
                "this stream is already split by node, and splitting it again would lose rows; "
                "give the Loader the whole stream, or world_size=1"
            )
        if self._seed_is_drawn:  # ranks must agree without talking
            self.seed = 0

    def _go_to(self, epoch: int, start: int = 0, mark: Any = (0, 0)) -> None:
        self.epoch, self._start, self._mark = epoch, start, list(mark)
        self._tables: StreamTables | None = None
        # An array, so that Julia's loader can write it without calling Python.
        self.place: Ints = np.array([start])

    @property
    def _step(self) -> int:
        return self.batch_size * self.world_size

    def _usable(self, rows: int) -> int:
        return rows - rows % self._step if self.drop_last else rows

    def steps(self) -> int:
        if self._count is None:
            raise TypeError("a Loader over a stream has no length")
        return -(-self._usable(self._count) // self._step)

    def set_epoch(self, epoch: int) -> None:
        """A loaded state keeps its place if it is in this epoch."""
        same = check_int("epoch", epoch, 0) == self.epoch
        self._go_to(int(epoch), *((self._start, self._mark) if same else ()))

    def begin(self) -> Iterator[Steps]:
        """Start a pass. An abandoned one starts again; one whose last batch was taken is over."""
        received = int(self.place[0]) - self._start
        if received and self._count and received >= self._usable(self._count - self._start):
            self._go_to(self.epoch + 1)
        self._go_to(self.epoch, self._start, self._mark)
        if isinstance(self.dataset, Dataset):
            view = self.dataset._view()
            check_unchanged(view.source.opened, may_be_replaced=True)
            return self._dataset_steps(view, self._order(), self._start)
        return self._stream_steps(self.dataset)

    def finish(self, place: Ints) -> None:
        """End the pass that counts in `place`, unless the loader has moved on since."""
        if place is self.place:
            self._go_to(self.epoch + 1)

    def transform_key(self) -> int:
        """With a batch's number, the seed of its random transform."""
        return self._key(order.TRANSFORM)

    def _key(self, use: int) -> int:
        return derive_key(self.seed, self.epoch, use)

    def _arranged(self, count: int, use: int) -> order.Order:
        return order.shuffled(count, self._key(use)) if self.shuffle else order.in_order

    def _order(self) -> order.Order:
        count = self._count or 0
        if self._weights is not None:
            rows = order.drawn(self._weights, self._key(order.DRAW))
        else:
            rows = self._arranged(count, order.SHUFFLE)
        if self._lengths is None:
            return rows
        key = None if rows is order.in_order else self._key(order.POOL)
        return order.by_length(rows, count, self._lengths, self.batch_size, key)

    def _dataset_steps(self, view: View, rows: order.Order, start: int) -> Iterator[Steps]:
        stop = start + self._usable((self._count or 0) - start)
        size = self._step * -(-_PLANNED_ROWS // self._step)
        for first in range(start, stop, size):
            yield self._steps_of(view, rows(first, min(first + size, stop)), first)

    def _stream_steps(self, stream: IterableDataset) -> Iterator[Steps]:
        hf, start, shards = stream.hf, self._start, None
        if splits_by_shard(hf):
            shards = self._arranged(hf.num_shards, order.SHARDS)(0, hf.num_shards).tolist()
        # `datasets` reorders the shards of any stream by epoch, even of one that nobody shuffled.
        self._tables = StreamTables(hf, self.epoch if has_shuffle_buffer(hf) else 0, shards)
        tables = self._tables.tables(self._window_start(start), self._mark, reach=start)
        if self.shuffle:
            tables = self._shuffled_windows(tables, start, self._key(order.WINDOW))
        blocks = regroup(tables, self._step * -(-BLOCK_ROWS // self._step))
        return (
            self._steps_of(view, np.arange(usable), view.source.first_row)
            for view in stream._views(blocks, start, batched=True)
            if (usable := self._usable(view.length))
        )

    def _window_start(self, place: int) -> int:
        return place - place % self.buffer_size if self.shuffle else place

    def _shuffled_windows(self, tables: Any, start: int, key: int) -> Iterator[pa.Table]:
        first, skip = divmod(start, self.buffer_size)
        for number, window in enumerate(regroup(tables, self.buffer_size), first):
            rows = order.shuffled(len(window), derive_key(key, number))
            for at in range(skip if number == first else 0, len(window), BLOCK_ROWS):
                yield take(window, rows(at, min(at + BLOCK_ROWS, len(window))))

    def _steps_of(self, view: View, planned: Ints, first: int) -> Steps:
        stop, rows, draws = first + len(planned), self._own(planned), None
        if any(each.is_random for each in view.options.image_transforms):
            draws = Draws(self._key(order.IMAGES), self._own(np.arange(first, stop)))
        view.prepare(rows)
        last = len(planned) % self._step
        size = -(-last // self.world_size)
        repeats = min(max((self.rank + 1) * size - last, 0), size)
        ends = [*range(first + self._step, stop, self._step), stop]
        return Steps(view, rows, ends, first // self.batch_size + self.rank, draws, repeats)

    def _own(self, planned: Ints) -> Ints:
        """This rank's share of consecutive steps."""
        if (ranks := self.world_size) == 1:
            return planned
        full = len(planned) - len(planned) % self._step
        # A last step that does not divide among the ranks repeats its own first rows.
        last = np.resize(planned[full:], len(planned) - full + -len(planned) % ranks)
        own = planned[:full].reshape(-1, ranks, self.batch_size)[:, self.rank].ravel()
        return np.concatenate([own, np.split(last, ranks)[self.rank]])

    @cached_property
    def _settings(self) -> dict[str, Any]:
        settings = {
            "dataset": state.identify(self.dataset),
            "shuffle": self.shuffle,
            "drop_last": self.drop_last,
        }
        if self._weights is not None:
            weights = state.short_hash(self._weights.astype("<f8").tobytes())
            settings |= {"weights": weights, "num_samples": self._count}
        if self.group_by_length is not None:
            settings["group_by_length"] = self.group_by_length
        if self._count is None and self.shuffle:
            settings["buffer_size"] = self.buffer_size
        return settings

    def state_dict(self, place: int | None = None) -> dict[str, Any]:
        """At the present place, or at an earlier one of this pass."""
        place = int(self.place[0]) if place is None else place
        progress: dict[str, Any] = {"seed": self.seed, "epoch": self.epoch, "position": place}
        if self._count is None:
            # The row before the place has been read on every rank, however far ahead each is.
            tables, row = place > self._start and self._tables, self._window_start(place - 1)
            progress["mark"] = list(tables.mark(row) if tables else self._mark)
        settings = self._settings | {"dataset": dict(self._settings["dataset"])}
        return {"version": state.VERSION, **progress, "batch_size": self.batch_size, **settings}

    def load_state_dict(self, saved: Any) -> None:
        free = {"epoch", "position", "mark"} | ({"seed"} if self._any_seed else set())
        own = self.state_dict()
        state.check(saved, own, free & own.keys())
        if self._count is not None and saved["position"] > self._count:
            raise ValueError(f"the state is damaged: position {saved['position']} is past the end")
        mark = saved.get("mark", [0, 0])
        if self._count is None and not fits(
            self.dataset.hf, mark, self._window_start(saved["position"])
        ):
            raise ValueError(f"the state is damaged: its mark is {mark!r}")
        self.seed, self._seed_is_drawn = saved["seed"], False
        self._go_to(saved["epoch"], saved["position"], mark)


def _ranks(rank: int | None, world_size: int | None) -> tuple[int, int]:
    if rank is None and world_size not in (None, 1):
        raise ValueError(f"world_size={world_size} needs a rank")
    if rank and world_size is None:
        raise ValueError(f"rank={rank} needs a world_size")
    world_size = check_int("world_size", 1 if world_size is None else world_size, 1)
    return check_int("rank", rank or 0, 0, world_size - 1), world_size
