"""Picks the builder for the local files that `load_dataset` or `from_csv` is given, and runs it."""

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
from ..upstream.internals import FOLDER_BUILDERS, DataFilesDict, DataFilesList, Hasher
from . import folders, media_folders, parquet
from .builder import LocalFiles, Parser, S
from .csv.parser import CsvParser
from .folders import KINDS, Splits
from .json.parser import JsonParser
from .messages import Message, MisfitError, Reporter, show
from .options import FileOptions
from .tars import Tars

# Raise it when a file would read differently, so that what an older release cached is read again.
CACHE_VERSION = 3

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
        return _as_stock(stock, arguments)
    messages: list[Message] = []
    loading, report = _Load(stock, arguments, options), Reporter(messages.append)
    try:
        if stock.name in FOLDER_BUILDERS:
            return loading.media(splits, None if chosen else root, report)
        files = [] if chosen else folders.files_in(root)
        if path not in KINDS:
            media_folders.warn_outvoted(splits, files, root, stock.name, report)
        if stock.name in KINDS and not chosen:
            splits = _tables_in(root, files, stock.name, splits, report)
    finally:
        show(messages)
    if stock.name == "parquet":
        return loading.parquet(splits)
    if stock.name == "webdataset" and not arguments.get("features"):
        return loading.widening(splits, Tars)
    if stock.name not in _PARSERS:
        return _run(stock, arguments)
    result = loading.tables(
        splits, lambda: _PARSERS[stock.name](options, arguments.get("features"))
    )
    return _run(stock, arguments) if _is_for_stock(stock, result, arguments) else result


def load_with_maps(path: str, arguments: dict[str, Any]) -> Any:
    return _as_stock(_stock(path, arguments, None), arguments)


def _as_stock(stock: datasets.DatasetBuilder, arguments: dict[str, Any]) -> Any:
    """If `datasets` refuses the maps of Parquet files, they become lists of keys and values."""
    try:
        return _run(stock, arguments)
    except Exception as error:
        if not refuses_a_map(error):
            raise
    internals.convert_parquet_tables(stock, maps_as_lists)
    return _run(stock, arguments)


def _stock(path: str, arguments: dict[str, Any], builder: Callable[..., Any] | None) -> Any:
    builder = builder or functools.partial(datasets.load_dataset_builder, path)
    return builder(**{name: value for name, value in arguments.items() if name not in _RUN})


def construct(kind: str, owner: Any, *args: Any, detect: bool = True, **kwargs: Any) -> Any:
    """As `from_csv`, `from_json` or `from_parquet` of `owner`, a class of `datasets`."""
    method = getattr(owner, f"from_{kind}")
    if not detect:
        return method(*args, **kwargs)
    bound = inspect.signature(method).bind(*args, **kwargs)
    if kind == "parquet":
        bound.apply_defaults()  # they are in the key of the cache that we share with `datasets`
    arguments = bound.arguments
    arguments |= arguments.pop("kwargs", {})
    files = arguments.pop("path_or_paths")
    if not isinstance(files, dict):
        arguments["split"] = arguments.get("split") or "train"
        files = {arguments["split"]: files}
    if owner in (datasets.IterableDataset, datasets.IterableDatasetDict):
        arguments["streaming"] = True
    # Not through `load_dataset_builder`, which reports each use over the network.
    arguments = {"keep_in_memory": False, **arguments, "data_files": files}
    return load(kind, arguments, internals.FILE_BUILDERS[kind])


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
        or options.get("on_bad_files", "error") != "error"
    )


def _is_for_stock(stock: Any, result: Any, arguments: Mapping[str, Any]) -> bool:
    """Newer versions of `datasets` turn the logs of coding tools into a table of conversations."""
    is_log = getattr(internals.json_builder, "has_agent_traces_markers", None)
    if not is_log or not getattr(stock.config, "parse_agent_traces", False):
        return False
    parts = list(result.values()) if isinstance(result, dict) else result
    first = parts[0] if isinstance(parts, list) else parts
    return not arguments.get("features") and is_log(first.features)


def _tables_in(
    folder: str, files: list[str], kind: str, splits: Splits, report: Reporter
) -> Splits:
    """Given a folder, `datasets` would read a note or a picture in it as a table too."""
    fitting = re.compile(rf"{KINDS[kind].pattern}|\.zip$", re.IGNORECASE).search
    if kind in _PARSERS and all(any(map(fitting, paths)) for paths in splits.values()):
        others = [path for paths in splits.values() for path in paths if not fitting(path)]
        why = f"They are not named as {kind} files are; pass data_files= to choose"
        folders.warn_left_out(others, folder, why, report)
        splits = {name: list(filter(fitting, paths)) for name, paths in splits.items()}
    left = folders.left_out(folders.of_kind(kind, files), splits)
    folders.warn_left_out(left, folder, folders.why_left_out(splits, folder), report)
    return splits


@dataclasses.dataclass
class _Load:
    stock: Any  # the builder that `datasets` would have used
    arguments: dict[str, Any]
    options: dict[str, Any]

    def widening(self, splits: Splits, builder: Callable[..., datasets.DatasetBuilder]) -> Any:
        """Take the types from the first rows. If a later one does not fit, look at all of them."""
        streaming, common = bool(self.arguments.get("streaming")), self._common(splits)
        try:
            result = _run(made := builder(streaming, thorough=False, **common), self.arguments)
        except datasets.exceptions.DatasetGenerationError as error:
            if MisfitError not in (type(error), type(error.__cause__)):
                raise
            result = _run(made := builder(streaming, thorough=True, **common), self.arguments)
        if not streaming and isinstance(made, LocalFiles):
            show(made.messages())
        return result

    def tables(self, splits: Splits, parser: Callable[[], Parser[S]]) -> Any:
        return self.widening(splits, lambda *args, **kwargs: LocalFiles(parser(), *args, **kwargs))

    def parquet(self, splits: Splits) -> Any:
        limit = parquet.STREAM_FILES if self.arguments.get("streaming") else None
        paths = [path for each in splits.values() for path in each[:limit]]
        features, alike = parquet.survey(paths, self.options.get("columns"))
        if alike and not limit:
            return _run(self.stock, self.arguments)  # with the cache of `datasets`
        declared = self.arguments.get("features")
        builder = parquet.ParquetParts(features=declared, **self._common(splits) | self.options)
        builder.info.features = builder.info.features or features
        return _run(builder, self.arguments)

    def media(self, splits: Splits, root: str | None, report: Reporter) -> Any:
        kind, features, strays = self.stock.name, self.arguments.get("features"), list[str]()
        if root:
            asked = self.arguments.get("split")
            splits, strays = media_folders.mend_splits(splits, kind, root, asked, report)
        folder = media_folders.MediaFolder(kind, splits, cast(FileOptions, self.options), report)
        if not features and folder.has_only_split_folders():
            self.options.setdefault("drop_labels", True)
        if plan := folder.plan(strays, features):
            self.options["files"] = _stamps(splits)  # the rows depend on these too
            return self.tables(*plan)
        splits = {s: [p for p in paths if p not in folder.zips] for s, paths in splits.items()}
        builder = FOLDER_BUILDERS[kind](features=features, **self._common(splits) | self.options)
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
    stats = (os.stat(path.rpartition("::")[2]) for paths in splits.values() for path in paths)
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
