"""Pickling a dataset as the paths of its Arrow files, even one that is in memory."""

import io
import os
import tempfile
import weakref

import datasets
import dill
import pyarrow as pa

from ..pickling import Pickled, makes, rebuild
from ..system import scratch
from ..upstream.internals import InMemoryTable, MemoryMappedTable, indices

_written: dict[int, str] = {}  # by the id of a table that is still alive


def dumps(value: object, lasting: bool = False) -> tuple[bytes, list[str], list[str]]:
    """The pickle, the files that it refers to, and those of them that were written just now.

    A `lasting` pickle refers to no file that goes with this process, and holds those rows itself.
    """
    file = io.BytesIO()
    pickler = _Pickler(file, lasting)
    pickler.dump(value)
    return file.getvalue(), pickler.files, pickler.new_files


class _Pickler(dill.Pickler):
    """It uses dill, since a Python function that Julia defined has no module to be found in."""

    def __init__(self, file: io.BytesIO, lasting: bool) -> None:
        super().__init__(file, recurse=True)
        self._lasting = lasting
        self.files: list[str] = []
        self.new_files: list[str] = []
        self._mappings: set[int] = set()

    def reducer_override(self, value: object) -> object:
        if isinstance(value, datasets.Dataset):
            self._mappings.add(id(indices(value)))  # by value: small, and new with every shuffle
        elif self._lasting and isinstance(value, Pickled):
            match value.__reduce__():
                case make, ("dataset", list(paths)), state:  # it looks for these when it opens
                    return make, ("dataset", [p for p in paths if not _is_scratch(p)]), state
        elif isinstance(value, MemoryMappedTable):
            if self._lasting and _is_scratch(value.path):
                return InMemoryTable, (value.table,)
            self.files.append(value.path)
        elif isinstance(value, InMemoryTable) and not (
            self._lasting or id(value) in self._mappings
        ):
            self.files.append(self._path_of(value.table))
            return rebuild, ("table in memory", self.files[-1])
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


def _is_scratch(path: str) -> bool:
    return os.path.dirname(path) == str(scratch.folder())


@makes("table in memory")
def _open(path: str) -> InMemoryTable:
    # It stays "in memory" to `datasets`, which would otherwise write caches beside the file.
    return InMemoryTable(MemoryMappedTable.from_file(path).table)
