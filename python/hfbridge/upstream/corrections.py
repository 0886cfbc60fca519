"""What `datasets` does differently while it works for us. At other times it is left as it is.

Here, a float in a `Json` cell keeps every digit: the parser of pandas reads about 15 and writes 10.
`remote.hub` and `media.audio.cells` add corrections of their own.
"""

import contextlib
import json
import threading
from collections.abc import Iterator
from functools import partial
from operator import methodcaller
from typing import Any, TypeVar

from pandas.io.json import ujson_dumps, ujson_loads

from ..system.forks import register_at_fork
from .internals import with_json_codec

T = TypeVar("T")


class _Corrected(contextlib.ContextDecorator):
    """The corrections hold while any thread is inside. What a user has patched stays theirs."""

    def __init__(self) -> None:
        self._patches: list[tuple[object, str, object, object]] = []
        self._entries = 0
        self._new_lock()
        register_at_fork(after_in_child=self._new_lock)

    def add(self, owner: object, name: str, ours: object) -> None:
        self._patches.append((owner, name, getattr(owner, name), ours))

    def _new_lock(self) -> None:
        self._lock = threading.RLock()

    def _count(self, change: int) -> None:
        with self._lock:
            self._entries += change
            for owner, name, theirs, ours in self._patches:
                before, after = (theirs, ours) if self._entries else (ours, theirs)
                if getattr(owner, name) is before:
                    setattr(owner, name, after)

    def __enter__(self) -> None:
        self._count(1)

    def __exit__(self, *error: object) -> None:
        self._count(-1)

    def each(self, items: Iterator[T]) -> Iterator[T]:
        """Each item is made with the corrections, and used without."""
        while True:
            with self:
                item = next(items, items)
            if item is items:
                return
            yield item  # type: ignore[misc]


def _dumps(value: object, **options: Any) -> str:
    if not options:
        with contextlib.suppress(AttributeError, TypeError, ValueError):
            return json.dumps(value, separators=(",", ":"), default=methodcaller("tolist"))
    return ujson_dumps(value, **options)


corrected = _Corrected()
corrected.add(*with_json_codec(_dumps, partial(ujson_loads, precise_float=True)))
