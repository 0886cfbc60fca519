"""The schedule of a stream that every rank reads whole, and keeps its own rows of."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ...order import keys, permutations
from ...order.keys import derive_key
from ...streams.blocks import BLOCK_ROWS, regroup, reordered
from ...streams.pools import Parallelism
from ...streams.tables import StreamTables, fits
from ...support.arrays import round_up
from ...support.checks import is_count
from ...upstream.internals import has_shuffle_buffer, node, splits_by_shard
from .base import Schedule, Steps


class OfStream(Schedule):
    """What the schedules of streams share."""

    def set_ranks(self, rank: int | None, world_size: int | None) -> None:
        super().set_ranks(rank, world_size)
        if self.world_size > 1 and node(self.dataset.hf) is not None:
            raise ValueError(
                "this stream is already split by node, and splitting it again would lose rows; "
                "give the Loader the whole stream, or world_size=1"
            )

    def _pass_parallelism(self) -> Parallelism:
        return self.parallelism._replace(seed=self.worker_seed())

    def _own_settings(self) -> dict[str, Any]:
        return {"buffer_size": self.buffer_size} if self.shuffle else {}


class RowSchedule(OfStream):
    _PROGRESS = ("mark", "cursor")
    _tables: StreamTables | None = None

    def _planned(self) -> Iterator[Steps]:
        hf, shards = self.dataset.hf, None
        if splits_by_shard(hf):
            shards = self._arranged(hf.num_shards, keys.SHARDS)(0, hf.num_shards).tolist()
        # `datasets` reorders the shards of any stream by epoch, even of one that nobody shuffled.
        epoch = self.epoch if has_shuffle_buffer(hf) else 0
        self._tables = StreamTables(hf, epoch, shards, self._pass_parallelism())
        self._trail = self._tables.trail
        return self._steps_from(self._tables, self._start, self.place)

    def _steps_from(self, source: StreamTables, start: int, place: Any) -> Iterator[Steps]:
        tables = source.tables(
            self._window_start(start), self._saved, self._window_start(start - 1), start
        )
        if self.shuffle:
            tables = self._shuffled_windows(tables, start, self._key(keys.WINDOW))
        blocks = regroup(tables, round_up(BLOCK_ROWS, self._step))
        for view in self.dataset._views(blocks, start, batched=True):
            source.trail.forget_before(self._window_start(int(place[0]) - self._step - 1))
            if usable := self._usable(view.length):
                first = view.source.first_row
                yield self._steps_of(view, self._own(np.arange(usable)), first, first + usable)

    def _window_start(self, place: int) -> int:
        return place - place % self.buffer_size if self.shuffle else place

    def _shuffled_windows(self, tables: Any, start: int, key: int) -> Iterator[pa.Table]:
        first, skip = divmod(start, self.buffer_size)
        for number, window in enumerate(regroup(tables, self.buffer_size), first):
            rows = permutations.shuffled(len(window), derive_key(key, number))
            yield from reordered(window, rows, skip if number == first else 0)

    def _progress(self, place: int) -> dict[str, Any]:
        if place <= self._start or self._tables is None:
            return {"mark": [0, 0]} | copy.deepcopy(self._saved)
        # The row before the place has been read on every rank, however far ahead each is.
        return self._tables.progress(self._window_start(place - 1), self._trail)

    def _checked(self, saved: Mapping[str, Any]) -> dict[str, Any]:
        mark = saved.get("mark")
        is_pair = isinstance(mark, list) and len(mark) == 2 and all(map(is_count, mark))
        row = self._window_start(saved["position"])
        if not (mark and is_pair and fits(self.dataset.hf, mark, row)):
            raise ValueError(f"the state is damaged: its mark is {mark!r}")
        return {name: copy.copy(saved[name]) for name in self._PROGRESS if name in saved}
