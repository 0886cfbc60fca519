"""One column of a dataset, read when it is indexed."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..errors import require_name
from ..pickling import Pickled
from ..pipeline.options import Format, Options
from ..pipeline.view import View
from ..support.arrays import Array
from ..upstream.corrections import corrected
from .indexing import is_row, to_row, to_rows

_STEP = 256  # rows read at a time while iterating


class Column(Sequence[Any], Pickled, kind="column"):
    """`ds["x"]`. It follows the dataset's format; batch transforms do not apply to it.

    >>> from hfbridge import Dataset
    >>> column = Dataset({"x": [3, 1, 2]})["x"]
    >>> np.asarray(column), column.tolist()
    (array([3, 1, 2]), [3, 1, 2])
    """

    def __init__(self, dataset: Any, name: str, fields: tuple[str, ...] = ()) -> None:
        self.source, self.column_name, self._path = dataset, name, fields

    @property
    def features(self) -> Any:
        feature = self.source.features.get(self.column_name)
        for name in self._path:
            feature = feature[name]
        return feature

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            require_name("field", key, self.features if isinstance(self.features, dict) else ())
            return Column(self.source, self.column_name, (*self._path, key))
        return self.source._to_language({"": self._read(key)})[""]

    def _read(self, key: Any, view: View | None = None) -> Any:
        view = view or self.source._view()
        if is_row(key):
            return descend(view.cell(self.column_name, to_row(key, view.length)), self._path)
        values = view.column(self.column_name, to_rows(key, view.length))
        if self._path and isinstance(values, dict):  # padded audio
            return descend(values, self._path)
        return [descend(cell, self._path) for cell in values] if self._path else values

    def __iter__(self) -> Iterator[Any]:
        view = self.source._view()
        # A transform, or a step such as padding, makes a cell depend on the rest of its batch.
        in_bulk = view.format.type in (None, "numpy", "torch") and not view.options.julia
        in_bulk = in_bulk and all(step.is_row_wise for step in view.entry(self.column_name).steps)
        for start in range(0, len(self), _STEP):
            rows = range(start, min(start + _STEP, len(self)))
            values: Any = self[start : rows.stop] if in_bulk else None
            by_row = values is None or np.ma.isMaskedArray(values)
            yield from map(self.__getitem__, rows) if by_row else values

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        """One bulk read. With nulls the result holds objects, as numpy would drop a mask here."""
        view = self.source._view()
        if view.format.type is None:  # the same values, without a Python object for each
            view = View(view.source, Format("numpy"), Options())
        values = self._read(slice(None), view)
        if np.ma.is_masked(values):
            values = np.where(values.mask, None, values.data.astype(object))
        elif isinstance(values, list):
            numeric = not any(v is None or isinstance(v, str | bytes | dict) for v in values)
            with contextlib.suppress(ValueError):  # ragged
                if numeric:
                    return np.array([np.asarray(v) for v in values], dtype)
            values = np.fromiter(values, object, len(values))
        return np.asarray(values, dtype)

    def tolist(self) -> list[Any]:
        """Plain Python values."""
        with corrected:
            return list(self._plain()[:])

    def _plain(self, rows: slice = slice(None)) -> Any:
        """The column of the unformatted `datasets` object or, if it has none, these `rows`."""
        hf = self.source.hf
        stored = self.column_name in hf.column_names
        stored = stored and not self.source._options.pipeline.named(self.column_name)
        if self.source._format().type == "custom" or not stored:
            return _as_plain(self._read(rows))
        column = hf.with_format(None)[self.column_name]
        for name in self._path:
            column = column[name]
        return column

    def __eq__(self, other: object) -> Any:
        """Against a sequence, equality as in `datasets`. Against one value, a mask."""
        if isinstance(other, str | bytes) or not hasattr(other, "__len__"):
            return np.asarray(self) == other
        return self.tolist() == _as_plain(other)

    def __ne__(self, other: object) -> Any:
        return not equal if isinstance(equal := self == other, bool) else ~equal

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self._plain(slice(5))[:5]))
        return f"Column([{shown}{', ...' if len(self) > 5 else ''}])"


def descend(cell: Any, fields: tuple[str, ...]) -> Any:
    for name in fields:
        cell = None if cell is None else cell[name]
    return cell


def _as_plain(values: Any) -> Any:
    if hasattr(values, "tolist"):
        return values.tolist()
    if isinstance(values, dict):
        return {name: _as_plain(value) for name, value in values.items()}
    nested = hasattr(values, "__iter__") and not isinstance(values, str | bytes)
    return list(map(_as_plain, values)) if nested else values
