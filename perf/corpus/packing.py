"""Packing documents into rows, and an epoch of those rows."""

import itertools
import shutil
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
from harness import Pass, Results, race
from inputs import BATCH, BUILD
from torch.utils.data import BatchSampler, DataLoader, RandomSampler

import hfbridge

LENGTH, DOCUMENTS = 1024, 40_000
TITLE = "Packing 20M tokens into rows of 1,024"


def documents() -> pa.Table:
    """About 20M tokens. Most documents are short, and one in nine is longer than a row."""
    random = np.random.default_rng(0)
    offsets = np.cumsum([0, *random.lognormal(5.7, 1, DOCUMENTS).astype(int) + 1], dtype=np.int32)
    ids = pa.ListArray.from_arrays(offsets, random.integers(1, 50_000, offsets[-1], np.int32))
    return pa.table({"input_ids": ids})


def _concatenate_and_split(batch: dict[str, Any]) -> dict[str, Any]:
    ids = list(itertools.chain.from_iterable(batch["input_ids"]))
    return {"input_ids": [ids[at : at + LENGTH] for at in range(0, len(ids), LENGTH)]}


def packing(results: Results, source: str, julia: list[str]) -> None:
    import trl

    folder, table = BUILD / "documents", documents()
    shutil.rmtree(folder, ignore_errors=True)
    datasets.Dataset(table, fingerprint="documents").save_to_disk(folder)
    hf, total = datasets.load_from_disk(folder), table["input_ids"].chunk(0).values.to_numpy().sum()

    def afresh(pack: Any) -> Pass:
        def start() -> Any:
            hf.cleanup_cache_files()
            return map(pack, [hf])

        return Pass(start)

    def ours(strategy: str) -> Any:
        return lambda hf: hfbridge.Dataset(hf).pack({"input_ids": 0}, LENGTH, strategy).hf

    ways = {
        "concatenate and split in `map`": lambda hf: hf.map(_concatenate_and_split, batched=True),
        "TRL, wrapped": lambda hf: trl.pack_dataset(hf, LENGTH, "wrapped"),
        "TRL, bfd_split": lambda hf: trl.pack_dataset(hf, LENGTH, "bfd_split"),
        "hfbridge, concat": ours("concat"),
        "hfbridge, best_fit": ours("best_fit"),
    }
    filled = {}
    for name, pack in ways.items():
        ids = pack(hf).data["input_ids"]
        tokens = np.concatenate([chunk.flatten().to_numpy() for chunk in ids.chunks])
        if tokens.sum() != total:
            raise SystemExit(f"{name} has lost tokens")
        filled[name] = 100 * np.count_nonzero(tokens) / (len(ids) * LENGTH)
    seconds = race({name: afresh(pack) for name, pack in ways.items()})
    results.column(TITLE, "time", seconds)
    results.column(TITLE, "rows filled", {name: f"{full:.2f}%" for name, full in filled.items()})
    _epochs(results, ways["TRL, wrapped"](hf), ways["hfbridge, concat"](hf), seconds)
    for strategy, theirs in (("concat", "wrapped"), ("best_fit", "bfd_split")):
        own = seconds[name := f"hfbridge, {strategy}"]
        results.at_least(f"`pack`, {strategy}, over `map`", seconds[next(iter(ways))] / own, 20)
        results.at_least(f"`pack`, {strategy}, over TRL", seconds[f"TRL, {theirs}"] / own, 2)
        results.at_least(f"`pack`, {strategy}: rows filled", filled[name], 99, "%")


def _epochs(results: Results, theirs: Any, ours: Any, packing: dict[str, float]) -> None:
    """Both give only `input_ids`. A first epoch includes the packing."""
    sampler = BatchSampler(RandomSampler(theirs), BATCH, drop_last=False)
    loaders = {
        f"TRL, then datasets in {format} format": DataLoader(
            theirs.with_format(format), None, sampler=sampler, collate_fn=dict
        )
        for format in ("numpy", "torch")
    }
    ds = hfbridge.Dataset(ours).with_format("torch", ["input_ids"])
    loaders["hfbridge"] = hfbridge.Loader(ds, BATCH, shuffle=True, seed=0)
    totals = {
        sum(int(row.sum()) for b in each for row in b["input_ids"]) for each in loaders.values()
    }
    if len(totals) > 1:
        raise SystemExit("the packed epochs hold different tokens")
    times = race({name: Pass(lambda each=each: each) for name, each in loaders.items()})
    results.column("A shuffled epoch of those rows", "time", times)
    later = times.pop("hfbridge")
    first = packing["hfbridge, concat"] + later
    results.headline("packed tokens", times, first, later, packing["TRL, wrapped"])
