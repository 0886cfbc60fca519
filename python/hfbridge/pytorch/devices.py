"""What a batch must become on its way to a torch device."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from ..pickling import Fields, Pickled
from ..steps import Unfinished
from ..support.trees import instances, leaves, map_leaves
from .cuda import CudaLink
from .internals import torch
from .links import Crossing, Link, can_send
from .tensors import without_mask

# Tensors for other devices are moved one by one on the consumer's thread, as not all allow more.
LINKS: dict[str, type[Link]] = {"cuda": CudaLink, "meta": Link}


def _moves_itself(kind: type) -> bool:
    """The `to` of transformers' batches only moves their tensors, which can so be sent ahead."""
    to = getattr(kind, "to", None)
    is_of_transformers = str(getattr(to, "__module__", "")).startswith("transformers.")
    return callable(to) and not (is_of_transformers and issubclass(kind, Mapping))


_CONTAINERS = instances(Mapping, list, tuple, but=_moves_itself)
_AROUND_UNFINISHED = instances(
    Mapping, list, tuple, but=lambda k: k is Unfinished or _moves_itself(k)
)


class Mover(Pickled, kind="mover"):
    """`arrays_too` turns numpy's numbers into tensors. `transform` runs on what has arrived."""

    memory_format: str | None = None  # its name, as torch's own does not pickle in every release
    transform: Callable[[Any], object] | None = None
    _link: Link | None = None

    def __init__(
        self,
        device: torch.device | str | int,
        *,
        arrays_too: bool,
        memory_format: torch.memory_format | None = None,
        transform: Callable[[Any], object] | None = None,
    ) -> None:
        self.device, self._arrays_too, self.transform = torch.device(device), arrays_too, transform
        if self.device.type == "cuda" and not torch.cuda.is_available():
            raise ValueError(f"device={device!r} needs CUDA, which torch does not find here")
        if memory_format not in (None, torch.contiguous_format, torch.channels_last):
            raise ValueError(
                f"memory_format={memory_format!r} must be channels_last or contiguous_format"
            )
        if transform is not None and not callable(transform):
            raise TypeError(f"device_transform must be callable, not {type(transform).__name__}")
        self.memory_format = None if memory_format is None else str(memory_format).split(".")[-1]

    def _fields(self) -> Fields:
        return {name: value for name, value in vars(self).items() if name != "_link"}

    def link(self) -> Link | None:
        """For a pass. "cuda" is the device that is current then, which a trainer sets late."""
        device = self.device
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", torch.cuda.current_device())
        if device.type in LINKS and (self._link is None or self._link.device != device):
            self._link = LINKS[device.type](device)
        return self._link

    def sends_all_of(self, format: str | None) -> bool:
        """Whether the numbers of this format's batches all go to the device."""
        return format == "torch" or self._arrays_too

    def with_tensors(self, batch: object) -> Any:
        def convert(value: object) -> object:
            if type(value) is Unfinished:
                return map_leaves(_as_tensor, value, _CONTAINERS)
            return _as_tensor(value) if self._arrays_too else value

        try:
            return map_leaves(convert, batch, _AROUND_UNFINISHED, typed=True)
        except _HoldsNull as null:
            name = next((n for n, leaf in _named_leaves(batch) if leaf is null.args[0]), "")
            raise ValueError(
                f"column {name!r} cannot go to a device: it holds a null, and a tensor has one for "
                "floats alone (NaN). Filter or fill such rows, or leave the column out"
            ) from None

    def send(
        self, link: Link, batches: list[Any]
    ) -> tuple[list[Any], list[torch.Tensor], Crossing]:
        """The batches on the device, the tensors in them, and their crossing, which may go on."""
        found = [each for batch in batches for each in _named_leaves(batch) if can_send(each[1])]
        made: list[torch.Tensor] = []

        def finish(value: Any) -> object:
            # A tensor that was on a device already may still be in the making, on another stream.
            if type(value) is Unfinished or id(value) in ours:
                made.append(
                    value := self._laid_out(value.finish() if type(value) is Unfinished else value)
                )
            return value

        with link.sending() as crossing:
            arrived = iter(sent := link.send(crossing, found))
            ours = set(map(id, sent))
            moved = map_leaves(
                lambda v: next(arrived) if can_send(v) else v, batches, _CONTAINERS, typed=True
            )
            return map_leaves(finish, moved, _AROUND_UNFINISHED, typed=True), made, crossing

    def moved(self, batch: object) -> Any:
        """On the calling thread: whatever in the batch has a `to`, and is not yet on the device."""

        def move(value: Any) -> object:
            return self._laid_out(value.to(self.device)) if _moves_itself(type(value)) else value

        return map_leaves(move, batch, _CONTAINERS, typed=True)

    def _laid_out(self, value: Any) -> Any:
        if self.memory_format is None or not isinstance(value, torch.Tensor) or value.ndim != 4:
            return value
        return value.contiguous(memory_format=getattr(torch, self.memory_format))


class _HoldsNull(Exception):
    pass


def _as_tensor(value: object) -> object:
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind not in "biuf":
        return value
    if type(value) is not np.ndarray or not value.flags.carray:
        if value.dtype.kind != "f" and np.ma.is_masked(value):
            raise _HoldsNull(value)
        value = np.require(without_mask(value), requirements=["C", "W"])
    return torch.from_numpy(value)


def _named_leaves(batch: Any) -> Iterable[tuple[Hashable, Any]]:
    """In the order of `map_leaves`, each with the name or the number of its column."""
    if not _CONTAINERS(type(batch)):
        return [("", batch)]
    columns = batch.items() if isinstance(batch, Mapping) else enumerate(batch)
    return [(name, leaf) for name, column in columns for leaf in leaves(column, _CONTAINERS)]
