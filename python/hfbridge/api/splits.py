"""Dicts of splits."""

import copy
from collections.abc import Callable, Iterable, Mapping
from functools import partialmethod
from typing import Any, ClassVar, Self

import datasets

from ..errors import require_name
from ..pickling import Fields, Pickled
from ..upstream.internals import bind
from . import labels
from .dataset import Dataset
from .dataset_verbs import storing
from .split_base import SplitBase
from .stream import IterableDataset
from .wrapper import Wrapper

_Given = Mapping[str, object] | Iterable[tuple[str, object]]


class _Splits(Wrapper, Pickled, dict[str, Any]):
    """A dict of wrapped splits. Each keeps its own format and transforms."""

    _split_type: ClassVar[type[Dataset] | type[IterableDataset]]

    def __init__(self, splits: _Given = (), **named: object) -> None:
        self._hf = splits if isinstance(splits, self._hf_type) else self._hf_type()
        self.update(splits, **named)

    @property
    def hf(self) -> datasets.DatasetDict:
        """The dict of `datasets`. Add and remove splits here, not there."""
        current = [(name, split.hf) for name, split in self.items()]
        if current != list(self._hf.items()):
            self._hf.clear()
            self._hf.update(current)
        return self._hf

    def _splits(self) -> Mapping[Any, SplitBase]:
        return self

    def __setitem__(self, name: str, split: object) -> None:
        kind = self._split_type
        if not isinstance(split, kind | kind._hf_type):
            raise TypeError(f"split {name!r} must be a {kind.__name__}, not {type(split).__name__}")
        super().__setitem__(str(name), split if isinstance(split, kind) else kind(split))

    def update(self, splits: _Given = (), **named: object) -> None:  # type: ignore[override]
        for name, split in dict(splits, **named).items():
            self[name] = split

    def setdefault(self, name: str, split: object = None) -> Any:
        if name not in self:
            self[name] = split
        return self[name]

    def __or__(self, other: Mapping[str, object]) -> Self:  # type: ignore[override]
        return type(self)({**self, **other})

    def __ior__(self, other: _Given) -> Self:  # type: ignore[override]
        self.update(other)
        return self

    def __missing__(self, name: str | datasets.NamedSplit) -> Any:
        name = str(name) if isinstance(name, datasets.NamedSplit) else name
        require_name("split", name, self)
        return self[name]

    def copy(self) -> Self:
        return type(self)({name: copy.copy(split) for name, split in self.items()})

    __copy__ = copy

    @classmethod
    def _blank(cls, *args: _Given) -> Self:
        return cls(*args)

    def _blank_args(self) -> tuple[object, ...]:
        return (dict(self),)

    def _fields(self) -> Fields:
        return {}


class DatasetDict(_Splits, kind="dataset splits"):
    """A `datasets.DatasetDict`, or a dict of datasets.

    >>> splits = DatasetDict(train=Dataset({"y": ["b", "a"]}), test=Dataset({"y": ["b"]}))
    >>> splits.class_encode_column("y")["test"]["y"].tolist()
    [1]
    """

    _hf_type = datasets.DatasetDict
    _split_type = Dataset

    def map(
        self, function: Callable[..., object] | None = None, *args: object, **kwargs: object
    ) -> Self:
        """As in `datasets`, and the callback may return what it may for one split."""
        features = [split.hf.features for split in self.values()]
        shared = {
            name: feature
            for own in features
            for name, feature in own.items()
            if all(other.get(name, feature) == feature for other in features)
        }
        function = storing(function, shared, kwargs.get("features"))
        return self.__getattr__("map")(function, *args, **kwargs)

    def class_encode_column(self, column: str, include_nulls: bool = False) -> Self:
        """Make a `ClassLabel` of a column, with one numbering for all splits."""
        encoded = labels.encode_together(self._unformatted(), column, include_nulls)
        return self._derive(datasets.DatasetDict(encoded))

    def class_counts(self, column: str) -> dict[str, dict[str | None, int]]:
        """For each split, how often each class occurs."""
        return {name: split.class_counts(column) for name, split in self.items()}


class IterableDatasetDict(_Splits, kind="stream splits"):
    """A `datasets.IterableDatasetDict`, or a dict of streams."""

    _hf_type = datasets.IterableDatasetDict
    _split_type = IterableDataset

    def _each(self, verb: str, /, *args: object, **kwargs: object) -> Self:
        return type(self)({name: getattr(s, verb)(*args, **kwargs) for name, s in self.items()})

    def map(
        self,
        function: Callable[..., object] | None = None,
        with_indices: bool = False,
        with_split: bool = False,
        *args: object,
        **kwargs: object,
    ) -> Self:
        each = {name: bind(function, name) if with_split else function for name in self}
        return type(self)(
            {n: s.map(each[n], with_indices, *args, **kwargs) for n, s in self.items()}
        )

    # A stream has versions of its own of these too.
    filter = partialmethod(_each, "filter")
    remove_columns = partialmethod(_each, "remove_columns")
    rename_column = partialmethod(_each, "rename_column")
    rename_columns = partialmethod(_each, "rename_columns")
