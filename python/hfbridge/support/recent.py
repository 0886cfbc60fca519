"""A cache of things that are costly to keep."""

import weakref
from collections import deque
from collections.abc import Callable, Hashable
from typing import Generic, Self, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    """It has each value that is still in use elsewhere, and the `count` that were made last."""

    def __init__(self, count: int = 4) -> None:
        self._alive: weakref.WeakValueDictionary[Hashable, T] = weakref.WeakValueDictionary()
        self._latest: deque[T] = deque(maxlen=count)

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        if (value := self._alive.get(key)) is None:
            self._latest.append(value := self._alive.setdefault(key, make()))
        return value

    def __reduce__(self) -> tuple[type[Self], tuple[int | None]]:
        return type(self), (self._latest.maxlen,)
