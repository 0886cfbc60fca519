"""Opening what a `struct<bytes, path>` cell holds."""

import io
from typing import Any

import datasets

from .datasets_internals import is_local_path, xopen


def open_file(source: bytes | str | None, token: str | bool | None = None) -> Any:
    if source is None:
        raise ValueError("it has neither bytes nor a path")
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if is_local_path(source):
        return open(source, "rb", buffering=2048)  # a header is mostly within that
    return xopen(source, "rb", download_config=datasets.DownloadConfig(token=token))


def read_file(source: bytes | str | None, token: str | bool | None = None) -> bytes:
    with open_file(source, token) as file:
        return file.read()
