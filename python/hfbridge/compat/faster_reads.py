"""The reads of `compat.Dataset`, and when our readers take them over.

Building readers scans a dataset, which costs more than a few reads save. So `datasets` does the
reading until it has spent ten times what building is likely to cost. A program that stops just
then has lost a tenth of its reading time, and any longer one gains.
"""

import sys
import weakref
from collections.abc import Iterator
from multiprocessing.context import get_spawning_popen
from time import perf_counter
from typing import Any

import datasets

from ..pytorch import expect_data_loaders, takes_collate_fn, torch_rows
from ..pytorch.runtime import in_worker
from ..system.forks import register_at_fork
from ..upstream.features import is_image, is_number
from ..upstream.internals import KeepsColumns, format_kwargs
from .reads import Reads, read_by_datasets

PATIENCE = 10
datasets_in_use: weakref.WeakSet["FasterReads"] = weakref.WeakSet()


def _seconds_to_build(hf: datasets.Dataset, names: list[str]) -> float:
    """An estimate, from the number of chunks, and of rows where offsets or headers are scanned."""
    seconds, table = 0.0, hf.data.table
    for name in names:
        feature, chunks = hf.info.features[name], table.column(name).num_chunks
        if is_number(feature):
            seconds += 50e-6 + 4e-6 * chunks
        elif isinstance(feature, datasets.Image):
            seconds += 10e-3 + 100e-6 * chunks + 200e-9 * len(table)
        else:
            seconds += 200e-6 + 40e-6 * chunks + 3e-9 * len(table)
    return seconds


class FasterReads(KeepsColumns):
    _wait = 1e-3  # seconds until we take over. The first few reads do not even pay for an estimate
    _reads: Reads | None = None

    def __getstate__(self) -> dict[str, object]:
        if get_spawning_popen() is not None:
            self._current_reads().hold_image_store(self)
        state = vars(self).copy()
        for name in ("_wait", "_reads", "_columns"):
            state.pop(name, None)
        return state

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        expect_data_loaders()
        datasets_in_use.add(self)

    def _current_reads(self) -> Reads:
        reads = self._reads
        if reads is None or not reads.serves(self):
            reads = self._reads = Reads(self)
            self._wait = PATIENCE * _seconds_to_build(self, reads.ours)
        return reads

    def _ready_reads(self) -> Reads | None:
        reads = self._current_reads() if self._wait <= 0 else None
        return reads if self._wait <= 0 else None

    def __getitem__(self, key: object) -> Any:
        if self._wait <= 0 and not isinstance(key, str) and (reads := self._ready_reads()):
            return reads.read(self, key)
        began = perf_counter()
        result = read_by_datasets(self, key)
        self._wait -= perf_counter() - began
        return result

    @takes_collate_fn
    def __getitems__(self, keys: object, collate_fn: object = None) -> list[Any]:
        whole = None
        if "torch" in sys.modules and type(self).__getitem__ is FasterReads.__getitem__:
            torch = torch_rows()
            if self._wait > 0 and in_worker():  # or each epoch's new worker would wait anew
                self._current_reads()
                self._wait = 0
            if collate_fn is torch.default_collate:
                reads = self._ready_reads()
                whole = reads and reads.for_default_collate(self, keys)
            elif torch.is_ours(collate_fn):
                whole = self._current_reads().collated(self, keys, collate_fn)
        return whole or super().__getitems__(keys)

    def __iter__(self) -> Iterator[Any]:
        return self._iterate(super().__iter__(), None, False)

    def iter(self, batch_size: int, drop_last_batch: bool = False) -> Iterator[Any]:
        theirs = super().iter(batch_size, drop_last_batch)
        usual = type(batch_size) is int and batch_size > 0
        return self._iterate(theirs, batch_size, drop_last_batch) if usual else theirs

    def _iterate(
        self, theirs: Iterator[object], size: int | None, drop_last: bool
    ) -> Iterator[object]:
        """Follow `theirs`, the same iteration by `datasets`, until our readers take over."""
        start, began_with = 0, format_kwargs(self)  # each change of format replaces that dict
        while (reads := self._ready_reads()) is None:
            began = perf_counter()
            if (item := next(theirs, theirs)) is theirs:
                return
            self._wait -= perf_counter() - began
            start += size or 1
            yield item
        if format_kwargs(self) is began_with and reads.can_iterate(self, size):
            count = len(self)
            stop = count - count % size if size and drop_last else count
            theirs = reads.iterate(self, size, range(start, stop))
        yield from theirs


def _before_fork() -> None:
    for dataset in list(datasets_in_use):
        if any(map(is_image, dataset.info.features.values())):
            dataset._current_reads().hold_image_store(dataset)


register_at_fork(before=_before_fork)
