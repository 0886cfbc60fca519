"""The jax format. A column has the form that `datasets` gives it, unless an option shapes it."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import datasets
import numpy as np

from ..arrow.convert import ArrayConverter
from ..compat.forms import ColumnForm, JaxForms
from ..compat.reads import Reads
from ..errors import CellError
from ..order.draws import Draws
from ..pipeline.options import Format, Options
from ..pipeline.source import Source
from ..pipeline.view import View
from ..support.arrays import Array, Ints
from ..upstream.features import innermost
from .foreign import ForeignView

_NULL = 'it is null or holds a null, which JAX cannot. Filter such rows, or read the "numpy" format'


class JaxView(ForeignView):
    def __init__(
        self, hf: datasets.Dataset, source: Source, format: Format, options: Options
    ) -> None:
        super().__init__(hf, source, format, options)
        shaped = options.pipeline.among(source.features).columns
        shown = source.stored.column_names if format.columns is None else format.columns
        self._forms, self._reads = _Forms(format.kwargs), dict[int, Reads]()
        ours = Format("numpy", [name for name in shown if name in shaped])
        self._shaped = View(source, ours, options, _Converter(self._forms, JaxForms({})))
        if ours.columns:
            hidden = set(hf.column_names) - set(shown)
            kept = hf.remove_columns(ours.columns)
            self.hf = kept.with_format(
                "jax",
                [n for n in kept.column_names if n not in hidden],
                format.output_all_columns,
                **format.kwargs,
            )

    def _names_of(self, column: str) -> list[str]:
        is_shaped = column in (self._shaped.format.columns or ())
        return self._shaped._names_of(column) if is_shaped else [column]

    def _get(self, hf: datasets.Dataset, key: int | list[int]) -> Any:
        if id(hf) not in self._reads:  # the view keeps each of them alive
            self._reads[id(hf)] = Reads(hf, self.source, self._forms)
        return self._reads[id(hf)].read(hf, key) if hf.column_names else {}

    def prepare(self, rows: Ints) -> None:
        self._shaped.prepare(rows)

    def batch(self, rows: Ints, draws: Draws | None = None, finish: object = None) -> Any:
        batch = super().batch(rows)
        return (
            self._in_order(batch | self._shaped.batch(rows, draws)) if self._shaped.names else batch
        )

    def row(self, row: int) -> Any:
        cells = super().row(row)
        return self._in_order(cells | self._shaped.row(row)) if self._shaped.names else cells

    def column(self, name: str, rows: Ints) -> Any:
        return (self._shaped.column if name in self._shaped.names else super().column)(name, rows)

    def cell(self, name: str, row: int) -> Any:
        return (self._shaped.cell if name in self._shaped.names else super().cell)(name, row)


class _Forms(JaxForms):
    """JAX has 32 bits unless it is told otherwise, and `datasets` lets wider integers wrap."""

    def form(self, source: Source, name: str) -> ColumnForm | None:
        form = super().form(source, name)
        dtype = getattr(innermost(source.features[name]), "dtype", "")
        may_wrap = dtype in ("int64", "uint32") and self.numbers(np.zeros(0, int)).itemsize == 4
        if form is None or not may_wrap:
            return form
        return form._replace(
            batch=partial(_checked, name, form.batch), cell=partial(_checked, name, form.cell)
        )


def _checked(column: str, convert: Callable[[Any], Any], values: Any) -> Any:
    for part in values if isinstance(values, list) else [values]:
        if part is not None and np.count_nonzero(part.astype(np.int32) != part):
            message = f"column {column!r} holds integers past 32 bits, which wrap"
            warnings.warn(f"{message}; set jax_enable_x64 to keep them", stacklevel=2)
    return convert(values)


class _Converter(ArrayConverter):
    def __init__(self, forms: JaxForms, unconverted: JaxForms) -> None:
        self._forms, self._unconverted = forms, unconverted

    def array(self, values: Array) -> object:
        return self._forms.numbers(_without_nulls(values))

    def planes(self, pixels: Array) -> object:
        return self._forms.pixels(_without_nulls(pixels))

    def counts(self, values: Array) -> object:
        return self._unconverted.numbers(_without_nulls(values))

    def null(self, read_none: object, convert: object) -> NoReturn:
        raise CellError(_NULL)


def _without_nulls(values: Array) -> Array:
    if np.ma.is_masked(values):
        raise CellError(_NULL)
    return np.ma.getdata(values)
