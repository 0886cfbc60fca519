"""The shards of a stream's source, read from any row on, and counted where that is cheap."""

import contextlib
from collections.abc import Callable, Generator, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import datasets
import numpy as np
import pyarrow as pa

from ..arrow.from_arrays import maps_as_lists
from ..remote import counts, hub
from ..remote.ranges import RemoteFile
from ..remote.windows import FetchWindow, FetchWindows
from ..support.cached import cached_property
from ..support.terminal import one_line
from ..system.ahead import on_threads
from ..upstream import internals, stages
from ..upstream.internals import is_local_path
from ..upstream.stages import Rows
from .blocks import BLOCK_ROWS, block_at
from .layouts import ArrowIndex, ArrowLayout, File, Layout, ParquetLayout, arrow_index


class Portion(NamedTuple):
    """Rows of a shard, which `load` may have yet to fetch."""

    first: int
    stop: int
    load: Callable[[], Rows]


Reading = Generator[Portion, None, int]  # it returns how many rows it has got past

_RUNS = 16  # in a file, at most. They are shuffled apart, and each may fetch the file's footer
_COUNTING_THREADS = 32
_KEPT_BYTES = 1 << 25  # of footers


class Shards:
    """Through the source's own generator, which can only start at a shard's first row."""

    def __init__(self, source: Any) -> None:
        self.source, self.count = source, source.num_shards
        config = getattr(stages.builder_of(source), "config", None)
        # Otherwise it may be a user's code, which is not moved to another thread.
        self.reads_files = bool(getattr(config, "data_files", None))

    def read(self, number: int, start: int, stop: int | None, reach: int | None = None) -> Reading:
        """Rows `start` to `stop` of a shard, and perhaps some around them.

        The rows up to `reach` are read next, so they may be fetched along with these.
        """
        arguments = stages.shard_arguments(self.source, number)
        items = (item for _, item in stages.generator_of(self.source)(**arguments))
        return _numbered(items if self.source.iter_arrow else in_lists(items), 0, stop)

    def rows_in(self, number: int) -> int | None:
        """Those of one shard, if a file's footer tells."""
        return None

    @cached_property
    def runs(self) -> list[list[int]] | None:
        """For each shard, the rows in each of its runs. None if only reading it would tell."""
        return None


class _Datasets(Shards):
    def read(self, number: int, start: int, stop: int | None, reach: int | None = None) -> Reading:
        shard = self.source.kwargs["shards"][number].with_format("arrow")
        stop = len(shard) if stop is None else stop
        firsts = range(start, stop, BLOCK_ROWS)
        tables = (shard[first : min(first + BLOCK_ROWS, stop)].combine_chunks() for first in firsts)
        return _numbered(tables, min(start, stop), stop)

    @cached_property
    def runs(self) -> list[list[int]]:
        lengths = map(len, self.source.kwargs["shards"])
        return [_runs(np.append(np.arange(BLOCK_ROWS, n, BLOCK_ROWS), n)) for n in lengths]


class _Files(Shards):
    """Parquet or Arrow, by groups of rows."""

    def __init__(self, source: Any, is_arrow: bool) -> None:
        super().__init__(source)
        self._builder, self._is_arrow = stages.builder_of(source), is_arrow
        self._schema = self._builder.info.features.arrow_schema
        self._classes = _classes(self._schema)
        self._columns = getattr(self._builder.config, "columns", None)
        self._paths = list(map(str, source.kwargs["files"]))
        self._access = _access_of(self._builder)
        self._remotes: dict[int, RemoteFile | None] = {}
        self._indices: dict[int, ArrowIndex] = {}
        self._layouts: dict[int, Layout] = {}
        self._windows = FetchWindows()
        self._kept_bytes, self._guess = 0, 2048

    def _remote(self, number: int) -> RemoteFile | None:
        if number not in self._remotes:
            file = hub.on_hub(self._paths[number], self._access)
            self._remotes[number] = file and RemoteFile(file)
        return self._remotes[number]

    def _open(self, number: int) -> File:
        return File(self._paths[number], self._remote(number))

    def _layout(self, number: int) -> Layout:
        if (layout := self._layouts.get(number)) is None:
            with _blamed(self._paths[number]):
                if self._is_arrow:
                    index = self._indices.get(number) or arrow_index(self._open(number))
                    layout = ArrowLayout(index)
                else:
                    layout = ParquetLayout(self._open(number), self._guess)
            self._guess = layout.nbytes + layout.nbytes // 8  # files of one dataset are alike
            if self._kept_bytes > _KEPT_BYTES:
                self._layouts, self._kept_bytes = {}, 0
            self._layouts[number] = layout
            self._kept_bytes += layout.nbytes
        return layout

    def read(self, number: int, start: int, stop: int | None, reach: int | None = None) -> Reading:
        # One request beats finding each batch.
        if self._is_arrow and stop is None:
            return (yield from super().read(number, start, stop))
        layout = self._layout(number)
        ends = layout.ends.tolist()
        if stop is not None and stop > max(ends, default=0):
            raise OSError(
                f"{one_line(self._paths[number])} has changed since its rows were counted"
            )
        firsts = [0, *ends]

        def groups(stop: int | None) -> list[int]:
            limit = firsts[-1] if stop is None else stop
            return [n for n, end in enumerate(ends) if max(firsts[n], start) < min(end, limit)]

        spans = partial(layout.spans, columns=self._columns)
        windows = self._windows.over(self._remote(number), groups(reach or stop), spans)
        for group, window in zip(groups(stop), windows, strict=False):
            load = partial(self._load, number, layout, group, window)
            yield Portion(firsts[group], ends[group], load)
        return firsts[-1]

    def _load(
        self, number: int, layout: Layout, group: int, window: FetchWindow | None
    ) -> pa.Table:
        with _blamed(self._paths[number]):
            file, columns = self._open(number), self._columns
            if window is not None:
                file.held = window.take(group)
            table = layout.group(file, group, columns)
            for name in columns or ():  # pyarrow passes over those that it does not find
                if not {name, name.partition(".")[0]}.intersection(table.column_names):
                    raise pa.ArrowInvalid(f"it has no column {name!r}, which columns= names")
            # Equal types may hide class ids that stand for other names.
            same_classes = _classes(table.schema) in (None, self._classes)
            if same_classes and table.schema.equals(self._schema):
                return table.replace_schema_metadata(self._schema.metadata)
            return stages.cast_by(self._builder, maps_as_lists(table))

    @cached_property
    def runs(self) -> list[list[int]]:
        """Files on the Hub are counted once for a machine."""
        by_repo: dict[str | None, dict[int, RemoteFile | None]] = {}
        for number in range(self.count):  # this lists each folder once, and not on every thread
            remote = self._remote(number)
            by_repo.setdefault(remote.file.repo if remote else None, {})[number] = remote
        found: dict[int, Any] = {}
        for repo, remotes in by_repo.items():
            if repo is None:
                values = list(on_threads(self._count, remotes, _COUNTING_THREADS, 256))
            else:
                files = {number: remote.file for number, remote in remotes.items() if remote}
                values = counts.counted(files, self._count, f"{self._is_arrow} {_RUNS}")
            found.update(zip(remotes, values, strict=True))
        self._indices = {n: ArrowIndex(*index) for n, (_, index) in found.items() if index}
        return [found[number][0] for number in range(self.count)]

    def rows_in(self, number: int) -> int:
        return int(self._layout(number).ends.max(initial=0))

    def _count(self, number: int) -> tuple[list[int], ArrowIndex | None]:
        layout = self._layout(number)
        return _runs(layout.ends), layout.index if isinstance(layout, ArrowLayout) else None


def shards_of(source: Any) -> Shards:
    if stages.datasets_in(source) is not None:
        return _Datasets(source)
    builder = stages.builder_of(source)
    # The builder for a repository is of a subclass that is named after it.
    names = {kind.__name__ for kind in type(builder).__mro__}
    files = source.kwargs.get("files")
    if not (names & {"Parquet", "Arrow"} and isinstance(files, list) and files):
        return Shards(source)
    options = vars(builder.config)
    usual = (
        options.get("on_bad_files", "error") == "error"
        and options.get("filters") is None
        and options.get("fragment_scan_options") is None
        and not any(source.kwargs.get("row_groups_list") or ())
    )
    reached = all("::" not in f and (is_local_path(f) or hub.on_hub(f)) for f in map(str, files))
    return _Files(source, "Arrow" in names) if usual and reached else Shards(source)


def tokens_of(hf: datasets.IterableDataset) -> hub.Tokens:
    """For each repository whose files a stream reads, the access that those were loaded with."""
    found: dict[str, hub.Access] = {}
    for stage in stages.stages_under(stages.root(hf)):
        builder = stages.builder_of(stage) if stages.kind(stage) == "source" else None
        splits = getattr(getattr(builder, "config", None), "data_files", None) or {}
        for folder in {str(path).rpartition("/")[0] for paths in splits.values() for path in paths}:
            if file := hub.on_hub(folder.split("::")[-1] + "/", _access_of(builder)):
                if found.get(file.repo, file.access).endpoint != file.access.endpoint:
                    raise ValueError(f"a stream cannot read {file.repo} from two endpoints")
                found[file.repo] = file.access
    usual = datasets.config.HF_ENDPOINT
    return {repo: hub.Access(usual, token) for repo, token in internals.tokens(hf).items()} | found


def _access_of(builder: Any) -> hub.Access:
    """Not the token in its `storage_options`: `datasets` writes that of the next load there."""
    endpoint = builder.storage_options.get("hf", {}).get("endpoint")
    return hub.Access(endpoint or datasets.config.HF_ENDPOINT, builder.token)


def in_lists(rows: Iterator[Any]) -> Iterator[list[Any]]:
    count = 0
    while some := list(islice(rows, block_at(count))):
        count += len(some)
        yield some


def _numbered(parts: Iterator[Rows], first: int, stop: int | None) -> Reading:
    for rows in parts:
        yield Portion(first, first + len(rows), partial(_same, rows))
        if (first := first + len(rows)) >= (stop or np.inf):
            break
    return first


def _classes(schema: pa.Schema) -> bytes | None:
    """The features that `datasets` has stored with a schema, if they have class labels."""
    stored = (schema.metadata or {}).get(b"huggingface", b"")
    return stored if b"ClassLabel" in stored else None


def _same(rows: Rows) -> Rows:
    return rows


def _runs(ends: Any) -> list[int]:
    every = -(-len(ends) // _RUNS) or 1
    return np.diff(np.unique([0, *ends[every - 1 :: every], *ends[-1:]])).tolist()


@contextlib.contextmanager
def _blamed(path: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:
        if type(error) not in (pa.ArrowInvalid, OSError):
            error.add_note(f"while reading {one_line(path)}")
            raise
        raise type(error)(f"{one_line(path)}: {error}") from error
