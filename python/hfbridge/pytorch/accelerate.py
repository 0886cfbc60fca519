"""How a `Loader` looks to accelerate, which knows only torch's DataLoader.

Its `prepare` ignores any other type, and its `skip_first_batches` builds a new DataLoader from the
parts of the old one. Neither has a hook, so a few members look at who calls them, and give those
two what they need. Nothing here imports accelerate.
"""

import itertools
import sys
from collections.abc import Generator, Iterator
from types import FrameType
from typing import Any


def _asker(module: str) -> FrameType | None:
    """The frame that is reading a property, if it is in this module."""
    frame = sys._getframe(2)
    return frame if frame.f_globals.get("__name__") == module else None


class KnownToAccelerate:
    """The subclass has `__len__`, and keeps its dataset as `vars(self)["dataset"]`."""

    use_stateful_dataloader = False  # whether `save_state` and `load_state` include its state
    end_of_dataloader = False
    remainder = -1  # rows of the last step that are not repeats, on all ranks; 0 for all of them
    _is_prepared = False

    def _pass(self, skipped_steps: int = 0) -> Generator[Any, None, None]:
        raise NotImplementedError

    def _prepare(self, accelerator: Any) -> None:
        raise NotImplementedError

    # To `prepare`, this looks like a DataLoader that is already prepared, which it returns as is.

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        if _asker("accelerate.accelerator"):
            return sys.modules["torch"].utils.data.DataLoader
        return type(self)

    @property
    def _is_accelerate_prepared(self) -> bool:
        if (frame := _asker("accelerate.accelerator")) is not None:
            self._prepare(accelerator := frame.f_locals["self"])
            self.use_stateful_dataloader = accelerator.use_stateful_dataloader
            self._is_prepared = True
        return self._is_prepared

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, _: bool) -> None:
        pass

    def _announced(self, batches: Iterator[object]) -> Generator[object, None, None]:
        """Make this the active loader, whose end `accumulate` and `gather_for_metrics` look for."""
        state = sys.modules["accelerate"].state.GradientState()
        self.end_of_dataloader, self.remainder = False, -1
        state._add_dataloader(self)
        try:
            yield from batches
        finally:
            state._remove_dataloader(self)

    # `skip_first_batches` gets parts from which its DataLoader runs a pass of this loader.

    @property
    def dataset(self) -> Any:
        return _PassAsDataset() if _asker("accelerate.data_loader") else vars(self)["dataset"]

    @dataset.setter
    def dataset(self, dataset: object) -> None:
        vars(self)["dataset"] = dataset

    @property
    def batch_sampler(self) -> "_BatchNumbers | None":
        return _BatchNumbers(self) if _asker("accelerate.data_loader") else None

    def __getattr__(self, name: str) -> Any:
        if name in _PARTS and _asker("accelerate.data_loader"):
            return _PARTS[name](self)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


class _BatchNumbers:
    """Counts a pass's batches. The first number that is fetched starts the pass from there."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator["_Key"]:
        running: list[Iterator[object]] = []
        return ((self._loader, running, step) for step in itertools.count())


_Key = tuple[KnownToAccelerate, list[Iterator[object]], int]


class _PassAsDataset:
    def __getitems__(self, key: _Key) -> object:
        loader, running, step = key
        if not running:
            running.append(loader._pass(step))
        return next(running[0])  # its StopIteration ends the DataLoader's pass too


_PARTS: dict[str, Any] = {
    "collate_fn": lambda _: lambda batch: batch,
    "prefetch_factor": lambda _: None,
    # A DataLoader draws a seed, which must not shift the draws of a resumed model.
    "generator": lambda _: sys.modules["torch"].Generator(),
}
