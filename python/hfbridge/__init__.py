"""Hugging Face datasets at memory speed, with the same batches in PyTorch and in Julia."""

from typing import Any

import datasets as _datasets

from .column import Column
from .dataset import Dataset
from .errors import RowError
from .loader.loader import Loader
from .loading import concatenate_datasets, interleave_datasets, load_dataset, load_from_disk
from .splits import DatasetDict, IterableDatasetDict
from .stream import IterableDataset

__version__ = "0.1.0"
__all__ = [
    "Column",
    "Dataset",
    "DatasetDict",
    "IterableDataset",
    "IterableDatasetDict",
    "Loader",
    "RowError",
    "concatenate_datasets",
    "interleave_datasets",
    "load_dataset",
    "load_from_disk",
]


def __getattr__(name: str) -> Any:
    """`Features`, `Value`, `ClassLabel` and the rest are those of `datasets`."""
    if name.startswith("_") or not hasattr(_datasets, name):
        raise AttributeError(f"module 'hfbridge' has no attribute {name!r}")
    return getattr(_datasets, name)
