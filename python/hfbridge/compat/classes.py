"""Subclasses of the four types of `datasets`, whose verbs give these subclasses again."""

import copy
import functools
import inspect
from abc import ABCMeta
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import datasets

from ..pytorch import expect_data_loaders
from ..upstream.internals import stream_format
from .faster_reads import FasterReads, datasets_in_use

_PUBLIC = "hfbridge.compat"
_SUBCLASSES: dict[type, type] = {}
T = TypeVar("T")


def adopt(result: T) -> T:
    """Change the class of a new object of `datasets` to ours, in place. Anything else passes."""
    if subclass := _SUBCLASSES.get(type(result)):
        result.__class__ = subclass
        expect_data_loaders()
    if isinstance(result, FasterReads):
        datasets_in_use.add(result)
    if isinstance(result, dict) and type(result) in _SUBCLASSES.values():
        for split in result.values():
            adopt(split)
    elif isinstance(result, list) and result and type(result[0]) in _SUBCLASSES:
        for split in result:  # from `load_dataset(split=[...])`
            adopt(split)
    return result


def adopting(member: object, module: str = _PUBLIC) -> Any:
    """A function or method of `datasets` that adopts its result. A mock stays as it is."""
    if isinstance(member, staticmethod | classmethod):
        return type(member)(adopting(member.__func__, module))
    is_function = inspect.isfunction(member) or isinstance(member, functools.partial)
    return _adopting(member, module) if is_function else member


@functools.lru_cache(512)  # pickle wants the same object each time
def _adopting(function: Callable[..., T], module: str) -> Callable[..., T]:
    @functools.wraps(function)
    def call(*args: object, **kwargs: object) -> T:
        return adopt(function(*args, **kwargs))

    call.__module__ = module  # where pickle looks for it
    return call


class _Verb(NamedTuple):
    """A method of `base`. It is looked up at each use, as an inherited one is, so patches count."""

    base: type
    name: str

    def __get__(self, instance: object, owner: type | None = None) -> object:
        member = adopting(inspect.getattr_static(self.base, self.name))
        return member.__get__(instance, owner) if hasattr(type(member), "__get__") else member


def _with_verbs(base: type) -> Any:
    names = [n for n in vars(base) if not n.startswith("_") and callable(getattr(base, n))]
    return type(f"{base.__name__}Verbs", (base,), {name: _Verb(base, name) for name in names})


class _StandsIn(ABCMeta):
    def __instancecheck__(cls, value: object) -> bool:
        """A program's `isinstance(x, datasets.Dataset)` must still accept another library's `x`."""
        base = next((base for base, ours in _SUBCLASSES.items() if ours is cls), None)
        return super().__instancecheck__(value) if base is None else isinstance(value, base)


def _public(cls: type[T]) -> type[T]:
    """Adopt results into this class, and let pickles call it by its public name."""
    _SUBCLASSES[getattr(datasets, cls.__name__)], cls.__module__ = cls, _PUBLIC
    return cls


def _is_wrapper(value: object) -> bool:
    """Whether it is an `hfbridge.Dataset` or its like, which this package lies below."""
    return hasattr(type(value), "_for_compat")


def _given(base: type, args: tuple[Any, ...], kwargs: dict[str, object]) -> Any:
    """The dataset of `datasets`, if a constructor was given just that, or one of `hfbridge`."""
    only = args[0] if len(args) == 1 and not kwargs else None
    hf = only._for_compat() if only is not None and _is_wrapper(only) else only
    if isinstance(hf, tuple(_SUBCLASSES)) and not isinstance(hf, base):
        kind = type(hf).__name__
        raise TypeError(f"compat.{base.__name__} cannot be made from a {kind}; use compat.{kind}")
    return hf if isinstance(hf, base) else None


@_public
class Dataset(FasterReads, _with_verbs(datasets.Dataset), metaclass=_StandsIn):  # type: ignore[misc]
    """A `datasets.Dataset`. Reads go through our readers where those give the same result.

    It can also be made from a dataset of `hfbridge` or of `datasets`, and shares its data.
    """

    @functools.wraps(datasets.Dataset.__init__)  # type: ignore[misc]
    def __init__(self, *args: object, **kwargs: object) -> None:
        if (hf := _given(datasets.Dataset, args, kwargs)) is None:
            super().__init__(*args, **kwargs)
            datasets_in_use.add(self)
        else:
            twin = copy.deepcopy(hf)  # it needs a name, as its `__del__` empties its `vars`
            self.__setstate__(vars(twin))


# A stream's state and order are those of its stages in `datasets`, so it is read there.
@_public
class IterableDataset(_with_verbs(datasets.IterableDataset), metaclass=_StandsIn):  # type: ignore[misc]
    """A `datasets.IterableDataset`. It can also be made from any other stream."""

    @functools.wraps(datasets.IterableDataset.__init__)  # type: ignore[misc]
    def __init__(self, *args: object, **kwargs: object) -> None:
        if (hf := _given(datasets.IterableDataset, args, kwargs)) is None:
            super().__init__(*args, **kwargs)
        else:
            self.__setstate__(vars(hf.with_format(stream_format(hf))))
            self.set_epoch(hf.epoch)


class _TakesWrappers(dict[str, object]):
    def __init__(self, /, *args: Any, **kwargs: object) -> None:
        super().__init__(*args, **kwargs)
        for name, split in self.items():
            if _is_wrapper(split):
                is_stream = isinstance(split.hf, datasets.IterableDataset)  # type: ignore[attr-defined]
                self[name] = (IterableDataset if is_stream else Dataset)(split)


@_public
class DatasetDict(_with_verbs(datasets.DatasetDict), _TakesWrappers, metaclass=_StandsIn):  # type: ignore[misc]
    """A `datasets.DatasetDict`. Splits of `hfbridge` that it is made from are converted."""


@_public
class IterableDatasetDict(
    _with_verbs(datasets.IterableDatasetDict),  # type: ignore[misc]
    _TakesWrappers,
    metaclass=_StandsIn,
):
    """A `datasets.IterableDatasetDict`. Splits of `hfbridge` that it is made from are converted."""
