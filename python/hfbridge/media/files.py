"""Cells that hold a file, as `struct<bytes, path>`: the storage of images and audio."""

import io
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa

from ..arrow.base import Reader
from ..arrow.bits import VALIDITY, Bits
from ..arrow.nullable import Nullable
from ..arrow.structs import Structs
from ..arrow.text import Text
from ..remote.downloads import Downloads
from ..remote.files import is_remote, open_file, read_file
from ..support.arrays import Ints
from ..support.cached import cached_property


class Files(Structs):
    """As a reader it gives `{"bytes", "path"}`, which is a feature with `decode=False`."""

    def __init__(self, arrays: Sequence[pa.Array], kind: pa.DataType) -> None:
        def field(name: str) -> tuple[Bits, Text]:
            values = [array.field(name) for array in arrays]
            return Bits(values, VALIDITY), Text(values, kind.field(name).type)

        self.embedded, self.data = field("bytes")
        named, names = field("path")
        self.paths: Reader = Nullable(named, names)
        self.damaged = np.union1d(self.data.bounds.damaged, names.bounds.damaged)
        self.arrays, self.has_paths = arrays, any(a.field("bytes").null_count for a in arrays)
        self._downloads = Downloads()
        super().__init__({"bytes": Nullable(self.embedded, self.data), "path": self.paths})

    @cached_property
    def has_urls(self) -> bool:
        """By the first file of each chunk, as the files of a chunk come from one place."""
        if not self.has_paths or len(self.damaged):
            return False
        named = (
            a.field("path").filter(a.field("bytes").is_null()).drop_null() for a in self.arrays
        )
        return any(is_remote(paths[0].as_py()) for paths in named if len(paths))

    def expect(self, positions: Ints) -> None:
        if self.has_urls:
            self._downloads.expect(self._urls(self._sources(positions)))

    def sources(self, positions: Ints) -> list[bytes | str | None]:
        """Each row's bytes, or else its path, for `read` or `open`. Downloads start at once."""
        sources = self._sources(positions)
        if self.has_urls:
            self._downloads.start(self._urls(sources))
        return sources

    def views(self, positions: Ints) -> list[memoryview | bytes | str | None]:
        """`sources`, for `open_once`, but embedded files stay where they are."""
        if not self.embedded.take(positions).all():
            return list(self.sources(positions))
        return list(self.data.span.slices(*self.data.bounds(positions)))

    def open_once(self, source: memoryview | bytes | str | None) -> IO[bytes]:
        """For reading any part of it. A download is not kept."""
        if isinstance(source, memoryview):
            return io.BufferedReader(_Memory(source))
        return open_file(self._downloads.read(source) if is_remote(source) else source)

    def _urls(self, sources: list[Any]) -> list[str]:
        return list(filter(is_remote, sources))

    def read(self, source: bytes | str | None) -> bytes:
        return self._downloads.read(source) if is_remote(source) else read_file(source)

    def downloaded(self, positions: Ints) -> pa.Array:
        """These cells, each with the bytes of its file."""
        files = zip(self.sources(positions), self.paths.cells(positions), strict=True)
        cells = [{"bytes": self.read(source), "path": path} for source, path in files]
        return pa.array(cells, self.arrays[0].type)

    def open(self, source: bytes | str | None) -> IO[bytes]:
        """For its header."""
        return open_file(self._downloads.read(source, keep=True) if is_remote(source) else source)

    def _sources(self, positions: Ints) -> list[bytes | str | None]:
        embedded = self.embedded.take(positions)
        if embedded.all():
            return self.data.take(positions)
        cells = self.take(positions)
        return [cell["path"] if cell["bytes"] is None else cell["bytes"] for cell in cells]


class _Memory(io.RawIOBase):
    """A file over memory, which `BytesIO` would copy whole."""

    def __init__(self, data: memoryview) -> None:
        self._data, self._at = data, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = max(offset + (0, self._at, len(self._data))[whence], 0)
        return self._at

    def readinto(self, room: Any) -> int:
        part = self._data[self._at : self._at + len(room)]
        room[: len(part)], self._at = part, self._at + len(part)
        return len(part)

    def readall(self) -> bytes:
        rest, self._at = bytes(self._data[self._at :]), max(self._at, len(self._data))
        return rest
