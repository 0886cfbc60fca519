"""All that is particular to CUDA: pinned memory, a side stream, and events."""

import contextlib
import mmap
import os
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..support.arrays import Array
from .internals import torch
from .links import Event, Link

_PORTABLE = 1  # cudaHostRegisterPortable


class CudaLink(Link):
    def __init__(self, device: torch.device) -> None:
        # torch reuses a block of the device only on the stream that made it, so there is just one.
        self._stream = torch.cuda.Stream(device)
        super().__init__(device)

    def allocator(self) -> Callable[[int], Array]:
        return partial(_pinned, self._stream)

    @contextlib.contextmanager
    def own_stream(self) -> Iterator[None]:
        torch.cuda.set_device(self.device)  # a new thread would start CUDA on the first device
        with torch.cuda.stream(self._stream):
            yield

    def event(self) -> Event:
        event = torch.cuda.Event(blocking=True)  # or waiting for it would keep a core busy
        event.record(self._stream)
        return event

    def consumer(self) -> Hashable:
        return torch.cuda.current_stream(self.device)

    def lend(self, tensors: Sequence[torch.Tensor], consumer: Any) -> None:
        for tensor in tensors:
            tensor.record_stream(consumer)


def _pinned(stream: torch.cuda.Stream, size: int) -> Array:
    """Memory of our own, since torch never gives back what it has pinned."""
    pages = mmap.mmap(-1, size)
    memory = np.frombuffer(pages, np.uint8)
    with torch.cuda.device(stream.device):
        failure = int(torch.cuda.cudart().cudaHostRegister(memory.ctypes.data, size, _PORTABLE))
    if failure:
        raise torch.cuda.CudaError(failure)
    weakref.finalize(memory, _unpin, stream, memory.ctypes.data, pages, os.getpid()).atexit = False
    return memory


def _unpin(stream: torch.cuda.Stream, address: int, pages: mmap.mmap, owner: int) -> None:
    """`pages` is here to outlive the last copy. A forked worker cannot use CUDA."""
    if os.getpid() == owner:
        with torch.cuda.device(stream.device):
            stream.synchronize()
            torch.cuda.cudart().cudaHostUnregister(address)
