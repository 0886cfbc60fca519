"""Iterating over a stream without a `Loader`: a DataLoader worker's part, and the state."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, TypeVar

import datasets
import numpy as np
import pyarrow as pa

from ..support.arrays import Ints
from ..support.checks import is_count
from ..upstream.corrections import corrected
from ..upstream.internals import python_rows, worker_part
from ..upstream.stages import draws_sources, kind, root, stages_under, with_own_draws
from .forms import Forms
from .tables import StreamTables, check_reached

T = TypeVar("T")
_SAVED = "mark", "cursor", "form"


class StreamPass:
    """Starts at the `loaded` state, if that is of the stream's present epoch."""

    def __init__(
        self,
        hf: datasets.IterableDataset,
        loaded: Mapping[str, Any] | None,
        share: tuple[int, int] | None,
    ) -> None:
        self.epoch, self._mixtures = hf.epoch, _mixtures(hf)
        state = loaded if loaded and loaded["epoch"] == self.epoch and loaded["rows"] else {}
        self.start = state.get("rows", 0)
        self._saved: dict[str, Any] = {"mark": [0, 0]} | {n: state[n] for n in _SAVED if n in state}
        self.forms: Forms | None = None
        self.delivered: Ints = np.array([self.start])
        self._share, self._turns, self._draws = share, None, dict[str, int]()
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
            # Each worker interleaves by its own draws, unless it resumes a state of 860d931.
            if (
                hf is not None
                and any(map(draws_sources, stages_under(root(hf))))
                and (not state or "draws" in state)
            ):
                hf, self._draws = with_own_draws(hf, share[0]), {"draws": share[0]}
        self._hf, self._tables = hf, None if hf is None else StreamTables(hf, self.epoch)

    def tables(self) -> Iterator[pa.Table]:
        if (tables := self._tables) is not None:
            for table in tables.tables(self.start, self._saved, self.start - 1):
                tables.trail.forget_before(int(self.delivered[0]) - 1)
                yield table

    def new_forms(self, batched: bool) -> Forms:
        self.forms = Forms(batched, self._saved.get("form"))
        return self.forms

    def python_rows(self) -> Iterator[dict[str, Any]]:
        rows = iter(()) if self._hf is None else corrected.each(python_rows(self._hf, self.epoch))
        check_reached(sum(1 for _ in islice(rows, self.start)), self.start)
        return self.own(rows)

    def own(self, items: Iterable[T]) -> Iterator[T]:
        """Where workers take turns, the items of this one."""
        worker, workers = self._turns or (0, 1)
        return islice(items, worker, None, workers)

    def state(self) -> dict[str, Any]:
        if self._turns is not None:
            raise ValueError("workers that share a resumed pass have no state; use a Loader")
        rows = int(self.delivered[0])
        progress, tables = self._saved, self._tables
        if tables is not None and self.forms is not None and rows > self.start:
            progress = tables.progress(tables.trail, rows - 1) | self.forms.at(rows - 1)
        state = {"epoch": self.epoch, "rows": rows, **copy.deepcopy(progress), **self._draws}
        state |= self._mixtures
        return state if self._share is None else state | {"worker": list(self._share)}


def _mixtures(hf: datasets.IterableDataset) -> dict[str, str]:
    """With other weights or another seed, a place would repeat some rows and pass over others."""
    found = [repr(stage.mixing) for stage in stages_under(root(hf)) if kind(stage) == "mix"]
    return {"mixtures": ", ".join(found)} if found else {}


def check_state(hf: datasets.IterableDataset, state: Any) -> None:
    keys = sorted(map(str, state)) if isinstance(state, Mapping) else []
    if set(keys) - {"worker", "cursor", "draws", "form", "mixtures"} != {"epoch", "rows", "mark"}:
        raise ValueError(
            f"this is not a state of an hfbridge stream (its keys are {keys}); "
            "one from `datasets` resumes when you iterate over `.hf`"
        )
    if state.get("mixtures", own := _mixtures(hf).get("mixtures")) != own:
        raise ValueError(
            f"the state is that of another mixture, {state['mixtures']}; to change the weights on "
            "resuming, use a Loader and its state"
        )
    for name, value in state.items():
        is_pair = isinstance(value, list | tuple) and len(value) == 2 and all(map(is_count, value))
        if name not in ("cursor", "form", "mixtures") and not (
            is_pair if name in ("mark", "worker") else is_count(value)
        ):
            raise ValueError(f"the state is damaged: its {name} is {value!r}")
    Forms(True, state.get("form"))
    worker, workers = state.get("worker", (0, 1))
    part = worker_part(hf, worker, workers) if "worker" in state and worker < workers else hf
    tables = StreamTables(hf if part is None else part)
    if worker >= workers or not tables.fits(state["mark"], state["rows"]):
        raise ValueError(f"the state is damaged: {dict(state)!r} does not fit this stream")
