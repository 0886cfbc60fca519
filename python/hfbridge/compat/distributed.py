"""`datasets.distributed`, for the types of `compat`."""

from typing import Any

from datasets import distributed

from .classes import adopting

__all__ = ["split_dataset_by_node"]  # noqa: F822


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return adopting(getattr(distributed, name), __name__)
