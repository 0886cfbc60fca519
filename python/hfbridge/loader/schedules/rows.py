"""The schedule of a stream that every rank reads whole, and keeps its own rows of."""

import copy
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ...order import keys
from ...order.keys import derive_key
from ...pickling import Fields
from ...pipeline.view import View
from ...streams.blocks import BLOCK_ROWS, regroup, shuffled
from ...streams.forms import Forms
from ...streams.running import Parallelism
from ...streams.tables import StreamTables
from ...support.arrays import Ints, round_up
from ...support.cached import cached_property
from ...support.checks import is_count
from ...upstream.internals import has_shuffle_buffer, node
from ...upstream.stages import fixed_buffer, kind, root, stages_under, with_fixed_splits
from . import state
from .base import Progress, Schedule, Stretch


@dataclass(eq=False, kw_only=True)
class OfStream(Schedule):
    """What the schedules of streams share."""

    forms: Forms | None = None  # of the pass

    def _views(self, tables: Iterator[pa.Table], first: int, step: int) -> Iterator[View]:
        """Blocks of whole steps. A resumed pass has the same ones, and so the same forms."""
        self.forms = Forms(True, self.saved.get("form"))
        blocks = regroup(tables, round_up(BLOCK_ROWS, step), first - first % step)
        return self.dataset._views(blocks, first, self.forms)

    def _form(self, row: int) -> Progress:
        """For a state, after so many rows."""
        return (self.forms and self.forms.at(row - 1)) or self._checked_form(self.saved)

    def _checked_form(self, saved: Mapping[str, Any]) -> Progress:
        Forms(True, form := saved.get("form"))
        return {"form": form} if form else {}

    def check_ranks(self) -> None:
        if self.world_size > 1 and node(self.dataset.hf) is not None:
            raise ValueError(
                "this stream is already split by node, and splitting it again would lose rows; "
                "give the Loader the whole stream, or world_size=1"
            )

    def settings(self) -> dict[str, object]:
        batching, found = self.batching, super().settings() | self._mix_settings()
        return found | ({"buffer_size": batching.buffer_size} if batching.shuffle else {})

    def _mix_settings(self, first: int = 0) -> dict[str, object]:
        """Those of the stream's mixtures from this one on, the outermost first."""
        found = [repr(s.mixing) for s in stages_under(root(self.dataset.hf)) if kind(s) == "mix"]
        return {"mixtures": found[first:]} if found[first:] else {}


class RowSchedule(OfStream, kind="row schedule"):
    progress_keys = ("mark", "cursor", "form")

    @cached_property
    def _source(self) -> StreamTables:
        return StreamTables(self.dataset.hf)

    def _fields(self) -> Fields:
        return {name: value for name, value in vars(self).items() if name != "_source"}

    def stretches(self, place: Ints, how: Parallelism) -> Iterator[Stretch]:
        hf, key = self.dataset.hf, self.key(keys.SHARDS) if self.batching.shuffle else None
        # `datasets` reorders the shards of any stream by epoch, even of one that nobody shuffled.
        if self.epoch and has_shuffle_buffer(hf):
            hf = with_fixed_splits(hf, self.epoch)
        self._source = source = StreamTables(hf, 0, key, how)
        self.trail = source.trail
        return self._stretches_of(source, self.start, place)

    def _stretches_of(self, source: StreamTables, start: int, place: Ints) -> Iterator[Stretch]:
        size = self._window(self.epoch)
        tables = source.tables(_floor(start, size), self.saved, _floor(start - 1, size), start)
        if size > 1:
            tables = self._shuffled_windows(tables, start, size)
        for view in self._views(tables, start, self.step_rows):
            source.trail.forget_before(_floor(int(place[0]) - self.step_rows - 1, size))
            if usable := self.usable(view.length):
                first = view.source.first_row
                yield self._stretch(view, self._own(np.arange(usable)), first, first + usable)

    def after(self, steps: int) -> Self | None:
        if state.keeps_state(self.dataset):
            return None
        return self.at(self.epoch, self._place_after(steps), {"mark": [0, 0]} | self.saved)

    def _window(self, epoch: int) -> int:
        """The rows that are shuffled together. Later epochs vary what a split holds still."""
        if self.batching.shuffle:
            return self.batching.buffer_size
        return (epoch and fixed_buffer(root(self.dataset.hf))) or 1

    def _shuffled_windows(
        self, tables: Iterator[pa.Table], start: int, size: int
    ) -> Iterator[pa.Table]:
        first, skip = divmod(start, size)
        for number, window in enumerate(regroup(tables, size), first):
            if number == first + 1:
                self._warn_if_shards_stay()
            key = derive_key(self.key(keys.WINDOW), number)
            yield from shuffled(window, key, skip if number == first else 0)

    def _warn_if_shards_stay(self) -> None:
        hf = self.dataset.hf
        if hf.num_shards > 1 and not (self._source.by_shard or has_shuffle_buffer(hf)):
            warnings.warn(
                "this stream's shards are read in the same order in every epoch, as a verb such as "
                "pack or a batched map joins them, and shuffle=True only mixes buffer_size rows at "
                "a time. To shuffle the shards too, pass split_by='shard'",
                stacklevel=2,
            )

    def progress(self, place: int) -> Progress:
        if place <= self.start or self.trail is None:
            return {"mark": [0, 0]} | copy.deepcopy(self.saved)
        # The row before the place has been read on every rank, however far ahead each is.
        row = _floor(place - 1, self._window(self.epoch))
        return self._source.progress(self.trail, row) | self._form(place)

    def checked(self, saved: Mapping[str, Any]) -> Progress:
        mark = saved.get("mark")
        is_pair = isinstance(mark, list) and len(mark) == 2 and all(map(is_count, mark))
        row = _floor(saved["position"], self._window(saved["epoch"]))
        if not (mark and is_pair and self._source.fits(mark, row)):
            raise ValueError(f"the state is damaged: its mark is {mark!r}")
        self._checked_form(saved)
        return {name: copy.copy(saved[name]) for name in self.progress_keys if name in saved}


def _floor(place: int, size: int) -> int:
    return place - place % size
