"""The verbs and constructors of a dataset that take more kinds of input than in `datasets`."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import datasets
import numpy as np

from ..arrow.from_arrays import nested, storable, to_column, with_nested_cells
from ..media.audio.cells import with_stored_clips
from ..pipeline.windows import Window
from ..upstream import internals
from ..upstream.corrections import corrected
from ..upstream.features import holds_arrays, holds_audio, innermost
from ..upstream.internals import is_unread
from .indexing import is_mask, to_rows
from .split_base import SplitBase
from .windows import with_indices
from .wrapper import Wrapper, unwrap, wrap

_Callback = Callable[..., object]
_CUTTING_VERBS = ("select", "take", "skip", "shard", "train_test_split")


class DatasetVerbs(SplitBase, Wrapper):
    @classmethod
    def from_list(cls, mapping: Sequence[object], *args: object, **kwargs: object) -> Self:
        """As in `datasets`. Masked entries become nulls."""
        with corrected:
            return wrap(datasets.Dataset.from_list(storable(mapping), *args, **kwargs))

    @classmethod
    def from_pandas(cls, df: object, *args: object, **kwargs: object) -> Self:
        """As in `datasets`. A cell may be an array or a tensor of any shape."""
        with corrected:
            return wrap(datasets.Dataset.from_pandas(with_nested_cells(df), *args, **kwargs))

    def select(self, indices: Iterable[object], *args: object, **kwargs: object) -> Self:
        """As in `datasets`, but a sequence of bools is a mask, not the rows 0 and 1."""
        indices = list(indices) if isinstance(indices, Iterator) else unwrap(indices)
        if is_mask(indices):
            indices = to_rows(indices, len(self.hf))
        return self._derive(self._subject_of("select").select(indices, *args, **kwargs))

    def _subject_of(self, verb: str) -> Any:
        """Without indices, these verbs cut the table, and windows would lose the rows beyond."""
        has_windows = any(self._options.pipeline.steps(Window))
        if has_windows and verb in _CUTTING_VERBS and internals.indices(self.hf) is None:
            return with_indices(self.hf, np.arange(len(self.hf)), "all")
        return super()._subject_of(verb)

    def add_column(self, name: str, column: object, *args: object, **kwargs: object) -> Self:
        """As in `datasets`. It takes any column that the constructor takes."""
        values, feature = to_column(name, unwrap(column), kwargs.pop("feature", None))
        if len(values) != len(self.hf):
            raise ValueError(f"column {name!r} has {len(values)} rows, for {len(self.hf)}")
        added = self._unformatted().add_column(name, values, *args, feature=feature, **kwargs)
        return self._derive(added)

    def add_item(self, item: Mapping[str, object], *args: object, **kwargs: object) -> Self:
        """As in `datasets`. A cell may be an array or a tensor of any shape."""
        item, features = nested(dict(item)), self.hf.features
        if holds_audio(features) and item.keys() <= features.keys():  # `datasets` cannot add these
            with corrected:
                row = datasets.Dataset.from_dict({n: [item.get(n)] for n in features}, features)
            return self._derive(datasets.concatenate_datasets([self._unformatted(), row]))
        return self.__getattr__("add_item")(item, *args, **kwargs)

    def map(self, function: _Callback | None = None, *args: object, **kwargs: object) -> Self:
        """As in `datasets`. A tensor may be returned for an `Array2D` and its like."""
        function = storing(function, self.hf.features, kwargs.get("features"))
        return self.__getattr__("map")(function, *args, **kwargs)


def storing(
    function: _Callback | None, before: datasets.Features, declared: datasets.Features | None
) -> _Callback | None:
    """Wrap a callback of `map`, so that `datasets` stores its tensors and its audio unharmed."""
    audio = {name: innermost(f) for name, f in (declared or before).items() if holds_audio(f)}
    audio = {name: f for name, f in audio.items() if isinstance(f, datasets.Audio)}
    arrays = holds_arrays(declared)
    if not function or inspect.iscoroutinefunction(function) or not (arrays or audio):
        return function
    return _Storing(function, arrays, audio)


@dataclass
class _Storing:
    function: _Callback
    arrays: bool  # whether a column is an `Array2D` or its like, which takes no tensor
    audio: dict[str, datasets.Audio]

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        result = self.function(*args, **kwargs)
        result = storable(result) if self.arrays else result
        # A clip that was only looked at keeps its file. `datasets` would store its samples.
        for row in (row for row in (*args[:1], result) if isinstance(row, MutableMapping)):
            for name, feature in self.audio.items():
                if name in row and not is_unread(row, name):
                    row[name] = with_stored_clips(feature, row[name])
        return result
