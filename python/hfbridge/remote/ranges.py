"""Reading parts of a file on the Hub, in few requests. Every format is read through here."""

from collections.abc import Sequence
from typing import Any

from fsspec.spec import AbstractBufferedFile
from huggingface_hub import HfFileSystem

from ..system import abandoning
from ..upstream.corrections import corrected
from ..upstream.internals import with_retry_pause
from .hub import Access, HubFile, on_hub
from .retries import may_pass

Span = tuple[int, int]  # of bytes: the first, and the one after the last

# Gaps that cost less to fetch than another request: always, and where there would be many.
_NARROW_GAP, _WIDE_GAP = 1 << 14, 1 << 20
_FEW_REQUESTS = 4


class RemoteFile:
    """The Hub counts a request, but the server that it redirects to does not. So we go on there."""

    def __init__(self, file: HubFile) -> None:
        self.file, self.size = file, file.listed().size
        self._address: str | None = None

    def fetch(self, start: int, stop: int) -> bytes:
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
        found: dict[Span, memoryview] = {}
        if len(requests := joined(wanted, _NARROW_GAP)) > _FEW_REQUESTS:
            requests = joined(wanted, _WIDE_GAP)
        for start, stop in requests:
            data = memoryview(self.fetch(start, stop))
            found |= {(a, b): data[a - start : b - start] for a, b in wanted if start <= a <= stop}
        return found


def whole(file: HubFile) -> bytes:
    return file.request({}).content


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


class _Opened(AbstractBufferedFile):
    """What `datasets` gets when it opens a file for us."""

    def __init__(self, files: HfFileSystem, path: str, remote: RemoteFile) -> None:
        self._remote, self._failure = remote, None
        super().__init__(files, path, size=remote.size)

    def _fetch_range(self, start: int, end: int) -> bytes:
        # A failure lasts, or the reader of Arrow would try another format and blame the file.
        if self._failure is None:
            try:
                return self._remote.fetch(start, end)
            except Exception as error:
                self._failure = error  # type: ignore[assignment]
        assert self._failure is not None
        if may_pass(self._failure):  # as itself, `datasets` would repeat all of our tries
            raise ConnectionError(f"{self.path}: {self._failure}") from self._failure
        raise self._failure


def _open(
    files: HfFileSystem, path: str, mode: str = "rb", revision: str | None = None, **options: Any
) -> AbstractBufferedFile:
    file = on_hub(f"hf://{path}", Access(files.endpoint, files.token))
    if file is None or mode != "rb" or revision is not None:
        return _their_open(files, path, mode, revision=revision, **options)
    return _Opened(files, path, RemoteFile(file))


_their_open = HfFileSystem._open
corrected.add(HfFileSystem, "_open", _open)
corrected.add(*with_retry_pause(abandoning.pause))
