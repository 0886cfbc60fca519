"""What our objects pickle as: the name of a kind, a version, and plain data.

A pickle names one thing of ours, `rebuild`. So classes may move and be renamed, as long as each
keeps its kind and can restore its fields. `legacy` reads the pickles of version 1, which named
classes.
"""

import importlib
from collections.abc import Callable
from typing import Any, Self, TypeVar

from . import legacy

VERSION = 2
Fields = dict[str, Any]
_Maker = TypeVar("_Maker", bound=Callable[..., object])

_makers: dict[str, Callable[..., object]] = {}
_kinds: dict[type, str] = {}
# These have kinds too, and `import hfbridge` does not import them.
_LAZY_MODULES = ("hfbridge.local.load", "hfbridge.for_julia", "hfbridge.pytorch.devices")


def rebuild(kind: "str | type[Pickled]", *args: object, **kwargs: object) -> object:
    """Every pickle calls this by name, so it must never move. A user's subclass is its own kind."""
    if not isinstance(kind, str):
        return kind._blank(*args)
    for module in _LAZY_MODULES:
        if kind not in _makers:
            importlib.import_module(module)
    if kind not in _makers:
        raise ValueError(f"this pickle holds a {kind!r}, which needs a later release of hfbridge")
    return _makers[kind](*args, **kwargs)


def makes(kind: str) -> Callable[[_Maker], _Maker]:
    """Register what `rebuild(kind, *args)` calls, for a value that cannot be a `Pickled`."""

    def register(maker: _Maker) -> _Maker:
        _makers[kind] = maker
        return maker

    return register


class Pickled:
    """Subclass it with a `kind`. By default the fields are the object's attributes."""

    def __init_subclass__(cls, kind: str | None = None, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        if kind is not None:
            _kinds[cls], _makers[kind] = kind, cls._blank

    @classmethod
    def _blank(cls, *args: Any) -> Self:
        """The object before its fields are restored, as those may refer back to it."""
        return cls.__new__(cls)

    def _blank_args(self) -> tuple[object, ...]:
        return ()

    def _fields(self) -> Fields:
        return vars(self)

    def _restore(self, fields: Fields) -> None:
        vars(self).update(fields)

    def __reduce__(self) -> tuple[object, ...]:
        kind = _kinds.get(type(self), type(self))
        return rebuild, (kind, *self._blank_args()), self.__getstate__()

    def __getstate__(self) -> Fields:
        return {"__version__": VERSION, **self._fields()}

    def __setstate__(self, state: Fields) -> None:
        fields = dict(state)
        version = fields.pop("__version__", 1)
        if version > VERSION:
            raise ValueError(
                f"this pickle has version {version}, and this release of hfbridge reads up to "
                f"version {VERSION}"
            )
        if version == 1:
            kind = next((_kinds[c] for c in type(self).__mro__ if c in _kinds), "")
            fields = legacy.upgraded(kind, fields)
        self._restore(fields)
