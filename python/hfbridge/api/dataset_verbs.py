"""The verbs and constructors of a dataset that `datasets` would let refuse or misread an input."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import datasets

from ..support.datasets_internals import exact_json
from ..support.features import holds_arrays
from ..support.from_arrays import nested, storable, to_column, with_nested_cells
from .indexing import is_mask, to_rows
from .split_base import SplitBase
from .wrapper import Wrapper, unwrap, wrap


class DatasetVerbs(SplitBase, Wrapper):
    @classmethod
    def from_list(cls, mapping: list[Any], *args: Any, **kwargs: Any) -> Any:
        """As in `datasets`. Masked entries become nulls."""
        with exact_json:
            return wrap(datasets.Dataset.from_list(storable(mapping), *args, **kwargs))

    @classmethod
    def from_pandas(cls, df: Any, *args: Any, **kwargs: Any) -> Any:
        """As in `datasets`. A cell may be an array or a tensor of any shape."""
        with exact_json:
            return wrap(datasets.Dataset.from_pandas(with_nested_cells(df), *args, **kwargs))

    def select(self, indices: Any, *args: Any, **kwargs: Any) -> Self:
        """As in `datasets`, but a sequence of bools is a mask, not the rows 0 and 1."""
        indices = list(indices) if isinstance(indices, Iterator) else unwrap(indices)
        if is_mask(indices):
            indices = to_rows(indices, len(self.hf))
        return self._derive(self.hf.select(indices, *args, **kwargs))

    def add_column(self, name: str, column: Any, *args: Any, **kwargs: Any) -> Self:
        """As in `datasets`. It takes any column that the constructor takes."""
        column, feature = to_column(name, unwrap(column), kwargs.pop("feature", None))
        if len(column) != len(self.hf):
            raise ValueError(f"column {name!r} has {len(column)} rows, for {len(self.hf)}")
        added = self._unformatted().add_column(name, column, *args, feature=feature, **kwargs)
        return self._derive(added)

    def add_item(self, item: dict[str, Any], *args: Any, **kwargs: Any) -> Self:
        """As in `datasets`. A cell may be an array or a tensor of any shape."""
        return self.__getattr__("add_item")(nested(dict(item)), *args, **kwargs)

    def map(self, function: Any = None, *args: Any, **kwargs: Any) -> Self:
        """As in `datasets`. A tensor may be returned for an `Array2D` and its like."""
        if function and holds_arrays(kwargs.get("features")):
            function = function if inspect.iscoroutinefunction(function) else _Storing(function)
        return self.__getattr__("map")(function, *args, **kwargs)


@dataclass
class _Storing:
    function: Callable[..., Any]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return storable(self.function(*args, **kwargs))
