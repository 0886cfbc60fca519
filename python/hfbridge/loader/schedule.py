"""Which rows a rank reads at each step, and how far the consumer has come.

An epoch is one sequence of rows, whatever the ranks and threads. A step takes the next
`batch_size * world_size` of them and cuts them into a batch per rank, so one number, the
*position* in that sequence, is the whole progress of every rank.
"""

import operator
import secrets
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..dataset import Dataset
from ..readers.base import Rows
from ..stream import IterableDataset
from ..stream_tables import BLOCK_ROWS, Reading, has_shuffle_buffer, regroup, splits_by_shard, take
from ..view import View
from . import order, sampling, state

_PLANNED_ROWS = 1 << 14  # enough to hide numpy's cost per call, and still in the CPU's cache


class Block(NamedTuple):
    """Consecutive steps. Step `k` reads `rows[k * batch_size:][:batch_size]` of `view`."""

    view: View
    rows: Rows
    ends: list[int]  # the position after each step
    first_batch: int  # counted over all ranks, so the next is `world_size` higher


class Schedule:
    def __init__(
        self,
        dataset: Dataset | IterableDataset,
        batch_size: int = 1,
        shuffle: bool = False,
        seed: int | None = None,
        drop_last: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        weights: Any = None,
        balance: str | None = None,
        num_samples: int | None = None,
        group_by_length: str | None = None,
        buffer_size: int = 10_000,
    ) -> None:
        self.dataset, self.shuffle, self.drop_last = dataset, bool(shuffle), bool(drop_last)
        self.batch_size = whole("batch size", batch_size, 1)
        if rank is None and world_size not in (None, 1):
            raise ValueError(f"world_size={world_size} needs a rank")
        if rank and world_size is None:
            raise ValueError(f"rank={rank} needs a world_size")
        self.world_size = whole("world_size", 1 if world_size is None else world_size, 1)
        self.rank = whole("rank", rank or 0, 0, self.world_size - 1)
        self._any_seed = seed is None
        if seed is None:  # ranks must agree without talking
            seed = secrets.randbits(32) if self.world_size == 1 else 0
        self.seed = whole("seed", seed, 0, (1 << 63) - 1)
        self.buffer_size = whole("buffer_size", buffer_size, 1)
        self.group_by_length = group_by_length
        self._weights = self._lengths = self._count = None
        if isinstance(dataset, Dataset):
            if weights is not None or balance is not None:
                self._weights = sampling.cumulative_weights(dataset, weights, balance)
            elif num_samples is not None:
                raise ValueError("num_samples needs weights or balance")
            if group_by_length is not None:
                self._lengths = sampling.length_reader(dataset, group_by_length)
            self._count = (
                len(dataset) if num_samples is None else whole("num_samples", num_samples, 1)
            )
        elif any(x is not None for x in (weights, balance, num_samples, group_by_length)):
            raise ValueError("weights, balance and group_by_length need a Dataset, not a stream")
        elif dataset.hf._distributed is not None and self.world_size > 1:
            raise ValueError(
                "this stream is already split by node, and splitting it again would lose rows; "
                "give the Loader the whole stream, or world_size=1"
            )
        self._go_to(0)

    def _go_to(self, epoch: int, start: int = 0, mark: Any = (0, 0)) -> None:
        self.epoch, self._start, self._mark = epoch, start, list(mark)
        self._reading: Reading | None = None
        # An array, so that Julia's loader can write it without calling Python.
        self.position: Rows = np.array([start])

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
        if whole("epoch", epoch, 0) != self.epoch:
            self._go_to(int(epoch))
        else:
            self._go_to(self.epoch, self._start, self._mark)

    def begin(self) -> Iterator[Block]:
        """Start a pass. An abandoned one starts again; one whose last batch was taken is over."""
        received = int(self.position[0]) - self._start
        if (
            received
            and self._count is not None
            and received >= self._usable(self._count - self._start)
        ):
            self._go_to(self.epoch + 1)
        self._go_to(self.epoch, self._start, self._mark)
        if isinstance(self.dataset, Dataset):
            return self._dataset_blocks(self.dataset._view(), self._order(), self._start)
        return self._stream_blocks(self.dataset)

    def finish(self, position: Rows) -> None:
        """End the pass that counts in `position`, unless the loader has moved on since."""
        if position is self.position:
            self._go_to(self.epoch + 1)

    def transform_key(self) -> int:
        """With a batch's number, the seed of its random transform."""
        return self._key(order.TRANSFORM)

    def _key(self, use: int) -> int:
        return order.derive_key(self.seed, self.epoch, use)

    def _order(self) -> order.Order:
        count = self._count or 0
        if self._weights is not None:
            rows = order.drawn(self._weights, self._key(order.DRAW))
        else:
            rows = (
                order.shuffled(count, self._key(order.SHUFFLE)) if self.shuffle else order.in_order
            )
        if self._lengths is None:
            return rows
        key = None if rows is order.in_order else self._key(order.POOL)
        return order.by_length(rows, count, self._lengths, self.batch_size, key)

    def _dataset_blocks(self, view: View, rows: order.Order, start: int) -> Iterator[Block]:
        stop = start + self._usable((self._count or 0) - start)
        size = self._step * -(-_PLANNED_ROWS // self._step)
        for first in range(start, stop, size):
            yield self._block(view, rows(first, min(first + size, stop)), first)

    def _stream_blocks(self, stream: IterableDataset) -> Iterator[Block]:
        hf, start, shards = stream.hf, self._start, None
        if splits_by_shard(hf):
            by = (
                order.shuffled(hf.num_shards, self._key(order.SHARDS))
                if self.shuffle
                else order.in_order
            )
            shards = by(0, hf.num_shards).tolist()
        # `datasets` reorders the shards of any stream by epoch, even of one that nobody shuffled.
        self._reading = Reading(hf, self.epoch if has_shuffle_buffer(hf) else 0, shards)
        tables = self._reading.tables(self._window_start(start), self._mark)
        if self.shuffle:
            tables = self._shuffled_windows(tables, start, self._key(order.WINDOW))
        blocks = regroup(tables, self._step * -(-BLOCK_ROWS // self._step))
        return (
            self._block(view, np.arange(usable), view.source.first_row)
            for view in stream._views(blocks, start, batched=True)
            if (usable := self._usable(view.length))
        )

    def _window_start(self, position: int) -> int:
        return position - position % self.buffer_size if self.shuffle else position

    def _shuffled_windows(self, tables: Any, start: int, key: int) -> Iterator[pa.Table]:
        first, skip = divmod(start, self.buffer_size)
        for number, window in enumerate(regroup(tables, self.buffer_size), first):
            rows = order.shuffled(len(window), order.derive_key(key, number))
            for at in range(skip if number == first else 0, len(window), BLOCK_ROWS):
                yield take(window, rows(at, min(at + BLOCK_ROWS, len(window))))

    def _block(self, view: View, planned: Rows, first: int) -> Block:
        size, ranks, stop = self.batch_size, self.world_size, first + len(planned)
        rows = planned
        if ranks > 1:
            full = len(planned) - len(planned) % self._step
            # A last step that does not divide among the ranks repeats its own first rows.
            last = np.resize(planned[full:], len(planned) - full + -len(planned) % ranks)
            own = planned[:full].reshape(-1, ranks, size)[:, self.rank].ravel()
            rows = np.concatenate([own, np.split(last, ranks)[self.rank]])
        ends = [*range(first + self._step, stop, self._step), stop]
        return Block(view, rows, ends, first // size + self.rank)

    @cached_property
    def _settings(self) -> dict[str, Any]:
        settings = {
            "dataset": state.identify(self.dataset),
            "batch_size": self.batch_size,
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

    def state_dict(self) -> dict[str, Any]:
        position = int(self.position[0])
        progress: dict[str, Any] = {"seed": self.seed, "epoch": self.epoch, "position": position}
        if self._count is None:
            # The row before the position has been read on every rank, however far ahead each is.
            moved = self._reading is not None and position > self._start
            progress["mark"] = list(
                self._reading.mark(self._window_start(position - 1))
                if moved and self._reading
                else self._mark
            )
        settings = self._settings | {"dataset": dict(self._settings["dataset"])}
        return {"version": state.VERSION, **progress, **settings}

    def load_state_dict(self, saved: Any) -> None:
        free = {"epoch", "position", "mark"} | ({"seed"} if self._any_seed else set())
        own = self.state_dict()
        state.check(saved, own, free & own.keys())
        if self._count is not None and saved["position"] > self._count:
            raise ValueError(f"the state is damaged: position {saved['position']} is past the end")
        shards, rows = mark = saved.get("mark", (0, 0))
        if rows > saved["position"] or (shards and shards >= saved["dataset"]["shards"]):
            raise ValueError(f"the state is damaged: its mark is {mark!r}")
        self.seed = saved["seed"]
        self._go_to(saved["epoch"], saved["position"], mark)


def whole(name: str, value: Any, low: int, high: int | None = None) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if number < low or (high is not None and number > high):
        allowed = f"at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be {allowed}, not {number}")
    return number
