"""`import hfbridge.compat as datasets`: the same types and values as `datasets`, read faster."""

from typing import Any as _Any

import datasets as _datasets

from . import distributed
from .classes import Dataset, DatasetDict, IterableDataset, IterableDatasetDict
from .classes import adopting as _adopting

_MAKERS = ("concatenate_datasets", "interleave_datasets", "load_dataset", "load_from_disk")
__all__ = [name for name in dir(_datasets) if not name.startswith("_")]


def __getattr__(name: str) -> _Any:
    """Every other name is that of `datasets`, as it is now: a program may have patched it."""
    found = getattr(_datasets, name)
    return _adopting(found) if name in _MAKERS else found


def __dir__() -> list[str]:
    return dir(_datasets)
