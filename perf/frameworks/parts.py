"""`compat` against `datasets` on the same programs, and the input of transformers' Trainer."""

import pickle
import tempfile
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import datasets
import inputs
import numpy as np
import torch
from harness import Pass, Results, check, race
from inputs import BATCH, Input
from torch.utils.data import DataLoader

from hfbridge import compat

from .language_models import language_models

Program = Callable[[Any], Any]
_SOME = 4000  # rows of a program that reads each in turn


def _programs(column: str, rows: list[int]) -> dict[str, Program]:
    """Each runs on a new dataset, so that it pays for all that `compat` sets up."""
    return {
        "first row": lambda ds: ds[0],
        "100 rows by index": lambda ds: [ds[row] for row in rows[:100]],
        "1,000 rows by index": lambda ds: [ds[row] for row in rows[:1000]],
        "batches of 2": lambda ds: [ds[rows[at : at + 2]] for at in range(0, 1000, 2)],
        "batches of 32": lambda ds: [ds[rows[at : at + 32]] for at in range(0, 992, 32)],
        "slices": lambda ds: [ds[at : at + 100] for at in range(0, 1000, 100)],
        "iteration": lambda ds: sum(1 for _ in islice(ds, _SOME)),
        "`iter`": lambda ds: sum(1 for _ in islice(ds.iter(100), _SOME // 100)),
        "cells of a column": lambda ds: [cells[row] for cells in [ds[column]] for row in rows[:50]],
        "`shuffle` and `select`": lambda ds: ds.shuffle(seed=0, keep_in_memory=True).select(rows),
        "`map`": lambda ds: ds.select(range(300)).map(lambda _: {"new": 1}, keep_in_memory=True),
        "`filter`": lambda ds: ds.select(range(300)).filter(bool, keep_in_memory=True),
        "pickling": lambda ds: pickle.loads(pickle.dumps(ds)),
        "a stream": lambda ds: sum(1 for _ in ds.select(range(300)).to_iterable_dataset()),
    }


def _load(module: Any, data: Input) -> Any:
    if data.kind == "mnist":
        return module.load_dataset(data.source, split="train")
    return module.load_from_disk(data.source)


def _run(loaded: Any, format: str | None, program: Program) -> Pass:
    return Pass(lambda: map(program, [loaded.with_format(format)]))


def _no_slower(results: Results, every: list[Input]) -> None:
    ratios = {}
    for data in every:
        loaded = {module: _load(module, data) for module in (datasets, compat)}
        programs = _programs(loaded[datasets].column_names[-1], data.order[:1000].tolist())
        for format in (None, "torch"):
            title, cells = f"{data.kind}, {format or 'plain'}", {}
            for name, program in programs.items():
                both = {m.__name__: _run(ds, format, program) for m, ds in loaded.items()}
                # The best of each: the worst of 84 ratios of medians would only measure the noise.
                found = race(both, 9, min)
                ratios[f"{name}; {title}"] = ratio = found["hfbridge.compat"] / found["datasets"]
                cells[name] = f"{ratio:.2f}"
            results.column("`compat`'s time over that of `datasets`", title, cells)
    worst = max(ratios, key=ratios.__getitem__)
    results.at_most(f"`compat` over `datasets`, at worst ({worst})", ratios[worst], 1.1)


def _epochs(results: Results, data: Input) -> None:
    def epoch(module: Any) -> Pass:
        loader = DataLoader(_load(module, data).with_format("torch"), BATCH, shuffle=True)
        return Pass(lambda: loader, len(loader) if module is datasets else None)

    contestants = {"`datasets`": epoch(datasets), "`compat`": epoch(compat)}
    check(contestants, data.digests)
    seconds = race(contestants)
    results.column("A later epoch under a stock DataLoader, in torch format", data.kind, seconds)
    gain = seconds["`datasets`"] / seconds["`compat`"]
    results.at_least(f"`compat` under a stock DataLoader, {data.kind}", gain, 50)


def drop_in(results: Results, source: str, julia: list[str]) -> None:
    mnist, table = inputs.mnist(source), inputs.generated("table")
    for data in (mnist, table):
        _epochs(results, data)
    _no_slower(results, [mnist, table, inputs.generated("tokens")])


class _Model(torch.nn.Linear):
    def forward(self, input_ids: Any, attention_mask: Any = None, labels: Any = None) -> Any:
        """Trainer keeps the columns that this names."""


def _trainer_batches(dataset: Any, collator: Any, size: int) -> Any:
    import transformers

    arguments = transformers.TrainingArguments(
        tempfile.gettempdir(), per_device_train_batch_size=size, use_cpu=True, report_to=[]
    )
    trainer = transformers.Trainer(_Model(1, 1), arguments, collator, dataset)
    return trainer.get_train_dataloader()


def trainer(results: Results, source: str, julia: list[str]) -> None:
    import tokenizers
    import transformers

    from hfbridge import collators

    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"[PAD]": 0}, "[PAD]"))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="[PAD]")
    tokens = inputs.generated("tokens").load().select(range(20_000))
    tokens = tokens.map(lambda row: {"attention_mask": [1] * len(row["input_ids"])})
    ours = compat.Dataset.from_file(tokens.cache_files[0]["filename"])
    for size in (8, 32):
        loaders = {
            "`datasets`": _trainer_batches(
                tokens, transformers.DataCollatorWithPadding(tokenizer), size
            ),
            "`compat`": _trainer_batches(
                ours, transformers.DataCollatorWithPadding(tokenizer), size
            ),
            "`compat`, our collator": _trainer_batches(
                ours, collators.DataCollatorWithPadding(tokenizer), size
            ),
        }
        first = [_first_batches(loader) for loader in loaders.values()]
        if first[1:] != first[:-1]:
            raise SystemExit("the collators give different batches")
        seconds = race({n: Pass(lambda b=b: b, len(b)) for n, b in loaders.items()})
        results.column(
            "An epoch of Trainer's input, with dynamic padding", f"batches of {size}", seconds
        )
        gain = seconds["`datasets`"] / seconds["`compat`, our collator"]
        results.at_least(f"Trainer's input, batches of {size}", gain, 10)


def _first_batches(loader: Iterable[Any]) -> list[Any]:
    return [{n: np.asarray(t).tolist() for n, t in batch.items()} for batch in islice(loader, 50)]


PARTS = {"compat": drop_in, "trainer": trainer, "language": language_models}
