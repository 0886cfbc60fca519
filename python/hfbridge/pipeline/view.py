"""A view reads rows of a source in one format, with one set of options.

It picks a reader for each entry of a batch when that entry is first read.
"""

import contextlib
from dataclasses import replace
from typing import Any, cast

import numpy as np

from ..arrow import paging
from ..arrow.formatted import Formatted
from ..arrow.matrix import Matrix
from ..arrow.padded import padded_readers
from ..arrow.scan import History
from ..arrow.tables import copy_rows
from ..errors import CellError, RowError, require_name
from ..media.images.followers import Augmenter
from ..media.images.transformed import TransformedImages
from ..media.images.transforms import Draws
from ..order.keys import derive_key
from ..support.arrays import Ints
from ..support.cached import cached_property
from ..upstream.features import holds_audio, holds_images
from .batches import row_of
from .convert import ArrayConverter, cell_converter
from .gather import LONG, Gather, Output
from .options import Format, Options
from .source import Source

_TRIED_CELLS = 32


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
        formatted = [
            t for t in options.image_transforms if format.native and self._formats(t.column)
        ]
        self._transforms = {
            t.column: t.among(source.features) for t in formatted if t.column in source.features
        }
        self._masks = {name for each in self._transforms.values() for name in each.masks}
        self._matrices = {each.name: each for each in options.matrices if format.native}
        self._matrix_outputs: dict[str, Output] = {}
        self._by_column: dict[str, dict[str, Output]] = {}

    @cached_property
    def names(self) -> dict[str, str]:
        """The entries of a batch, each with the column that it comes from."""
        wanted, everything = self._wanted, self.format.output_all_columns
        columns = self.source.stored.column_names
        shown = [c for c in columns if wanted is None or everything or c in wanted]
        return {name: column for column in shown for name in self._names_of(column)}

    def _names_of(self, column: str) -> list[str]:
        holders = [name for name, each in self._matrices.items() if column in each.columns]
        if holders and self._formats(column):
            return holders
        padding = self.options.padding.get(column) if self._formats(column) else None
        return list(padding.outputs(column)) if padding else [column]

    @cached_property
    def gives_stored_numbers(self) -> bool:
        """Whether no setting changes them, so that a collator may read the source by itself."""
        options, format = self.options, self.format
        changed = (
            options.padding or options.transforms or options.image_transforms or options.matrices
        )
        plain = format.type in (None, "numpy", "torch") and format.kwargs in ({}, {"dtype": None})
        return plain and not (changed or options.julia)

    def _formats(self, column: str) -> bool:
        wanted = self._wanted
        return wanted is None or column in wanted or not self.format.output_all_columns

    def output(self, name: str) -> Output:
        """Readers are built on first use, so reading the labels never scans the images."""
        if name in self._matrices:
            return self._matrix_outputs.get(name) or self._build_matrix(name)
        column = self.names.get(name, name)
        if column not in self._by_column:
            require_name("column", column, self.source.features)
            self._by_column[column] = self._build(column)
        return self._by_column[column][name]

    def _build_matrix(self, name: str) -> Output:
        options, converter = self._matrices[name], self.converter
        for column in options.columns:
            require_name("column", column, self.source.features)
        reader = Matrix(list(map(self.source.reader, options.columns)), options)
        output = Output(options.columns[0], reader, converter.array if converter else None)
        return self._matrix_outputs.setdefault(name, output)

    def _build(self, column: str) -> dict[str, Output]:
        source = self.source
        if not self._formats(column):
            chunks = [chunk for chunk in source.table.column(column).chunks if len(chunk)]
            return {column: Output(column, Formatted(chunks, source.features[column]), None)}
        padding, converter = self.options.padding.get(column), self.converter
        images = self.options.images.get(column)
        transforms = self._transforms.get(column)
        planar = self.format.type == "torch" or bool(transforms and self.options.julia)
        planar = planar and holds_images(source.features[column]) and column not in self._masks
        reader = source.reader(column, images, bool(padding), transforms, planar)
        readers = padded_readers(column, reader, padding) if padding else {column: reader}
        return {
            name: Output(column, reader, cell_converter(reader, converter) if converter else None)
            for name, reader in readers.items()
        }

    @cached_property
    def outputs(self) -> dict[str, Output]:
        return {name: self.output(name) for name in self.names}

    @cached_property
    def augmenters(self) -> dict[str, Augmenter]:
        """By the column of their images. One whose columns are all hidden has nothing to do."""
        found = {}
        for column, transforms in self._transforms.items():
            if any(name in self.names for name in transforms.columns):
                followers = {n: self.output(n) for n in transforms.columns[1:] if n in self.names}
                images = cast(TransformedImages, self.output(column).reader)
                found[column] = Augmenter(self.source, images, followers, self.converter)
        return found

    @cached_property
    def _plain(self) -> dict[str, Output]:
        """The entries that no augmenter gives."""
        given = {
            name for each in self.augmenters.values() for name in each.images.transforms.columns
        }
        return {name: output for name, output in self.outputs.items() if name not in given}

    @cached_property
    def _gather(self) -> Gather:
        return Gather(self._plain, self.converter)

    def batch(self, rows: Ints, draws: Draws | None = None) -> Any:
        """`draws` are for random image transforms, which otherwise draw their own."""
        batch = None
        if len(rows) < LONG:
            try:  # noqa: SIM105
                batch = self._gather(self.source.positions(rows))
            except CellError:
                pass
        if batch is None:
            # Column by column, a long read shows its progress and a failed one names its culprit.
            batch = {name: self.column(name, rows) for name in self._plain}
        return self._in_order(batch | self._augmented(rows, draws)) if self._transforms else batch

    def row(self, row: int) -> Any:
        try:
            position = self.source.position(row)
            cells = {name: output.cell(position) for name, output in self._plain.items()}
        except CellError:
            cells = {name: self.cell(name, row) for name in self._plain}
        if not self._transforms:
            return cells
        return self._in_order(cells | row_of(self._augmented(np.array([row]), None)))

    def _in_order(self, entries: dict[str, Any]) -> dict[str, Any]:
        return {name: entries[name] for name in self.names}

    def start(self, rows: Ints, draws: Draws | None, planar: bool = False) -> dict[str, Any]:
        """The augmented entries: a `Task` for each column of images, and the others finished."""
        started: dict[str, Any] = {}
        for column, augmenter in self.augmenters.items():
            number = [each.column for each in self.options.image_transforms].index(column)
            own = draws and Draws(derive_key(draws.key, number), draws.places)
            task, followers = augmenter.start(rows, own, planar or augmenter.images.planar)
            started |= followers | ({column: task} if column in self.names else {})
        return started

    def _augmented(self, rows: Ints, draws: Draws | None) -> dict[str, Any]:
        entries = self.start(rows, draws)
        for column in entries.keys() & self.augmenters.keys():
            with self.source.blaming(column, rows):
                images = self.augmenters[column].images.finish(entries[column])
            entries[column] = self.output(column).converted(images)
        return entries

    def prepare(self, rows: Ints) -> None:
        """A hint that these rows are read next."""
        with contextlib.suppress(CellError, RowError):  # they are raised in their batch's turn
            for name, column in self.names.items():
                feature = self.source.features[column]
                if self.format.native and (holds_images(feature) or holds_audio(feature)):
                    self.output(name).reader.prepare(self.source.positions(rows))

    def is_on_disk(self, rows: Ints) -> bool:
        """Whether some of a few of these rows are not in memory."""
        return self.advise(rows[: max(_TRIED_CELLS // (len(self.names) or 1), 2)])

    def advise(self, rows: Ints) -> bool:
        """Ask the kernel for these rows, and tell whether it had to read any."""
        with contextlib.suppress(CellError, RowError):
            if self.source.opened and self.format.native:
                starts, outputs = self.source.positions(rows), self.outputs.values()
                return paging.advise(
                    [e for o in outputs for e in o.reader.extents(starts, starts + 1)]
                )
        return False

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
            history=History(final=True, facts=dict(known.facts) if known else {}),
            first_row=source.first_row + int(rows[0]),
        )
        return (
            part,
            self.format,
            replace(self.options, batch_transform=None, jltransform=None, stream_format=None),
        )
