"""The columns of a source that we can give exactly as one format of `datasets` does."""

import contextlib
from collections.abc import Iterable
from typing import Any

from ..errors import CellError, RowError
from ..pipeline.gather import Gather, Output
from ..pipeline.source import Source
from ..support.arrays import Ints
from .forms import Declined, Form, PlainForms, TensorForms

# Whatever is wrong with a cell, the error to raise is that of `datasets`.
_LEFT_TO_DATASETS = (Declined, CellError, RowError)


class Plan:
    """Each method gives those of the columns `names` that it can. That may be none."""

    def __init__(
        self, source: Source, forms: PlainForms | TensorForms, names: Iterable[str]
    ) -> None:
        self._source, self._plain = source, isinstance(forms, PlainForms)
        self._forms: dict[str, Form] = {}
        for name in names:
            with contextlib.suppress(*_LEFT_TO_DATASETS):
                if forms.may_read(source.features[name]) and (form := forms.form(source, name)):
                    self._forms[name] = form
        self._least_rows = max((form.least_rows for form in self._forms.values()), default=1)
        self._gathers: dict[int, Gather] = {}

    def columns(self, count: int) -> int:
        """How many it tries in a read of `count` rows."""
        if count >= self._least_rows:
            return len(self._forms)
        return sum(form.least_rows <= count for form in self._forms.values())

    def _gathered(self, rows: Ints) -> dict[str, Any]:
        count = min(len(rows), self._least_rows)
        if count not in self._gathers:
            worthwhile = {n: f.reader for n, f in self._forms.items() if f.least_rows <= count}
            outputs = {name: Output(name, reader, None) for name, reader in worthwhile.items()}
            self._gathers[count] = Gather(outputs, None)
        try:
            return self._gathers[count](self._source.positions(rows))
        except _LEFT_TO_DATASETS:
            return {}

    def batch(self, rows: Ints) -> dict[str, Any]:
        batch, forms = {}, self._forms
        for name, values in self._gathered(rows).items():
            try:  # noqa: SIM105
                batch[name] = forms[name].batch(values)
            except Declined:
                pass
        return batch

    def cells(self, rows: Ints) -> dict[str, list[Any]]:
        """For each column, the cell that each row has when it is read alone."""
        cells = {}
        for name, values in self._gathered(rows).items():
            form = self._forms[name]
            with contextlib.suppress(Declined):
                cells[name] = form.batch(values) if self._plain else list(map(form.cell, values))
        return cells

    def row(self, row: int) -> dict[str, Any]:
        try:
            position = self._source.position(row)
            return {
                name: form.cell(form.reader.cell(position))
                for name, form in self._forms.items()
                if form.least_rows == 1
            }
        except _LEFT_TO_DATASETS:
            return {}
