"""Subclasses of the four types of `datasets`, whose verbs give these subclasses again."""

import functools
import inspect
from abc import ABCMeta
from collections.abc import Callable
from typing import TypeVar

import datasets

from .faster_reads import FasterReads

_SUBCLASSES: dict[type, type] = {}
T = TypeVar("T")


def adopt(result: T) -> T:
    """Change the class of a new object of `datasets` to ours, in place. Anything else passes."""
    if subclass := _SUBCLASSES.get(type(result)):
        result.__class__ = subclass
    if isinstance(result, dict) and type(result) in _SUBCLASSES.values():
        for split in result.values():
            adopt(split)
    elif isinstance(result, list) and result and type(result[0]) in _SUBCLASSES:
        for split in result:  # from `load_dataset(split=[...])`
            adopt(split)
    return result


def adopting(function: Callable[..., T], module: str = __name__) -> Callable[..., T]:
    @functools.wraps(function)
    def call(*args: object, **kwargs: object) -> T:
        return adopt(function(*args, **kwargs))

    call.__module__ = module  # where pickle looks for it
    return call


class _StandsIn(ABCMeta):
    def __instancecheck__(cls, value: object) -> bool:
        """A program's `isinstance(x, datasets.Dataset)` must still accept another library's `x`."""
        base = next((base for base, ours in _SUBCLASSES.items() if ours is cls), None)
        return super().__instancecheck__(value) if base is None else isinstance(value, base)


def _with_every_verb(cls: type[T]) -> type[T]:
    """Wrap each public method of the base, and let pickles call the class by its public name."""
    base = cls.__bases__[-1]
    _SUBCLASSES[base], cls.__module__ = cls, "hfbridge.compat"
    for name, member in vars(base).items():
        if name.startswith("_") or inspect.getattr_static(cls, name) is not member:
            continue
        if inspect.isfunction(member):
            setattr(cls, name, adopting(member))
        elif isinstance(member, staticmethod | classmethod):
            setattr(cls, name, type(member)(adopting(member.__func__)))
    return cls


@_with_every_verb
class Dataset(FasterReads, datasets.Dataset, metaclass=_StandsIn):
    """A `datasets.Dataset`. Reads go through our readers where those give the same result."""


# A stream's state and order are those of its stages in `datasets`, so it is read there.
@_with_every_verb
class IterableDataset(datasets.IterableDataset, metaclass=_StandsIn):
    """A `datasets.IterableDataset`."""


@_with_every_verb
class DatasetDict(datasets.DatasetDict, metaclass=_StandsIn):
    """A `datasets.DatasetDict`."""


@_with_every_verb
class IterableDatasetDict(datasets.IterableDatasetDict, metaclass=_StandsIn):
    """A `datasets.IterableDatasetDict`."""
