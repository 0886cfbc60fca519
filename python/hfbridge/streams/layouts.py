"""Parquet and Arrow files as groups of rows, each of which can be fetched by itself."""

import io
import os
import struct
import threading
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..remote.cached import Span
from ..remote.ranges import RemoteFile, joined
from ..remote.windows import WINDOW_BYTES

_WHOLE_BYTES = 1 << 27  # a larger group is decoded in batches, as one array holds only 2 GiB
_BATCH_ROWS = 1 << 12
_LONG_JUMP = 1 << 18  # bytes between two headers that cost more to fetch than another request
_DAMAGED = "the header of one of its messages is damaged"


class File(io.RawIOBase):
    """A local or a remote file, of which only the bytes that are asked for are fetched."""

    def __init__(self, path: str, remote: RemoteFile | None = None) -> None:
        self.path, self.remote, self._at = path, remote, 0
        self.size = os.path.getsize(path) if remote is None else remote.size
        self.held: dict[Span, memoryview] = {}

    def between(self, start: int, stop: int, ahead: int = 0) -> memoryview:
        """If it must fetch them, it also fetches and holds the `ahead` bytes that follow."""
        if start >= (stop := min(stop, self.size)):
            return memoryview(b"")
        for (first, end), data in self.held.items():
            if first <= start and stop <= end:
                return data[start - first : stop - first]
        if self.remote is None:
            with open(self.path, "rb", buffering=0) as file:
                file.seek(start)
                return memoryview(file.read(stop - start))
        data = memoryview(self.remote.fetch(start, stop + ahead))
        if ahead:
            self.held = {(start, start + len(data)): data}
        return data[: stop - start]

    def fetch(self, spans: list[Span]) -> Mapping[Span, memoryview]:
        return self.remote.spans(spans) if self.remote else {s: self.between(*s) for s in spans}

    def read(self, size: int | None = -1) -> memoryview:
        data = self.between(self._at, self.size if size is None or size < 0 else self._at + size)
        self._at += len(data)
        return data

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = (0, self._at, self.size)[whence] + offset
        return self._at


class Layout:
    """`ends` has the number of rows up to the end of each group."""

    ends: Any
    nbytes: int  # that it holds in memory

    def spans(self, number: int, columns: list[str] | None) -> list[Span]:
        """The bytes that `group` reads. A remote file should hold them by then."""
        raise NotImplementedError

    def group(self, file: File, number: int, columns: list[str] | None) -> pa.Table:
        raise NotImplementedError


class ParquetLayout(Layout):
    def __init__(self, file: File, guess: int) -> None:
        """`guess` is how many bytes to fetch at first. Arrow would take 64 KiB of every file."""
        read = partial(_parquet_footer, file, guess)
        footer = file.remote.part("footer", read) if file.remote else read()
        self.nbytes = len(footer)
        self._metadata = metadata = pq.read_metadata(pa.BufferReader(footer))
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        self.ends = np.cumsum([group.num_rows for group in groups], dtype=np.int64)

    def group(self, file: File, number: int, columns: list[str] | None) -> pa.Table:
        source = file if file.remote else file.path
        buffer = 0 if file.remote else 1 << 20  # with 0, a column's pages are read all at once
        reader = pq.ParquetFile(
            source, metadata=self._metadata, buffer_size=buffer, pre_buffer=False
        )
        # A remote file is read on no thread of Arrow's: one that calls Python at exit aborts.
        threads = not file.remote and self._metadata.num_columns > 1
        if self._metadata.row_group(number).total_byte_size < _WHOLE_BYTES:
            return reader.read_row_group(number, columns, threads)
        return pa.Table.from_batches(reader.iter_batches(_BATCH_ROWS, [number], columns, threads))

    def spans(self, number: int, columns: list[str] | None) -> list[Span]:
        group, spans = self._metadata.row_group(number), []
        wanted = ("",) if columns is None else tuple(f"{name}." for name in columns)
        for chunk in map(group.column, range(group.num_columns)):
            if f"{chunk.path_in_schema}.".startswith(wanted):
                pages = chunk.dictionary_page_offset, chunk.data_page_offset
                start = min(filter(None, pages), default=0)
                spans.append((start, start + chunk.total_compressed_size))
        return joined(spans)


def _parquet_footer(file: File, guess: int) -> bytes:
    tail = bytes(file.between(max(file.size - guess, 0), file.size))
    size = int.from_bytes(tail[-8:-4], "little") + 8
    if tail[-4:] != b"PAR1" or size > file.size:
        raise pa.ArrowInvalid("it is not a Parquet file, or it is cut short")
    return bytes(file.between(file.size - size, file.size - len(tail))) + tail[-size:]


class ArrowIndex(NamedTuple):
    """Where the parts of an Arrow file are. Finding that out takes a visit to each batch."""

    has_footer: bool  # whether it is in the file format, and not in that of a stream
    heads: list[Span]  # the schema or the footer, and any dictionaries
    batches: list[Span]
    rows: list[int]


class ArrowLayout(Layout):
    def __init__(self, index: ArrowIndex) -> None:
        self.index, self._heads, self._lock = index, dict[Span, bytes](), threading.Lock()
        self.ends, self.nbytes = np.cumsum(index.rows, dtype=np.int64), 100 * len(index.rows)

    def spans(self, number: int, columns: list[str] | None) -> list[Span]:
        start, stop = self.index.batches[number]
        return [(start, stop)]

    def group(self, file: File, number: int, columns: list[str] | None) -> pa.Table:
        with self._lock:
            if not self._heads:
                spans = [(start, stop) for start, stop in self.index.heads]
                self._heads = {span: bytes(data) for span, data in file.fetch(spans).items()}
        if self.index.has_footer:
            file.held |= {span: memoryview(data) for span, data in self._heads.items()}
            # Rows are copied, and not mapped, as they may outlive the file.
            source = file if file.remote else pa.OSFile(file.path)
            options = pa.ipc.IpcReadOptions(use_threads=False)
            table = pa.table(pa.ipc.open_file(source, options=options).get_batch(number))
        else:
            start, stop = self.index.batches[number]
            heads = (data for (at, _), data in sorted(self._heads.items()) if at < start)
            table = pa.ipc.open_stream(b"".join([*heads, file.between(start, stop)])).read_all()
        table.validate(full=True)
        return table


def arrow_index(file: File) -> ArrowIndex:
    has_footer = bytes(file.between(0, 6, ahead=1 << 12)) == b"ARROW1"
    heads, batches, rows = [], [], []
    for span, count in _by_footer(file) if has_footer else _by_headers(file):
        if count is None:
            heads.append(span)
        else:
            batches.append(span)
            rows.append(count)
    return ArrowIndex(has_footer, heads, batches, rows)


def _by_footer(file: File) -> Iterator[tuple[Span, int | None]]:
    """The file format. Writers differ in how they begin it, so only its footer can be trusted."""
    tail = file.between(max(file.size - (1 << 12), 0), file.size, ahead=1)
    start = file.size - 10 - int.from_bytes(tail[-10:-6], "little")
    if bytes(tail[-6:]) != b"ARROW1" or start < 0:
        raise pa.ArrowInvalid("it is not an Arrow file, or it is cut short")
    footer = _Flatbuffer(file.between(start, file.size))
    yield (start, file.size), None
    for at, header, body in footer.blocks(2):
        yield (at, at + header + body), None
    for at, header, body in (batches := footer.blocks(3)):
        data = file.between(at, at + header, _ahead(body) * (at != batches[-1][0]))
        rows, _ = _parse_message(data[8 if data[:4] == b"\xff" * 4 else 4 :])
        yield (at, at + header + body), rows or 0


def _by_headers(file: File) -> Iterator[tuple[Span, int | None]]:
    """The stream format, which has no index: this goes from each message's header to the next."""
    at, header, ahead = 0, 512, 0
    while len(data := file.between(at, at + header, ahead)) >= 8 and data[4:8] != bytes(4):
        header = 8 + int.from_bytes(data[4:8], "little")
        if data[:4] != b"\xff" * 4 or at + header > file.size:
            raise pa.ArrowInvalid("it is not an Arrow file, or it is cut short")
        whole = data if header <= len(data) else file.between(at, at + header, ahead=1 << 12)
        rows, body = _parse_message(whole[8:header])
        yield (at, at := at + header + body), rows
        ahead = 1 << 12 if rows is None else _ahead(body)


def _ahead(jump: int) -> int:
    return WINDOW_BYTES if jump < _LONG_JUMP else 0


def _parse_message(data: memoryview) -> tuple[int | None, int]:
    """From a flatbuffer `Message`: its rows, if it is a record batch, and the size of its body."""
    message = _Flatbuffer(data)
    kind, header, body = (message.field(message.root, index) for index in (1, 2, 3))
    is_batch = message.number("B", kind) == 3
    rows = message.number("q", message.field(message.follow(header), 0)) if is_batch else None
    if min(rows or 0, size := message.number("q", body)) < 0:
        raise pa.ArrowInvalid(_DAMAGED)
    return rows, size


class _Flatbuffer:
    """Its methods take and give offsets into it, of which 0 stands for a field that is absent."""

    def __init__(self, data: memoryview) -> None:
        self._data, self.root = data, int.from_bytes(data[:4], "little")

    def _unpack(self, codes: str, at: int) -> tuple[int, ...]:
        try:
            return struct.unpack_from(f"<{codes}", self._data, at)
        except struct.error:
            raise pa.ArrowInvalid(_DAMAGED) from None

    def number(self, code: str, at: int) -> int:
        return self._unpack(code, at)[0] if at else 0

    def follow(self, at: int) -> int:
        return at + self.number("I", at)

    def field(self, table: int, index: int) -> int:
        fields, entry = table - self.number("i", table), 4 + 2 * index
        offset = self.number("H", fields + entry) if entry < self._unpack("H", fields)[0] else 0
        return offset and table + offset

    def blocks(self, index: int) -> list[tuple[int, ...]]:
        """From a `Footer`: each message's offset, and the sizes of its header and its body."""
        vector = self.follow(self.field(self.root, index))
        return [self._unpack("QI4xQ", vector + 4 + 24 * n) for n in range(self.number("I", vector))]
