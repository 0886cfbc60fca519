"""Opening what a `struct<bytes, path>` cell holds."""

import io
from typing import IO, TypeGuard

import datasets

from ..upstream.internals import is_local_path, xopen
from . import hub


def open_file(source: bytes | str | None) -> IO[bytes]:
    if source is None:
        raise ValueError("it has neither bytes nor a path")
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if is_local_path(source):
        return open(source, "rb", buffering=2048)  # a header is mostly within that
    if hub.is_fetched_here(source):
        return io.BytesIO(hub.fetch(source))
    archive = hub.on_hub(source.split("::")[-1])
    token = archive and hub.tokens.get(archive.repo)
    return xopen(source, "rb", download_config=datasets.DownloadConfig(token=token))


def read_file(source: bytes | str | None) -> bytes:
    with open_file(source) as file:
        return file.read()


def is_remote(source: bytes | str | None) -> TypeGuard[str]:
    return (
        isinstance(source, str)
        and "://" in source
        and "://" in source.split("::")[-1].removeprefix("file://")
    )
