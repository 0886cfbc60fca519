"""Sending a batch from a worker process in few pieces.

torch sends each tensor's memory as a shared file of its own. For a ragged or a struct column that
is a file for every cell, which is slow, and soon more than a process may have open.
"""

from typing import Any, NamedTuple

from .internals import torch

_BY_VALUE = 1 << 17  # bytes; fewer go through the pipe faster than a file is handed over


class _Slot(int):
    """In place of a tensor: its number among those of the column."""


class Packed:
    """A column as one buffer for each dtype. It unpickles as the column."""

    def __init__(self, column: Any) -> None:
        tensors: list[Any] = []

        def take_out(value: Any) -> Any:
            if type(value) is not torch.Tensor or not _is_plain(value):
                return value
            tensors.append(value)
            return _Slot(len(tensors) - 1)

        self._skeleton = _map_cells(take_out, column)
        numbers: dict[Any, list[int]] = {}
        for number, tensor in enumerate(tensors):
            numbers.setdefault(tensor.dtype, []).append(number)
        self._buffers = [_Buffer.of([tensors[n] for n in ns], ns) for ns in numbers.values()]

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self._skeleton, [buffer.to_send() for buffer in self._buffers])

    def unpacked(self) -> Any:
        return _unpack(self._skeleton, self._buffers)


class _Buffer(NamedTuple):
    data: Any  # a flat tensor, or its bytes in numpy
    dtype: Any
    numbers: list[int]
    shapes: list[tuple[int, ...]]
    sizes: list[int]

    @classmethod
    def of(cls, tensors: list[Any], numbers: list[int]) -> "_Buffer":
        flat = [tensor.reshape(-1) for tensor in tensors]
        data = torch.cat(flat) if len(flat) > 1 else flat[0].contiguous()
        return cls(
            data, data.dtype, numbers, [tuple(t.shape) for t in tensors], list(map(len, flat))
        )

    def to_send(self) -> "_Buffer":
        small = 0 < self.data.nbytes < _BY_VALUE
        return self._replace(data=self.data.view(torch.uint8).numpy()) if small else self


def _unpack(skeleton: Any, buffers: list[_Buffer]) -> Any:
    tensors = {}
    for data, dtype, numbers, shapes, sizes in buffers:
        pieces = torch.as_tensor(data).view(dtype).split(sizes)
        for number, piece, shape in zip(numbers, pieces, shapes, strict=True):
            tensors[number] = piece if len(shape) == 1 else piece.view(shape)
    return _map_cells(lambda value: tensors[value] if type(value) is _Slot else value, skeleton)


def _is_plain(tensor: Any) -> bool:
    special = tensor.requires_grad or tensor.is_quantized or tensor.is_nested or tensor.is_conj()
    return tensor.is_cpu and tensor.layout == torch.strided and not special


def _map_cells(f: Any, value: Any) -> Any:
    if type(value) is dict:
        return {name: _map_cells(f, inner) for name, inner in value.items()}
    if type(value) in (list, tuple):
        return type(value)([_map_cells(f, inner) for inner in value])
    return f(value)


def for_sending(batch: Any) -> Any:
    """Only for pickling, after which it is the batch again."""
    return _each_column(Packed, batch)


def with_shared_cells(batch: Any) -> Any:
    """For a batch that other code will send: the cells of each list become views of one tensor."""
    return _each_column(lambda c: Packed(c).unpacked() if type(c) is list else c, batch)


def _each_column(f: Any, batch: Any) -> Any:
    if type(batch) is dict:
        return {name: f(column) for name, column in batch.items()}
    return tuple(map(f, batch)) if type(batch) is tuple else f(batch)
