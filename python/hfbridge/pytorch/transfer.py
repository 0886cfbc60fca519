"""Sending a batch from a worker process in few pieces.

torch sends each tensor's memory as a shared file of its own. For a ragged or a struct column that
is a file for every cell, which is slow, and soon more than a process may have open. So a column's
tensors are joined into one for each dtype, and split again on arrival.
"""

from collections.abc import Callable, Iterator
from typing import Any

from ..support.arrays import Array
from ..support.trees import PLAIN, map_leaves
from .internals import torch

_BY_VALUE = 1 << 17  # bytes; fewer go through the pipe faster than a file is handed over
# A flat tensor or its bytes, the dtype, and the shape and the size of each tensor in it.
_Joined = tuple[torch.Tensor | Array, torch.dtype, list[tuple[int, ...]], list[int]]


class _Slot(int):
    """Stands in a column for the next tensor of the joined one with this number."""


class _Parcel:
    """A column with its tensors joined. It unpickles as the column."""

    def __init__(self, column: object, by_value: int = _BY_VALUE) -> None:
        groups: dict[torch.dtype, tuple[_Slot, list[torch.Tensor]]] = {}

        def take_out(value: object) -> object:
            if type(value) is not torch.Tensor or not is_plain(value):
                return value
            if (group := groups.get(value.dtype)) is None:
                group = groups[value.dtype] = _Slot(len(groups)), []
            group[1].append(value)
            return group[0]

        outline = map_leaves(take_out, column, PLAIN)
        self.contents = outline, [_join(tensors, by_value) for _, tensors in groups.values()]

    def __reduce__(self) -> tuple[object, ...]:
        return _unpack, self.contents


def _join(tensors: list[torch.Tensor], by_value: int) -> _Joined:
    flat = [tensor.reshape(-1) for tensor in tensors]
    data = torch.cat(flat) if len(flat) > 1 else flat[0].contiguous()
    sent = data.view(torch.uint8).numpy() if 0 < data.nbytes < by_value else data
    return sent, data.dtype, [tuple(t.shape) for t in tensors], [t.numel() for t in tensors]


def _split(joined: _Joined) -> Iterator[torch.Tensor]:
    data, dtype, shapes, sizes = joined
    for piece, shape in zip(torch.as_tensor(data).view(dtype).split(sizes), shapes, strict=True):
        yield piece if len(shape) == 1 else piece.view(shape)


def _unpack(outline: object, joined: list[_Joined]) -> object:
    tensors = list(map(_split, joined))
    return map_leaves(lambda v: next(tensors[v]) if type(v) is _Slot else v, outline, PLAIN)


def is_plain(tensor: torch.Tensor) -> bool:
    special = tensor.requires_grad or tensor.is_quantized or tensor.is_nested or tensor.is_conj()
    return tensor.is_cpu and tensor.layout == torch.strided and not special


def for_sending(batch: object) -> object:
    """A stand-in that is only for pickling, and unpickles as the batch."""
    return _each_column(_Parcel, batch)


def with_shared_cells(batch: object) -> Any:
    """For a batch that other code will send: the cells of each list become views of one tensor."""
    return _each_column(lambda c: _unpack(*_Parcel(c, 0).contents) if type(c) is list else c, batch)


def _each_column(f: Callable[[object], object], batch: object) -> object:
    if type(batch) is dict:
        return {name: f(column) for name, column in batch.items()}
    return tuple(map(f, batch)) if type(batch) is tuple else f(batch)
