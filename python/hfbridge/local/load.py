"""From the arguments of `load_dataset` or `from_csv` to a dataset."""

import csv
import dataclasses
import functools
import glob
import inspect
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import datasets
from datasets.data_files import DataFilesDict, DataFilesList
from datasets.fingerprint import Hasher
from datasets.packaged_modules.csv.csv import Csv
from datasets.packaged_modules.imagefolder.imagefolder import ImageFolder
from datasets.packaged_modules.json import json as stock_json

from . import folders, images
from .builder import LocalFiles, Reader
from .csv_reader import CsvReader
from .folders import KINDS, Splits
from .json_reader import JsonReader
from .notes import MisfitError, Note, Say, tell

_READERS: dict[str, Callable[[Any, Any], Reader]] = {"csv": CsvReader, "json": JsonReader}
_RUN = {"split", "streaming", "num_proc", "keep_in_memory", "verification_mode", "save_infos"}
_GENERAL = {*inspect.signature(datasets.load_dataset).parameters, "writer_batch_size", "info"}
_NONE_COUNTS = {"header", "field", "on_mixed_types", "escapechar"}  # elsewhere it means not given


def load(path: str, arguments: dict[str, Any], builder: Callable[..., Any] | None = None) -> Any:
    """As `datasets.load_dataset(path, **arguments)`, for a format's name or a local folder."""
    root = os.path.join("" if path in KINDS else path, arguments.get("data_dir") or "")
    root = os.path.realpath(os.path.expanduser(root))
    chosen = arguments.get("data_files") is not None
    if chosen:
        arguments = arguments | {"data_files": _literal(arguments["data_files"], root)}
    builder = builder or functools.partial(datasets.load_dataset_builder, path)
    stock = builder(**{name: value for name, value in arguments.items() if name not in _RUN})
    options = {
        name: value
        for name, value in arguments.items()
        if name not in _GENERAL and (value is not None or name in _NONE_COUNTS)
    }
    if options.get("header") == "infer":
        del options["header"]
    splits: Splits = {str(k): list(map(str, files)) for k, files in stock.config.data_files.items()}
    local = not any("://" in file for files in splits.values() for file in files)
    if not local or not _understood(options):
        return _run(stock, arguments)
    notes: list[Note] = []
    job = _Job(stock, arguments, options)
    try:
        if stock.name == "imagefolder":
            return job.images(splits, None if chosen else root, notes.append)
        if not chosen and path not in KINDS:
            images.doubt_outvoted(splits, root, stock.name, notes.append)
        if stock.name not in KINDS:
            return _run(stock, arguments)
        if not chosen:
            splits = _tables_in(root, stock.name, splits, notes.append)
    finally:
        tell(notes)
    result = job.tables(splits, lambda: _READERS[stock.name](options, arguments.get("features")))
    return _run(stock, arguments) if _is_for_stock(stock, result, arguments) else result


def construct(kind: str, owner: Any, *args: Any, **kwargs: Any) -> Any:
    """As `from_csv` or `from_json` of `owner`, a class of `datasets`."""
    method = getattr(owner, f"from_{kind}")
    arguments = inspect.signature(method).bind(*args, **kwargs).arguments
    arguments |= arguments.pop("kwargs", {})
    files = arguments.pop("path_or_paths")
    if not isinstance(files, dict):
        arguments["split"] = arguments.get("split") or "train"
        files = {arguments["split"]: files}
    if owner in (datasets.IterableDataset, datasets.IterableDatasetDict):
        arguments["streaming"] = True
    # Not through `load_dataset_builder`, which reports each use over the network.
    builder = Csv if kind == "csv" else stock_json.Json
    return load(kind, {"keep_in_memory": False, **arguments, "data_files": files}, builder)


def _literal(files: Any, root: str) -> Any:
    """Paths as text. A file that exists is meant as it is, also with brackets in its name."""
    if isinstance(files, DataFilesDict | DataFilesList):
        return files
    if isinstance(files, Mapping):
        return {split: _literal(each, root) for split, each in files.items()}
    if isinstance(files, list | tuple):
        return [_literal(each, root) for each in files]
    if isinstance(files, str | os.PathLike):
        files = os.fspath(files)
        return glob.escape(files) if os.path.isfile(os.path.join(root, files)) else files
    return files


def _understood(options: Mapping[str, Any]) -> bool:
    """False for the arguments that decide names or types in a way of their own."""
    return not (
        isinstance(options.get("header"), list)
        or options.get("quoting") == csv.QUOTE_NONNUMERIC
        or options.get("parse_agent_traces")
    )


def _is_for_stock(stock: Any, result: Any, arguments: Mapping[str, Any]) -> bool:
    """Newer versions of `datasets` turn the logs of coding tools into a table of conversations."""
    is_log = getattr(stock_json, "has_agent_traces_markers", None)
    if not is_log or not getattr(stock.config, "parse_agent_traces", False):
        return False
    parts = list(result.values()) if isinstance(result, dict) else result
    first = parts[0] if isinstance(parts, list) else parts
    return not arguments.get("features") and is_log(first.features)


def _tables_in(folder: str, kind: str, splits: Splits, say: Say) -> Splits:
    """Given a folder, `datasets` would read a note or a picture in it as a table too."""
    fitting = re.compile(rf"{KINDS[kind].pattern}|\.zip$", re.IGNORECASE).search
    if all(any(map(fitting, paths)) for paths in splits.values()):
        others = [path for paths in splits.values() for path in paths if not fitting(path)]
        why = f"They are not named as {kind} files are; pass data_files= to choose"
        folders.doubt_left_out(others, folder, why, say)
        splits = {name: list(filter(fitting, paths)) for name, paths in splits.items()}
    left = folders.left_out(folders.files_of(kind, folder), splits)
    folders.doubt_left_out(left, folder, folders.why_left_out(splits, folder), say)
    return splits


@dataclasses.dataclass
class _Job:
    stock: Any  # the builder that `datasets` would have used
    arguments: dict[str, Any]
    options: dict[str, Any]

    def tables(self, splits: Splits, reader: Callable[[], Reader]) -> Any:
        streaming, common = bool(self.arguments.get("streaming")), self._common(splits)
        builder = LocalFiles(reader(), streaming, thorough=False, **common)
        try:
            result = _run(builder, self.arguments)
        except MisfitError:
            builder = LocalFiles(reader(), streaming, thorough=True, **common)
            result = _run(builder, self.arguments)
        if not streaming:
            tell(builder.notes())
        return result

    def images(self, splits: Splits, folder: str | None, say: Say) -> Any:
        if folder:
            splits = images.mend_splits(splits, folder, self.arguments.get("split"), say)
        images.doubt_losses(splits, self.options, ImageFolder.EXTENSIONS, say)
        features, metadata = (
            self.arguments.get("features"),
            images.metadata_of(splits, self.options),
        )
        simple = not features and "filters" not in self.options
        if simple and (reader := images.metadata_reader(metadata)):
            stamped = dataclasses.replace(self, options={**self.options, "files": _stamps(splits)})
            return stamped.tables(metadata, reader)
        builder = ImageFolder(features=features, **self._common(splits) | self.options)
        return _run(builder, self.arguments)

    def _common(self, splits: Splits) -> dict[str, Any]:
        """A builder's arguments. The description is part of the cache's key."""
        files = {name: DataFilesList(paths, [()] * len(paths)) for name, paths in splits.items()}
        key = (_revision(), _stamps(splits), self.options, self.arguments.get("features"))
        return {
            "data_files": DataFilesDict(files),
            "description": Hasher.hash((self.stock.name, key)),
            "dataset_name": self.stock.dataset_name,
            "config_name": self.stock.config.name,
            "info": self.arguments.get("info"),
            "cache_dir": self.arguments.get("cache_dir"),
            "writer_batch_size": self.arguments.get("writer_batch_size"),
        }


def _stamps(splits: Splits) -> str:
    """`datasets` goes by the modification time alone, which copying tools preserve."""
    stats = (os.stat(path) for paths in splits.values() for path in paths)
    return Hasher.hash(repr([(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats]))


@functools.cache
def _revision() -> str:
    """Changes with this code, so that what an older version read is read again."""
    return Hasher.hash([file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))])


def _run(builder: Any, arguments: Mapping[str, Any]) -> Any:
    split = arguments.get("split")
    if arguments.get("streaming"):
        return builder.as_streaming_dataset(split=split)
    names = ("download_config", "download_mode", "verification_mode", "num_proc", "storage_options")
    builder.download_and_prepare(**{name: arguments.get(name) for name in names})
    in_memory = arguments.get("keep_in_memory")
    if in_memory is None:
        in_memory = 0 < (builder.info.dataset_size or 0) < datasets.config.IN_MEMORY_MAX_SIZE
    return builder.as_dataset(split=split, in_memory=in_memory)
