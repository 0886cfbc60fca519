"""What Lightning and accelerate expect of a loader, and get from torch's own by wrapping it."""

from dataclasses import replace
from typing import Any, NamedTuple

from ..pytorch import lightning
from ..pytorch.accelerate import KnownToAccelerate
from .epochs import Epochs


class Conventions(KnownToAccelerate):
    _epochs: Epochs
    _finds_ranks = False  # whether the user has left them open
    _mover: Any = None
    _is_set_up = False  # whether the latest pass was asked for by Lightning's set-up

    @property
    def sampler(self) -> "_Sampler":
        """Where Lightning, and loops written for a `DistributedSampler`, set the epoch."""
        return _Sampler(self)

    def _follow_lightning(self) -> bool:
        """Whether there is a pass to run. Its set-up may take a batch before it sets the epoch."""
        epochs, setup = self._epochs, lightning.setup()
        self._is_set_up = setup is not None
        if setup is None:
            return True
        if self._finds_ranks and setup.ranks is not None:
            epochs.set_ranks(*setup.ranks)
        if setup.epoch is not None and (
            setup.epoch > epochs.schedule.epoch or not setup.is_restart
        ):
            epochs.set_epoch(setup.epoch)
        return not setup.is_epoch_over

    def _prepare(self, accelerator: Any) -> None:
        from ..pytorch.devices import Mover

        epochs, layout = self._epochs, getattr(accelerator, "parallelism_config", None)
        if self._finds_ranks:
            if layout is not None and layout.non_data_parallel_size > 1:
                raise ValueError(
                    "some of these processes share their batches, so give the Loader the rank "
                    "and world_size of the data-parallel group"
                )
            epochs.set_ranks(accelerator.process_index, accelerator.num_processes)
        if accelerator.split_batches and not self._is_prepared:
            batching, ranks = epochs.schedule.batching, epochs.schedule.world_size
            if batching.batch_size % ranks:
                raise ValueError(
                    f"split_batches cannot share batch_size={batching.batch_size} equally among "
                    f"{ranks} ranks"
                )
            epochs.change(batching=replace(batching, batch_size=batching.batch_size // ranks))
        if self._mover is None and accelerator.device_placement:
            self._mover = Mover(accelerator.device, arrays_too=False)

    @property
    def total_batch_size(self) -> int:
        return self._epochs.schedule.step_rows


class _Sampler(NamedTuple):
    loader: Conventions

    def set_epoch(self, epoch: int) -> None:
        loader, counted = self.loader, lightning.starting_epoch()
        epoch = epoch if counted is None else counted
        if not (loader._is_set_up and epoch == loader._epochs.schedule.epoch):
            loader._epochs.set_epoch(epoch)
