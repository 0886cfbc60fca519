"""One pass over a stream: a DataLoader worker's part of it, and how far it has come."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import datasets
import numpy as np
import pyarrow as pa

from ..support.arrays import Ints
from ..support.checks import is_count
from ..support.corrections import corrected
from ..support.datasets_internals import python_rows, splits_by_shard, worker_part
from .tables import StreamTables, check_reached, fits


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
        self.delivered: Ints = np.array([self.start])
        self._share, self._turns = share, None
        if "worker" in state and tuple(state["worker"]) != share:
            raise ValueError(
                "the loaded state is that of DataLoader worker {} of {}, and fits no other reader; "
                "a Loader resumes on any number of workers".format(*state["worker"])
            )
        if share is not None and state and "worker" not in state:
            # The state counts rows of the whole stream, so the workers take turns at the rest.
            self._turns = share
        elif share is not None:
            hf = worker_part(hf, *share)
        # In later epochs `datasets` reorders the shards itself.
        by_shard = hf is not None and self.epoch == 0 and splits_by_shard(hf)
        self._hf = hf
        self._tables = StreamTables(hf, self.epoch, range(hf.num_shards) if by_shard else None)

    def tables(self) -> Iterator[pa.Table]:
        if self._hf is None:
            return iter(())
        return self._tables.tables(self.start, self._mark if self._tables.shards else (0, 0))

    def python_rows(self) -> Iterator[dict[str, Any]]:
        rows = iter(()) if self._hf is None else corrected.each(python_rows(self._hf, self.epoch))
        check_reached(sum(1 for _ in islice(rows, self.start)), self.start)
        return self.own(rows)

    def own(self, pieces: Iterable[Any]) -> Iterator[Any]:
        worker, workers = self._turns or (0, 1)
        return islice(pieces, worker, None, workers)

    def state(self) -> dict[str, Any]:
        if self._turns is not None:
            raise ValueError("workers that share a resumed pass have no state; use a Loader")
        rows = int(self.delivered[0])
        mark = self._mark if rows == self.start else self._tables.mark(rows - 1)
        state = {"epoch": self.epoch, "rows": rows, "mark": list(mark)}
        return state if self._share is None else state | {"worker": list(self._share)}


def check_state(hf: datasets.IterableDataset, state: Any) -> None:
    keys = sorted(map(str, state)) if isinstance(state, Mapping) else []
    if set(keys) - {"worker"} != {"epoch", "rows", "mark"}:
        raise ValueError(
            f"this is not a state of an hfbridge stream (its keys are {keys}); "
            "one from `datasets` resumes when you iterate over `.hf`"
        )
    for name, value in state.items():
        is_pair = isinstance(value, list | tuple) and len(value) == 2 and all(map(is_count, value))
        if not (is_count(value) if name in ("epoch", "rows") else is_pair):
            raise ValueError(f"the state is damaged: its {name} is {value!r}")
    worker, workers = state.get("worker", (0, 1))
    part = worker_part(hf, worker, workers) if "worker" in state and worker < workers else hf
    if worker >= workers or not fits(hf if part is None else part, state["mark"], state["rows"]):
        raise ValueError(f"the state is damaged: {dict(state)!r} does not fit this stream")
