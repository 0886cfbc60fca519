"""`datasets.distributed`, for the types of `compat`."""

from datasets import distributed

from .classes import adopting

split_dataset_by_node = adopting(distributed.split_dataset_by_node, __name__)
