"""Choosing the schedule for a loader's arguments, and checking those against the dataset."""

from dataclasses import replace
from typing import Any

from ...api.dataset import Dataset
from ...api.stream import IterableDataset
from ...support.checks import check_int
from ..options import Batching, Sampling, Sharing
from . import state
from .base import Schedule
from .cutters import Rule, checked_sampler
from .dataset import DatasetSchedule
from .endless import EndlessSchedule
from .measuring import length_reader
from .rows import RowSchedule
from .sampling import cumulative_weights
from .shards import CountedSchedule, Shares, SteppedSchedule
from .uneven import UnevenDataset, UnevenStream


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
        raise ValueError(
            "steps_per_epoch is for a stream with split_by='shard', or for a mixture with no verb "
            "after it that counts rows, such as take, skip or a map with indices"
        )
    if partitions is not None and not is_by_shard:
        raise ValueError("partitions is for a stream with split_by='shard'")
    steps = None if steps is None else check_int("steps_per_epoch", steps, 1)
    partitions = None if partitions is None else check_int("partitions", partitions, 1)
    common: dict[str, Any] = {"dataset": dataset, "batching": batching, "seed": seed}
    rule = Rule(sampling.group_by_length, sampling.batch_budget, sampling.bucket_by)
    if isinstance(dataset, Dataset):  # a rank reads only its own rows of one in any case
        return _of_dataset(dataset, common, sampling, rule)
    if any(given is not None for given in (*sampling[:3], sampling.batch_sampler)):
        raise ValueError("weights, balance and batch_sampler need a Dataset, not a stream")
    if shares is not None and rule.settings():
        if is_by_shard or steps is not None:
            raise ValueError(
                "group_by_length, batch_budget and bucket_by take neither split_by='shard' nor "
                "steps_per_epoch: every rank must see all rows of a stream to agree on its batches"
            )
        return _of_buffers(shares, common, rule)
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


def _of_dataset(
    dataset: Dataset, common: dict[str, Any], sampling: Sampling, rule: Rule
) -> Schedule:
    common = common | _drawn(dataset, *sampling[:3])
    if sampling.batch_sampler is not None:
        batching = common["batching"]
        others = [name for name, value in sampling._asdict().items() if value is not None][:-1]
        if others := ["batch_size"] * batching.has_size + ["shuffle"] * batching.shuffle + others:
            raise ValueError(
                f"batch_sampler says what each batch holds, so it takes no {others[0]}"
            )
        return UnevenDataset(**common, rule=None, sampler=checked_sampler(sampling.batch_sampler))
    if rule.batch_budget is not None or rule.bucket_by is not None:
        return UnevenDataset(**common, rule=rule, sampler=None).measured()
    if rule.group_by_length is not None:
        length_reader(dataset._view(), rule.group_by_length)  # refuses a column without lengths
    return DatasetSchedule(**common, group_by_length=rule.group_by_length)


def _of_buffers(shares: Shares, common: dict[str, Any], rule: Rule) -> Schedule:
    stream = shares.stream
    for name in (rule.group_by_length, rule.bucket_by):
        if name is not None and stream.hf.features is not None:
            stream._feature(stream._options.pipeline.columns_of([name])[0])
    return UnevenStream(**common, rule=rule, is_mixture=shares.is_mixture)


def _drawn(
    dataset: Dataset, weights: Any, balance: str | None, num_samples: int | None
) -> dict[str, Any]:
    sums = None
    if weights is not None or balance is not None:
        sums = cumulative_weights(dataset, weights, balance)
    elif num_samples is not None:
        raise ValueError("num_samples needs weights or balance")
    return {
        "rows": len(dataset) if num_samples is None else check_int("num_samples", num_samples, 1),
        "weights": sums,
        "weights_hash": None if sums is None else state.hash_of(sums),
    }
