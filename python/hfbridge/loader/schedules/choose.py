"""Choosing the schedule for a loader's arguments."""

from collections.abc import Mapping
from typing import Any

from ...api.dataset import Dataset
from .base import Schedule
from .dataset import DatasetSchedule
from .rows import RowSchedule
from .shards import CountedSchedule, Shares, SteppedSchedule


def schedule_for(dataset: Any, given: Mapping[str, Any]) -> Schedule:
    split_by, steps = given["split_by"], given["steps_per_epoch"]
    if split_by not in ("row", "shard"):
        raise ValueError(f"split_by={split_by!r} must be 'row' or 'shard'")
    if steps is not None and (split_by == "row" or isinstance(dataset, Dataset)):
        raise ValueError("steps_per_epoch is for a stream with split_by='shard'")
    if isinstance(dataset, Dataset):  # a rank reads only its own rows of one in any case
        return DatasetSchedule(dataset, given)
    if any(given[n] is not None for n in ("weights", "balance", "num_samples", "group_by_length")):
        raise ValueError("weights, balance and group_by_length need a Dataset, not a stream")
    if split_by == "row":
        return RowSchedule(dataset, given)
    shares = Shares(dataset)
    return (CountedSchedule if steps is None and shares.counted else SteppedSchedule)(shares, given)
