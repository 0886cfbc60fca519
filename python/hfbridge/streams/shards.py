"""The shards of a stream's source, read from any row on, and counted where that is cheap."""

import contextlib
import json
import re
from collections.abc import Callable, Generator, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import datasets
import numpy as np
import pyarrow as pa
from xxhash import xxh3_128_hexdigest

from ..arrow.from_arrays import maps_as_lists
from ..remote import hub
from ..support.cached import cached_property
from ..support.terminal import one_line
from ..system.ahead import on_threads
from ..upstream import stages
from ..upstream.internals import is_local_path
from ..upstream.stages import Rows
from .blocks import BLOCK_ROWS, block_at
from .layouts import File, Layout, ParquetLayout, arrow_layout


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

    def read(self, number: int, start: int, stop: int | None) -> Reading:
        """Rows `start` to `stop` of a shard, and perhaps some around them."""
        arguments = stages.shard_arguments(self.source, number)
        items = (item for _, item in stages.generator_of(self.source)(**arguments))
        return _numbered(items if self.source.iter_arrow else in_lists(items), 0, stop)

    @cached_property
    def runs(self) -> list[list[int]] | None:
        """For each shard, the rows in each of its runs. None if only reading it would tell."""
        return None


class _Datasets(Shards):
    def read(self, number: int, start: int, stop: int | None) -> Reading:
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

    def __init__(self, source: Any, layout: Any) -> None:
        super().__init__(source)
        self._builder, self._new_layout = stages.builder_of(source), layout
        self._schema = self._builder.info.features.arrow_schema
        self._classes = _classes(self._schema)
        self._paths = list(map(str, source.kwargs["files"]))
        self._sizes: dict[tuple[str, ...], int] = {}
        self._layouts: dict[int, Layout] = {}
        self._kept_bytes, self._guess = 0, 2048

    def _open(self, number: int) -> File:
        if (file := hub.on_hub(path := self._paths[number])) is None:
            return File(path, None)
        if file not in self._sizes:
            self._sizes |= {(*file[:2], name): n for name, n in file.sizes_in_folder().items()}
        if file not in self._sizes:
            raise FileNotFoundError(f"there is no file at {path}")
        return File(path, self._sizes[file])

    def _layout(self, number: int) -> Layout:
        if (layout := self._layouts.get(number)) is None:
            with _blamed(self._paths[number]):
                layout = self._new_layout(self._open(number), self._guess)
            self._guess = layout.nbytes + layout.nbytes // 8  # files of one dataset are alike
            if self._kept_bytes > _KEPT_BYTES:
                self._layouts, self._kept_bytes = {}, 0
            self._layouts[number] = layout
            self._kept_bytes += layout.nbytes
        return layout

    def read(self, number: int, start: int, stop: int | None) -> Reading:
        # One request beats finding each batch.
        if self._new_layout is arrow_layout and stop is None:
            return (yield from super().read(number, start, stop))
        layout = self._layout(number)
        ends = layout.ends.tolist()
        if stop is not None and stop > max(ends, default=0):
            raise OSError(
                f"{one_line(self._paths[number])} has changed since its rows were counted"
            )
        for group, (first, end) in enumerate(zip([0, *ends], ends, strict=False)):
            if max(first, start) < (end if stop is None else min(end, stop)):
                yield Portion(first, end, partial(self._load, number, layout, group))
        return max(ends, default=0)

    def _load(self, number: int, layout: Layout, group: int) -> pa.Table:
        with _blamed(self._paths[number]):
            columns = getattr(self._builder.config, "columns", None)
            table = layout.group(self._open(number), group, columns)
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
        def count(number: int) -> list[int]:
            return _runs(self._layout(number).ends)

        if (cached := self._cache()) is not None:
            with contextlib.suppress(OSError, ValueError):
                return json.loads(cached.read_text())
        # Each folder is listed once, and not by every thread.
        for number in range(len(self._paths)):
            self._open(number)
        first = [count(0)]
        found = first + list(on_threads(count, range(1, self.count), _COUNTING_THREADS, 256))
        with contextlib.suppress(OSError):
            if cached is not None:
                cached.parent.mkdir(parents=True, exist_ok=True)
                cached.write_text(json.dumps(found))  # a part of it does not parse
        return found

    def _cache(self) -> Path | None:
        """Only files at a commit of the Hub never change."""
        if not all(re.search(r"@[0-9a-f]{40}/", path) for path in self._paths):
            return None
        name = xxh3_128_hexdigest("\n".join([datasets.config.HF_ENDPOINT, *self._paths]).encode())
        return Path(datasets.config.HF_DATASETS_CACHE, "hfbridge", f"runs-{_RUNS}-{name}.json")


def shards_of(source: Any) -> Shards:
    if stages.datasets_in(source) is not None:
        return _Datasets(source)
    builder = stages.builder_of(source)
    # The builder for a repository is of a subclass that is named after it.
    names = {kind.__name__ for kind in type(builder).__mro__}
    layout = ParquetLayout if "Parquet" in names else arrow_layout if "Arrow" in names else None
    if layout is None or not isinstance(files := source.kwargs.get("files"), list) or not files:
        return Shards(source)
    options = vars(builder.config)
    usual = (
        options.get("on_bad_files", "error") == "error"
        and options.get("filters") is None
        and options.get("fragment_scan_options") is None
        and not any(source.kwargs.get("row_groups_list") or ())
    )
    reached = all("::" not in f and (is_local_path(f) or hub.on_hub(f)) for f in map(str, files))
    return _Files(source, layout) if usual and reached else Shards(source)


def tokens_of(top: Any) -> hub.Tokens:
    """For each repository whose files a stream reads, the token that those were loaded with."""
    found = {}
    for stage in stages.stages_under(top):
        builder = stages.builder_of(stage) if stages.kind(stage) == "source" else None
        splits = getattr(getattr(builder, "config", None), "data_files", None) or {}
        for folder in {str(path).rpartition("/")[0] for paths in splits.values() for path in paths}:
            if file := hub.on_hub(folder.split("::")[-1] + "/"):
                found[file.repo] = builder.storage_options.get("hf", {}).get("token", builder.token)  # type: ignore[union-attr]
    return found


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
