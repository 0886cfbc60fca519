"""A run under each framework, unbroken and resumed. As a script, it checks all on its ranks.

An epoch has 4 steps on any number of ranks, of which the last is short. The runs resume in the
first epoch, at its end, and in the second.
"""

import logging
import sys
import warnings
from pathlib import Path

import accelerate
import lightning
import torch
import transformers
from lightning.pytorch.callbacks import ModelCheckpoint
from recording import QUIET

import hfbridge.trainer
from hfbridge import Dataset, Loader

STEPS, STOPS = 10, (2, 4, 6)
KINDS = ["dataset", "stream"]


def rows_of(kind):
    ds = Dataset({"x": range(15)}).with_format("torch")
    return ds if kind == "dataset" else ds.to_iterable_dataset(3)


def loader_of(kind, ranks, **options):
    return Loader(rows_of(kind), 4 // ranks, True, 3, buffer_size=5, **options)


class Model(torch.nn.Module):
    """Its weight depends on the order of the batches. It notes each, with the learning rate."""

    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.ones(1)), []

    def forward(self, x):
        self.seen.append((x.tolist(), self.optimizer.param_groups[0]["lr"]))
        return {"loss": (self.weight - x).square().mean()}

    def optimizers(self, ticks=1):
        self.optimizer = torch.optim.SGD(self.parameters(), 0.1, momentum=0.5)
        falling = torch.optim.lr_scheduler.LambdaLR(self.optimizer, lambda n: 1 - n / ticks / STEPS)
        return self.optimizer, falling


def arguments(folder, ranks, **more):
    quiet = dict(use_cpu=True, report_to=[], disable_tqdm=True, logging_strategy="no")
    usual = dict(max_steps=STEPS, save_steps=2, per_device_train_batch_size=4 // ranks, seed=3)
    return transformers.TrainingArguments(folder, **quiet | usual | more)


def our_trainer(model, kind, ranks, folder, stop):
    hfbridge.trainer.Trainer(
        model,
        arguments(folder, ranks, save_strategy="no" if stop else "steps"),
        train_dataset=rows_of(kind),
        optimizers=model.optimizers(),
        loader_options={"shuffle": True, "buffer_size": 5},
    ).train(stop and f"{folder}/checkpoint-{stop}")


def stock_trainer(model, kind, ranks, folder, stop):
    class WithLoader(transformers.Trainer):
        def get_train_dataloader(self):
            return self.accelerator.prepare(loader_of(kind, ranks))

    args = arguments(folder, ranks, save_strategy="no" if stop else "steps")
    trainer = WithLoader(model, args, optimizers=model.optimizers())
    trainer.train(stop and f"{folder}/checkpoint-{stop}")


def accelerate_by_state(model, kind, ranks, folder, stop, stateful=True):
    config = accelerate.DataLoaderConfiguration(use_stateful_dataloader=stateful)
    accelerator = accelerate.Accelerator(cpu=True, dataloader_config=config)
    parts = model, *model.optimizers(ticks=ranks), loader_of(kind, ranks)
    model, optimizer, schedule, loader = accelerator.prepare(*parts)
    batches, step = loader, stop or 0
    if stop:
        accelerator.load_state(folder / str(stop))
        if not stateful:
            loader.set_epoch(stop // 4)
            batches = accelerator.skip_first_batches(loader, stop % 4)
    while True:
        for batch in batches:
            accelerator.backward(model(**batch)["loss"])
            optimizer.step(), schedule.step(), optimizer.zero_grad()
            if (step := step + 1) == STEPS:
                return
            if step in STOPS and not stop:
                accelerator.save_state(folder / str(step))
        batches = loader


def accelerate_by_skipping(*args):
    accelerate_by_state(*args, stateful=False)


class Lit(lightning.LightningModule):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def training_step(self, batch):
        return self.model(**batch)["loss"]

    def configure_optimizers(self):
        optimizer, schedule = self.model.optimizers()
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]


def lightning_trainer(model, kind, ranks, folder, stop):
    savers = (
        [] if stop else [ModelCheckpoint(folder, "{step}", save_top_k=-1, every_n_train_steps=2)]
    )
    settings = dict(devices=ranks, max_steps=STEPS, callbacks=savers, enable_checkpointing=not stop)
    checkpoint = stop and folder / f"step={stop}.ckpt"
    lightning.Trainer(**QUIET, **settings).fit(
        Lit(model), loader_of(kind, ranks), ckpt_path=checkpoint
    )


RUNS = [our_trainer, stock_trainer, accelerate_by_state, accelerate_by_skipping, lightning_trainer]


def check(run, kind, folder, rank=0, ranks=1):
    by_hand = loader_of(kind, ranks, rank=rank, world_size=ranks)
    batches = [batch["x"].tolist() for _ in range(3) for batch in by_hand]
    wanted = [(batches[step], 0.1 * (1 - step / STEPS)) for step in range(STEPS)]
    weights = set()
    for stop in (None, *STOPS):
        run(model := Model(), kind, ranks, folder, stop)
        assert model.seen == wanted[stop:], (run.__name__, kind, stop, model.seen)
        weights.add(model.weight.item())
        if ranks > 1:
            torch.distributed.barrier()
    assert len(weights) == 1 and weights != {1}, (run.__name__, kind, weights)


if __name__ == "__main__":
    from running import exit_rank

    warnings.simplefilter("ignore")
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    state = accelerate.PartialState(cpu=True)
    for run in RUNS:
        for kind in KINDS:
            folder = Path(sys.argv[1], run.__name__, kind)
            check(run, kind, folder, state.process_index, state.num_processes)
    print(f"rank {state.process_index} of {state.num_processes} is done")
    exit_rank()
