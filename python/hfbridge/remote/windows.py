"""Fetching neighbouring groups of rows together, so that requests follow bytes and not groups."""

import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat

from ..system import abandoning
from .cached import Span
from .ranges import RemoteFile

WINDOW_BYTES = 1 << 23
_MANY_GROUPS = 8
_OPEN_FILES = 8  # whose last window is kept for the read that follows


class FetchWindow:
    """Some groups of one file, with the spans of each. The first to be taken fetches them all."""

    def __init__(self, remote: RemoteFile, groups: dict[int, list[Span]]) -> None:
        self.groups, self._remote = groups, remote
        self.following: FetchWindow | None = None
        self._lock = threading.Lock()
        self._held: dict[int, dict[Span, memoryview]] | None = None

    def _fetch(self) -> dict[int, dict[Span, memoryview]]:
        with self._lock:
            if self._held is None:
                data = self._remote.spans([s for spans in self.groups.values() for s in spans])
                self._held = {n: {s: data[s] for s in spans} for n, spans in self.groups.items()}
            return self._held

    def take(self, group: int) -> dict[Span, memoryview]:
        held = (left := self._fetch()).pop(group, None)
        # A loader looks only a few groups ahead, which would not hide the next window's fetch.
        is_halfway = len(self.groups) >= _MANY_GROUPS and len(left) == len(self.groups) // 2
        if is_halfway and self.following is not None and abandoning.works_ahead():
            abandoning.start(self.following._fetch)
        return self._remote.spans(self.groups[group]) if held is None else held


class FetchWindows:
    """A file may be read in several consecutive ranges, which then share a window."""

    def __init__(self) -> None:
        self._latest: dict[RemoteFile, FetchWindow] = {}

    def over(
        self, remote: RemoteFile | None, groups: Sequence[int], spans: Callable[[int], list[Span]]
    ) -> Iterator[FetchWindow | None]:
        """The window of each of these groups. A local file has none."""
        if remote is None:
            yield from repeat(None)
            return
        window = self._latest.get(remote)
        for at, group in enumerate(groups):
            if window is not None and group not in window.groups:
                window = window.following
            if window is None or group not in window.groups:
                window = _window(remote, groups[at:], spans)
            if window.following is None and (last := max(window.groups)) < groups[-1]:
                window.following = _window(remote, [n for n in groups if n > last], spans)
            others = [each for each in self._latest.items() if each[0] is not remote]
            own = [(remote, window)] * (group < groups[-1])
            self._latest = dict(others[-_OPEN_FILES:] + own)
            yield window


def _window(
    remote: RemoteFile, groups: Sequence[int], spans: Callable[[int], list[Span]]
) -> FetchWindow:
    """Of the first of these groups."""
    taken: dict[int, list[Span]] = {}
    edges: list[int] = []
    for group in groups:
        own = spans(group)
        edges = edges[:1] + [edge for span in own for edge in span]
        if taken and edges and edges[-1] - edges[0] > WINDOW_BYTES:
            break
        taken[group] = own
    return FetchWindow(remote, taken)
