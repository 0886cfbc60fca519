"""What the four wrapper types share: forwarding to `datasets`, and class labels."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self, TypeVar

import datasets

from ..display.notebook import to_html
from ..pipeline.options import Format
from ..support.terminal import printable
from ..upstream.corrections import corrected
from . import labels
from .column import Column
from .settings import Settings

# `datasets` runs these verbs through the format and stores what it reads, which would round floats
# and store a transform's results. They take no callback, so we run them without the format.
_UNFORMATTED_VERBS = frozenset({
    "add_column", "align_labels_with_mapping", "batch", "class_encode_column", "decode",
    "flatten_indices", "to_iterable_dataset", "unique",
})  # fmt: skip
_CONSTRUCTORS = ("from_", "load_from_")
T = TypeVar("T")


class _ForwardsConstructors(type):
    """Gives a wrapper class the static methods of its `datasets` class, such as `from_csv`."""

    _hf_type: Any

    def __getattr__(cls, name: str) -> Any:
        if name.startswith(_CONSTRUCTORS) and hasattr(cls._hf_type, name):
            return _forwarded(_constructor(cls._hf_type, name), wrap)
        raise AttributeError(f"type object {cls.__name__!r} has no attribute {name!r}")

    def __dir__(cls) -> list[str]:
        theirs = dir(getattr(cls, "_hf_type", None))
        return sorted({*super().__dir__(), *(n for n in theirs if n.startswith(_CONSTRUCTORS))})


class Wrapper(Settings, metaclass=_ForwardsConstructors):
    """A `datasets` object, `hf`, read faster. A dict of splits acts on each of its splits."""

    _hf_type: ClassVar[Any]
    _subclasses: ClassVar[list[type["Wrapper"]]] = []
    hf: Any

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        if "_hf_type" in vars(cls):
            Wrapper._subclasses.append(cls)

    def __repr__(self) -> str:
        return printable(repr(self.hf))

    def _repr_html_(self) -> str | None:
        return to_html(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        """Copies share the files, which are closed when the last of them goes."""

    # Forwarding

    def __getattr__(self, name: str) -> Any:
        # Private and special names stay ours: torch would find the inner `__getitems__`.
        if name.startswith("_") or name == "hf" or not hasattr(self.hf, name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        if not callable(getattr(type(self.hf), name, None)):
            return getattr(self.hf, name)
        return _forwarded(corrected(getattr(self._subject_of(name), name)), self._derive)

    def _subject_of(self, verb: str) -> Any:
        return self._unformatted() if verb in _UNFORMATTED_VERBS else self.hf

    def _unformatted(self) -> datasets.Dataset:
        plain = all(split._own_format() == Format(None) for split in self._splits().values())
        return self.hf if plain else self.with_format(None).hf

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *(n for n in dir(self.hf) if not n.startswith("_"))})

    def _derive(self, result: object, renamed: Mapping[str, str] | None = None) -> Any:
        """Wrap the datasets in a verb's result, with this one's format and transforms."""
        result = wrap(result)
        if isinstance(result, Wrapper):
            parents = self._splits()
            for name, child in result._splits().items():
                if (parent := parents.get(name, parents.get(None))) is not None:
                    child._inherit(parent, renamed or {})
        return result

    def rename_column(self, original_column_name: str, new_column_name: str, **kw: object) -> Self:
        result = self._unformatted().rename_column(original_column_name, new_column_name, **kw)
        return self._derive(result, {original_column_name: new_column_name})

    def rename_columns(self, column_mapping: dict[str, str], **kw: object) -> Self:
        result = self._unformatted().rename_columns(column_mapping, **kw)
        return self._derive(result, column_mapping)

    # Labels

    def class_names(self, column: str) -> list[str]:
        """The names of a `ClassLabel` column; a name's index is its id."""
        found = [labels.names(column, s._feature(column)) for s in self._splits().values()]
        if not found or any(names != found[0] for names in found):
            raise ValueError(f"the splits do not share one list of classes for column {column!r}")
        return found[0]

    def int2str(self, column: str, ids: Any) -> Any:
        """The name of an id, or of each id. An unlabelled one (-1 or null) gives None."""
        return labels.int2str(column, self.class_names(column), ids)

    def str2int(self, column: str, names: Any) -> Any:
        """The id of a name, or of each name. None gives -1."""
        return labels.str2int(column, self.class_names(column), names)


def wrap(value: Any) -> Any:
    """Wrap a `datasets` object, or a list of them. Anything else passes."""
    for wrapper in Wrapper._subclasses:
        if isinstance(value, wrapper._hf_type):
            return wrapper(value)  # type: ignore[call-arg]
    if isinstance(value, list) and value:
        return list(map(wrap, value)) if isinstance(wrap(value[0]), Wrapper) else value
    return value


def wrap_as_is(value: Any) -> Any:
    """An object of `datasets` keeps its format, even if that is plain Python."""
    wrapper = wrap(value)
    for split in wrapper._splits().values() if wrapper is not value else ():
        split._configure(numpy_by_default=False)
    return wrapper


def unwrap(value: Any) -> Any:
    if isinstance(value, Wrapper):
        return value.hf
    if isinstance(value, Column):
        return value._plain()
    first = value[0] if isinstance(value, list | tuple) and value else None
    return list(map(unwrap, value)) if isinstance(first, Wrapper | datasets.Dataset) else value


def _forwarded(method: Callable[..., object], finish: Callable[[object], T]) -> Callable[..., T]:
    @functools.wraps(method)
    def call(*args: object, **kwargs: object) -> T:
        return finish(method(*map(unwrap, args), **{k: unwrap(v) for k, v in kwargs.items()}))

    return call


def _constructor(owner: type, name: str) -> Callable[..., object]:
    """A static method of a `datasets` class. Those of files read as `load_dataset` does."""
    method = getattr(owner, name)
    if name not in ("from_csv", "from_json", "from_parquet"):
        return corrected(method)
    from ..local.load import construct

    return functools.wraps(method)(functools.partial(construct, name.removeprefix("from_"), owner))
