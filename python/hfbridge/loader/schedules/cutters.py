"""The ways to say which rows share a batch: by buckets and a budget, or by a user's sampler."""

import contextlib
import copy
import math
import numbers
import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...api.indexing import to_rows
from ...errors import CellError
from ...order import cuts
from ...order.cuts import Cut, Groups
from ...pickling import Pickled
from ...pipeline.view import View
from .measuring import buckets_of, length_reader


@dataclass(frozen=True)
class Rule(Pickled, kind="rule for batches"):
    group_by_length: str | None
    batch_budget: float | None
    bucket_by: str | None

    def __post_init__(self) -> None:
        if (budget := self.batch_budget) is None:
            return
        if not isinstance(budget, numbers.Real) or not 0 < float(budget) < math.inf:
            raise ValueError(f"batch_budget={budget!r} must be a positive number")
        if self.group_by_length is None:
            raise ValueError("batch_budget needs group_by_length, the column whose lengths count")
        vars(self)["batch_budget"] = int(budget) if int(budget) == budget else float(budget)

    def settings(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def groups(self, view: View, most: int | None, counted: Any = True) -> Groups:
        """`counted` is false for the rows that are never read."""
        buckets = lengths = np.zeros(view.length, np.int64)
        if self.bucket_by is not None:
            buckets = buckets_of(view, self.bucket_by)
        if (name := self.group_by_length) is not None:
            lengths = np.where(counted, length_reader(view, name, True)(np.arange(view.length)), 0)
            if lengths.dtype.kind not in "iuf":
                raise ValueError(f"column {name!r} holds {lengths.dtype}, which is no length")
            is_sound = np.isfinite(lengths) & (lengths >= 0)
            if len(bad := np.flatnonzero(~is_sound | (lengths > (self.batch_budget or np.inf)))):
                reason = f"its length is {lengths[bad[0]]}"
                if is_sound[bad[0]]:
                    reason += (
                        f", which alone exceeds batch_budget={self.batch_budget}. Raise the "
                        "budget, or filter or truncate such rows"
                    )
                column = view.pipeline.columns_of([name])[0]
                raise view.source.blame(column, int(bad[0]), CellError(reason))
        return cuts.grouped(buckets, lengths, self.batch_budget, most)


def checked_sampler(sampler: Any) -> Any:
    """An iterator is used up by one epoch, so its batches are kept. It may refill one list."""
    if isinstance(sampler, str) or not hasattr(sampler, "__iter__"):
        raise TypeError(f"batch_sampler must give lists of rows; it is {type(sampler).__name__}")
    return list(map(_kept, sampler)) if isinstance(sampler, Iterator) else sampler


def _kept(batch: Any) -> object:
    return batch.tolist() if hasattr(batch, "tolist") else copy.copy(batch)


def with_inner(sampler: Any) -> list[Any]:
    """As torch's `BatchSampler` has one."""
    return [sampler, *(with_inner(sampler.sampler) if hasattr(sampler, "sampler") else ())]


def sampled(sampler: Any, count: int, epoch: int, key: int) -> Cut:
    """An epoch of a sampler, which is the same on every rank and after resuming."""
    batches = []
    with _seeded(key):
        for each in with_inner(sampler):
            if hasattr(each, "set_epoch"):
                each.set_epoch(epoch)
        for number, batch in enumerate(sampler):
            try:
                if isinstance(batch, str | numbers.Number) or not len(batch):
                    raise ValueError(f"it is {batch!r}, and not a list of at least one row")
                batches.append(to_rows(batch, count))
            except (TypeError, ValueError, IndexError) as error:
                raise type(error)(f"batch {number} of batch_sampler: {error}") from None
    edges = np.cumsum([0, *map(len, batches)])
    return Cut(np.concatenate([edges[:0], *batches]), edges)


@contextlib.contextmanager
def _seeded(key: int) -> Iterator[None]:
    """The global generators, from which samplers usually draw. They are put back afterwards."""
    torch = sys.modules.get("torch")
    states = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()
    random.seed(key)
    np.random.seed(key >> 32)
    if torch:
        torch.default_generator.manual_seed(key)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        if torch:
            torch.set_rng_state(states[2])
