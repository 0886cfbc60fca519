"""Choosing the schedule for a loader's arguments, and checking those against the dataset."""

from dataclasses import replace
from typing import Any

from ...api.dataset import Dataset
from ...api.stream import IterableDataset
from ...support.checks import check_int
from ..options import Batching, Sampling, Sharing
from . import state
from .base import Schedule
from .dataset import DatasetSchedule
from .endless import EndlessSchedule
from .rows import RowSchedule
from .sampling import cumulative_weights, length_reader
from .shards import CountedSchedule, Shares, SteppedSchedule


def schedule_for(
    dataset: Dataset | IterableDataset,
    seed: int,
    batching: Batching,
    sampling: Sampling,
    sharing: Sharing,
) -> Schedule:
    """For one rank. `Epochs.set_ranks` shares it out."""
    split_by, steps, partitions = sharing.split_by, sharing.steps_per_epoch, sharing.partitions
    if split_by not in ("row", "shard"):
        raise ValueError(f"split_by={split_by!r} must be 'row' or 'shard'")
    shares = Shares(dataset) if isinstance(dataset, IterableDataset) else None
    is_mixture = shares is not None and shares.is_mixture
    is_by_shard = shares is not None and split_by == "shard"
    if steps is not None and not (is_by_shard or is_mixture):
        raise ValueError("steps_per_epoch is for a stream with split_by='shard', or for a mixture")
    if partitions is not None and not is_by_shard:
        raise ValueError("partitions is for a stream with split_by='shard'")
    steps = None if steps is None else check_int("steps_per_epoch", steps, 1)
    partitions = None if partitions is None else check_int("partitions", partitions, 1)
    common: dict[str, Any] = {"dataset": dataset, "batching": batching, "seed": seed}
    if isinstance(dataset, Dataset):  # a rank reads only its own rows of one in any case
        return DatasetSchedule(**common, **_sampled(dataset, sampling))
    if any(given is not None for given in sampling):
        raise ValueError("weights, balance and group_by_length need a Dataset, not a stream")
    if shares is None or not (is_by_shard or is_mixture):
        return RowSchedule(**common)
    common["shares"] = shares
    kinds = shares.tree.shape  # a mixture shuffles its sources, so those do not count
    if "shuffle" in kinds[: kinds.index("mix") if is_mixture else None]:
        common["batching"] = replace(batching, shuffle=True)  # in the stream's place
    if is_mixture:
        return EndlessSchedule(**common, steps=steps, partitions=partitions if is_by_shard else 1)
    if partitions is not None:
        if steps is None:
            raise ValueError("partitions needs steps_per_epoch, as they are read round and round")
        return EndlessSchedule(**common, steps=steps, partitions=partitions)
    if steps is None and shares.edges is not None:
        return CountedSchedule(**common)
    return SteppedSchedule(**common, steps=steps)


def _sampled(dataset: Dataset, sampling: Sampling) -> dict[str, Any]:
    weights, balance, num_samples, group_by_length = sampling
    sums = None
    if weights is not None or balance is not None:
        sums = cumulative_weights(dataset, weights, balance)
    elif num_samples is not None:
        raise ValueError("num_samples needs weights or balance")
    if group_by_length is not None:
        length_reader(dataset, group_by_length)  # refuses a column that has no lengths
    return {
        "rows": len(dataset) if num_samples is None else check_int("num_samples", num_samples, 1),
        "weights": sums,
        "weights_hash": None if sums is None else state.hash_of(sums),
        "group_by_length": group_by_length,
    }
