"""Moving batches to a torch device."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..pickling import Pickled
from ..support.trees import instances, leaves, map_leaves
from .internals import torch
from .tensors import without_mask

_CONTAINERS, _SEQUENCES = instances(Mapping, list, tuple), instances(list, tuple)


class Mover(Pickled, kind="mover"):
    """`start` begins a batch's copy, and `finish` makes the caller's stream wait for it.

    On CUDA the copy runs on a stream of its own, beside the work on the batch before.
    """

    def __init__(self, device: torch.device | str | int, *, arrays_too: bool) -> None:
        self.device, self._arrays_too = torch.device(device), arrays_too
        self.overlaps = self.device.type == "cuda"
        if self.overlaps and not torch.cuda.is_available():
            raise ValueError(f"device={device!r} needs CUDA, which torch does not find here")

    def stream(self) -> torch.cuda.Stream | None:
        return torch.cuda.Stream(self.device) if self.overlaps else None

    def start(self, batch: object, stream: torch.cuda.Stream | None) -> tuple[Any, Any]:
        if self._arrays_too:
            batch = _as_tensors(batch)
        if stream is None:
            return batch, None

        def send(value: object) -> object:
            # A tensor on another device may still be in the making, on the caller's stream.
            if not isinstance(value, torch.Tensor) or not value.is_cpu:
                return value
            return value.pin_memory().to(self.device, non_blocking=True)

        with torch.cuda.stream(stream):
            return map_leaves(send, batch, _CONTAINERS, typed=True), stream.record_event()

    def finish(self, batch: object, copied: torch.cuda.Event | None) -> Any:
        current = None if copied is None else torch.cuda.current_stream(self.device)
        if current is not None and copied is not None:
            current.wait_event(copied)

        def hand_over(value: object) -> object:
            if not isinstance(value, torch.Tensor):
                return value
            value = value.to(self.device)
            if current is not None:
                value.record_stream(current)  # or its memory is reused while that stream reads it
            return value

        return map_leaves(hand_over, batch, _CONTAINERS, typed=True)


def _as_tensors(batch: object) -> object:
    def as_tensor(value: object) -> object:
        if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind not in "biuf":
            return value
        if value.dtype.kind != "f" and np.ma.is_masked(value):
            raise ValueError(
                f"column {_column_of(value, batch)!r} cannot go to a device: it holds a null, and "
                "a tensor has one for floats alone (NaN). Filter or fill such rows, or leave the "
                "column out"
            )
        return torch.from_numpy(np.require(without_mask(value), requirements=["C", "W"]))

    return map_leaves(as_tensor, batch, _CONTAINERS, typed=True)


def _column_of(leaf: object, batch: object) -> str:
    named = (c for d in leaves(batch, _SEQUENCES) if isinstance(d, Mapping) for c in d.items())
    return next((n for n, c in named if id(leaf) in map(id, leaves(c, _CONTAINERS))), "")
