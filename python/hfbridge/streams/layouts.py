"""Parquet and Arrow files as groups of rows, each of which can be fetched by itself."""

import io
import os
import struct
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..remote import hub

_WHOLE_BYTES = 1 << 27  # a larger group is decoded in batches, as one array holds only 2 GiB
_BATCH_ROWS = 1 << 12
_GAP = 1 << 14  # bytes between two wanted columns that cost less to fetch than a second request


class File(io.RawIOBase):
    """A local or a remote file, of which only the bytes that are asked for are fetched."""

    def __init__(self, path: str, size: int | None) -> None:
        self.path, self.is_remote, self._at = path, size is not None, 0
        self.size = os.path.getsize(path) if size is None else size
        self.held: dict[int, bytes] = {}  # by offset

    def between(self, start: int, stop: int) -> bytes:
        if start >= (stop := min(stop, self.size)):
            return b""
        for first, data in self.held.items():
            if first <= start and stop <= first + len(data):
                return data[start - first : stop - first]
        if self.is_remote:
            return hub.fetch(self.path, start, stop)
        with open(self.path, "rb", buffering=0) as file:
            file.seek(start)
            return file.read(stop - start)

    def read(self, size: int | None = -1) -> bytes:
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

    def group(self, file: File, number: int, columns: list[str] | None) -> pa.Table:
        raise NotImplementedError


class ParquetLayout(Layout):
    def __init__(self, file: File, guess: int) -> None:
        """`guess` is how many bytes to fetch at first. Arrow would take 64 KiB of every file."""
        tail = file.between(max(file.size - guess, 0), file.size)
        self.nbytes = size = int.from_bytes(tail[-8:-4], "little") + 8
        if tail[-4:] != b"PAR1" or size > file.size:
            raise pa.ArrowInvalid("it is not a Parquet file, or it is cut short")
        tail = file.between(file.size - size, file.size - len(tail)) + tail[-size:]
        self._metadata = metadata = pq.read_metadata(pa.BufferReader(tail))
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        self.ends = np.cumsum([group.num_rows for group in groups], dtype=np.int64)

    def group(self, file: File, number: int, columns: list[str] | None) -> pa.Table:
        if file.is_remote:
            file.held = {a: file.between(a, b) for a, b in self._spans(number, columns)}
        source = file if file.is_remote else file.path
        reader = pq.ParquetFile(source, metadata=self._metadata, pre_buffer=False)
        # A remote file is read on no thread of Arrow's: one that calls Python at exit aborts.
        threads = not file.is_remote and self._metadata.num_columns > 1
        if self._metadata.row_group(number).total_byte_size < _WHOLE_BYTES:
            return reader.read_row_group(number, columns, threads)
        return pa.Table.from_batches(reader.iter_batches(_BATCH_ROWS, [number], columns, threads))

    def _spans(self, number: int, columns: list[str] | None) -> list[list[int]]:
        group, spans = self._metadata.row_group(number), list[list[int]]()
        wanted = ("",) if columns is None else tuple(f"{name}." for name in columns)
        for chunk in map(group.column, range(group.num_columns)):
            if f"{chunk.path_in_schema}.".startswith(wanted):
                pages = chunk.dictionary_page_offset, chunk.data_page_offset
                start = min(filter(None, pages), default=0)
                if not spans or not 0 <= start - spans[-1][1] <= _GAP:
                    spans.append([start, start])
                spans[-1][1] = start + chunk.total_compressed_size
        return spans


def arrow_layout(file: File, guess: int) -> Layout:
    return ArrowFileLayout(file) if file.between(0, 6) == b"ARROW1" else ArrowStreamLayout(file)


class ArrowFileLayout(Layout):
    """The file format. Writers differ in how they begin it, so only its footer can be trusted."""

    def __init__(self, file: File) -> None:
        size = int.from_bytes(file.between(file.size - 10, file.size - 6), "little") + 10
        start = max(file.size - size, 0)
        self._footer = {start: file.between(start, file.size)}
        # Asked for one field, Arrow fetches only that and the header of each batch.
        types = self._open(file).schema.types
        reader = self._open(file, [int(np.argmax(list(map(pa.types.is_primitive, types))))])
        rows = [len(reader.get_batch(index)) for index in range(reader.num_record_batches)]
        self.ends, self.nbytes = np.cumsum(rows, dtype=np.int64), size

    def group(self, file: File, number: int, columns: list[str] | None) -> pa.Table:
        table = pa.table(self._open(file).get_batch(number))
        table.validate(full=True)
        return table

    def _open(self, file: File, fields: list[int] | None = None) -> pa.ipc.RecordBatchFileReader:
        file.held = self._footer
        options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=fields)
        # Mapping makes counting free. Rows are copied, as they may outlive the file.
        local = pa.memory_map if fields else pa.OSFile
        return pa.ipc.open_file(file if file.is_remote else local(file.path), options=options)


class ArrowStreamLayout(Layout):
    """The stream format, which has no index: this goes from each message's header to the next."""

    def __init__(self, file: File) -> None:
        self._heads: list[tuple[int, int]] = []  # the schema, and any dictionaries
        self._batches: list[tuple[int, int]] = []
        at, rows, header = 0, [], 512
        while len(data := file.between(at, at + header)) >= 8 and data[4:8] != bytes(4):
            header = 8 + int.from_bytes(data[4:8], "little")
            if data[:4] != b"\xff" * 4 or at + header > file.size:
                raise pa.ArrowInvalid("it is not an Arrow file, or it is cut short")
            count, body = _parse_message(
                (data + file.between(at + len(data), at + header))[8:header]
            )
            span = at, at + header + body
            if count is None:
                self._heads.append(span)
            else:
                self._batches.append(span)
                rows.append(count)
            at = span[1]
        self.ends, self.nbytes = np.cumsum(rows, dtype=np.int64), 100 * len(rows)
        self._head_bytes = [file.between(*span) for span in self._heads]

    def group(self, file: File, number: int, columns: list[str] | None) -> pa.Table:
        start, stop = self._batches[number]
        heads = (
            data for data, (at, _) in zip(self._head_bytes, self._heads, strict=True) if at < start
        )
        table = pa.ipc.open_stream(b"".join([*heads, file.between(start, stop)])).read_all()
        table.validate(full=True)
        return table


def _parse_message(data: bytes) -> tuple[int | None, int]:
    """From a flatbuffer `Message`: its rows, if it is a record batch, and the size of its body."""

    def number(code: str, at: int) -> int:
        return struct.unpack_from(f"<{code}", data, at)[0] if at else 0

    def field(table: int, index: int) -> int:
        fields, entry = table - number("i", table), 4 + 2 * index
        offset = (
            number("H", fields + entry) if entry < struct.unpack_from("<H", data, fields)[0] else 0
        )
        return offset and table + offset

    try:
        message = int.from_bytes(data[:4], "little")
        kind, header, body = (field(message, index) for index in (1, 2, 3))
        is_batch = number("B", kind) == 3
        rows = number("q", field(header + number("I", header), 0)) if is_batch else None
        if min(rows or 0, number("q", body)) >= 0:
            return rows, number("q", body)
    except struct.error:
        pass
    raise pa.ArrowInvalid("the header of one of its messages is damaged")
