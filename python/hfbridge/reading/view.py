"""A view reads rows of a source in one format, with one set of options.

It picks a reader for each entry of a batch when that entry is first read.
"""

from dataclasses import replace
from typing import Any

from ..errors import CellError, require_name
from ..images.options import ImageOptions
from ..support.arrays import Ints
from ..support.cached import cached_property
from ..support.features import holds_images
from .convert import ArrayConverter, cell_converter
from .gather import LONG, Gather, Output
from .options import Format, Options
from .readers.formatted import Formatted
from .readers.padded import padded_readers
from .readers.scan import History
from .source import Source
from .tables import copy_rows


class View:
    def __init__(
        self,
        source: Source,
        format: Format,
        options: Options,
        converter: ArrayConverter | None = None,
    ) -> None:
        self.source, self.format, self.options, self.converter = source, format, options, converter
        self.length = source.length
        self._wanted = None if format.columns is None else set(format.columns)
        self._by_column: dict[str, dict[str, Output]] = {}

    @cached_property
    def names(self) -> dict[str, str]:
        """The entries of a batch, each with the column that it comes from."""
        wanted, everything = self._wanted, self.format.output_all_columns
        columns = self.source.stored.column_names
        shown = [c for c in columns if wanted is None or everything or c in wanted]
        return {name: column for column in shown for name in self._names_of(column)}

    def _names_of(self, column: str) -> list[str]:
        padding = self.options.padding.get(column) if self._formats(column) else None
        return list(padding.outputs(column)) if padding else [column]

    def _formats(self, column: str) -> bool:
        wanted = self._wanted
        return wanted is None or column in wanted or not self.format.output_all_columns

    def output(self, name: str) -> Output:
        """Readers are built on first use, so reading the labels never scans the images."""
        column = self.names.get(name, name)
        if column not in self._by_column:
            require_name("column", column, self.source.features)
            self._by_column[column] = self._build(column)
        return self._by_column[column][name]

    def _build(self, column: str) -> dict[str, Output]:
        source = self.source
        if not self._formats(column):
            chunks = [chunk for chunk in source.table.column(column).chunks if len(chunk)]
            return {column: Output(column, Formatted(chunks, source.features[column]), None)}
        padding, converter = self.options.padding.get(column), self.converter
        images = self.options.images.get(column)
        if self.format.type == "torch" and holds_images(source.features[column]):
            images = replace(images or ImageOptions(), planar=True)
        reader = source.reader(column, images, ragged=bool(padding))
        readers = padded_readers(column, reader, padding) if padding else {column: reader}
        return {
            name: Output(column, reader, cell_converter(reader, converter) if converter else None)
            for name, reader in readers.items()
        }

    @cached_property
    def outputs(self) -> dict[str, Output]:
        return {name: self.output(name) for name in self.names}

    @cached_property
    def _gather(self) -> Gather:
        return Gather(self.outputs, self.converter)

    def batch(self, rows: Ints) -> Any:
        if len(rows) < LONG:
            try:
                return self._gather(self.source.positions(rows))
            except CellError:
                pass
        # Column by column, a long read shows its progress and a failed one names its culprit.
        return {name: self.column(name, rows) for name in self.names}

    def row(self, row: int) -> Any:
        try:
            position = self.source.position(row)
            return {name: output.cell(position) for name, output in self.outputs.items()}
        except CellError:
            return {name: self.cell(name, row) for name in self.names}

    def column(self, name: str, rows: Ints) -> Any:
        output = self.output(name)
        try:
            return self.source.read(output.column, rows, output.take)
        except CellError as error:
            for row in rows.tolist():  # a padded null, alone, is a batch with no item to refuse
                self.cell(name, row)
            raise ValueError(
                f"column {output.column!r} cannot be read as a batch: {error}"
            ) from None

    def cell(self, name: str, row: int) -> Any:
        output = self.output(name)
        try:
            return output.cell(self.source.position(row))
        except CellError as error:
            raise self.source.blame(output.column, row, error) from error.__cause__

    def excerpt(self, rows: Ints) -> tuple[Source, Format, Options]:
        """Arguments for `open_view` that read these rows of a block in another process."""
        source = self.source
        known = self.format.native and self.outputs and source.history
        part = Source(
            copy_rows(source.table, rows),
            source.features,
            token=source.token,
            history=History(final=True, facts=dict(known.facts) if known else {}),
            first_row=source.first_row + int(rows[0]),
        )
        return part, self.format, Options(padding=self.options.padding, images=self.options.images)
