"""Opening the dataset that a command line names: on the Hub, in a folder or in one file."""

import contextlib
import glob
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets

from ..api.dataset import Dataset
from ..api.loading import load_dataset, load_from_disk
from ..api.splits import DatasetDict
from ..errors import require_name

_BUILDERS = {".csv": "csv", ".tsv": "csv", ".json": "json", ".jsonl": "json", ".ndjson": "json"}
_BUILDERS |= {".parquet": "parquet", ".arrow": "arrow"}
_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")


def open_splits(name: str, config: str | None, split: str | None) -> dict[str, Dataset]:
    """The chosen splits, in the "numpy" format whichever one they were saved with."""
    with _quietly():
        try:
            loaded = _load(name, config)
        except (FileNotFoundError, ImportError):
            raise
        except Exception as error:
            raise ValueError(f"cannot read {name}: {_reason(error)}") from error
    splits = {str(loaded.hf.split or "train"): loaded} if isinstance(loaded, Dataset) else loaded
    if split is not None:
        require_name("split", split, splits)
    return {key: ds.with_format("numpy") for key, ds in splits.items() if split in (None, key)}


def _reason(error: BaseException) -> str:
    if isinstance(error, datasets.exceptions.DatasetGenerationError) and error.__cause__:
        return _reason(error.__cause__)  # its own message says only that something failed
    if "corresponds to no data" in str(error):
        return "it has a split with no rows"
    return str(error) or repr(error)


def _load(name: str, config: str | None) -> Dataset | DatasetDict:
    if not name:
        raise FileNotFoundError("the dataset's name is empty")
    path = Path(name).expanduser().absolute()
    saved = (path / "dataset_dict.json").is_file() or all(
        (path / file).is_file() for file in ("state.json", "dataset_info.json")
    )
    if config is not None and (saved or path.is_file()):
        raise ValueError("it has no configurations, so leave out --config")
    if saved:
        return load_from_disk(path)
    if path.is_dir():
        if "[" in str(path):
            raise ValueError("`datasets` takes the [ in its path for a pattern; rename the folder")
        return load_dataset(path, config)
    suffix = (path.with_suffix("") if path.suffix.lower() in _COMPRESSIONS else path).suffix.lower()
    if path.is_file():
        if suffix not in _BUILDERS:
            raise ValueError(f"a single file's name must end in one of {', '.join(_BUILDERS)}")
        if not path.stat().st_size:
            raise ValueError("the file is empty")
        options: dict[str, Any] = {"sep": "\t"} if suffix == ".tsv" else {}
        return load_dataset(_BUILDERS[suffix], data_files=glob.escape(str(path)), **options)
    # A mistyped path needs no request. And `datasets` takes "csv" for every file around here.
    if suffix in _BUILDERS or f".{name}" in _BUILDERS or name.startswith((os.sep, ".", "~")):
        raise FileNotFoundError(f"no such file or folder: {name}")
    return load_dataset(name, config)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """`datasets` logs the errors that it raises, and draws progress bars into pipes."""
    verbosity = datasets.logging.get_verbosity()
    with contextlib.ExitStack() as undo:
        datasets.logging.set_verbosity(datasets.logging.CRITICAL)
        undo.callback(datasets.logging.set_verbosity, verbosity)
        if not sys.stderr.isatty() and datasets.is_progress_bar_enabled():
            datasets.disable_progress_bars()
            undo.callback(datasets.enable_progress_bars)
        yield
