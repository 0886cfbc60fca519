"""Reading parts of a file on the Hub, in few requests. Every format is read through here."""

from collections.abc import Callable, Sequence
from typing import Any

from fsspec.spec import AbstractBufferedFile
from huggingface_hub import HfFileSystem

from ..system import abandoning, cache
from ..upstream.corrections import corrected
from ..upstream.internals import with_retry_pause
from .cached import Blocks, Buffered, CachedFile, Span
from .hub import Access, HubFile, on_hub
from .retries import may_pass

# Gaps that cost less to fetch than another request: always, and where there would be many.
_NARROW_GAP, _WIDE_GAP = 1 << 14, 1 << 20
_FEW_REQUESTS = 4


class RemoteFile:
    """The Hub counts a request, but the server that it redirects to does not. So we go on there."""

    def __init__(self, file: HubFile) -> None:
        self.file = file.at_commit() if cache.current() else file
        self.size, self._blob = self.file.listed()
        self._address: str | None = None

    @property
    def cached(self) -> CachedFile | None:
        return _cached(self.file, self.size, self._blob)

    def part(self, name: str, fetch: Callable[[], bytes]) -> bytes:
        """Bytes that take some fetching to find, such as a footer. The cache knows them by name."""
        return cached.part(name, fetch) if (cached := self.cached) else fetch()

    def fetch(self, start: int, stop: int) -> bytes:
        """Past the cache."""
        if start >= (stop := min(stop, self.size)):
            return b""
        reply = self.file.request({"Range": f"bytes={start}-{stop - 1}"}, self._address)
        if reply.history:
            self._address = str(reply.url)
        data = reply.content if reply.status_code == 206 else reply.content[start:stop]
        size = reply.headers.get("Content-Range", "").partition("/")[2]
        if len(data) != stop - start or (size.isdigit() and int(size) != self.size):
            raise OSError(f"{self.file.url} has changed since it was loaded")
        return data

    def spans(self, wanted: Sequence[Span]) -> dict[Span, memoryview]:
        """The bytes of each. Those that lie close together come in one request."""
        return cached.spans(wanted, self._spans) if (cached := self.cached) else self._spans(wanted)

    def _spans(self, wanted: Sequence[Span]) -> dict[Span, memoryview]:
        found: dict[Span, memoryview] = {}
        if len(requests := joined(wanted, _NARROW_GAP)) > _FEW_REQUESTS:
            requests = joined(wanted, _WIDE_GAP)
        for start, stop in requests:
            data = memoryview(self.fetch(start, stop))
            found |= {(a, b): data[a - start : b - start] for a, b in wanted if start <= a <= stop}
        return found


def whole(file: HubFile) -> bytes:
    """By its commit, as its hash would take a listing of its folder."""
    file = file.at_commit() if cache.current() else file
    fetch = lambda: file.request({}).content  # noqa: E731
    return cached.part("whole", fetch) if (cached := _cached(file, file.revision)) else fetch()


def _cached(file: HubFile, *version: object) -> CachedFile | None:
    if not file.is_at_commit or (current := cache.current()) is None:
        return None
    shelf = current.shelf(f"fetched from {file.repo}", file.access.endpoint)
    return CachedFile(shelf, (file.path, *version))


def joined(spans: Sequence[Span], gap: int = _NARROW_GAP) -> list[Span]:
    """
    >>> joined([(0, 4), (20, 30), (6, 9)], gap=2)
    [(0, 9), (20, 30)]
    """
    found: list[Span] = []
    for start, stop in sorted(spans):
        if found and start - found[-1][1] <= gap:
            start, before = found.pop()
            stop = max(stop, before)
        found.append((start, stop))
    return found


class _Reading:
    """The ranges of a file that `datasets` has opened."""

    def __init__(self, remote: RemoteFile) -> None:
        self._url, cached = remote.file.url, remote.cached
        self._fetch = Blocks(cached, remote.size, remote.fetch) if cached else remote.fetch
        self._failure: Exception | None = None

    def __call__(self, start: int, stop: int) -> bytes:
        # A failure lasts, or the reader of Arrow would try another format and blame the file.
        if self._failure is None:
            try:
                return self._fetch(start, stop)
            except Exception as error:
                self._failure = error
        if may_pass(self._failure):  # as itself, `datasets` would repeat all of our tries
            raise ConnectionError(f"{self._url}: {self._failure}") from self._failure
        raise self._failure


def _open(
    files: HfFileSystem, path: str, mode: str = "rb", revision: str | None = None, **options: Any
) -> AbstractBufferedFile:
    file = on_hub(f"hf://{path}", Access(files.endpoint, files.token))
    if file is None or mode != "rb" or revision is not None:
        return _their_open(files, path, mode, revision=revision, **options)
    remote = RemoteFile(file)
    return Buffered(files, path, remote.size, _Reading(remote))


_their_open = HfFileSystem._open
corrected.add(HfFileSystem, "_open", _open)
corrected.add(*with_retry_pause(abandoning.pause))
