"""A `Loader` under Lightning's Trainer, whose strategy is shown every loader, and under Fabric."""

import copy
import inspect
import math
import weakref
from collections.abc import Callable, Iterator
from dataclasses import replace
from types import ModuleType
from typing import Any

from ...system import limits
from ...system.adapting import overload
from ..epochs import Epochs
from .conventions import Conventions, Driver
from .versions import relying_on


def adapt_trainer(lightning: ModuleType) -> None:
    package = lightning.__name__.partition(".")[0]

    def process(theirs: Callable[..., object], strategy: Any, dataloader: Any) -> object:
        with relying_on(package):
            return theirs(strategy, _set_up(dataloader, strategy.lightning_module.trainer, package))

    overload(lightning.strategies.Strategy, "process_dataloader", Conventions, process)


def _set_up(loader: Conventions, trainer: Any, package: str) -> Conventions:
    limits.note_local_ranks(trainer.num_devices)
    if trainer.predicting and (batching := loader._epochs.schedule.batching).drop_last:
        loader = copy.copy(loader)  # every row gets a prediction, as with a DataLoader
        loader._epochs.change(batching=replace(batching, drop_last=False))
    is_wanted = trainer._accelerator_connector.use_distributed_sampler
    _share(loader, trainer.distributed_sampler_kwargs, is_wanted)
    if trainer.training:
        loader._driver = _Fitting(trainer, package)
    elif trainer.predicting:
        loader._driver = _Predicting(trainer)
    return loader


def _share(loader: Conventions, sampler: dict[str, int] | None, is_wanted: bool) -> None:
    if sampler and is_wanted:
        loader._take_share(sampler["rank"], sampler["num_replicas"])
    else:
        loader._take_all("use_distributed_sampler=False" if sampler else "a single device")


class _OfTrainer(Driver):
    def __init__(self, trainer: Any) -> None:
        self._reference = weakref.ref(trainer)

    def _running(self, function: str) -> Any:
        """The trainer, while it is in this function. Afterwards the loader is the user's again."""
        trainer = self._reference()
        state = trainer and trainer.state
        return trainer if state and state.fn == function and not state.stopped else None


class _Predicting(_OfTrainer):
    @property
    def wants_repeats(self) -> bool:
        return self._running("predict") is None


class _Fitting(_OfTrainer):
    """Its set-up begins a pass, and may take a batch, before the trainer sets the epoch."""

    def __init__(self, trainer: Any, package: str) -> None:
        super().__init__(trainer)
        self._package, self._passes, self._has_latest_pass = package, 0, False

    def pass_of(self, loader: Conventions) -> Iterator[object]:
        trainer = self._running("fit")
        self._passes, self._has_latest_pass = self._passes + 1, trainer is not None
        if self._passes > 1 or trainer is None:
            return loader._pass()
        with relying_on(self._package):
            loop = trainer.fit_loop
            epochs, batches = loop.epoch_progress.current, loop.epoch_loop.batch_progress
            if not loop.restarting:
                # In a checkpoint from the end of an epoch, that is processed but not completed.
                is_counted = trainer.max_steps == -1
                loader._epochs.set_epoch(epochs.processed if is_counted else epochs.completed)
                return loader._pass()
            if epochs.completed > loader._epochs.schedule.epoch:  # else the loaded state holds
                loader._epochs.set_epoch(epochs.completed)
            # With `max_steps`, a restart enters an epoch again that has ended.
            at_end = batches.is_last_batch or batches.current.ready == trainer.limit_train_batches
            is_whole = batches.total.completed == batches.total.processed
            is_over = at_end and is_whole and epochs.processed > epochs.completed
        return iter(()) if is_over else loader._pass()

    def set_epoch(self, epochs: Epochs, epoch: int) -> None:
        if (trainer := self._running("fit")) is not None:
            if epoch == trainer.fit_loop.epoch_progress.current.processed:
                epoch = trainer.current_epoch  # after a restart, the other can be too high
            if self._passes == 1 and epoch == epochs.schedule.epoch:
                return
        epochs.set_epoch(epoch)

    @property
    def keeps_a_batch(self) -> bool:
        """It does that to find the last batch of a loader that has no length."""
        if not self._has_latest_pass or (trainer := self._reference()) is None:
            return False
        step = inspect.signature(trainer.lightning_module.training_step)
        fetches = "dataloader_iter" not in step.parameters
        return fetches and trainer.num_training_batches == math.inf


def adapt_fabric(fabric: ModuleType) -> None:
    overload(fabric.Fabric, "setup_dataloaders", Conventions, _setup_dataloaders)


def _setup_dataloaders(
    theirs: Callable[..., object], fabric: Any, *dataloaders: object, **options: bool
) -> object:
    def set_up(loader: object) -> object:
        if not isinstance(loader, Conventions):
            return theirs(fabric, loader, **options)
        sampler = getattr(fabric.strategy, "distributed_sampler_kwargs", None)
        limits.note_local_ranks(getattr(fabric.strategy, "num_processes", 1))
        _share(loader, sampler, options.get("use_distributed_sampler", True))
        if options.get("move_to_device", True):
            loader._take_device(fabric.device)
        return loader

    results = list(map(set_up, dataloaders))
    return results if len(results) > 1 else results[0]
