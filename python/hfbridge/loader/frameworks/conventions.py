"""The part of `Loader` that frameworks talk to: its ranks, its sampler and its device."""

import sys
import warnings
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

from ...pytorch.runtime import running_ranks
from ..epochs import Epochs


class Driver:
    """The framework that runs a loader. This one stands for a loop of the user's own."""

    def pass_of(self, loader: "Conventions") -> Iterator[object]:
        return loader._pass()

    def set_epoch(self, epochs: Epochs, epoch: int) -> None:
        """What `loader.sampler.set_epoch` does."""
        epochs.set_epoch(epoch)

    @property
    def keeps_a_batch(self) -> bool:
        """Whether it holds the latest batch in reserve, and so has not trained on it."""
        return False

    @property
    def wants_repeats(self) -> bool:
        """Whether the pass that begins must have equal batches on all ranks."""
        return True


class Conventions:
    _epochs: Epochs
    _driver = Driver()
    _mover: Any = None
    _finds_ranks = False  # whether the user has left them open
    _has_ranks_of_framework = False
    _told_length_on = 0  # the number of ranks when `len` was last asked for
    _epochs_skipped = 0  # which a trainer that has resumed does not count
    _has_resumed = False  # by a state, so that a trainer's next skip has nothing left to do

    batch_sampler = None  # Lightning reads it
    # accelerate reads these.
    use_stateful_dataloader = False  # whether `save_state` and `load_state` include its state
    end_of_dataloader = False
    remainder = -1  # rows of the last step that are not repeats, on all ranks; 0 for all of them
    _is_prepared = False

    def _pass(self, skipped_steps: int = 0) -> Generator[object, None, None]:
        raise NotImplementedError

    @property
    def sampler(self) -> "_Sampler":
        """Where Lightning, and loops written for a `DistributedSampler`, set the epoch."""
        return _Sampler(self)

    @property
    def total_batch_size(self) -> int:
        return self._epochs.schedule.step_rows

    def _find_ranks(self) -> None:
        """Follow `torch.distributed`, which may have started since the loader was made."""
        if not self._finds_ranks or self._has_ranks_of_framework:
            return
        rank, ranks = running_ranks()
        if ranks is not None and self._epochs.move_to_ranks(rank, ranks):
            if self._told_length_on not in (0, ranks):
                warnings.warn(
                    f"len(loader) was taken before the {ranks} ranks started, and is now that of "
                    "one rank's share; a schedule that was sized by it is too long",
                    stacklevel=3,
                )
            self._told_length_on = 0

    def _length(self) -> int:
        # Under accelerate, a length from before `prepare` is meant to be that of all ranks.
        accelerate = sys.modules.get("accelerate")
        if not (accelerate and accelerate.state.is_initialized()):
            self._find_ranks()
        self._told_length_on = self._epochs.schedule.world_size
        return self._epochs.steps()

    def _take_share(self, rank: int, ranks: int) -> None:
        """That which a framework would give a DataLoader, unless the user has named one."""
        if self._finds_ranks:
            self._epochs.move_to_ranks(rank, ranks)
            self._has_ranks_of_framework = True

    def _take_all(self, setting: str) -> None:
        """For a framework that would leave a DataLoader whole, because of this setting."""
        if self._finds_ranks and self._epochs.schedule.world_size > 1:
            warnings.warn(
                f"with {setting}, each rank gets all the rows of this Loader, as it would of a "
                "DataLoader. To share them out, give the Loader its rank and world_size",
                stacklevel=2,
            )
        self._take_share(0, 1)

    def _take_device(self, device: object) -> None:
        """A device that the user has given stays."""
        from ...pytorch.devices import Mover

        if self._mover is None:
            self._mover = Mover(device, arrays_too=False)  # type: ignore[arg-type]


class _Sampler(NamedTuple):
    loader: Conventions

    def set_epoch(self, epoch: int) -> None:
        self.loader._driver.set_epoch(self.loader._epochs, epoch)
