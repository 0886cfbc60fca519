"""The functions of `datasets` that make datasets. They take the same arguments."""

import inspect
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
from datasets import interleave_datasets as _interleave
from datasets.exceptions import DatasetGenerationError
from huggingface_hub.errors import HFValidationError

from ..arrow.from_arrays import refuses_a_map
from ..remote import hub
from ..streams.to_arrow import had_audio
from ..support.terminal import printable
from ..upstream.corrections import corrected
from ..upstream.stages import root
from .dataset import Dataset
from .stream import IterableDataset
from .stream_verbs import declared
from .wrapper import Wrapper, wrap

_MEDIA_FOLDERS = ("imagefolder", "audiofolder", "videofolder")
_LOCAL_FORMATS = ("csv", "json", "parquet", "webdataset", *_MEDIA_FOLDERS)
_LOCAL_FILES = re.compile(
    r"\.(csv|tsv|jsonl?|ndjson|parquet|zip|tar|a?png|jpe?g|jfif|jp2|gif|bmp|tiff?|webp|p[bgpn]m|tga"
    r"|wav|flac|mp3|og[ga]|opus|m4a|aiff?|mp4|mkv|avi|mov|webm|mpeg)(\.|$)",
    re.IGNORECASE,
)


@corrected
@hub.loading()
def load_dataset(
    path: str | os.PathLike[str], *args: Any, detect: bool = True, **kwargs: Any
) -> Any:
    """Load a dataset from the Hub, a folder, or files of a format such as "csv".

    For local tables and media folders, what the arguments leave open is worked out from the files.
    With `detect=False`, files are read exactly as `datasets` reads them.
    """
    path = os.fspath(path)
    if (found := re.search(r"\.(csv|tsv|jsonl?|parquet)$", path)) and os.path.isfile(path):
        kind = {"tsv": "csv", "jsonl": "json"}.get(found[1], found[1])
        raise _not_found(path, f"but a file: use load_dataset({kind!r}, data_files={path!r})")
    arguments = inspect.signature(datasets.load_dataset).bind(path, *args, **kwargs).arguments
    arguments |= arguments.pop("config_kwargs", {})
    del arguments["path"]
    try:
        return wrap(_load(path, arguments) if detect else datasets.load_dataset(path, **arguments))
    except HFValidationError:
        raise _not_found(path, "nor is that a valid name on the Hub") from None
    except FileNotFoundError as error:
        if "on the Hugging Face Hub either" not in str(error):
            raise
        cause = str(error).partition("on the Hugging Face Hub either: ")[2]
        dataset_exists = cause.startswith(("FileNotFoundError", "DataFilesNotFoundError"))
        if dataset_exists:
            raise FileNotFoundError(f"in dataset {path!r}: {cause.partition(': ')[2]}") from None
        unreached = "connection" in str(error).lower()
        reason = "and the Hub could not be reached" if unreached else "and the Hub has none"
        raise _not_found(path, reason) from None
    except pa.ArrowInvalid as error:
        raise pa.ArrowInvalid(_unreadable(path, arguments, error)) from error
    except DatasetGenerationError as error:
        if type(error) is not DatasetGenerationError or not (cause := error.__cause__):
            raise
        raise DatasetGenerationError(_unreadable(path, arguments, cause)) from cause


def _load(path: str, arguments: dict[str, Any]) -> Any:
    own = {name: value for name, value in arguments.items() if name != "trust_remote_code"}
    try:
        if not _is_left_open(path, arguments):
            return datasets.load_dataset(path, **arguments)
        from ..local.load import load

        return load(path, own)
    except Exception as error:
        if not refuses_a_map(error):
            raise
    from ..local.load import load_with_maps

    return load_with_maps(path, own)


def _unreadable(path: str, arguments: dict[str, Any], cause: BaseException) -> str:
    source = arguments.get("data_files") or arguments.get("data_dir") or path
    return printable(f"could not read {str(source)[:300]}: {type(cause).__name__}: {cause}")


def _is_left_open(path: str, arguments: dict[str, Any]) -> bool:
    """Whether these may be local tables or media that no dataset card configures."""
    if arguments.get("data_files") in ("", [], {}):
        return False  # `datasets` has the error for it
    if path in _LOCAL_FORMATS:
        return True
    folder = Path(path)
    if not folder.is_dir() or (folder / "state.json").exists() or _is_configured(folder):
        return False
    return any(_LOCAL_FILES.search(name) for _, _, names in os.walk(folder) for name in names)


def _is_configured(folder: Path) -> bool:
    card, settings = folder / "README.md", folder / ".huggingface.yaml"
    text = settings.read_text("utf-8", "replace") if settings.is_file() else ""
    if card.is_file():
        head = re.match(r"\s*---(.*?)\n---", card.read_text("utf-8-sig", "replace"), re.DOTALL)
        text += f"\n{head[1]}" if head else ""
    declares = re.search(r"""(^|[{,] *)["']?(configs|dataset_info)["']? *:""", text, re.MULTILINE)
    return declares is not None or (folder / "dataset_infos.json").is_file()


def _not_found(path: str, reason: str) -> FileNotFoundError:
    message = f"no dataset {path!r}: there is no such folder or cached copy, {reason}"
    return datasets.exceptions.DatasetNotFoundError(message)


def load_from_disk(dataset_path: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
    """Load what `save_to_disk` wrote."""
    return wrap(datasets.load_from_disk(os.fspath(dataset_path), *args, **kwargs))


def concatenate_datasets(dsets: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
    """Join datasets. The result reads as the first one does."""
    return _combine(_concatenate, dsets, args, kwargs)


def interleave_datasets(datasets: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
    """Take rows from several datasets in turn. The result reads as the first one does."""
    return _combine(_interleave, datasets, args, kwargs)


@corrected
def _combine(verb: Callable[..., Any], parts: Sequence[Any], args: Any, kwargs: Any) -> Any:
    parts = [declared(part) if _has_lost_audio(part) else part for part in parts]
    # Joining side by side rewrites shuffled parts, and would store what their format makes of them.
    stored = [part._unformatted() if isinstance(part, Wrapper) else part for part in parts]
    result = verb(stored, *args, **kwargs)
    result = parts[0]._derive(result) if isinstance(parts[0], Wrapper) else wrap(result)
    for part in parts if isinstance(result, Dataset) else ():
        result._inherit_files(part)
    return result


def _has_lost_audio(part: Any) -> bool:
    """After a `map`, `datasets` would take a stream's clips for structs."""
    return (
        isinstance(part, IterableDataset) and part.hf.features is None and had_audio(root(part.hf))
    )


def _concatenate(parts: list[Any], info: Any = None, split: Any = None, axis: int = 0) -> Any:
    """`datasets` leaves out every part without rows, and so its columns."""
    sized = [part for part in parts if isinstance(part, datasets.Dataset) and part.column_names]
    if axis == 1 and not all(map(len, sized)):
        if any(map(len, sized)):
            raise ValueError(
                f"datasets joined side by side differ in rows: {list(map(len, sized))}"
            )
        names = [name for part in sized for name in part.column_names]
        if len(set(names)) < len(names):
            raise ValueError(f"datasets joined side by side repeat a column: {names}")
        features = datasets.Features({n: f for part in sized for n, f in part.features.items()})
        return datasets.Dataset.from_dict(dict.fromkeys(names, ()), features, info, split)
    return datasets.concatenate_datasets(parts, info, split, axis)
