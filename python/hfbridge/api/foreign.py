"""A view that reads through `datasets`."""

from collections.abc import Iterable
from typing import Any

import datasets
import numpy as np

from ..errors import RowError
from ..reading.options import Format, Options
from ..reading.source import Source
from ..reading.view import View
from ..support.arrays import Ints
from ..support.corrections import corrected
from ..support.features import holds_images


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

    def batch(self, rows: Ints, draws: object = None) -> Any:
        return self._read(self.hf, rows.tolist(), self.names)

    def row(self, row: int) -> Any:
        return self._read(self.hf, row, self.names)

    def _get(self, hf: datasets.Dataset, key: int | list[int]) -> Any:
        return hf[key]

    def _read(self, hf: datasets.Dataset, key: int | list[int], names: Iterable[str]) -> Any:
        try:
            with corrected:
                return self._get(hf, key)
        except Exception as error:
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
