"""A `Loader` in accelerate's `prepare` and `skip_first_batches`, and so under Trainer."""

import sys
import warnings
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from functools import cache
from types import ModuleType
from typing import Any

from ...support.checks import check_int
from ...system.adapting import overload
from .. import lookahead
from ..epochs import Pass
from ..job import Result
from .conventions import Conventions
from .versions import relying_on


class _Carrier:
    """Carries a loader through `prepare`, which passes on only a DataLoader."""

    def __init__(self, loader: Any) -> None:
        self.loader, self.batch_size = loader, loader.batch_size


@cache
def _carrier_type() -> type:
    return type("Carrier", (_Carrier, sys.modules["torch"].utils.data.DataLoader), {})


def adapt(accelerate: ModuleType) -> None:
    overload(accelerate.Accelerator, "prepare", Conventions, _prepare)
    overload(accelerate.Accelerator, "prepare_data_loader", (Conventions, _Carrier), _prepare_one)
    overload(accelerate, "skip_first_batches", (Conventions, Remaining), _skip_first_batches)


def _prepare(prepare: Callable[..., Any], accelerator: Any, *args: Any, **kwargs: Any) -> Any:
    carried = [_carrier_type()(each) if isinstance(each, Conventions) else each for each in args]
    results = prepare(accelerator, *carried, **kwargs)
    with relying_on("accelerate"):
        for given, result in zip(args, results if len(args) > 1 else [results], strict=False):
            if isinstance(given, Conventions) and result is not given:
                raise AttributeError("its prepare has not called prepare_data_loader")
    return results


def _prepare_one(
    register: Callable[..., Any],
    accelerator: Any,
    data_loader: Any,
    device_placement: bool | None = None,
    *_: object,
    **__: object,
) -> object:
    loader = data_loader.loader if isinstance(data_loader, _Carrier) else data_loader
    with relying_on("accelerate"):
        _share(loader, accelerator)
        if accelerator.device_placement if device_placement is None else device_placement:
            loader._take_device(accelerator.device)
        loader.use_stateful_dataloader = accelerator.use_stateful_dataloader
        _ = accelerator.gradient_state._add_dataloader
        # With this mark it only notes the loader, for `save_state`.
        loader._is_prepared = loader._is_accelerate_prepared = True
        if register(accelerator, loader) is not loader:
            raise AttributeError("it has wrapped a loader that is marked as prepared")
    return loader


def _share(loader: Conventions, accelerator: Any) -> None:
    epochs, layout = loader._epochs, getattr(accelerator, "parallelism_config", None)
    if loader._finds_ranks and layout is not None and layout.non_data_parallel_size > 1:
        raise ValueError(
            "some of these processes share their batches, so give the Loader the rank "
            "and world_size of the data-parallel group"
        )
    loader._take_share(accelerator.process_index, accelerator.num_processes)
    if loader._is_prepared:
        return
    if (ranks := loader._told_length_on) > 1:
        warnings.warn(
            f"len(loader) was taken before prepare, and was already the share of one of {ranks} "
            "ranks, where a DataLoader's is not. A scheduler that is sized by it and then prepared "
            f"ends too early: multiply that length by {ranks}",
            stacklevel=2,
        )
    if accelerator.split_batches:
        batching, ranks = epochs.schedule.batching, epochs.schedule.world_size
        if not epochs.schedule.is_even and ranks > 1:
            raise ValueError("split_batches cannot share out batches of unequal size")
        if batching.batch_size % ranks:
            raise ValueError(
                f"split_batches cannot share batch_size={batching.batch_size} equally among "
                f"{ranks} ranks"
            )
        epochs.change(batching=replace(batching, batch_size=batching.batch_size // ranks))


def announced(loader: Conventions, batches: Iterator[object]) -> Generator[object, None, None]:
    """Make this the active loader, whose end `accumulate` and `gather_for_metrics` look for."""
    state = sys.modules["accelerate"].state.GradientState()
    loader.end_of_dataloader, loader.remainder = False, -1
    state._add_dataloader(loader)
    try:
        yield from batches
    finally:
        state._remove_dataloader(loader)


def noting_last(loader: Conventions, results: Iterator[Result], current: Pass) -> Iterator[Result]:
    schedule = current.schedule
    for result, is_last in lookahead.with_last(results):
        loader.end_of_dataloader, rows = is_last, result.place - int(current.place[0])
        loader.remainder = rows if rows % schedule.world_size or not schedule.is_even else 0
        yield result


def _skip_first_batches(_: object, dataloader: Any, num_batches: int = 0) -> object:
    steps = check_int("num_batches", num_batches, 0)
    if isinstance(dataloader, Remaining):
        return Remaining(dataloader._loader, dataloader._steps + steps)
    has_resumed, dataloader._has_resumed = dataloader._has_resumed, False
    return dataloader if has_resumed else Remaining(dataloader, steps)


class Remaining:
    """A loader without its first steps. Every member but its length and passes is the loader's."""

    def __init__(self, loader: Any, steps: int) -> None:
        self._loader, self._steps = loader, steps

    def __len__(self) -> int:
        return max(len(self._loader) - self._steps, 0)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        return self._loader._pass(self._steps)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._loader, name)
