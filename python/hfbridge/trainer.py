"""transformers' Trainer, fed by a `Loader` whose state is in each checkpoint."""

import copy
import json
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import transformers
from accelerate.utils import gather_object
from transformers.trainer_utils import PREFIX_CHECKPOINT_DIR, get_last_checkpoint, has_length

from . import collators
from .api.dataset import Dataset
from .api.stream import IterableDataset
from .api.wrapper import wrap_as_is
from .loader.frameworks.versions import relying_on
from .loader.loader import Loader

__all__ = ["LoaderMixin", "Trainer"]
STATE_FILE = "loader_state.json"


class LoaderMixin:
    """Put it before a subclass of transformers' Trainer: `class Mine(LoaderMixin, SFTTrainer)`.

    `train_dataset` may be a dataset or a stream, ours or that of `datasets`, or a `Loader`. The
    training arguments give the loader its batch size, seed, sampling strategy and workers. A stream
    is read in its own order. Evaluation and prediction keep Trainer's own DataLoader.

    Args:
        loader_options: Further arguments of `Loader`, which take precedence.
    """

    args: Any
    accelerator: Any
    train_dataset: Any
    data_collator: Any
    _loader: Loader | None = None
    _checkpoint: str | None = None  # that the present run resumes from

    def __init__(
        self, *args: Any, loader_options: Mapping[str, Any] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.loader_options = dict(loader_options or {})
        self.data_collator = collators.ours_for(self.data_collator)

    @property
    def loader(self) -> Loader | None:
        """That of the latest run, as for its `stats()`."""
        return self._loader

    def train(self, resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> Any:
        checkpoint = resume_from_checkpoint
        checkpoint = get_last_checkpoint(self.args.output_dir) if checkpoint is True else checkpoint
        self._checkpoint = None if self.args.ignore_data_skip else checkpoint
        self._loader = None
        try:
            return super().train(resume_from_checkpoint, *args, **kwargs)  # type: ignore[misc]
        finally:
            self._checkpoint = None

    def get_train_dataloader(self) -> Any:
        data = wrap_as_is(self.train_dataset)
        if not isinstance(data, Dataset | IterableDataset | Loader):
            if self.loader_options:
                raise TypeError(f"loader_options need a dataset or a stream, not {type(data)}")
            return super().get_train_dataloader()  # type: ignore[misc]
        with relying_on("transformers"):
            _ = transformers.Trainer._save_checkpoint
            loader = self._made_for(data)
        loader = self.accelerator.prepare(loader)
        if self._checkpoint:
            _resume(loader, Path(self._checkpoint) / STATE_FILE)
        return loader

    def set_initial_training_values(self, args: Any, dataloader: Any, *more: Any) -> Any:
        """Only the loader that is trained on comes here. A callback may have made others."""
        self._loader = dataloader if isinstance(dataloader, Loader) else None
        return super().set_initial_training_values(args, dataloader, *more)  # type: ignore[misc]

    def _made_for(self: Any, data: Dataset | IterableDataset | Loader) -> Loader:
        if isinstance(data, Loader):
            if self.loader_options:
                raise ValueError("train_dataset is a Loader already, so it takes no loader_options")
            return copy.copy(data)  # so that each run begins where that one is
        args, given = self.args, self.loader_options
        collator = self._get_collator_with_removed_columns(self.data_collator, "Training")
        options = {
            "seed": args.seed if args.data_seed is None else args.data_seed,
            "collate_fn": collator,
            "drop_last": args.dataloader_drop_last,
        }
        if "num_threads" not in given and (workers := args.dataloader_num_workers):
            options["num_workers"] = workers
            options["prefetch"] = workers * (args.dataloader_prefetch_factor or 2)
            context = getattr(args, "dataloader_multiprocessing_context", None)
            options["multiprocessing_context"] = context
        if "batch_sampler" not in given:
            options |= self._order_of(data) if isinstance(data, Dataset) else {}
            if "batch_budget" not in given:
                options["batch_size"] = self._train_batch_size
        if args.remove_unused_columns and "collate_fn" not in given:
            data = _showing_only(data, self._signature_columns)
        return Loader(data, **options | given)

    def _order_of(self: Any, data: Dataset) -> dict[str, object]:
        strategy = getattr(self.args, "train_sampling_strategy", "random")
        if strategy == "group_by_length" or getattr(self.args, "group_by_length", False):
            inputs = getattr(self.processing_class, "model_input_names", ["input_ids"])[0]
            lengths = self.args.length_column_name
            column = lengths if lengths in data.hf.column_names else inputs
            return {"shuffle": True, "group_by_length": column}
        if strategy not in ("random", "sequential"):
            raise ValueError(
                f"a Loader has no train_sampling_strategy={strategy!r}; for batches of equal cost, "
                "give loader_options a batch_budget"
            )
        return {"shuffle": strategy == "random"}

    def _save_checkpoint(
        self: Any, model: object, trial: object, *args: Any, **kwargs: Any
    ) -> None:
        """Ours is written first, so that a checkpoint which Trainer has finished has it."""
        if (loader := self._loader) is not None:
            states = dict(gather_object([(loader._epochs.schedule.rank, loader.state_dict())]))
            if self.args.should_save:
                name = f"{PREFIX_CHECKPOINT_DIR}-{self.state.global_step}"
                (folder := Path(self._get_output_dir(trial), name)).mkdir(
                    parents=True, exist_ok=True
                )
                saved = {"steps": _steps(loader), "states": [states[r] for r in sorted(states)]}
                (folder / STATE_FILE).write_text(json.dumps(saved))
        super()._save_checkpoint(model, trial, *args, **kwargs)  # type: ignore[misc]


class Trainer(LoaderMixin, transformers.Trainer):
    """It takes the arguments of transformers' Trainer, and those of `LoaderMixin`."""


def _showing_only(data: Any, names: list[str]) -> Any:
    """The others are then never read. A transform, or a step, may need any of them."""
    format, options = data._own_format(), data._options
    if format.type == "custom" or options.transforms or options.pipeline.entries:
        return data
    shown = format.columns if format.columns and not format.output_all_columns else None
    if not (kept := [name for name in shown or data.hf.column_names or () if name in names]):
        return data
    data = copy.copy(data)
    data._put_format(replace(format, columns=kept, output_all_columns=False))
    return data


def _steps(loader: Loader) -> int | None:
    return len(loader) if has_length(loader) else None


def _resume(loader: Loader, file: Path) -> None:
    if not file.exists():
        warnings.warn(
            f"{file.parent} has no {file.name}, so the Loader skips as many batches as were "
            "trained on. If another kind of loader gave those, it had other rows",
            stacklevel=2,
        )
        return
    saved = json.loads(file.read_text())
    loader.load_state_dict(saved["states"])
    loader._has_resumed = True
    if (steps := _steps(loader)) is None:
        loader._epochs_skipped = loader.epoch  # Trainer counts such a loader's epochs from 0 again
    elif steps != saved["steps"]:
        warnings.warn(
            f"an epoch had {saved['steps']} batches on each rank and now has {steps}, so Trainer "
            "may leave this epoch early or repeat one. Keep the product of ranks and batch size",
            stacklevel=2,
        )
