"""A source is an Arrow table, the position in it of each row, and the readers built over it.

Copies of a dataset that differ only in their format share one, so a column is scanned once.
"""

from collections.abc import Callable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import datasets
import numpy as np
import pyarrow as pa

from ..images.cache_dir import ImageCacheDir, cache_dir_for
from ..images.options import ImageOptions
from ..support import datasets_internals as internals
from ..support.arrays import Array, Ints
from ..support.features import holds_images
from .readers.base import Reader
from .readers.build import Context, build_reader
from .readers.fixed import Fixed
from .readers.scan import History, Part


class Source:
    def __init__(
        self,
        table: pa.Table,
        features: datasets.Features,
        indices: pa.Table | None = None,
        *,
        cache_dirs: Mapping[str, ImageCacheDir | None] | None = None,
        joined: list[list[Any]] | None = None,
        token: str | bool | None = None,
        history: History | None = None,
        first_row: int = 0,
    ) -> None:
        self.table, self.features, self.indices = table, features, indices
        self.cache_dirs, self.token, self.history = cache_dirs or {}, token, history
        self.first_row = first_row  # of a block in its stream
        self.length: int = len(table if indices is None else indices)
        self._joined = joined or []
        self._readers: dict[tuple[str, ImageOptions | None, bool], Reader] = {}

    @classmethod
    def of(cls, hf: datasets.Dataset, inherited: Mapping[str, Path] | None = None) -> Self:
        table, features = hf.data.table, hf.info.features
        cache_dirs = {
            name: cache_dir_for(table.column(name), (inherited or {}).get(name))
            for name, feature in features.items()
            if holds_images(feature)
        }
        return cls(
            table, features, _indices(hf), cache_dirs=cache_dirs, joined=internals.tables_under(hf)
        )

    def serves(self, hf: datasets.Dataset) -> bool:
        same_rows = hf.data.table is self.table and _indices(hf) is self.indices
        return same_rows and hf.info.features == self.features

    @cached_property
    def mapping(self) -> Fixed | None:
        """The position of each row, where `shuffle`, `select` or `filter` left one."""
        if self.indices is None:
            return None
        column = self.indices.column(0)
        if column.type != pa.uint64():
            column = column.cast(pa.uint64())
        return Fixed.over([chunk for chunk in column.chunks if len(chunk)], np.int64)

    def positions(self, rows: Ints) -> Ints:
        return rows if self.indices is None else self.mapping.take(rows)  # type: ignore[union-attr]

    def reader(self, name: str, images: ImageOptions | None = None, ragged: bool = False) -> Reader:
        key = (name, images, ragged)
        if key not in self._readers:
            column = self.table.column(name)
            options, cache_dir = images or ImageOptions(), self.cache_dirs.get(name)
            context = Context((name,), options, cache_dir, self.token, self.history)
            parts = self._parts(column)
            built = build_reader(self.features[name], column.type, parts, context, ragged)
            self._readers.setdefault(key, built)
        return self._readers[key]

    def _parts(self, column: pa.ChunkedArray) -> list[Part]:
        if self.indices is None:
            return [Part(chunk) for chunk in column.chunks]
        reached = cache(self._reached)

        def live(start: int, stop: int) -> Callable[[], Array]:
            return lambda: reached()[start:stop]

        ends = np.cumsum([len(chunk) for chunk in column.chunks]).tolist()
        return [
            Part(c, live(end - len(c), end)) for c, end in zip(column.chunks, ends, strict=True)
        ]

    def _reached(self) -> Array:
        reached = np.zeros(len(self.table), bool)
        for start in range(0, self.length, 1 << 16):
            reached[self.positions(np.arange(start, min(start + (1 << 16), self.length)))] = True
        return reached

    def file_of(self, name: str, position: int) -> str | None:
        """The Arrow file that holds a cell, unless it is in memory."""
        for side_by_side in self._joined:
            if position < len(side_by_side[0]):
                holders = [table for table in side_by_side if name in table.column_names]
                return getattr(holders[0], "path", None) if holders else None
            position -= len(side_by_side[0])
        return None


def _indices(hf: datasets.Dataset) -> pa.Table | None:
    return getattr(internals.indices(hf), "table", None)


def copy_rows(table: pa.Table, rows: Ints) -> pa.Table:
    """These rows, of which there is at least one, in buffers of their own."""
    # Arrow's `take` first joins all the chunks that it is given.
    table, rows = table.slice(rows.min(), np.ptp(rows) + 1), rows - rows.min()

    def gather(column: pa.ChunkedArray) -> Any:
        if _can_take(column.type):
            return column.take(rows)
        runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
        return pa.concat_arrays([c for run in runs for c in column.slice(run[0], len(run)).chunks])

    return pa.table(list(map(gather, table.columns)), schema=table.schema)


def _can_take(kind: pa.DataType, in_fixed_list: bool = False) -> bool:
    """Arrow's `take` refuses string views, and misreads a slice of nested fixed-size lists."""
    fixed = pa.types.is_fixed_size_list(kind)
    if kind in (pa.string_view(), pa.binary_view()) or (fixed and in_fixed_list):
        return False
    return all(_can_take(kind.field(n).type, fixed) for n in range(kind.num_fields))
