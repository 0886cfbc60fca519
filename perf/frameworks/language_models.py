"""The input of language models: masking, packed rows, token budgets, and resuming late in a run."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import torch
from harness import Pass, Results, race

import hfbridge
from hfbridge import Loader, compat

VOCABULARY, BATCH, BUDGET, STEP = 30_000, 32, 16_384, 10_000


def _documents(folder: Path, count: int, median: int, longest: int) -> datasets.Dataset:
    """Their lengths are log-normal."""
    random = np.random.default_rng(0)
    lengths = random.lognormal(np.log(median), 0.8, count).clip(4, longest).astype(np.int32)
    ids = random.integers(2, VOCABULARY, lengths.sum(), np.int32)
    lists = pa.ListArray.from_arrays(np.cumsum([0, *lengths], dtype=np.int32), ids)
    datasets.Dataset(pa.table({"input_ids": lists}), fingerprint="generated").save_to_disk(folder)
    return datasets.load_from_disk(folder)


class _Model(torch.nn.Linear):
    def forward(self, input_ids: Any, position_ids: Any = None, labels: Any = None) -> Any:
        """Trainer keeps the columns that this names."""


def _batches(kind: Any, dataset: Any, collator: Any, order: str = "random") -> Any:
    import transformers

    settings = dict(use_cpu=True, report_to=[], train_sampling_strategy=order)
    arguments = transformers.TrainingArguments(
        tempfile.gettempdir(), per_device_train_batch_size=BATCH, **settings
    )
    return kind(_Model(1, 1), arguments, collator, dataset).get_train_dataloader()


def _collating(
    results: Results, what: str, data: datasets.Dataset, make: Callable[[Any], Any], target: int
) -> None:
    import transformers

    from hfbridge import collators, trainer

    ways = {
        "`datasets`": (transformers.Trainer, data, make(transformers)),
        "`compat`, our collator": (transformers.Trainer, compat.Dataset(data), make(collators)),
        "`hfbridge.trainer`": (trainer.Trainer, data, make(collators)),
    }
    firsts = [next(iter(_batches(*way, "sequential"))) for way in ways.values()]
    tokens = [b["input_ids"] for b in firsts]
    if "labels" in firsts[0]:  # the masks are random, and the tokens under them are not
        tokens = [torch.where(b["labels"] < 0, b["input_ids"], b["labels"]) for b in firsts]
    if not all(torch.equal(each, tokens[0]) for each in tokens):
        raise SystemExit(f"the collators give different batches for {what}")
    loaders = {name: _batches(*way) for name, way in ways.items()}
    seconds = race({name: Pass(lambda b=b: b, len(b)) for name, b in loaders.items()}, 5)
    results.column("An epoch of Trainer's input, for language models", what, seconds)
    usual = seconds.pop("`datasets`")
    quickest = seconds["`hfbridge.trainer`"]  # it keeps nothing from one epoch to the next
    results.headline(f"Trainer's input, {what}", {"datasets": usual}, quickest, quickest)
    for name, ours in seconds.items():
        results.at_least(f"Trainer's input, {what}, with {name}", usual / ours, target)


def _budget(results: Results, data: datasets.Dataset) -> None:
    padded = hfbridge.Dataset(data).with_padding({"input_ids": 0})
    for kind, source in ("dataset", padded), ("stream", padded.to_iterable_dataset(8)):
        budget = Loader(source, None, True, 0, group_by_length="input_ids", batch_budget=BUDGET)
        batches = [batch["input_ids"] for batch in budget]
        fill = sum(map(np.count_nonzero, batches)) / (len(batches) * BUDGET)
        results.at_least(f"Real tokens in a budget, {kind}", 100 * fill, 85, "%")
        # As many rows, and so as many real tokens. Grouped by length, they have as little padding.
        size = round(len(data) / len(batches))
        loaders = {"budget": budget, "fixed": Loader(source, size, True, 0)}
        if kind == "dataset":
            loaders["grouped"] = Loader(source, size, True, 0, group_by_length="input_ids")
        seconds = race({name: Pass(lambda b=b: b) for name, b in loaders.items()}, 7)
        ratio = seconds.pop("budget") / min(seconds.values())
        results.at_most(f"A batch by budget, over one of fixed size, {kind}", ratio, 1.3)


def _first_batch(make: Callable[[], Loader], state: str | None) -> Pass:
    def batches() -> Iterator[Any]:
        loader = make()
        if state is not None:
            loader.load_state_dict(json.loads(state))
        yield next(iter(loader))

    return Pass(batches)


def _ended(rows: dict[str, Any]) -> dict[str, Any]:
    return {"input_ids": [[*ids, 1] for ids in rows["input_ids"]]}


def _resuming(results: Results, data: datasets.Dataset, folder: Path) -> None:
    for number in range(8):
        data.shard(8, number).to_parquet(folder / f"{number}.parquet", batch_size=1000)
    files = sorted(map(str, folder.glob("*.parquet")))
    stream = hfbridge.IterableDataset(
        datasets.load_dataset("parquet", data_files=files, split="train", streaming=True)
    )
    packed = stream.map(_ended, batched=True).pack({"input_ids": 0}, 64)
    sources: dict[str, Iterable[Any]] = {
        "a dataset": hfbridge.Dataset(data),
        "a stream": stream,
        "a mapped and packed stream": packed,
        "a mixture": hfbridge.mix({"a": packed, "b": packed}, {"a": 3, "b": 1}),
    }
    for name, source in sources.items():

        def make(source: Any = source, shuffle: bool = name != "a mixture") -> Loader:
            return Loader(source, 8, shuffle, 0)

        batches = iter(stopped := make())
        sum(1 for _ in islice(batches, STEP))
        state, wanted = json.dumps(stopped.state_dict()), next(batches)["input_ids"]
        passes = {"fresh": _first_batch(make, None), "resumed": _first_batch(make, state)}
        if not np.array_equal(
            *map(np.concatenate, (next(passes["resumed"].open())["input_ids"], wanted))
        ):
            raise SystemExit(f"{name} resumes with another batch")
        seconds = race(passes, 7)
        results.column(f"The first batch, fresh and resumed at step {STEP:,}", name, seconds)
        ratio = seconds["resumed"] / seconds["fresh"]
        results.at_most(f"The first batch after resuming {name}, over a fresh one", ratio, 2)


def language_models(results: Results, source: str, julia: list[str]) -> None:
    import tokenizers
    import transformers

    names = ["[PAD]", "[MASK]", *map(str, range(2, VOCABULARY))]
    words = tokenizers.models.WordLevel({name: id for id, name in enumerate(names)}, "[PAD]")
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(words), pad_token="[PAD]", mask_token="[MASK]"
    )
    with tempfile.TemporaryDirectory() as name:
        data = _documents(Path(name, "documents"), 100_000, 100, 512)
        some = data.select(range(4000))
        _collating(
            results, "masked", some, lambda m: m.DataCollatorForLanguageModeling(tokenizer), 8
        )
        packed = hfbridge.Dataset(data.select(range(20_000))).pack({"input_ids": 0}, 1024).hf
        _collating(results, "packed", packed, lambda module: module.default_data_collator, 10)
        _budget(results, data)
        _resuming(results, data, Path(name))
