"""Hugging Face datasets at memory speed, with the same batches in PyTorch and in Julia."""

import importlib as _importlib
from typing import Any

import datasets as _datasets

from . import audio, compat, distributed, legacy, vision
from .api.column import Column
from .api.dataset import Dataset
from .api.loading import concatenate_datasets, interleave_datasets, load_dataset, load_from_disk
from .api.mixing import mix
from .api.splits import DatasetDict, IterableDatasetDict
from .api.stream import IterableDataset
from .errors import RowError
from .loader.loader import Loader
from .system.cache import use_cache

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
    "mix",
    "use_cache",
]

legacy.install()


def __getattr__(name: str) -> Any:
    """`Features`, `Value`, `ClassLabel` and the rest are those of `datasets`."""
    if name in ("collators", "trainer"):  # they import transformers
        return _importlib.import_module(f"hfbridge.{name}")
    if name.startswith("_") or not hasattr(_datasets, name):
        raise AttributeError(f"module 'hfbridge' has no attribute {name!r}")
    return getattr(_datasets, name)
