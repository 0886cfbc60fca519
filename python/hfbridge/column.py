"""One column of a dataset, read when it is indexed."""

from collections.abc import Iterator, Sequence
from numbers import Number
from typing import TYPE_CHECKING, Any

import numpy as np

from .errors import require_name
from .indexing import is_row, to_row, to_rows
from .readers.base import Array

if TYPE_CHECKING:
    from .dataset import Dataset

_STEP = 256  # rows read at a time while iterating


class Column(Sequence[Any]):
    """`ds["x"]`. It follows the dataset's format; batch transforms do not apply to it.

    >>> from hfbridge import Dataset
    >>> column = Dataset({"x": [3, 1, 2]})["x"]
    >>> np.asarray(column), column.tolist()
    (array([3, 1, 2]), [3, 1, 2])
    """

    def __init__(self, dataset: "Dataset", name: str, fields: tuple[str, ...] = ()) -> None:
        self.source, self.column_name, self._fields = dataset, name, fields

    @property
    def features(self) -> Any:
        feature = self.source.hf.info.features.get(self.column_name)
        for name in self._fields:
            feature = feature[name]
        return feature

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            require_name("field", key, self.features if isinstance(self.features, dict) else ())
            return Column(self.source, self.column_name, (*self._fields, key))
        return self.source._to_language({"": self._read(key)})[""]

    def _read(self, key: Any) -> Any:
        view = self.source._view()
        if is_row(key):
            return self._descend(view.cell(self.column_name, to_row(key, view.length)))
        values = view.column(self.column_name, to_rows(key, view.length))
        return list(map(self._descend, values)) if self._fields else values

    def _descend(self, cell: Any) -> Any:
        for name in self._fields:
            cell = None if cell is None else cell[name]
        return cell

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self), _STEP):
            values = self[start : start + _STEP]
            if np.ma.isMaskedArray(values) or not isinstance(values, list | np.ndarray):
                values = map(self.__getitem__, range(start, min(start + _STEP, len(self))))
            yield from values

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """One bulk read. With nulls the result holds objects, as numpy would drop a mask here."""
        values = self._read(slice(None))
        if np.ma.is_masked(values):
            values = np.where(values.mask, None, values.data.astype(object))
        elif isinstance(values, list) and not all(isinstance(v, Number) for v in values):
            values = np.fromiter(values, object, len(values))
        return np.asarray(values, dtype)

    def tolist(self) -> list[Any]:
        """Plain Python values."""
        return list(self._plain())

    def _plain(self) -> Any:
        """The same column of the unformatted `datasets` object."""
        hf = self.source.hf
        column = (hf if hf._format_type == "custom" else hf.with_format(None))[self.column_name]
        for name in self._fields:
            column = column[name]
        return column

    def __eq__(self, other: object) -> Any:
        """Against a sequence, equality as in `datasets`. Against one value, a mask."""
        if isinstance(other, str | bytes) or not hasattr(other, "__len__"):
            return np.asarray(self) == other
        return self.tolist() == _as_plain(other)

    def __ne__(self, other: object) -> Any:
        equal = self == other
        return not equal if isinstance(equal, bool) else ~equal

    def __repr__(self) -> str:
        shown = ", ".join(repr(cell) for cell in self._plain()[:5])
        return f"Column([{shown}{', ...' if len(self) > 5 else ''}])"


def _as_plain(values: Any) -> Any:
    if hasattr(values, "tolist"):
        return values.tolist()
    if isinstance(values, dict):
        return {name: _as_plain(value) for name, value in values.items()}
    nested = hasattr(values, "__iter__") and not isinstance(values, str | bytes)
    return list(map(_as_plain, values)) if nested else values
