"""Reading the state of a Lightning trainer that is calling us. Nothing here imports Lightning.

It adapts only torch's own DataLoader. Any other loader is told neither its rank nor that a batch
was fetched ahead, so these functions find the trainer's loop in the call stack and ask that.
"""

import sys
from typing import Any, NamedTuple

_PACKAGES = ("lightning.pytorch", "pytorch_lightning")
_LOOPS = tuple(f"{package}.loops." for package in _PACKAGES)


def _loop_in(method: str) -> Any:
    frame: Any = sys._getframe(1) if any(name in sys.modules for name in _PACKAGES) else None
    while frame is not None:
        if frame.f_code.co_name == method and frame.f_globals["__name__"].startswith(_LOOPS):
            return frame.f_locals["self"]
        frame = frame.f_back
    return None


class Setup(NamedTuple):
    ranks: tuple[int, int] | None  # if the trainer would give a DataLoader its own share
    epoch: int | None = None  # if this is the training loader
    is_restart: bool = False  # a checkpoint's state may have taken the loader further
    is_epoch_over: bool = False  # with `max_steps`, a restart re-enters an epoch that has ended


def setup() -> Setup | None:
    """What the trainer expects of a loader that it is setting up. None at any other time."""
    if (loop := _loop_in("setup_data")) is None:
        return None
    trainer, ranks = loop.trainer, None
    given = trainer.distributed_sampler_kwargs
    if given and trainer._accelerator_connector.use_distributed_sampler:
        ranks = given["rank"], given["num_replicas"]
    if loop is not trainer.fit_loop:
        return Setup(ranks)
    epochs, batches = loop.epoch_progress.current, loop.epoch_loop.batch_progress
    if not loop.restarting:
        return Setup(ranks, epochs.processed if loop.is_resuming else epochs.completed)
    at_end = batches.is_last_batch or batches.current.ready == trainer.limit_train_batches
    ended = (
        epochs.processed > epochs.completed and batches.total.completed == batches.total.processed
    )
    return Setup(ranks, epochs.completed, True, at_end and ended)


def starting_epoch() -> int | None:
    """The epoch that a trainer is starting. What it gives `set_epoch` can be too high."""
    loop = _loop_in("on_advance_start")
    return None if loop is None else loop.trainer.current_epoch


def holds_a_batch() -> bool:
    """If a trainer is saving a checkpoint: whether it has taken a batch and not yet used it.

    It does that to find the last batch of a loader that has no length.
    """
    loop = _loop_in("on_save_checkpoint")
    return bool(getattr(getattr(loop, "_data_fetcher", None), "batches", None))
