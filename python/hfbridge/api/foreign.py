"""The slow view: it lets `datasets` read and format the rows, and names the row that fails."""

from collections.abc import Iterable
from typing import Any

import datasets
import numpy as np

from ..arrow.tables import copy_rows
from ..errors import RowError
from ..media.files import Files
from ..media.kinds import KINDS
from ..order.draws import Draws
from ..pipeline.options import Format, Options
from ..pipeline.source import Source
from ..pipeline.view import View
from ..remote.retries import is_fault
from ..support.arrays import Ints
from ..support.cached import cached_property
from ..upstream.corrections import corrected
from ..upstream.features import holds_images
from ..upstream.internals import formatted


class ForeignView(View):
    """A Python transform, or a format that only `datasets` knows."""

    def __init__(
        self, hf: datasets.Dataset, source: Source, format: Format, options: Options
    ) -> None:
        super().__init__(source, format, options)
        self.hf = hf
        self._narrowed: dict[str, datasets.Dataset] = {}

    def batch(self, rows: Ints, draws: Draws | None = None, finish: object = None) -> Any:
        return self._read(self.hf, rows.tolist(), self.names)

    def row(self, row: int) -> Any:
        return self._read(self.hf, row, self.names)

    def _get(self, hf: datasets.Dataset, key: int | list[int]) -> Any:
        if not self._at_urls or hf is not self.hf or key == []:
            return hf[key]
        rows = np.array(key, np.int64, ndmin=1)
        table = copy_rows(self.source.table, rows)
        for name, files in self._at_urls.items():
            table = table.set_column(
                table.column_names.index(name), table.field(name), files.downloaded(rows)
            )
        return formatted(hf, table, 0 if isinstance(key, int) else range(len(rows)))

    @cached_property
    def _at_urls(self) -> dict[str, Files]:
        """A stream's columns of files that `datasets` would download one at a time."""
        source, found = self.source, {}
        for name, feature in source.features.items() if source.history else ():
            is_media = type(feature) in KINDS and feature.decode
            if is_media and name in self.names and not (column := source.table[name]).null_count:
                found[name] = Files([chunk for chunk in column.chunks if len(chunk)], column.type)
        return {name: files for name, files in found.items() if files.has_urls}

    def prepare(self, rows: Ints) -> None:
        for files in self._at_urls.values():
            files.expect(rows)

    def _read(self, hf: datasets.Dataset, key: int | list[int], names: Iterable[str]) -> Any:
        try:
            with corrected:
                return self._get(hf, key)
        except Exception as error:
            if is_fault(error):
                raise
            # `datasets` names no row. If an image is to blame, our own reader does.
            images = [name for name in names if holds_images(self.source.features.get(name))]
            rows = np.array(key, np.int64, ndmin=1)
            try:
                View(self.source, Format("numpy", images), Options()).batch(rows)
            except RowError as named:
                raise named from error
            raise

    def column(self, name: str, rows: Ints) -> Any:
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
