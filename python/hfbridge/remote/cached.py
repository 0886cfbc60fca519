"""Fetched bytes in the cache. A file is known by its content's hash, its commit or its ETag."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from fsspec.asyn import AsyncFileSystem
from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

from ..system import abandoning, cache
from ..upstream.corrections import corrected

Span = tuple[int, int]  # of bytes: the first, and the one after the last
Fetch = Callable[[int, int], bytes]
Spans = Callable[[Sequence[Span]], Mapping[Span, memoryview]]

_BLOCK_BYTES = 1 << 20


class CachedFile(NamedTuple):
    """One version of a remote file."""

    shelf: cache.Shelf
    identity: tuple[object, ...]

    def part(self, name: str, fetch: Callable[[], bytes]) -> bytes:
        return self.shelf.through(cache.key_of(*self.identity, name), fetch)

    def spans(self, wanted: Sequence[Span], fetch: Spans) -> dict[Span, memoryview]:
        keys = {span: cache.key_of(*self.identity, *map(int, span)) for span in wanted}
        held = ((span, self.shelf.get(key)) for span, key in keys.items())
        found = {span: data.data for span, data in held if data is not None}
        if missing := [span for span in keys if span not in found]:
            found |= fetch(missing)
            for span in missing:
                self.shelf.put(keys[span], found[span])
        return found


class Blocks:
    """For a reader that may ask for any range. The cache gets the same blocks whatever it asks."""

    def __init__(self, file: CachedFile, size: int, fetch: Fetch) -> None:
        self._file, self._size, self._fetch = file, size, fetch
        self._last: dict[Span, memoryview] = {}  # the next range probably begins in it

    def __call__(self, start: int, stop: int) -> bytes:
        if start >= (stop := min(stop, self._size)):
            return b""
        firsts = range(start - start % _BLOCK_BYTES, stop, _BLOCK_BYTES)
        blocks = [(first, min(first + _BLOCK_BYTES, self._size)) for first in firsts]
        last = self._last
        found = last | self._file.spans([b for b in blocks if b not in last], self._fetch_blocks)
        self._last = {blocks[-1]: found[blocks[-1]]}
        return b"".join(found[a, b][max(start - a, 0) : stop - a] for a, b in blocks)

    def _fetch_blocks(self, blocks: Sequence[Span]) -> dict[Span, memoryview]:
        start, stop = blocks[0][0], blocks[-1][1]
        if len(data := memoryview(self._fetch(start, stop))) != stop - start:
            raise OSError(f"a file of {self._file.shelf.label} has changed since it was opened")
        return {(a, b): data[a - start : b - start] for a, b in blocks}


class Buffered(AbstractBufferedFile):
    """What `datasets` gets when it opens a file for us."""

    def __init__(self, files: AbstractFileSystem, path: str, size: int, fetch: Fetch) -> None:
        self._fetch_range = fetch
        super().__init__(files, path, size=size)


def by_etag(files: AbstractFileSystem, path: str) -> CachedFile | None:
    """A file of the web or of a bucket. None without a cache, or if its server gives no ETag."""
    if (current := cache.current()) is None:
        return None
    told: Mapping[str, Any] = {}
    with contextlib.suppress(Exception):  # reading it will tell what is wrong
        told = abandoning.blocking(lambda: files.info(path))
    etag = told.get("ETag") or told.get("etag")
    if not etag or str(etag).startswith("W/"):  # a weak one does not vouch for the bytes
        return None
    url = files.unstrip_protocol(path)
    place = urlsplit(url)
    origin = f"{place.scheme}://{place.netloc.rpartition('@')[2]}"
    return CachedFile(current.shelf(f"fetched from {origin}"), (url, etag, told.get("size")))


def _open(files: AbstractFileSystem, path: str, *args: Any, **options: Any) -> Any:
    opened = _their_open(files, path, *args, **options)
    is_remote = isinstance(files, AsyncFileSystem) and isinstance(opened, AbstractBufferedFile)
    if is_remote and opened.mode == "rb" and opened.size and (file := by_etag(files, path)):
        return Buffered(files, path, opened.size, Blocks(file, opened.size, opened._fetch_range))
    return opened


_their_open = AbstractFileSystem.open
corrected.add(AbstractFileSystem, "open", _open)
