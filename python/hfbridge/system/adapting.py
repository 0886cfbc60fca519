"""Extending a public function of another library, for arguments of our own types."""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import Any

_waiting: dict[str, Callable[[ModuleType], object]] = {}


def when_imported(name: str, then: Callable[[ModuleType], object]) -> None:
    """Call `then(module)` now if the module is imported, and otherwise as soon as it is."""
    if (module := sys.modules.get(name)) is not None:
        then(module)
        return
    _waiting[name] = then
    if _Watcher not in sys.meta_path:
        sys.meta_path.insert(0, _Watcher)


class _Watcher:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        others = (each for each in sys.meta_path if each is not _Watcher)
        spec: Any = next(filter(None, (f.find_spec(name, path, target) for f in others)), None)
        if spec is not None and spec.loader is not None:
            spec.loader.exec_module = functools.partial(_execute, spec.loader.exec_module)
        return spec


def _execute(execute: Callable[[ModuleType], None], module: ModuleType) -> None:
    execute(module)
    if then := _waiting.pop(module.__name__, None):
        then(module)


def overload(
    owner: object, name: str, kinds: type | tuple[type, ...], ours: Callable[..., object]
) -> None:
    """A call of `owner.name` with an argument of these kinds becomes `ours(original, ...)`.

    Every other call is as before. The function is changed in place, since callers may hold it
    already: by an import, or as in `accelerator.prepare(Loader(ds))`.
    """
    function = inspect.unwrap(getattr(owner, name))
    if not isinstance(function, FunctionType) or function.__closure__:
        raise AttributeError(f"its {name} is not a plain function")
    original = FunctionType(function.__code__, function.__globals__, name, function.__defaults__)
    original.__kwdefaults__, original.__annotations__ = (
        function.__kwdefaults__,
        function.__annotations__,
    )

    def call(*args: object, **kwargs: object) -> object:
        if any(isinstance(each, kinds) for each in (*args, *kwargs.values())):
            return ours(original, *args, **kwargs)
        return original(*args, **kwargs)

    vars(function)["__wrapped__"] = original  # for its signature and source
    function.__code__, function.__defaults__ = _forward.__code__, None
    function.__kwdefaults__ = {"_to": call}


def _forward(*args: object, _to: Callable[..., object], **kwargs: object) -> object:
    return _to(*args, **kwargs)
