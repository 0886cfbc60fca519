"""Pickling a dataset as the paths of its Arrow files, even one that is in memory."""

import io
import os
import tempfile
import weakref
from typing import Any

import datasets
import dill
import pyarrow as pa

from ..system import scratch
from ..upstream.internals import InMemoryTable, MemoryMappedTable, indices

_written: dict[int, str] = {}  # by the id of a table that is still alive


def dumps(value: Any) -> tuple[bytes, list[str], list[str]]:
    """The pickle, the files that it refers to, and those of them that were written just now."""
    file = io.BytesIO()
    pickler = _Pickler(file)
    pickler.dump(value)
    return file.getvalue(), pickler.files, pickler.new_files


class _Pickler(dill.Pickler):
    """dill, since a Python transform that was made in Julia is in no module to import."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, recurse=True)
        self.files: list[str] = []
        self.new_files: list[str] = []
        self._mappings: set[int] = set()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, datasets.Dataset):
            self._mappings.add(id(indices(value)))  # small, and new after every shuffle
        elif isinstance(value, MemoryMappedTable):
            self.files.append(value.path)
        elif isinstance(value, InMemoryTable) and id(value) not in self._mappings:
            self.files.append(self._path_of(value.table))
            return _open, (self.files[-1],)
        return NotImplemented

    def _path_of(self, table: pa.Table) -> str:
        if id(table) not in _written:
            descriptor, path = tempfile.mkstemp(".arrow", dir=scratch.folder())
            os.close(descriptor)
            with pa.ipc.new_stream(path, table.schema) as writer:
                writer.write_table(table)
            _written[id(table)] = path
            weakref.finalize(table, _written.pop, id(table))
            self.new_files.append(path)
        return _written[id(table)]


def _open(path: str) -> InMemoryTable:
    # It stays "in memory" to `datasets`, which would otherwise write caches beside the file.
    return InMemoryTable(MemoryMappedTable.from_file(path).table)
