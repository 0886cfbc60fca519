"""The verbs of a stream that `datasets` would let alter the rows that pass through them."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import datasets
import numpy as np

from ..pickling import Pickled
from ..streams.tables import StreamTables
from ..upstream import stages
from ..upstream.encoded_cells import LazyRow
from ..upstream.internals import TensorFormatter, get_formatter
from .split_base import SplitBase
from .wrapper import Wrapper


class StreamVerbs(SplitBase, Wrapper):
    def _unformatted(self) -> datasets.IterableDataset:
        return self.with_format(None).hf  # `batch` stays in Arrow once any format has been named

    def filter(
        self, function: Any = None, with_indices: bool = False, *args: Any, **kwargs: Any
    ) -> Self:
        """As in `datasets`, but only `function` sees formatted values: the rows stay as stored."""
        hf, function = self._formatting_in(function, with_indices, in_place=False)
        return self._derive(hf.filter(function, with_indices, *args, **kwargs))

    def map(
        self,
        function: Any = None,
        with_indices: bool = False,
        input_columns: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> Self:
        """As in `datasets`, whose streams would forget the format's `dtype` and round floats."""
        hf = self.hf
        if self._own_format().kwargs:
            hf, function = self._formatting_in(function, with_indices, input_columns is None)
        return self._derive(hf.map(function, with_indices, input_columns, *args, **kwargs))

    def _formatting_in(self, function: Any, with_indices: bool, in_place: bool) -> tuple[Any, Any]:
        """A stream and a callback for it, with the format moved into the callback if it can be."""
        format = self._own_format()
        formatter = get_formatter(format.type, **format.kwargs)
        if not isinstance(formatter, TensorFormatter) or inspect.iscoroutinefunction(function):
            return self.hf, function
        callback = function and _OnTensors(function, formatter, with_indices, in_place)
        return self._unformatted(), callback

    def remove_columns(self, column_names: str | list[str]) -> Self:
        return self._undecoded(lambda hf: hf.remove_columns(column_names), {})

    def rename_columns(self, column_mapping: dict[str, str], **kw: object) -> Self:
        return self._undecoded(lambda hf: hf.rename_columns(column_mapping, **kw), column_mapping)

    def rename_column(self, original_column_name: str, new_column_name: str, **kw: object) -> Self:
        return self.rename_columns({original_column_name: new_column_name}, **kw)

    def _undecoded(
        self,
        verb: Callable[[datasets.IterableDataset], datasets.IterableDataset],
        renamed: Mapping[str, str],
    ) -> Self:
        """On decoded rows, `datasets` would compress each JPEG a second time."""
        hf = self._unformatted()
        if not hf.features:
            return self._derive(verb(hf), renamed)
        result = verb(stages.with_root(hf, stages.without_decoding(stages.root(hf))).decode(False))
        before = {renamed.get(name, name): feature for name, feature in hf.features.items()}
        features = datasets.Features({name: before[name] for name in result.features})
        return self._derive(result.cast(features), renamed)


def declared(split: Any) -> Any:
    """A mapped stream with the features of its first rows.

    To join streams, `datasets` would infer theirs from Python values, which have no widths.
    """
    first = next(StreamTables(split.hf).tables(), None) if split.hf.features is None else None
    return split if first is None else split.cast(datasets.Features.from_arrow_schema(first.schema))


@dataclass
class _OnTensors(Pickled, kind="callback on tensors"):
    """Calls the user's function with formatted values, on a stream that has no format."""

    function: Callable[..., Any]
    formatter: Any
    with_indices: bool
    in_place: bool  # `remove_columns` reaches a returned row only if it is the given one

    def __call__(self, /, *args: Any, **kwargs: object) -> object:
        count = len(args) - self.with_indices
        if isinstance(row := args[0], LazyRow):
            row.update({n: self._formatted(row[n]) for n in list(row) if n not in row.unread})
            row.format_by(self._formatted, self.function)
            return self.function(*args, **kwargs)
        values = list(map(self._formatted, args[:count]))
        if self.in_place:
            args[0].update(values[0])
            values[0] = args[0]
        return self.function(*values, *args[count:], **kwargs)

    def _formatted(self, value: object) -> object:
        return _scalars(self.formatter.recursive_tensorize(value))


def _scalars(value: object) -> object:
    if isinstance(value, dict):
        return {name: _scalars(inner) for name, inner in value.items()}
    return value[()] if isinstance(value, np.ndarray) and value.ndim == 0 else value
