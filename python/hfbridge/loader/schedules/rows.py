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
from ...streams.tables import StreamTables, fits, progress_at
from ...support.arrays import Ints, round_up
from ...support.checks import is_count
from ...upstream.internals import has_shuffle_buffer, node, splits_by_shard
from .base import Progress, Schedule, Stretch


class OfStream(Schedule):
    """What the schedules of streams share."""

    def check_ranks(self) -> None:
        if self.world_size > 1 and node(self.dataset.hf) is not None:
            raise ValueError(
                "this stream is already split by node, and splitting it again would lose rows; "
                "give the Loader the whole stream, or world_size=1"
            )

    def settings(self) -> dict[str, object]:
        batching = self.batching
        return super().settings() | (
            {"buffer_size": batching.buffer_size} if batching.shuffle else {}
        )


class RowSchedule(OfStream, kind="row schedule"):
    progress_keys = ("mark", "cursor")

    def stretches(self, place: Ints, how: Parallelism) -> Iterator[Stretch]:
        hf, shards = self.dataset.hf, None
        if splits_by_shard(hf):
            shards = self._arranged(hf.num_shards, keys.SHARDS)(0, hf.num_shards).tolist()
        # `datasets` reorders the shards of any stream by epoch, even of one that nobody shuffled.
        epoch = self.epoch if has_shuffle_buffer(hf) else 0
        tables = StreamTables(hf, epoch, shards, how)
        self.trail = tables.trail
        return self._stretches_of(tables, self.start, place)

    def _stretches_of(self, source: StreamTables, start: int, place: Ints) -> Iterator[Stretch]:
        tables = source.tables(
            self._window_start(start), self.saved, self._window_start(start - 1), start
        )
        if self.batching.shuffle:
            tables = self._shuffled_windows(tables, start, self.key(keys.WINDOW))
        blocks = regroup(tables, round_up(BLOCK_ROWS, self.step_rows))
        for view in self.dataset._views(blocks, start, batched=True):
            source.trail.forget_before(self._window_start(int(place[0]) - self.step_rows - 1))
            if usable := self.usable(view.length):
                first = view.source.first_row
                yield self._stretch(view, self._own(np.arange(usable)), first, first + usable)

    def _window_start(self, place: int) -> int:
        return place - place % self.batching.buffer_size if self.batching.shuffle else place

    def _shuffled_windows(
        self, tables: Iterator[pa.Table], start: int, key: int
    ) -> Iterator[pa.Table]:
        first, skip = divmod(start, self.batching.buffer_size)
        for number, window in enumerate(regroup(tables, self.batching.buffer_size), first):
            rows = permutations.shuffled(len(window), derive_key(key, number))
            yield from reordered(window, rows, skip if number == first else 0)

    def progress(self, place: int) -> Progress:
        if place <= self.start or self.trail is None:
            return {"mark": [0, 0]} | copy.deepcopy(self.saved)
        # The row before the place has been read on every rank, however far ahead each is.
        hf = self.dataset.hf
        return progress_at(hf, self.trail, self._window_start(place - 1), splits_by_shard(hf))

    def checked(self, saved: Mapping[str, Any]) -> Progress:
        mark = saved.get("mark")
        is_pair = isinstance(mark, list) and len(mark) == 2 and all(map(is_count, mark))
        row = self._window_start(saved["position"])
        if not (mark and is_pair and fits(self.dataset.hf, mark, row)):
            raise ValueError(f"the state is damaged: its mark is {mark!r}")
        return {name: copy.copy(saved[name]) for name in self.progress_keys if name in saved}
