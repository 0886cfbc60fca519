"""A number for each file in a column, on which all subsets of a dataset and all processes agree.

A *collection* is the cells of a column as it was first seen. Slicing, selecting and shuffling keep
the Arrow buffers, so a later column whose buffers are all in a collection joins it. Its name comes
from the identity of its Arrow files, or from its bytes if it is in memory: another rank that loads
the same data gets the same name, and changed data gets another. The name is that of a scratch
folder, which holds the collection's stores.
"""

import contextlib
import secrets
import warnings
import weakref
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from xxhash import xxh3_128

from ..arrow.opened import Identity
from ..support.arrays import Ints
from ..support.recent import Recent
from ..system import scratch
from .store import Store

_by_buffers: weakref.WeakValueDictionary[Hashable, "Collection"] = weakref.WeakValueDictionary()

# A chunk of a column, with the size of the file that it is mapped from and that file's identity.
MappedChunk = tuple[pa.Array, tuple[int, Identity] | None]


class Numbering(NamedTuple):
    """What a worker needs to join its parent's collection, though it may have only a part."""

    name: str
    firsts: Mapping[bytes, int]  # the number of the first cell of each array, by its digest
    total: int
    load: str  # tells this load from others, after which its files may have changed


class Collection:
    def __init__(self, arrays: Sequence[MappedChunk], inherited: Numbering | None) -> None:
        # While the arrays are held, their addresses can mean nothing else.
        self._arrays = {_addresses(array): (array, file) for array, file in arrays}
        digests = {key: _digest(*each) for key, each in self._arrays.items()}
        if inherited is None or not inherited.firsts.keys() >= set(digests.values()):
            sizes = {digests[key]: _capacity(array) for key, (array, _) in self._arrays.items()}
            starts = np.cumsum([0, *sizes.values()]).tolist()
            name = "images-" + xxh3_128(b"2" + b"".join(sizes)).hexdigest()  # 2: the files' format
            firsts = dict(zip(sizes, starts, strict=False))
            inherited = Numbering(name, firsts, starts[-1], secrets.token_hex(4))
        self.numbering = inherited
        self._firsts = {key: inherited.firsts[digest] for key, digest in digests.items()}
        self.opened: dict[Hashable, Any] = {}  # tables that last as long as it does
        self.stores = Recent[Store]()
        self._claim: scratch.Claim | None = None
        self.folder()  # at once, so that what a short-lived worker decodes outlives the worker
        _by_buffers.update(dict.fromkeys(self._firsts, self))

    def folder(self) -> Path | None:
        """It is made again if it has been deleted."""
        if not scratch.CAN_SHARE:
            return None
        if self._claim is None or not self._claim.is_there():
            try:
                self._claim = scratch.Claim(self.numbering.name)
            except OSError as error:
                message = f"files will be decoded on every read, for want of a folder: {error}"
                warnings.warn(f"{message}; HFBRIDGE_SCRATCH_DIR chooses one", stacklevel=2)
                return None
        return self._claim.path

    def first_numbers(self, arrays: Sequence[pa.Array]) -> Ints | None:
        """The number of the first cell of each, if all are in this collection."""
        with contextlib.suppress(KeyError):
            return np.array(
                [self._firsts[_addresses(a)] + a.field("bytes").offset for a in arrays] or [0]
            )
        return None


def collection_of(found: Sequence[MappedChunk], inherited: Numbering | None) -> Collection | None:
    """That of these arrays of files, none of which is empty."""
    if not found:
        return None
    known = _by_buffers.get(_addresses(found[0][0]))
    joins = known is not None and known.first_numbers([array for array, _ in found]) is not None
    return known if joins else Collection(found, inherited)


def _addresses(array: pa.Array) -> Hashable:
    """The same for all slices of one array."""
    data, paths = array.field("bytes"), array.field("path")
    buffers = [*data.buffers(), *paths.buffers()]
    return data.offset - paths.offset, *(buffer.address for buffer in buffers if buffer)


def _capacity(array: pa.Array) -> int:
    """At least the length of the array that this one may be a slice of."""
    return array.field("bytes").buffers()[1].size // 4


def _digest(array: pa.Array, file: tuple[int, Identity] | None) -> bytes:
    data, paths = array.field("bytes"), array.field("path")
    digest = xxh3_128(b"%d" % (data.offset - paths.offset))
    for number, buffer in (each for field in (data, paths) for each in enumerate(field.buffers())):
        whole = buffer
        while whole and whole.parent is not None:
            whole = whole.parent
        if number > 1 and file and whole and whole.size == file[0]:
            # The offsets are still read: the file may have been replaced before we looked at it.
            digest.update(repr((file, buffer.address - whole.address)).encode())
        elif buffer:
            digest.update(b"%d %d" % (number, buffer.size))
            digest.update(buffer)
    return digest.digest()
