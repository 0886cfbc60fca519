"""Reads from the benchmark's Hub. Each line of input names a function; its seconds are printed."""

import json
import shutil
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any

import datasets
import numpy as np
import pyarrow.parquet as pq
from torch.utils.data import DataLoader

import hfbridge

datasets.config.USE_PARQUET_EXPORT = False  # it asks another host
datasets.config.SLEEP_TIME_ON_THREADS_SHUTDOWN = 0  # 5 s after each pass would swamp a short one
datasets.disable_progress_bars()
FILES = sorted(map(str, Path(sys.argv[1], "org/text").iterdir()))
BATCH = 32


@cache
def stream(name: str) -> Any:
    files = {"data_files": FILES} if name == "parquet" else {}
    return datasets.load_dataset(name, split="train", streaming=True, **files)


def epoch(split_by: str, rank: int, ranks: int) -> Iterable[Any]:
    options = {"rank": rank, "world_size": ranks, "split_by": split_by}
    return hfbridge.Loader(stream("org/text"), BATCH, True, 0, **options)


def with_datasets(format: str | None, workers: int) -> Iterable[Any]:
    rows = stream("org/text").shuffle(0, buffer_size=10_000).with_format(format)
    if not workers:
        return rows.iter(BATCH)
    return DataLoader(
        rows, BATCH, num_workers=workers, collate_fn=list, multiprocessing_context="fork"
    )


def local(who: str) -> Iterable[Any]:
    if who == "pyarrow":
        return map(pq.read_table, FILES)
    return hfbridge.Loader(stream("parquet"), BATCH, split_by=who)


def first_batch(ranks: int, counted: bool) -> Iterable[Any]:
    if not counted:
        shutil.rmtree(Path(datasets.config.HF_DATASETS_CACHE, "hfbridge"), ignore_errors=True)
    options = {"rank": 5, "world_size": ranks, "split_by": "shard", "buffer_size": BATCH}
    return [next(iter(hfbridge.Loader(stream("org/many"), BATCH, True, 0, **options)))]


def photos(who: str) -> Iterable[Any]:
    if who == "hfbridge":
        return hfbridge.Loader(stream("org/photos"), BATCH)
    return (np.stack(batch["image"]) for batch in stream("org/photos").iter(BATCH))


for line in sys.stdin:
    name, *arguments = json.loads(line)
    began = perf_counter()
    for _ in globals()[name](*arguments):
        pass
    print(perf_counter() - began, flush=True)
