"""Copying tensors to a device in few pieces, from memory that is used again.

`Link` is all of that which needs no GPU. cuda.py adds pinning, a side stream and events.
"""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from ..support.arrays import Array, round_up
from ..system.recycled import Recycler
from .internals import torch
from .transfer import is_plain

LARGE = 1 << 21  # bytes; readers write an array of this size straight into the link's memory
_SPARE_BLOCKS = 6
_ALIGNMENT = 64
_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}  # by their size


class Event(Protocol):
    def query(self) -> bool: ...

    def synchronize(self) -> None: ...


class _Past:
    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        pass


class Crossing:
    """What one `Link.sending` has sent."""

    def __init__(self) -> None:
        self.event: Event = _Past()  # after all of its work on the device
        self.sources: list[object] = []  # the memory that its copies read


class _Column(NamedTuple):
    """Tensors of one dtype that lie one after another in a block."""

    tensors: list[torch.Tensor]
    start: int
    sizes: list[int]  # in bytes, each with its padding


class Link:
    """The way to one device, for a loader's life. Any thread may send."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.memory = Recycler(self.allocator(), _SPARE_BLOCKS, LARGE)
        self._under_way: deque[Crossing] = deque()
        self._lock = threading.Lock()

    def allocator(self) -> "Callable[[int], Array]":
        """It must not refer to the link, whose memory goes with its last reference."""
        return partial(np.empty, dtype=np.uint8)

    def own_stream(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def copy(self, source: torch.Tensor) -> torch.Tensor:
        """It may return before the copy has ended."""
        return source.to(self.device, non_blocking=True, copy=True)

    def event(self) -> Event:
        return _Past()

    def consumer(self) -> Hashable:
        """Where the calling thread's work on the device runs."""
        return None

    def lend(self, tensors: Sequence[torch.Tensor], consumer: Hashable) -> None:
        """Their memory must not be used again until the consumer's work on them has ended."""

    @contextlib.contextmanager
    def sending(self) -> Iterator[Crossing]:
        """For `send`, and for work on what it gives."""
        self.release()
        crossing = Crossing()
        with self.own_stream():
            try:
                yield crossing
            finally:
                crossing.event = self.event()
                self._under_way.append(crossing)

    def release(self) -> None:
        """Let the memory of the copies that have ended be used again."""
        with self._lock:
            while self._under_way and self._under_way[0].event.query():
                self._under_way.popleft().sources.clear()

    def send(
        self, crossing: Crossing, tensors: Sequence[tuple[Hashable, torch.Tensor]]
    ) -> list[torch.Tensor]:
        """Each tensor comes with the name of its column, and must be one that `can_send`."""
        sent: dict[int, torch.Tensor] = {}
        small: dict[Hashable, dict[int, torch.Tensor]] = {}
        for number, (name, tensor) in enumerate(tensors):
            if tensor.nbytes >= LARGE and tensor.data_ptr() in self.memory.lent:
                crossing.sources.append(tensor)
                sent[number] = self.copy(tensor)
            else:
                small.setdefault((name, tensor.dtype), {})[number] = tensor
        if small:
            arrived = self._in_one_copy(crossing, [list(each.values()) for each in small.values()])
            sent.update(zip((n for each in small.values() for n in each), arrived, strict=True))
        return [sent[number] for number in range(len(tensors))]

    def _in_one_copy(
        self, crossing: Crossing, groups: list[list[torch.Tensor]]
    ) -> Iterator[torch.Tensor]:
        columns, total = [], 0
        for tensors in groups:
            sizes = [round_up(tensor.nbytes or 1, _ALIGNMENT) for tensor in tensors]
            columns.append(_Column(tensors, total, sizes))
            total += sum(sizes)
        # Few sizes of block, so that a spare one fits.
        block = self.memory.take(round_up(total, 1 << max(total.bit_length() - 2, 16)))
        crossing.sources.append(block)
        for tensors, start, sizes in columns:
            for tensor, size in zip(tensors, sizes, strict=True):
                _write(tensor, block, start)
                start += size
        whole = self.copy(torch.from_numpy(block[:total]))
        for tensors, start, sizes in columns:
            part, unit = whole[start : start + sum(sizes)], tensors[0].element_size()
            # Or a loop that keeps its labels would keep their images on the device too.
            part = part.clone() if 2 * len(part) <= total else part
            pieces = cut(part.view(tensors[0].dtype), [size // unit for size in sizes])
            for tensor, piece in zip(tensors, pieces, strict=True):
                yield piece.as_strided(tensor.shape, _dense_strides(tensor))


def can_send(value: object) -> bool:
    if type(value) is not torch.Tensor or not is_plain(value) or value.is_neg():
        return False
    return value.element_size() in _INTEGERS


def cut(tensor: torch.Tensor, sizes: list[int]) -> Sequence[torch.Tensor]:
    """Views that autograd takes for separate tensors, so changing one leaves the others valid."""
    return torch.unsafe_split_with_sizes(tensor, sizes)


def _dense_strides(tensor: torch.Tensor) -> tuple[int, ...]:
    """A layout such as channels last is kept, as `Tensor.to` keeps it."""
    return (tensor if tensor.is_contiguous() else torch.empty_like(tensor, device="meta")).stride()


def _write(tensor: torch.Tensor, block: Array, start: int) -> None:
    """With numpy: a copy by torch would wake all of its threads."""
    values = tensor.view(_INTEGERS[tensor.element_size()]).numpy()
    strides = [stride * values.itemsize for stride in _dense_strides(tensor)]
    np.ndarray(values.shape, values.dtype, block, start, strides)[...] = values
