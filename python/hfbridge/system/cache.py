"""The cache that lasts between runs: a folder that processes share, with a file for each entry.

    <folder>/hfbridge-cache/usage                    the bytes in use, under `lock`
                            partial/                 entries that are being written
                            <shelf>/label            what the shelf holds, for people
                            <shelf>/<xx>/<key>       `_MAGIC`, a checksum, and the entry's bytes

An entry is written apart and then renamed, so reading needs no lock. Its checksum also covers its
key. One that fails the check, as after a power cut, is dropped.

A full cache keeps what it has. Dropping the oldest would hit nothing in an epoch that is larger
than the cache. Only entries that no recent run has used make room.
"""

import contextlib
import logging
import os
import secrets
import shutil
import struct
import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from filelock import FileLock, Timeout
from xxhash import xxh3_64, xxh3_64_intdigest, xxh3_128_hexdigest

from ..support.arrays import Array, round_up
from ..support.checks import check_int

FOLDER, BYTES = "HFBRIDGE_CACHE_DIR", "HFBRIDGE_CACHE_BYTES"
BLOCK = 4096  # the least room that a file takes on a disk

log = logging.getLogger("hfbridge")
_MAGIC = b"hfbridg1"  # its digit is the version of the format
_HEADER = struct.Struct("<8sQ")
_USAGE = struct.Struct("<qd")  # the bytes in use, and the time before which not to count them again
_MAPPED = 1 << 17  # bytes; a smaller entry is copied sooner than it is mapped
_HOUR = 3600
_STALE = time.time() - 24 * _HOUR  # an entry that was last used before this may be dropped
_MOST_LEFT_FREE = 2 << 30
_FULL_SECONDS = 10  # before a process that found no room looks again


def use_cache(folder: str | os.PathLike[str] | None, max_bytes: int | None = None) -> None:
    """Keep fetched bytes and decoded media in `folder`, for later epochs and later runs.

    It sets `HFBRIDGE_CACHE_DIR` and `HFBRIDGE_CACHE_BYTES`, so workers use the cache too. Call it
    before loading.

    Args:
        folder: where the cache is. Processes may share it. None turns the cache off.
        max_bytes: how large it may grow. By default, to half of the room that its disk has for it.
    """
    if max_bytes is not None:
        max_bytes = check_int("max_bytes", max_bytes, 0)
    if folder is not None:
        if not os.fspath(folder):
            raise ValueError("the cache needs a folder, or None to turn it off")
        (folder := Path(folder).expanduser().absolute()).mkdir(parents=True, exist_ok=True)
    for name, value in (FOLDER, folder), (BYTES, max_bytes):
        os.environ.pop(name, None)
        if value is not None:
            os.environ[name] = str(value)


def current() -> "Cache | None":
    folder = os.environ.get(FOLDER)
    return opened(folder, os.environ.get(BYTES, "")) if folder else None


@lru_cache(16)
def opened(folder: str, max_bytes: str) -> "Cache":
    if max_bytes and not max_bytes.isdecimal():
        raise ValueError(f"{BYTES}={max_bytes!r} must be a whole number of bytes")
    return Cache(Path(folder).expanduser().absolute(), int(max_bytes) if max_bytes else None)


def key_of(*parts: object) -> str:
    return xxh3_128_hexdigest(ascii(parts).encode())


class CacheEntry(NamedTuple):
    used_at: float
    size: int  # on the disk
    path: str


class Cache:
    def __init__(self, folder: Path, max_bytes: int | None) -> None:
        self.root, self.max_bytes = folder / "hfbridge-cache", max_bytes
        self._full_until, self._has_told, self._has_swept = 0.0, False, False

    def shelf(self, label: str, *identity: object) -> "Shelf":
        return Shelf(self, label, f"{self.root}{os.sep}{key_of(label, *identity)}")

    def shelves(self) -> list["Shelf"]:
        found = []
        for folder in self.root.glob("?" * 32):
            label = "unknown"
            with contextlib.suppress(OSError):
                label = (folder / "label").read_text("utf-8", "replace")
            found.append(Shelf(self, label, str(folder)))
        return found

    def may_have_room(self) -> bool:
        return time.monotonic() >= self._full_until

    def limit(self, used: int) -> int:
        """Whatever is asked for, a tenth of the disk or 2 GiB stays free."""
        disk = shutil.disk_usage(self.root)
        room = max(disk.free - min(disk.total // 10, _MOST_LEFT_FREE), 0) + used
        return room // 2 if self.max_bytes is None else min(self.max_bytes, room)

    def clear(self, shelves: list["Shelf"]) -> None:
        with self._locked(-1):
            for shelf in shelves:
                shutil.rmtree(shelf.folder)
            self._sweep()
            (self.root / "usage").unlink(missing_ok=True)

    def add(self, shelf: "Shelf", path: str, parts: list[bytes | memoryview]) -> None:
        """A cache that cannot be written to costs time, and never a read."""
        partial = self.root / "partial" / secrets.token_hex(16)
        try:
            if not (self._has_swept and partial.parent.is_dir()):
                partial.parent.mkdir(parents=True, exist_ok=True)
                self._sweep()
            with open(partial, "wb") as file:
                size = round_up(sum(map(file.write, parts)), BLOCK)
            with self._locked(5):
                if os.path.exists(path):
                    return
                if not self._charge(size):
                    return self._refuse("it is full. `hfbridge cache --clear` makes room")
                shelf.make_folder_for(path)
                os.replace(partial, path)
        except Timeout:  # another process is counting
            self._full_until = time.monotonic() + 1
        except (OSError, NotImplementedError) as error:
            self._refuse(str(error))
        finally:
            with contextlib.suppress(OSError):
                os.unlink(partial)

    def _refuse(self, why: str) -> None:
        self._full_until = time.monotonic() + _FULL_SECONDS
        if not self._has_told:
            self._has_told = True
            log.warning("the cache in %s keeps no more: %s", self.root.parent, why)

    def _locked(self, seconds: float) -> contextlib.AbstractContextManager[object]:
        return FileLock(self.root / "lock").acquire(seconds, poll_interval=0.002)

    def _sweep(self) -> None:
        """Remove what killed processes were writing."""
        self._has_swept = True
        for entry in _entries(self.root / "partial"):
            if entry.used_at < time.time() - _HOUR:
                _drop(entry.path)

    def _charge(self, size: int) -> bool:
        """Take that much room. A kill or a dropped entry leaves the sum too high, never too low."""
        (path := self.root / "usage").touch()
        with open(path, "r+b", buffering=0) as file:
            data = file.read()
            used, due = _USAGE.unpack(data) if len(data) == _USAGE.size else (-1, 0)
            limit = self.limit(used)
            is_due = not 0 < due - time.time() < 24 * _HOUR
            if not 0 <= used <= limit or (used + size > limit and is_due):
                used, due = self._make_room(size)
                limit = self.limit(used)
            fits = used + size <= limit
            file.seek(0)
            file.write(_USAGE.pack(used + size * fits, due))
            if len(data) > _USAGE.size:
                file.truncate()
        return fits

    def _make_room(self, size: int) -> tuple[int, float]:
        """Count anew, and drop stale entries, or any that are over a limit that was lowered."""
        began = time.time()
        entries = sorted(entry for shelf in self.shelves() for entry in shelf.entries())
        limit = self.limit(used := sum(entry.size for entry in entries))
        wanted = max(size, limit // 10) if used + size > limit >= size else 0
        for entry in entries:
            if used + wanted <= limit or (used <= limit and entry.used_at >= _STALE):
                break
            _drop(entry.path)
            used -= entry.size
        # A count that finds no room is not repeated soon, as it looks at every file.
        return used, began + 100 * (time.time() - began) * (used + size > limit)


class Shelf(NamedTuple):
    """The entries of one origin, such as a repository or a way of decoding."""

    cache: Cache
    label: str
    folder: str

    def _path(self, key: str) -> str:
        return f"{self.folder}{os.sep}{key[:2]}{os.sep}{key}"

    def get(self, key: str) -> Array | None:
        """The entry's bytes, read-only."""
        try:
            status = os.stat(path := self._path(key))
            # Unlike Python's own, Arrow's mapping holds no file descriptor.
            with (pa.memory_map if status.st_size >= _MAPPED else pa.OSFile)(path) as file:
                data = np.frombuffer(file.read_buffer(), np.uint8)
        except OSError:
            return None
        data.flags.writeable = False
        body = data[_HEADER.size :]
        checksum = xxh3_64_intdigest(body.data, _seed(key))
        if data[: _HEADER.size].tobytes() != _HEADER.pack(_MAGIC, checksum):
            _drop(path)
            return None
        if status.st_mtime < time.time() - _HOUR:
            with contextlib.suppress(OSError):
                os.utime(path)
        return body

    def put(self, key: str, *parts: bytes | memoryview) -> None:
        if self.cache.may_have_room():
            checksum = xxh3_64(seed=_seed(key))
            for part in parts:
                checksum.update(part)
            header = _HEADER.pack(_MAGIC, checksum.intdigest())
            self.cache.add(self, self._path(key), [header, *parts])

    def through(self, key: str, fetch: Callable[[], bytes]) -> bytes:
        if (found := self.get(key)) is not None:
            return found.tobytes()
        self.put(key, data := fetch())
        return data

    def make_folder_for(self, path: str) -> None:
        if not os.path.isdir(folder := os.path.dirname(path)):
            os.makedirs(folder)
            Path(self.folder, "label").write_text(self.label, "utf-8", "replace")

    def entries(self) -> Iterator[CacheEntry]:
        for folder in Path(self.folder).glob("??"):
            yield from _entries(folder)


def _seed(key: str) -> int:
    return int(key[:16], 16)


def _entries(folder: Path) -> Iterator[CacheEntry]:
    with contextlib.suppress(OSError), os.scandir(folder) as files:
        for file in files:
            with contextlib.suppress(OSError):
                status = file.stat()
                yield CacheEntry(status.st_mtime, round_up(status.st_size, BLOCK), file.path)


def _drop(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)
