"""Every name of `datasets` that we use and that its top level does not offer.

A new release may change any of them; test_datasets_internals.py then says which. A stream is a
tree of *stages*, each of which reads from the `ex_iterable` or `ex_iterables` under it.
"""

import concurrent.futures
import contextlib
import copy
import json
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any, TypeAlias

import datasets
import pyarrow as pa
import pyarrow.parquet
from datasets.arrow_writer import OptimizedTypedSequence, TypedSequence
from datasets.data_files import SPLIT_KEYWORDS, DataFilesDict, DataFilesList
from datasets.dataset_dict import bind
from datasets.features.features import FeatureType
from datasets.fingerprint import Hasher
from datasets.formatting import TensorFormatter, get_format_type_from_alias, get_formatter
from datasets.iterable_dataset import _BaseExamplesIterable
from datasets.packaged_modules import _PACKAGED_DATASETS_MODULES
from datasets.packaged_modules.audiofolder.audiofolder import AudioFolder
from datasets.packaged_modules.csv.csv import Csv
from datasets.packaged_modules.imagefolder.imagefolder import ImageFolder
from datasets.packaged_modules.json import json as json_builder
from datasets.packaged_modules.parquet.parquet import Parquet
from datasets.packaged_modules.videofolder.videofolder import VideoFolder
from datasets.packaged_modules.webdataset.webdataset import WebDataset
from datasets.table import InMemoryTable, MemoryMappedTable, Table, cast_array_to_feature
from datasets.utils.file_utils import is_local_path, xopen

from ..pickling import makes, rebuild

Stage: TypeAlias = _BaseExamplesIterable
Row: TypeAlias = dict[str, Any]
Patch: TypeAlias = tuple[object, str, object]  # an owner, one of its attributes, and a new value

# Of a dataset. Any change of format gives it a new dict of `format_kwargs`.
format_arguments = attrgetter(
    "_format_type", "_format_columns", "_output_all_columns", "_format_kwargs"
)
format_kwargs = attrgetter("_format_kwargs")
fingerprint = attrgetter("_fingerprint")
indices = attrgetter("_indices")
# Of a stream.
node = attrgetter("_distributed")
tokens = attrgetter("_token_per_repo_id")

_FOLDER = os.path.dirname(datasets.__file__) + os.sep


def with_indices(hf: datasets.Dataset, table: pa.Table, name: str) -> datasets.Dataset:
    """A copy with other rows of its table. The constructor would go over every chunk, twice."""
    result = copy.deepcopy(hf)  # the Arrow data is shared
    result._indices, result._fingerprint = InMemoryTable(table), name
    return result


def set_fingerprint(hf: datasets.Dataset, value: str) -> None:
    hf._fingerprint = value


def cache_path(hf: datasets.Dataset, fingerprint: str) -> str:
    return hf._get_cache_file_path(fingerprint)


def tables_under(hf: datasets.Dataset) -> list[list[Table]]:
    """The tables that were joined: one list for each run of rows, holding those side by side."""
    return getattr(hf.data, "blocks", [[hf.data]])


def stored_row(hf: datasets.Dataset, row: int) -> pa.Table:
    return datasets.formatting.query_table(hf.data, row, indices=hf._indices)


def read_settings(hf: datasets.Dataset) -> tuple[object, ...]:
    """Beside its features, all that decides a read. A new format brings new `_format_kwargs`."""
    return hf._data, hf._indices, hf._format_kwargs


def has_read_settings(hf: datasets.Dataset, settings: tuple[object, ...], features: object) -> bool:
    data, indices, kwargs = settings
    same = hf._format_kwargs is kwargs and hf._data is data and hf._indices is indices
    return same and hf._info.features == features


def read_columns(
    hf: datasets.Dataset, key: object, columns: list[str], transform: object = None
) -> Row:
    """`transform` takes the place of the dataset's own."""
    given = {} if transform is None else {"format_kwargs": {"transform": transform}}
    return hf._getitem(key, format_columns=columns, output_all_columns=False, **given)


def formatted(hf: datasets.Dataset, table: pa.Table, key: object) -> Any:
    """Other rows with this dataset's features, as its format gives them."""
    name, columns, everything, kwargs = format_arguments(hf)
    formatter = get_formatter(name, features=hf.info.features, **kwargs)
    return datasets.formatting.format_table(table, key, formatter, columns, everything)


class Excerpt(datasets.Dataset):
    """Some rows of a dataset, to go on with a loop that began under the format of `began`.

    As in a loop of `datasets`, it sees later changes to the dataset, but for one: without indices,
    the format's type and arguments stay. `select` would work out a fingerprint.
    """

    def __init__(self, hf: datasets.Dataset, rows: range, began: tuple[object, ...]) -> None:
        self._whole, self._data, self._indices = hf, hf._data, hf._indices
        name = "_data" if hf._indices is None else "_indices"
        setattr(self, name, InMemoryTable(getattr(hf, name).fast_slice(rows.start, len(rows))))
        if hf._indices is None:
            self._format_type, _, _, self._format_kwargs = began

    def __getattr__(self, name: str) -> Any:
        return getattr(self._whole, name)


class ReadMethods:
    """The methods through which `datasets` reads a dataset. A program may patch any of them."""

    def __init__(self, hf: datasets.Dataset) -> None:
        self._type = hf._format_type
        self._formatter = datasets.formatting._FORMAT_TYPES[self._type]
        owners: dict[type, tuple[str, ...]] = {
            datasets.Dataset: ("__getitem__", "__getitems__", "__iter__", "iter", "_getitem"),
            datasets.Features: ("decode_example", "decode_batch"),
            self._formatter: ("format_row", "format_batch", "recursive_tensorize", "_tensorize"),
        }
        if any(isinstance(feature, datasets.Image) for feature in hf._info.features.values()):
            owners[datasets.Image] = ("decode_example",)
        pairs = [(o, name) for o, names in owners.items() for name in names if hasattr(o, name)]
        self._owners, self._names = zip(*pairs, strict=True)
        self._found = list(map(getattr, self._owners, self._names))
        # `functools.wraps` copies a function's names, but not the file that its code is from.
        files = (getattr(getattr(f, "__code__", None), "co_filename", "") for f in self._found)
        is_theirs = self._formatter.__module__.startswith("datasets.")
        self.are_patched = not (is_theirs and all(file.startswith(_FOLDER) for file in files))

    def are_current(self) -> bool:
        same = list(map(getattr, self._owners, self._names)) == self._found
        return same and datasets.formatting._FORMAT_TYPES[self._type] is self._formatter


class KeepsColumns(datasets.Dataset):
    """For each read, a `Column` asks its dataset for a copy with one column. These are kept."""

    _columns: tuple[tuple[Any, ...], Any, dict[str, Any]] | None = None

    def _fast_select_column(self, column_name: str) -> datasets.Dataset:
        if self._columns is None or not has_read_settings(self, *self._columns[:2]):
            self._columns = read_settings(self), dict(self._info.features), {}
        known = self._columns[2]
        if column_name not in known:
            known[column_name] = super()._fast_select_column(column_name)
        return known[column_name]


def is_feature(value: object) -> bool:
    return type(value).__module__.startswith("datasets.features.") and hasattr(value, "_type")


def stream_format(hf: datasets.IterableDataset) -> str | None:
    return hf._formatting and hf._formatting.format_type


def gives_arrow(hf: datasets.IterableDataset) -> bool:
    return bool(hf._ex_iterable.iter_arrow)


def stages_under(stage: Stage) -> Iterator[Stage]:
    yield stage
    single = [stage.ex_iterable] if hasattr(stage, "ex_iterable") else []
    for inner in getattr(stage, "ex_iterables", single):
        yield from stages_under(inner)


def runs_user_code(hf: datasets.IterableDataset) -> bool:
    return not gives_arrow(hf) or any(hasattr(s, "function") for s in stages_under(hf._ex_iterable))


def is_unread(row: object, name: str) -> bool:
    """Whether a `map` callback's lazy row has yet to decode this column."""
    return name in getattr(row, "keys_to_format", ())


def has_shuffle_buffer(hf: datasets.IterableDataset) -> bool:
    return any("BufferShuffled" in type(stage).__name__ for stage in stages_under(hf._ex_iterable))


def python_rows(hf: datasets.IterableDataset, epoch: int) -> Iterator[Row]:
    """Unlike `iter(hf)`, it does not deal out the shards in a DataLoader worker."""
    keyed = for_one_pass(hf, None, epoch)._prepare_ex_iterable_for_iteration()
    return (row for _, row in keyed)


def for_one_pass(
    hf: datasets.IterableDataset, format: str | None, epoch: int
) -> datasets.IterableDataset:
    hf = hf.with_format(format)
    hf.set_epoch(epoch)  # every derived stream starts at epoch 0
    hf._ex_iterable = unshared(hf._ex_iterable)
    return hf


def with_inputs(stage: Stage, change: Callable[[Stage], Stage]) -> Stage:
    """A copy of a stage, over what `change` makes of each stage under it."""
    stage = copy.copy(stage)
    if hasattr(stage, "ex_iterable"):
        stage.ex_iterable = change(stage.ex_iterable)
    if hasattr(stage, "ex_iterables"):
        stage.ex_iterables = list(map(change, stage.ex_iterables))
    return stage


def unshared(stage: Stage) -> Stage:
    """A copy of the tree. Stages hold their progress, and deriving a stream resets that."""
    return with_inputs(stage, unshared)


def worker_part(
    hf: datasets.IterableDataset, worker: int, workers: int
) -> datasets.IterableDataset | None:
    """A DataLoader worker's shards, or None if there are too few for it to have one."""
    if node(hf) is not None and hf.num_shards < hf._ex_iterable.num_shards:
        hf = hf.shard(node(hf).world_size, node(hf).rank, contiguous=False)
        hf._distributed = None  # `shard` would cut the whole stream, not the node's part
    if worker >= hf.num_shards:
        return None
    return hf.shard(min(workers, hf.num_shards), worker, contiguous=False)


def replace_pools(choose: Callable[[list[object]], Executor | None] | None) -> None:
    """Let `choose(callbacks)` give the pool of a stage that reads its sources on threads.

    Where it gives None, the stage gets the usual one. Without `choose`, the patch is taken out.
    """

    def pool(*args: Any, **kwargs: Any) -> Executor:
        stages = stages_under(vars(_starting).pop("stage", None))
        held = (getattr(s, "function", getattr(s, "generate_tables_fn", None)) for s in stages)
        chosen = choose and choose([callback for callback in held if callback is not None])
        return chosen or concurrent.futures.ThreadPoolExecutor(*args, **kwargs)

    patched = _Overlay(concurrent, futures=_Overlay(concurrent.futures, ThreadPoolExecutor=pool))
    datasets.iterable_dataset.concurrent = patched if choose else concurrent
    for name, method in _READS_ON_THREADS.items():
        setattr(_Cycling, name, _noting_its_stage(method) if choose else method)


_Cycling = datasets.iterable_dataset.CyclingMultiSourcesExamplesIterable
_READS_ON_THREADS = {name: getattr(_Cycling, name) for name in ("__iter__", "_iter_arrow")}
_starting = threading.local()


def _noting_its_stage(method: Callable[[Stage], Iterator[object]]) -> object:
    """The method makes its pool before it reads from any other stage."""

    def read(stage: Stage) -> Iterator[object]:
        _starting.stage = stage
        try:
            yield from method(stage)
        finally:
            vars(_starting).pop("stage", None)

    return read


class _Overlay:
    """A module, with some of its names replaced."""

    def __init__(self, module: object, **names: object) -> None:
        vars(self).update(names, module=module)

    def __getattr__(self, name: str) -> object:
        return getattr(self.module, name)


def with_json_codec(dumps: Callable[..., str], loads: Callable[..., object]) -> Patch:
    """A patch that makes `Json` cells go through these functions, and not those of pandas."""
    pandas = datasets.utils.json.pd
    codec = _Overlay(pandas.io.json, ujson_loads=loads, ujson_dumps=dumps)
    return datasets.utils.json, "pd", _Overlay(pandas, io=_Overlay(pandas.io, json=codec))


def with_hub_options(choose: Callable[[str], Mapping[str, object]]) -> Patch:
    """A patch that lets `choose(path)` give the endpoint and token with which a file is opened."""
    module, name = datasets.utils.file_utils, "_prepare_single_hop_path_and_storage_options"
    prepare = getattr(module, name)

    def with_options(urlpath: str, download_config: object = None) -> tuple[str, object]:
        path, options = prepare(urlpath, download_config=download_config)
        if "hf" in options:
            options["hf"].update(choose(urlpath))
        return path, options

    return module, name, with_options


def with_retry_pause(pause: Callable[[float], None]) -> Patch:
    """A patch that makes `datasets` wait with this function before it reads a file again."""
    module = datasets.utils.file_utils
    return module, "time", _Overlay(module.time, sleep=pause)


FOLDER_BUILDERS = {
    "imagefolder": ImageFolder,
    "audiofolder": AudioFolder,
    "videofolder": VideoFolder,
}
# As `from_csv` and its like make them.
FILE_BUILDERS = {"csv": Csv, "json": json_builder.Json}
FILE_BUILDERS["parquet"] = partial(Parquet, hash=_PACKAGED_DATASETS_MODULES["parquet"][1])


def tar_samples(tar_paths: list[str], tar_iterators: list[object]) -> Iterator[dict[str, object]]:
    """Each with only its own fields. The arguments are those of a split of a `WebDataset`."""
    for path, members in zip(tar_paths, tar_iterators, strict=True):
        yield from WebDataset._get_pipeline_from_tar(path, members)


def tar_feature(field: str, value: object) -> object:
    """The feature that a `WebDataset` would give this field of its first sample."""
    extension = field.rpartition(".")[2].lower()
    for kind in ("Mesh", "Video", "Audio", "Image"):
        if extension in getattr(WebDataset, f"{kind.upper()}_EXTENSIONS", ()):
            return getattr(datasets, kind)()
    return datasets.Dataset.from_dict({field: [value]}).features[field]


def convert_parquet_tables(builder: Parquet, convert: Callable[[pa.Table], pa.Table]) -> None:
    """Make a Parquet builder pass each table through `convert` before it looks at the types."""
    builder._cast_table = partial(rebuild, "converted cast", builder, convert)
    if builder.info.features is None:
        first = next(iter(builder.config.data_files.values()))[0]
        config = datasets.DownloadConfig(
            token=builder.token, storage_options=builder.storage_options
        )
        with xopen(first, "rb", download_config=config) as file:
            schema = convert(pyarrow.parquet.read_schema(file).empty_table()).schema
        builder.info.features = datasets.Features.from_arrow_schema(schema)


@makes("converted cast")
def _cast_converted(
    builder: Parquet, convert: Callable[[pa.Table], pa.Table], table: pa.Table
) -> pa.Table:
    return type(builder)._cast_table(builder, convert(table))
