"""Where the stores of one Arrow column live, and how relatives and workers find them."""

import contextlib
import hashlib
import json
import math
import os
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..support import scratch
from .store import Store, budget

_by_buffers: weakref.WeakValueDictionary[Hashable, "ImageCacheDir"] = weakref.WeakValueDictionary()


class ImageCacheDir:
    """A folder that lasts while the process that made it has a dataset over the column.

    It exists before the first read, so that what a short-lived worker decodes outlives the worker.
    """

    def __init__(self, path: Path, column: pa.ChunkedArray) -> None:
        self.path = path
        self._column = column  # while it is held, its addresses can mean nothing else
        self._stores: dict[str, Store | None] = {}

    def store(
        self, key: str, rows: int, shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> Store | None:
        """The store for `key`, or None if there is no room for one."""
        if key not in self._stores:
            store = None
            with contextlib.suppress(OSError):
                limit = budget(self.path)
                if rows and 0 < math.prod(shape) * dtype.itemsize <= limit:
                    store = Store(self._file(key, ".pixels"), rows, shape, dtype, limit)
            self._stores.setdefault(key, store)
        return self._stores[key]

    def recall(self, key: str, compute: Callable[[], Any]) -> Any:
        """A JSON value that some process has computed before, or else `compute()`."""
        note = self._file(key, ".json")
        with contextlib.suppress(OSError, ValueError):
            return json.loads(note.read_text())
        value = compute()
        with contextlib.suppress(OSError):
            note.write_text(json.dumps(value))
        return value

    def _file(self, key: str, suffix: str) -> Path:
        return self.path / (hashlib.sha1(key.encode(), usedforsecurity=False).hexdigest() + suffix)


def cache_dir_for(column: pa.ChunkedArray, inherited: Path | None = None) -> ImageCacheDir | None:
    """The column's cache_dir: this process's own, else one named by a parent, else a new one.

    Columns are told apart by their buffers. Fingerprints record history, not content.
    """
    key = tuple(map(_identity, column.chunks))
    if (cache_dir := _by_buffers.get(key)) is None:
        if inherited is not None and inherited.is_dir():
            cache_dir = ImageCacheDir(inherited, column)
        else:
            try:
                cache_dir = ImageCacheDir(Path(tempfile.mkdtemp(dir=scratch.folder())), column)
            except OSError as error:
                message = f"images will be decoded on every read, for want of a folder: {error}"
                warnings.warn(f"{message}; HFBRIDGE_SCRATCH_DIR chooses one", stacklevel=2)
                return None
            weakref.finalize(cache_dir, _remove, cache_dir.path, os.getpid())
        _by_buffers[key] = cache_dir
    return cache_dir


def _identity(array: pa.Array) -> Hashable:
    """Slices of one array share its buffers, and each level of nesting has its own offset."""
    kind, children = array.type, []
    if pa.types.is_struct(kind):
        children = [array.field(index) for index in range(kind.num_fields)]
    elif pa.types.is_nested(kind):
        children = [array.values]
    addresses = [buffer.address for buffer in array.buffers() if buffer is not None]
    return array.offset, len(array), *addresses, *map(_identity, children)


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)
