"""`import hfbridge.compat as datasets`: the same types and values as `datasets`, read faster."""

from typing import Any as _Any

import datasets as _datasets

from . import distributed
from .classes import Dataset, DatasetDict, IterableDataset, IterableDatasetDict
from .classes import adopting as _adopting

concatenate_datasets = _adopting(_datasets.concatenate_datasets, __name__)
interleave_datasets = _adopting(_datasets.interleave_datasets, __name__)
load_dataset = _adopting(_datasets.load_dataset, __name__)
load_from_disk = _adopting(_datasets.load_from_disk, __name__)

__all__ = [name for name in dir(_datasets) if not name.startswith("_")]


def __getattr__(name: str) -> _Any:
    """Every other name is that of `datasets`."""
    return getattr(_datasets, name)


def __dir__() -> list[str]:
    return dir(_datasets)
