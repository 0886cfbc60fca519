"""`datasets.distributed`, for our types. A `Loader` needs none of it: it has ranks of its own."""

from typing import Any

from datasets import distributed

from .api.wrapper import wrap


def split_dataset_by_node(dataset: Any, rank: int, world_size: int, **kwargs: Any) -> Any:
    """One node's part of a dataset or stream. It reads as the whole does."""
    whole = wrap(dataset)
    part = distributed.split_dataset_by_node(whole._subject_of("shard"), rank, world_size, **kwargs)
    return whole._derive(part)
