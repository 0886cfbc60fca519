"""Opening what a `struct<bytes, path>` cell holds."""

import gzip
import io
from functools import partial
from typing import IO, TypeGuard
from urllib.parse import urlsplit

import fsspec
from huggingface_hub import constants

from ..upstream.corrections import corrected
from ..upstream.internals import is_local_path, xopen
from . import hub, ranges
from .cached import by_etag
from .retries import blame_service, retried


def open_file(source: bytes | str | None) -> IO[bytes]:
    if source is None:
        raise ValueError("it has neither bytes nor a path")
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if is_local_path(source):
        return open(source, "rb", buffering=2048)  # a header is mostly within that
    return io.BytesIO(_download(source)) if is_remote(source) else xopen(source, "rb")


def read_file(source: bytes | str | None) -> bytes:
    with open_file(source) as file:
        return file.read()


def is_remote(source: bytes | str | None) -> TypeGuard[str]:
    return (
        isinstance(source, str)
        and "://" in source
        and "://" in source.split("::")[-1].removeprefix("file://")
    )


def _download(path: str) -> bytes:
    """The whole file. Unless it lies in an archive, that takes one request."""
    if "::" not in path and (file := hub.on_hub(path)):
        return ranges.whole(file)
    if "::" not in path and path.startswith(("http://", "https://")):
        return _from_web(path)
    try:
        with corrected, xopen(path, "rb") as opened:
            return opened.read()
    except Exception as error:
        if not _concerns_one_file(error, "::" in path):
            blame_service(error)
        raise


def _from_web(url: str) -> bytes:
    from aiohttp import ClientTimeout  # it is slow to import

    seconds = constants.HF_HUB_DOWNLOAD_TIMEOUT
    client = {"trust_env": True, "timeout": ClientTimeout(sock_connect=seconds, sock_read=seconds)}
    is_quoted = url.isascii() and " " not in url  # quoting it anew would break a signature
    web = fsspec.filesystem("http", client_kwargs=client, encoded=is_quoted)
    fetch = partial(retried, urlsplit(url).netloc.rpartition("@")[2], lambda: web.cat_file(url))
    try:
        return cached.part("whole", fetch) if (cached := by_etag(web, url)) else fetch()
    except FileNotFoundError as error:
        raise FileNotFoundError(f"there is no file at {url}") from error


def _concerns_one_file(error: Exception, in_archive: bool) -> bool:
    """Each kind of bucket has errors of its own, so all others are taken to be the bucket's."""
    if isinstance(error, FileNotFoundError):
        return "bucket does not exist" not in str(error)  # the words of S3 and of Google's
    if isinstance(error, IsADirectoryError | ValueError | gzip.BadGzipFile):
        return True
    return in_archive and not isinstance(error, OSError)
