"""Formatted reads of checked rows: by our readers, or by `datasets`' formatter."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import datasets
import numpy as np

from .convert import Leaves, cell_converter
from .errors import CellError, RowError, require_name
from .gather import LONG, Gather, Output
from .images.options import ImageOptions
from .options import Format, Options
from .readers.base import Rows
from .readers.formatted import Formatted
from .readers.padded import padded_readers
from .readers.survey import History
from .source import Source, copy_rows, holds_images


class View:
    def __init__(self, source: Source, format: Format, options: Options) -> None:
        self.source, self.format, self.options = source, format, options
        self.length = source.length
        self._by_column: dict[str, dict[str, Output]] = {}

    @cached_property
    def names(self) -> dict[str, str]:
        """The entries of a batch, each with the column that it comes from."""
        wanted, everything = self.format.columns, self.format.output_all_columns
        columns = self.source.table.column_names
        shown = [c for c in columns if wanted is None or everything or c in wanted]
        return {name: column for column in shown for name in self._names_of(column)}

    def _names_of(self, column: str) -> list[str]:
        padding = self.options.padding.get(column) if self._formats(column) else None
        return list(padding.outputs(column)) if padding else [column]

    def _formats(self, column: str) -> bool:
        wanted = self.format.columns
        return wanted is None or column in wanted or not self.format.output_all_columns

    def output(self, name: str) -> Output:
        """Readers are built on first use, so reading the labels never surveys the images."""
        column = self.names.get(name, name)
        if column not in self._by_column:
            require_name("column", column, self.source.table.column_names)
            self._by_column[column] = self._build(column)
        return self._by_column[column][name]

    def _build(self, column: str) -> dict[str, Output]:
        source = self.source
        if not self._formats(column):
            chunks = [chunk for chunk in source.table.column(column).chunks if len(chunk)]
            return {column: Output(column, Formatted(chunks, source.features[column]), None)}
        padding, leaves = self.options.padding.get(column), self._leaves()
        images = self.options.images.get(column)
        if self.format.type == "torch" and holds_images(source.features[column]):
            images = replace(images or ImageOptions(), planar=True)
        reader = source.reader(column, images, ragged=bool(padding))
        readers = padded_readers(column, reader, padding) if padding else {column: reader}
        return {
            name: Output(column, reader, cell_converter(reader, leaves) if leaves else None)
            for name, reader in readers.items()
        }

    def _leaves(self) -> Leaves | None:
        if self.format.type == "torch":
            from .torch_support import Tensors

            return Tensors(**self.format.kwargs)
        dtype = self.format.kwargs.get("dtype")
        return None if dtype is None else Leaves(dtype)

    @cached_property
    def outputs(self) -> dict[str, Output]:
        return {name: self.output(name) for name in self.names}

    @cached_property
    def _gather(self) -> Gather:
        return Gather(self.outputs, self._leaves())

    def batch(self, rows: Rows) -> Any:
        if len(rows) < LONG:
            try:
                return self._gather(self.source.positions(rows))
            except CellError:
                pass
        # Column by column, a long read shows its progress and a failed one names its culprit.
        return {name: self.column(name, rows) for name in self.names}

    def row(self, row: int) -> Any:
        position, cells = self._position(row), {}
        for name, output in self.outputs.items():
            try:
                cells[name] = output.cell(position)
            except CellError as error:
                raise self._blame(output.column, row, error) from error.__cause__
        return cells

    def column(self, name: str, rows: Rows) -> Any:
        try:
            return self.output(name).take(self.source.positions(rows))
        except CellError as error:
            raise self.locate(name, rows, error) from error.__cause__

    def cell(self, name: str, row: int) -> Any:
        output = self.output(name)
        try:
            return output.cell(self._position(row))
        except CellError as error:
            raise self._blame(output.column, row, error) from error.__cause__

    def _position(self, row: int) -> int:
        mapping = self.source.mapping
        return row if mapping is None else int(mapping.cell(row))

    def locate(self, name: str, rows: Rows, error: CellError | None = None) -> ValueError:
        """The error for a failed batch. Halving finds the row, so readers need not track it."""
        output = self.output(name)

        def failure(some: Rows) -> CellError | None:
            try:
                output.take(self.source.positions(some))
            except CellError as found:
                return found
            return None

        suspects = rows
        while len(suspects) > 1:
            half = len(suspects) // 2
            suspects = suspects[:half] if failure(suspects[:half]) else suspects[half:]
        if alone := failure(suspects):
            return self._blame(output.column, int(suspects[0]), alone)
        try:
            for row in rows.tolist():  # a padded null, alone, is a batch with no item to refuse
                self.cell(name, row)
        except RowError as named:
            return named
        return ValueError(f"column {output.column!r} cannot be read as a batch: {error}")

    def _blame(self, column: str, row: int, error: CellError) -> RowError:
        arrow = self.source.file_of(column, self._position(row))
        files = " in ".join(file for file in (error.file, arrow) if file)
        row += self.source.first_row
        where = f"column {column!r}, row {row}" + (f" ({files})" if files else "")
        return RowError(f"{where}: {error}", column, row, error.file or arrow)

    def excerpt(self, rows: Rows) -> tuple[Source, Format, Options]:
        """Arguments for `block_view` that read these rows of a block in another process."""
        source = self.source
        settled = self.format.native and self.outputs and source.history
        part = Source(
            copy_rows(source.table, rows),
            source.features,
            token=source.token,
            history=History(final=True, facts=dict(settled.facts) if settled else {}),
            first_row=source.first_row + int(rows[0]),
        )
        return part, self.format, Options(padding=self.options.padding, images=self.options.images)


class ForeignView(View):
    """A Python transform, or a format that only `datasets` knows."""

    def __init__(
        self, hf: datasets.Dataset, source: Source, format: Format, options: Options
    ) -> None:
        super().__init__(source, format, options)
        self.hf = hf
        self._narrowed: dict[str, datasets.Dataset] = {}

    def _names_of(self, column: str) -> list[str]:
        return [column]

    def batch(self, rows: Rows) -> Any:
        return self._read(self.hf, rows.tolist(), self.names)

    def row(self, row: int) -> Any:
        return self._read(self.hf, row, self.names)

    def _read(self, hf: datasets.Dataset, key: int | list[int], names: Iterable[str]) -> Any:
        try:
            return hf[key]
        except Exception as error:
            # `datasets` names no row. If an image is to blame, our own reader does.
            images = [name for name in names if holds_images(self.source.features.get(name))]
            rows = np.array(key, np.int64, ndmin=1)
            try:
                View(self.source, Format("numpy", images), Options()).batch(rows)
            except RowError as named:
                raise named from error
            raise

    def column(self, name: str, rows: Rows) -> Any:
        return self._read(self._only(name), rows.tolist(), [name])[name]

    def cell(self, name: str, row: int) -> Any:
        return self._read(self._only(name), row, [name])[name]

    def _only(self, name: str) -> datasets.Dataset:
        format = self.format
        if format.type == "custom":  # the transform may need the other columns
            return self.hf
        if name not in self._narrowed:
            self._narrowed[name] = self.hf.with_format(format.type, [name], **format.kwargs)
        return self._narrowed[name]


def block_view(source: Source, format: Format, options: Options) -> View:
    """The view of a table that belongs to no `datasets.Dataset`."""
    if format.native:
        return View(source, format, options)
    hf = datasets.Dataset(source.table, fingerprint="block")
    hf.set_format(format.type, format.columns, format.output_all_columns, **format.kwargs)
    return ForeignView(hf, source, format, options)
