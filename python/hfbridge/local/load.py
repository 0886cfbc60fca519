"""From the arguments of `load_dataset` or `from_csv` to a dataset."""

import csv
import dataclasses
import functools
import glob
import inspect
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, cast

import datasets

from ..arrow.from_arrays import maps_as_lists, refuses_a_map
from ..upstream import internals
from ..upstream.internals import DataFilesDict, DataFilesList, Hasher, ImageFolder
from . import folders, image_folders
from .builder import LocalFiles, Parser, S
from .csv.parser import CsvParser
from .folders import KINDS, Splits
from .json.parser import JsonParser
from .messages import Message, MisfitError, Reporter, show
from .options import FileOptions

# Raise it when a file would read differently, so that what an older release cached is read again.
CACHE_VERSION = 2

_PARSERS: dict[str, Callable[..., Parser[Any]]] = {"csv": CsvParser, "json": JsonParser}
_RUN = {"split", "streaming", "num_proc", "keep_in_memory", "verification_mode", "save_infos"}
_GENERAL = {*inspect.signature(datasets.load_dataset).parameters, "writer_batch_size", "info"}
_ALIASES = {"delimiter": "sep", "column_names": "names"}
_NONE_COUNTS = {"header", "field", "on_mixed_types", "escapechar"}  # elsewhere it means not given


def load(path: str, arguments: dict[str, Any], builder: Callable[..., Any] | None = None) -> Any:
    """As `datasets.load_dataset(path, **arguments)`, for a format's name or a local folder."""
    root = os.path.join("" if path in KINDS else path, arguments.get("data_dir") or "")
    root = os.path.realpath(os.path.expanduser(root))
    chosen = arguments.get("data_files") is not None
    if chosen:
        arguments = arguments | {"data_files": _literal(arguments["data_files"], root)}
    stock = _stock(path, arguments, builder)
    options = {
        name: value
        for name, value in arguments.items()
        if name not in _GENERAL and (value is not None or name in _NONE_COUNTS)
    }
    if options.get("header") == "infer":
        del options["header"]
    options |= {name: options.pop(alias) for alias, name in _ALIASES.items() if alias in options}
    splits: Splits = {str(k): list(map(str, files)) for k, files in stock.config.data_files.items()}
    local = not any("://" in file for files in splits.values() for file in files)
    if not local or not _understood(options):
        return _run(stock, arguments)
    messages: list[Message] = []
    loading, report = _Load(stock, arguments, options), Reporter(messages.append)
    try:
        if stock.name == "imagefolder":
            return loading.images(splits, None if chosen else root, report)
        if not chosen and path not in KINDS:
            image_folders.warn_outvoted(splits, root, stock.name, report)
        if stock.name not in KINDS:
            return _run(stock, arguments)
        if not chosen:
            splits = _tables_in(root, stock.name, splits, report)
    finally:
        show(messages)
    result = loading.tables(
        splits, lambda: _PARSERS[stock.name](options, arguments.get("features"))
    )
    return _run(stock, arguments) if _is_for_stock(stock, result, arguments) else result


def load_with_maps(
    path: str, arguments: dict[str, Any], builder: Callable[..., Any] | None = None
) -> Any:
    """Parquet that `datasets` has refused for its maps, which become lists of keys and values."""
    stock = _stock(path, arguments, builder)
    internals.convert_parquet_tables(stock, maps_as_lists)
    return _run(stock, arguments)


def _stock(path: str, arguments: dict[str, Any], builder: Callable[..., Any] | None) -> Any:
    builder = builder or functools.partial(datasets.load_dataset_builder, path)
    return builder(**{name: value for name, value in arguments.items() if name not in _RUN})


def construct(kind: str, owner: Any, *args: Any, detect: bool = True, **kwargs: Any) -> Any:
    """As `from_csv`, `from_json` or `from_parquet` of `owner`, a class of `datasets`."""
    method = getattr(owner, f"from_{kind}")
    try:
        if not detect or kind == "parquet":
            return method(*args, **kwargs)
    except Exception as error:
        if not detect or not refuses_a_map(error):
            raise
    arguments = inspect.signature(method).bind(*args, **kwargs).arguments
    arguments |= arguments.pop("kwargs", {})
    files = arguments.pop("path_or_paths")
    if not isinstance(files, dict):
        arguments["split"] = arguments.get("split") or "train"
        files = {arguments["split"]: files}
    if owner in (datasets.IterableDataset, datasets.IterableDatasetDict):
        arguments["streaming"] = True
    # Not through `load_dataset_builder`, which reports each use over the network.
    builder = {"csv": internals.Csv, "json": internals.json_builder.Json}.get(
        kind, internals.Parquet
    )
    read = load_with_maps if kind == "parquet" else load
    return read(kind, {"keep_in_memory": False, **arguments, "data_files": files}, builder)


def _literal(files: object, root: str) -> object:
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


def _understood(options: Mapping[str, object]) -> bool:
    """False for the arguments that decide names or types in a way of their own."""
    return not (
        isinstance(options.get("header"), list)
        or options.get("quoting") == csv.QUOTE_NONNUMERIC
        or options.get("parse_agent_traces")
    )


def _is_for_stock(stock: Any, result: Any, arguments: Mapping[str, Any]) -> bool:
    """Newer versions of `datasets` turn the logs of coding tools into a table of conversations."""
    is_log = getattr(internals.json_builder, "has_agent_traces_markers", None)
    if not is_log or not getattr(stock.config, "parse_agent_traces", False):
        return False
    parts = list(result.values()) if isinstance(result, dict) else result
    first = parts[0] if isinstance(parts, list) else parts
    return not arguments.get("features") and is_log(first.features)


def _tables_in(folder: str, kind: str, splits: Splits, report: Reporter) -> Splits:
    """Given a folder, `datasets` would read a note or a picture in it as a table too."""
    fitting = re.compile(rf"{KINDS[kind].pattern}|\.zip$", re.IGNORECASE).search
    if all(any(map(fitting, paths)) for paths in splits.values()):
        others = [path for paths in splits.values() for path in paths if not fitting(path)]
        why = f"They are not named as {kind} files are; pass data_files= to choose"
        folders.warn_left_out(others, folder, why, report)
        splits = {name: list(filter(fitting, paths)) for name, paths in splits.items()}
    left = folders.left_out(folders.files_of(kind, folder), splits)
    folders.warn_left_out(left, folder, folders.why_left_out(splits, folder), report)
    return splits


@dataclasses.dataclass
class _Load:
    stock: Any  # the builder that `datasets` would have used
    arguments: dict[str, Any]
    options: dict[str, Any]

    def tables(self, splits: Splits, parser: Callable[[], Parser[S]]) -> Any:
        streaming, common = bool(self.arguments.get("streaming")), self._common(splits)
        builder = LocalFiles(parser(), streaming, thorough=False, **common)
        try:
            result = _run(builder, self.arguments)
        except MisfitError:
            builder = LocalFiles(parser(), streaming, thorough=True, **common)
            result = _run(builder, self.arguments)
        if not streaming:
            show(builder.messages())
        return result

    def images(self, splits: Splits, folder: str | None, report: Reporter) -> Any:
        if folder:
            splits = image_folders.mend_splits(splits, folder, self.arguments.get("split"), report)
        options = cast(FileOptions, self.options)
        image_folders.warn_losses(splits, options, ImageFolder.EXTENSIONS, report)
        features = self.arguments.get("features")
        metadata = image_folders.metadata_of(splits, options)
        simple = not features and "filters" not in self.options
        if simple and (parser := image_folders.metadata_parser(metadata)):
            stamped = dataclasses.replace(self, options={**self.options, "files": _stamps(splits)})
            return stamped.tables(metadata, parser)
        if not features and image_folders.has_only_split_folders(splits):
            self.options.setdefault("drop_labels", True)
        builder = ImageFolder(features=features, **self._common(splits) | self.options)
        return _run(builder, self.arguments)

    def _common(self, splits: Splits) -> dict[str, Any]:
        """A builder's arguments. The description is part of the cache's key."""
        files = {name: DataFilesList(paths, [()] * len(paths)) for name, paths in splits.items()}
        key = (CACHE_VERSION, _stamps(splits), self.options, self.arguments.get("features"))
        return {
            "data_files": DataFilesDict(files),
            "description": Hasher.hash((self.stock.name, key)),
            "dataset_name": self.stock.dataset_name,
            "config_name": self.stock.config.name,
            **{n: self.arguments.get(n) for n in ("info", "cache_dir", "writer_batch_size")},
        }


def _stamps(splits: Splits) -> str:
    """`datasets` goes by the modification time alone, which copying tools preserve."""
    stats = (os.stat(path) for paths in splits.values() for path in paths)
    return Hasher.hash(repr([(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats]))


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
