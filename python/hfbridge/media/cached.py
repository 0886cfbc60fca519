"""Decoded arrays in the cache that lasts. Each is known by its file's bytes and its codec.

An entry is the array's bytes, then JSON with the rest of its `Decoded`, then the length of that.
"""

import contextlib
import inspect
import json
import marshal
import operator
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import cache as memoized
from typing import Self

import numpy as np
from xxhash import xxh3_128_hexdigest

from ..system import cache
from .codec import Codec, Decoded


class DecodedCache:
    def __init__(self, shelf: cache.Shelf) -> None:
        self._shelf, self.may_have_room = shelf, shelf.cache.may_have_room

    @classmethod
    def of(cls, codec: Codec) -> Self | None:
        """None without a cache, or if the codec's fields are not plain data that names it."""
        if not codec.store or (current := cache.current()) is None:
            return None
        try:
            fields = json.dumps(asdict(codec), default=operator.index)  # type: ignore[call-overload]
        except TypeError:
            return None
        kind: type = type(codec)
        label = f"decoded {codec.noun}"
        with contextlib.suppress(NotImplementedError):
            label += f" ({summary})" if (summary := codec.summary(())) else ""
        identity = repr(codec), fields, _code_of(kind), codec.depends_on()
        return cls(current.shelf(label, *identity))

    @staticmethod
    def key(file: bytes | memoryview, use: int = 0) -> str:
        """`use` tells apart the ways in which one codec decodes a file."""
        return xxh3_128_hexdigest(file, use)

    def get(self, key: str) -> Decoded | None:
        """Its array is read-only."""
        if (data := self._shelf.get(key)) is None:
            return None
        end = len(data) - 4 - int.from_bytes(data.data[-4:], "little")
        shape, dtype, tag, flaw = json.loads(data[end:-4].tobytes())
        return Decoded(data[:end].view(dtype).reshape(shape), tag, flaw)

    def put(self, key: str, cell: Decoded) -> None:
        array, tag, flaw = cell
        if array.dtype.kind in "biufc":
            rest = json.dumps([array.shape, array.dtype.str, int(tag), flaw]).encode()
            data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
            self._shelf.put(key, data, rest, len(rest).to_bytes(4, "little"))

    def through(self, key: str, decode: Callable[[], Decoded]) -> Decoded:
        if (cell := self.get(key)) is None:
            self.put(key, cell := decode())
        return cell


@memoized
def _code_of(kind: type) -> str:
    """A codec whose code has changed must not get the arrays of the old one."""
    found: list[object] = [sys.modules["hfbridge"].__version__]
    for base in (base for base in kind.__mro__ if issubclass(base, Codec)):
        try:
            found += base.__qualname__, inspect.getsource(inspect.getmodule(base) or base)
        except (OSError, TypeError):  # as in a notebook
            functions = filter(inspect.isfunction, vars(base).values())
            found += base.__qualname__, *(marshal.dumps(f.__code__, 2) for f in functions)
    return cache.key_of(*found)
