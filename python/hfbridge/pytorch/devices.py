"""Moving batches to a torch device."""

import copy
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

import numpy as np

from ..errors import CellError
from .internals import torch
from .tensors import without_mask


class Mover:
    """`start` begins a batch's copy, and `finish` makes the caller's stream wait for it.

    On CUDA the copy runs on a stream of its own, beside the work on the batch before.
    """

    def __init__(self, device: Any, *, arrays_too: bool) -> None:
        self.device, self._arrays_too = torch.device(device), arrays_too
        self.overlaps = self.device.type == "cuda"
        if self.overlaps and not torch.cuda.is_available():
            raise ValueError(f"device={device!r} needs CUDA, which torch does not find here")

    def stream(self) -> Any:
        return torch.cuda.Stream(self.device) if self.overlaps else None

    def start(self, batch: Any, stream: Any) -> tuple[Any, Any]:
        if self._arrays_too:
            batch = _map_leaves(_as_tensor, batch)
        if stream is None:
            return batch, None

        def send(value: Any, _: str) -> Any:
            # A tensor on another device may still be in the making, on the caller's stream.
            if not torch.is_tensor(value) or not value.is_cpu:
                return value
            return value.pin_memory().to(self.device, non_blocking=True)

        with torch.cuda.stream(stream):
            return _map_leaves(send, batch), stream.record_event()

    def finish(self, batch: Any, copied: Any) -> Any:
        current = None if copied is None else torch.cuda.current_stream(self.device)
        if current is not None:
            current.wait_event(copied)

        def hand_over(value: Any, _: str) -> Any:
            if not torch.is_tensor(value):
                return value
            value = value.to(self.device)
            if current is not None:
                value.record_stream(current)  # or its memory is reused while that stream reads it
            return value

        return _map_leaves(hand_over, batch)


def _as_tensor(value: Any, column: str) -> Any:
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind not in "biuf":
        return value
    try:
        return torch.from_numpy(np.require(without_mask(value), requirements=["C", "W"]))
    except CellError:
        raise ValueError(
            f"column {column!r} cannot go to a device: it holds a null, and a tensor has one for "
            "floats alone (NaN). Filter or fill such rows, or leave the column out"
        ) from None


def _map_leaves(f: Callable[[Any, str], Any], value: Any, column: str = "") -> Any:
    """`f` gets each value inside mappings, tuples and lists, and the name of its column."""
    if isinstance(value, Mapping):
        found = {name: _map_leaves(f, inner, column or name) for name, inner in value.items()}
        if type(value) is dict or not isinstance(value, MutableMapping):
            return found
        (result := copy.copy(value)).update(found)
        return result
    if isinstance(value, list | tuple):
        items = [_map_leaves(f, inner, column) for inner in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return f(value, column)
