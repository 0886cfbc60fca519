"""Telling the kernel which pages of a mapped file are read next.

Otherwise it answers each page that is missing by reading far around it, which for shuffled rows is
nearly all waste. Advice costs a system call, so a few pages are tried first. Only if that started
any reading from disk is the rest given.
"""

import ctypes
import mmap
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from .base import Extents

_TRIED = 32  # chunks
_MOST = 1 << 17  # bytes for one call, as the kernel reads no more than its read-ahead for it


@cache
def _system() -> tuple[Any, Callable[[], int]] | None:
    """`madvise`, and a count of the blocks that this thread has asked the disk for."""
    if sys.platform != "linux":
        return None
    import resource

    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    return madvise, lambda: resource.getrusage(resource.RUSAGE_THREAD).ru_inblock


def advise(extents: Extents) -> bool:
    """Whether any of them had to be read."""
    if (system := _system()) is None or not extents:
        return False
    starts, sizes = (np.concatenate(part) for part in zip(*extents, strict=True))
    starts, stops = starts[sizes > 0], (starts + sizes)[sizes > 0]
    madvise, blocks = system
    before, reached = blocks(), 0
    starts, stops = starts & -mmap.PAGESIZE, -(-stops & -mmap.PAGESIZE)  # whole pages
    for start, stop in sorted(zip(starts.tolist(), stops.tolist(), strict=True)):
        for first in range(max(start, reached), stop, _MOST):
            madvise(first, min(stop - first, _MOST), mmap.MADV_WILLNEED)
        reached = max(reached, stop)
    return blocks() > before


def advise_headers(chunks: Sequence[pa.Array]) -> None:
    """The offsets in a column's chunks, at any depth."""

    def extents(some: Sequence[pa.Array]) -> Extents:
        found = [(b.address, b.size) for chunk in some for b in _offsets(chunk)]
        return [tuple(np.array(found).T)] if found else []

    if advise(extents(chunks[:: -(-len(chunks) // _TRIED) or 1])):
        advise(extents(chunks))


def _offsets(array: pa.Array) -> list[pa.Buffer]:
    """Only types and addresses are looked at, since a look at the data is what is to be avoided."""
    buffers, found = iter(array.buffers()), []

    def visit(kind: pa.DataType) -> None:
        kind = getattr(kind, "storage_type", kind)
        own = [next(buffers, None) for _ in range(kind.num_buffers)]
        if kind.num_buffers == 3 or (kind.num_fields and kind.num_buffers == 2):
            found.append(own[1])
        for index in range(kind.num_fields):
            visit(kind.field(index).type)

    visit(array.type)
    return [buffer for buffer in found if buffer]
