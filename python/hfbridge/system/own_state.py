"""Telling whether a user's function keeps state of its own, such as a counter or a generator.

We follow what the function can reach by name: its closure and globals, and the attributes of the
user's objects among them. Objects of installed libraries, such as tokenizers, are taken to hold
only settings and caches, apart from their random generators.
"""

import contextlib
import io
import random
import sys
import sysconfig
from collections import deque
from collections.abc import Iterator
from functools import cache, partial
from itertools import islice
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, TypeVar

import dill
import numpy as np
from xxhash import xxh3_64_intdigest

T = TypeVar("T")
_SCALARS = (int, float, str, bytes, np.generic)
_CONTAINERS = (dict, list, tuple, set, deque)
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator)
_KNOWN = (*_SCALARS, *_CONTAINERS, *_GENERATORS, Iterator, np.ndarray, SimpleNamespace)
_WRAPPERS = (FunctionType, MethodType, partial)
_LIBRARIES = (sysconfig.get_path("stdlib"), __file__.rpartition("system")[0])
# A look must cost far less than a block of rows, so large tables are only sampled.
_ITEMS, _ARRAY_ITEMS, _DEPTH = 64, 1 << 14, 16


class Watch:
    """Two results of `look` are equal unless the state has changed in between."""

    def __init__(self, function: object) -> None:
        self._function, self._names = function, frozenset({"__call__"})

    def look(self) -> list[object]:
        while True:
            names = self._names
            try:
                found = list(self._parts(self._function, (), set()))
            except RuntimeError:  # another thread is changing a container
                return [object()]
            if names == self._names:  # or else newly found code may reach further attributes
                return found

    def _parts(self, value: Any, path: tuple[object, ...], seen: set[int]) -> Iterator[object]:
        if isinstance(value, _SCALARS):
            yield path, value
        elif isinstance(value, Iterator):
            yield object()  # it does not show where it is, so it counts as changed
        elif _is_generator(value):
            yield path, xxh3_64_intdigest(_state_of(value))
        elif isinstance(value, np.ndarray):
            yield path, xxh3_64_intdigest(value.flat[:_ARRAY_ITEMS].tobytes())
        elif id(value) not in seen and len(path) < _DEPTH:
            seen.add(id(value))
            for name, inner in self._inside(value):
                yield from self._parts(inner, (*path, name), seen)

    def _inside(self, value: Any) -> Iterator[tuple[object, object]]:
        if isinstance(value, _CONTAINERS):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            yield from islice(items, _ITEMS)
            yield "len", len(value) if len(value) > _ITEMS else None
        elif isinstance(value, partial):
            yield from enumerate((value.func, value.args, value.keywords))
        elif isinstance(value, MethodType):
            yield from enumerate((value.__func__, value.__self__))
        elif isinstance(value, property | staticmethod | classmethod):
            yield 0, value.fget if isinstance(value, property) else value.__func__
        elif isinstance(value, FunctionType):
            cells = dict[object, object]()
            for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
                with contextlib.suppress(ValueError):  # it has no value yet
                    cells[name] = cell.cell_contents
            if _is_of_library(value.__globals__.get("__name__")):  # a decorator's wrapper
                yield from (each for each in cells.items() if _is_users_or_random(each[1]))
                return
            self._names |= (names := _names_in(value.__code__))
            yield from cells.items()
            yield from enumerate((value.__defaults__, value.__kwdefaults__, vars(value)))
            yield from ((n, value.__globals__[n]) for n in names if n in value.__globals__)
        elif _is_users(value) or isinstance(value, SimpleNamespace):
            kinds = (value if isinstance(value, type) else type(value)).__mro__
            for kind in filter(_is_users, kinds):
                slots = getattr(kind, "__slots__", ())
                for name in self._names & vars(kind).keys():
                    yield name, getattr(value, name, None) if name in slots else vars(kind)[name]
            own = getattr(value, "__dict__", {})
            yield from ((name, own[name]) for name in self._names & own.keys())
        elif type(value).__dictoffset__ and not isinstance(value, type | ModuleType):
            yield from (each for each in vars(value).items() if _is_users_or_random(each[1]))


@cache
def _names_in(code: CodeType) -> frozenset[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return frozenset(code.co_names).union(*inner)


@cache
def _is_of_library(module: str | None) -> bool:
    path = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    is_standard = (module or "").partition(".")[0] in sys.stdlib_module_names
    is_installed = path.startswith(_LIBRARIES) or "-packages" in path
    return module != "__main__" and (is_standard or is_installed)


def _is_users(value: object) -> bool:
    if isinstance(value, ModuleType):
        return not _is_of_library(value.__name__)
    owner = value if isinstance(value, type) else type(value)
    return owner.__module__ in sys.modules and not _is_of_library(owner.__module__)


def _is_generator(value: object) -> bool:
    if isinstance(value, random.SystemRandom):
        return False
    return isinstance(value, _GENERATORS) or repr(type(value)) == "<class 'torch._C.Generator'>"


def _is_users_or_random(value: object) -> bool:
    return isinstance(value, _WRAPPERS) or _is_generator(value) or _is_users(value)


def _state_of(generator: Any) -> bytes:
    if isinstance(generator, _GENERATORS):
        return dill.dumps(generator)
    return generator.get_state().numpy().tobytes()


def with_own_state(function: T) -> T:
    """A copy whose calls leave the function's state alone, or itself if it cannot be copied."""
    shared: list[object] = []

    class Pickler(dill.Pickler):
        def persistent_id(self, value: object) -> int | None:
            is_plain = isinstance(value, _KNOWN) or type(value).__module__ == "builtins"
            is_unique = isinstance(value, type | ModuleType | io.IOBase)
            if (is_plain or _is_users_or_random(value)) and not is_unique:
                return None
            shared.append(value)
            return len(shared) - 1

    class Unpickler(dill.Unpickler):
        def persistent_load(self, number: int) -> object:
            return shared[number]

    with contextlib.suppress(Exception):
        Pickler(file := io.BytesIO(), recurse=True).dump(function)
        return Unpickler(io.BytesIO(file.getvalue())).load()
    return function
