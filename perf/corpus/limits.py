"""The Hub's limits and the cache, against a stand-in that limits requests and redirects them.

Libraries learn the Hub's address on import. So the readers are this file run as a script: each line
of its input names a function, whose result it prints.
"""

import itertools
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import hfbridge
from hfbridge.vision import Normalize, RandomHorizontalFlip, RandomResizedCrop

GROUPS = {"100 KB": 100, "2 MB": 2000}  # rows of 1 KB
FILES, RANKS, BATCH, ROUNDS = 2000, 8, 64, 7
Run = Callable[..., Any]


def _write_repositories(root: Path) -> None:
    import inputs

    if (root / "done").exists():
        return
    for name in (*GROUPS.values(), "many", "photos"):
        (root / f"org/{name}").mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    text = pa.table({"text": [random.bytes(1000) for _ in range(50_000)]})
    for rows, number in itertools.product(GROUPS.values(), range(2)):
        pq.write_table(text, root / f"org/{rows}/{number}.parquet", rows, write_statistics=False)
    ids = pa.table({"x": np.zeros(20_000, np.int64)})
    for number in range(FILES):
        pq.write_table(ids, root / f"org/many/{number:04}.parquet", 1000)
    photos = inputs.generated("photos").load()
    for number in range(4):  # in groups of 100, as `push_to_hub` writes images
        photos.shard(4, number).to_parquet(root / f"org/photos/{number}.parquet", batch_size=100)
    (root / "done").touch()


def limits(results: Any, source: str, julia: list[str]) -> None:
    from inputs import BUILD

    sys.path.append(str(Path(__file__).parents[2] / "tests" / "python"))
    from hub import Hub

    _write_repositories(root := BUILD / "limits")
    with Hub(root) as hub, tempfile.TemporaryDirectory() as home:
        environment = os.environ | hub.environment() | {"HF_HOME": home}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, __file__], env=environment, **pipes) as readers:

            def run(*request: Any) -> Any:
                hub.reset()
                hub.limit, hub.redirects = (3000, 300), True
                print(json.dumps(request), file=readers.stdin, flush=True)
                return json.loads(readers.stdout.readline())

            _first_batches(results, hub, run)  # before the readers have threads, as it forks
            _epochs(results, hub, run)
            _cached(results, hub, run, root, home)


def _requests(results: Any, title: str, row: str, hub: Any) -> tuple[int, int]:
    counts = len(hub.counted()), len(hub.log)
    results.column(title, "requests to the Hub", {row: f"{counts[0]:,}"})
    results.column(title, "with those that it redirects to", {row: f"{counts[1]:,}"})
    return counts


def _epochs(results: Any, hub: Any, run: Run) -> None:
    for size, rows in GROUPS.items():
        run("load", f"org/{rows}")
        found = {}
        for who in "datasets", "row", "shard":
            if run("epoch", f"org/{rows}", who) != 100_000:
                raise SystemExit(f"{who} gives other rows than the files hold")
            row = f"groups of {size}, " + (who if who == "datasets" else f'hfbridge by "{who}"')
            found[who] = _requests(results, "An epoch of 100 MB from the Hub", row, hub)
        worst = np.max(np.divide([found["row"], found["shard"]], found["datasets"]))
        results.at_most(f"Groups of {size}: requests over `datasets`", float(worst), 2)


def _first_batches(results: Any, hub: Any, run: Run) -> None:
    title = f"The load and first batch of {RANKS} ranks, over {FILES:,} files"
    ways = {"counted": ({}, 2300), "`partitions=8`": ({"partitions": 8, "steps_per_epoch": 9}, 399)}
    for name, (options, most) in reversed(ways.items()):  # counting leaves its counts behind
        if run("ranks", options) != [0] * RANKS:
            raise SystemExit("a rank has failed")
        counted, _ = _requests(results, title, name, hub)
        results.at_most(f"First batch of {RANKS} ranks, {name}: requests", counted, most, "")


def _cached(results: Any, hub: Any, run: Run, root: Path, home: str) -> None:
    files = sorted(map(str, (root / "org/photos").iterdir()))
    wanted, _, _ = run("loaded_photos", files)
    times = {"stream, no cache": [run("streamed_photos", None)[1:]]}
    times["stream, filling the cache"] = [run("streamed_photos", home)[1:]]
    fetched = 0
    for _ in range(ROUNDS):
        for name, request in (
            ("stream, second run", ("streamed_photos", home)),
            ("loaded, later epoch", ("loaded_photos", files)),
        ):
            found, *seconds = run(*request)
            if found != wanted:
                raise SystemExit(f"{name} gives other photos than the files hold")
            times.setdefault(name, []).append(seconds)
            fetched += sum(each.size for each in hub.fetched())
    title = "An epoch of augmented photos, with a `filter` and a `map` of their labels"
    for at, what in enumerate(["time", "CPU time"]):
        found = {name: statistics.median(t[at] for t in each) for name, each in times.items()}
        results.column(title, what, found)
        ratio = found["stream, second run"] / found["loaded, later epoch"]
        results.at_most(f"Cached stream of photos: {what} over a loaded one's", ratio, 1.5)
    results.at_most("Cached stream of photos: bytes fetched", fetched, 0, "")


@cache
def _stream(name: str) -> datasets.IterableDataset:
    return datasets.load_dataset(name, split="train", streaming=True)


def load(name: str) -> None:
    _stream(name)


def epoch(name: str, who: str) -> int:
    if who == "datasets":
        return sum(map(len, _stream(name).with_format("arrow").iter(1000)))
    return sum(len(batch["text"]) for batch in hfbridge.Loader(_stream(name), 1000, split_by=who))


def _first_batch(rank: int, options: dict[str, int]) -> None:
    stream = hfbridge.load_dataset("org/many", split="train", streaming=True)
    shared = {"split_by": "shard", "rank": rank, "world_size": RANKS}
    next(iter(hfbridge.Loader(stream, BATCH, True, 0, **shared, **options)))


def ranks(options: dict[str, int]) -> list[int | None]:
    new = multiprocessing.get_context("fork").Process
    processes = [new(target=_first_batch, args=(rank, options)) for rank in range(RANKS)]
    for process in processes:
        process.start()
    return [process.join() or process.exitcode for process in processes]


def _prepared(photos: Any) -> hfbridge.Loader:
    photos = photos.filter(lambda row: row["label"] % 10 > 0)
    photos = photos.map(lambda row: {"label": row["label"] + 1}, features=photos.features)
    recipe = [RandomResizedCrop(224), RandomHorizontalFlip(), Normalize([0.5] * 3, [0.25] * 3)]
    ready = photos.with_image_transforms("image", recipe).with_format("torch")
    return hfbridge.Loader(ready, BATCH, seed=0)


def _timed(loader: hfbridge.Loader) -> tuple[list[float], float, float]:
    """A sample of the values, and the seconds on the clock and of the CPU."""
    loader.set_epoch(0)
    began = time.perf_counter(), time.process_time()
    values = [float(batch["image"][-1, 0, 9, 9] + batch["label"][-1]) for batch in loader]
    return values, time.perf_counter() - began[0], time.process_time() - began[1]


def streamed_photos(folder: str | None) -> tuple[list[float], float, float]:
    """Of a new load. The cache holds nothing in memory, so that is as a new run."""
    hfbridge.use_cache(folder)
    timed = _timed(_prepared(hfbridge.load_dataset("org/photos", split="train", streaming=True)))
    hfbridge.use_cache(None)
    return timed


@cache
def _loaded(*files: str) -> hfbridge.Loader:
    return _prepared(hfbridge.load_dataset("parquet", data_files=list(files), split="train"))


def loaded_photos(files: list[str]) -> tuple[list[float], float, float]:
    return _timed(_loaded(*files))


if __name__ == "__main__":
    import torch

    torch.set_num_threads(1)
    datasets.config.USE_PARQUET_EXPORT = False  # it asks another host
    datasets.config.SLEEP_TIME_ON_THREADS_SHUTDOWN = 0
    datasets.disable_progress_bars()
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(globals()[name](*arguments)), flush=True)
