"""One pass over a stream: a DataLoader worker's part of it, and how far it has come."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, TypeVar

import datasets
import numpy as np
import pyarrow as pa

from .readers.base import Rows
from .stream_tables import Reading, python_rows, splits_by_shard, worker_part

T = TypeVar("T")


class Pass:
    """It starts at the `loaded` state, if that is one of the stream's present epoch."""

    def __init__(
        self,
        hf: datasets.IterableDataset,
        loaded: Mapping[str, Any] | None,
        share: tuple[int, int] | None,
    ) -> None:
        self.epoch = hf.epoch
        state = loaded if loaded and loaded["epoch"] == self.epoch and loaded["rows"] else {}
        self.start, self._mark = state.get("rows", 0), state.get("mark", (0, 0))
        self.delivered: Rows = np.array([self.start])
        self._share, self._turns = share, None
        if "worker" in state and tuple(state["worker"]) != share:
            raise ValueError(
                "the loaded state is that of DataLoader worker {} of {}, and fits no other reader; "
                "a Loader resumes on any number of workers".format(*state["worker"])
            )
        if share is not None and state and "worker" not in state:
            # The place counts rows of the whole stream, so the workers take turns at the rest.
            self._turns = share
        elif share is not None:
            hf = worker_part(hf, *share)
        # In later epochs `datasets` reorders the shards itself.
        by_shard = hf is not None and self.epoch == 0 and splits_by_shard(hf)
        self._hf = hf
        self._reading = Reading(hf, self.epoch, range(hf.num_shards) if by_shard else None)

    def tables(self) -> Iterator[pa.Table]:
        if self._hf is None:
            return iter(())
        return self._reading.tables(self.start, self._mark if self._reading.shards else (0, 0))

    def python_rows(self) -> Iterator[dict[str, Any]]:
        rows = () if self._hf is None else python_rows(self._hf, self.epoch)
        return self.own(islice(rows, self.start, None))

    def own(self, pieces: Iterable[T]) -> Iterator[T]:
        worker, workers = self._turns or (0, 1)
        return islice(pieces, worker, None, workers)

    def state(self) -> dict[str, Any]:
        if self._turns is not None:
            raise ValueError("workers that share a resumed pass have no state; use a Loader")
        rows = int(self.delivered[0])
        mark = self._mark if rows == self.start else self._reading.mark(rows - 1)
        state = {"epoch": self.epoch, "rows": rows, "mark": list(mark)}
        return state if self._share is None else state | {"worker": list(self._share)}


def worker_share() -> tuple[int, int] | None:
    """In one of several DataLoader workers: its number, and how many there are."""
    if "torch" not in sys.modules:
        return None
    from . import torch_support

    share = torch_support.worker_share()
    return share if share and share[1] > 1 else None
