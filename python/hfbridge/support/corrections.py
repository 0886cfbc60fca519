"""What `datasets` does differently while it works for us. At other times it is left as it is.

- A float in a `Json` cell keeps every digit. Its own parser, that of pandas, reads about 15 and
  writes 10.
- Where torchcodec is missing, `Audio` goes through soundfile. It would refuse even to store a path.
- A request to the Hub carries the token of its own repository.
"""

import contextlib
import importlib
import json
import threading
from collections.abc import Iterator
from functools import cache, partial
from operator import methodcaller
from typing import Any

import datasets
from pandas.io.json import ujson_dumps, ujson_loads

from . import audio, remote
from .datasets_internals import with_json_codec, with_token_choice
from .files import read_file
from .forks import register_at_fork
from .terminal import one_line

_their_encode, _their_decode = datasets.Audio.encode_example, datasets.Audio.decode_example


def _dumps(value: Any, **options: Any) -> str:
    if not options:
        with contextlib.suppress(AttributeError, TypeError, ValueError):
            return json.dumps(value, separators=(",", ":"), default=methodcaller("tolist"))
    return ujson_dumps(value, **options)


@cache
def _has_torchcodec() -> bool:
    try:
        importlib.import_module("torchcodec.decoders")
    except (ImportError, OSError, RuntimeError):  # the last two where FFmpeg is missing
        return False
    return True


def _encode(feature: Any, value: Any) -> Any:
    return (_their_encode if _has_torchcodec() else audio.encode)(feature, value)


def _decode(feature: Any, value: Any, token_per_repo_id: Any = None) -> Any:
    if _has_torchcodec():
        return _their_decode(feature, value, token_per_repo_id)
    if not isinstance(value, dict) or value.get("array") is not None:  # an earlier stage has
        return value
    path, data = value.get("path"), value.get("bytes")
    data = read_file(path if data is None else data)
    try:
        return audio.Clip(
            audio.decode(data, feature.sampling_rate, feature.num_channels), value, feature
        )
    except RuntimeError as error:
        name = f" {one_line(path)}" if path else ""
        reason = getattr(error, "error_string", error)
        raise ValueError(f"the audio{name} cannot be decoded: {reason}") from error


def _own_token(path: str, given: Any) -> Any:
    file = remote.on_hub(path)
    return remote.tokens.get(file.repo, given) if file else given


class _Corrected(contextlib.ContextDecorator):
    """The patches hold while any thread is inside."""

    def __init__(self, patches: list[tuple[Any, str, Any]]) -> None:
        self._patches, self._entries = patches, 0
        self._originals = [(owner, name, getattr(owner, name)) for owner, name, _ in patches]
        self._new_lock()
        register_at_fork(after_in_child=self._new_lock)

    def _new_lock(self) -> None:
        self._lock = threading.RLock()

    def _count(self, change: int) -> None:
        with self._lock:
            self._entries += change
            for patch in self._patches if self._entries else self._originals:
                setattr(*patch)

    def __enter__(self) -> None:
        self._count(1)

    def __exit__(self, *error: object) -> None:
        self._count(-1)

    def each(self, items: Iterator[Any]) -> Iterator[Any]:
        """Each item is made with the corrections, and used without."""
        while True:
            with self:
                item = next(items, items)
            if item is items:
                return
            yield item


corrected = _Corrected(
    [
        with_json_codec(_dumps, partial(ujson_loads, precise_float=True)),
        with_token_choice(_own_token),
        (datasets.Audio, "encode_example", _encode),
        (datasets.Audio, "decode_example", _decode),
    ]
)
