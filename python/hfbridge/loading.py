"""The functions of `datasets` that make datasets. They take the same arguments."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import datasets
from huggingface_hub.errors import HFValidationError

from .wrapper import Wrapper, unwrap, wrap


def load_dataset(path: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
    """Load a dataset from the Hub, a folder, or files of a format such as "csv"."""
    path = os.fspath(path)
    try:
        return wrap(datasets.load_dataset(path, *args, **kwargs))
    except HFValidationError:
        raise _not_found(path, "nor is that a valid name on the Hub") from None
    except FileNotFoundError as error:
        if "on the Hugging Face Hub either" not in str(error):
            raise
        unreached = "connection" in str(error).lower()
        reason = "and the Hub could not be reached" if unreached else "and the Hub has none"
        raise _not_found(path, reason) from None


def _not_found(path: str, reason: str) -> FileNotFoundError:
    message = f"no dataset {path!r}: there is no such folder or cached copy, {reason}"
    return datasets.exceptions.DatasetNotFoundError(message)


def load_from_disk(dataset_path: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
    """Load what `save_to_disk` wrote."""
    return wrap(datasets.load_from_disk(os.fspath(dataset_path), *args, **kwargs))


def concatenate_datasets(dsets: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
    """Join datasets. The result reads as the first one does."""
    return _combine(datasets.concatenate_datasets, dsets, args, kwargs)


def interleave_datasets(datasets: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
    """Take rows from several datasets in turn. The result reads as the first one does."""
    return _combine(_interleave, datasets, args, kwargs)


_interleave = datasets.interleave_datasets


def _combine(verb: Callable[..., Any], parts: Sequence[Any], args: Any, kwargs: Any) -> Any:
    result = verb([unwrap(part) for part in parts], *args, **kwargs)
    return parts[0]._derive(result) if isinstance(parts[0], Wrapper) else wrap(result)
