"""A mixture for pre-training, an image stream with callbacks, and the memory of large jobs.

Run as a script, it does one job of `_JOBS` and prints its peak of memory and its CPU seconds.
"""

import importlib.util
import itertools
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import hfbridge
from hfbridge.vision import RandomResizedCrop

WEIGHTS = {"web": 0.6, "code": 0.3, "books": 0.1}
LENGTH, BATCH, STEPS, FILES, WINDOW = 1024, 32, 300, 8, 1000
datasets.config.SLEEP_TIME_ON_THREADS_SHUTDOWN = 0  # 5 s after each pass would swamp a short one


def _files(folder: Path) -> list[str]:
    return sorted(map(str, folder.iterdir()))


def _stream(folder: Path) -> datasets.IterableDataset:
    return datasets.load_dataset(
        "parquet", data_files=_files(folder), split="train", streaming=True
    )


def _is_long(row: dict[str, Any]) -> bool:
    return row["length"] >= 64


def _with_hfbridge(root: Path, **options: Any) -> Iterable[Any]:
    streams = {name: hfbridge.IterableDataset(_stream(root / name)) for name in WEIGHTS}
    packed = {n: s.filter(_is_long).pack({"input_ids": 0}, LENGTH) for n, s in streams.items()}
    return hfbridge.Loader(hfbridge.mix(packed, WEIGHTS), BATCH, buffer_size=WINDOW, **options)


def _split(batch: dict[str, Any]) -> dict[str, Any]:
    ids = list(itertools.chain.from_iterable(batch["input_ids"]))
    return {"input_ids": [ids[at : at + LENGTH] for at in range(0, len(ids) - LENGTH + 1, LENGTH)]}


def _with_datasets(root: Path) -> Iterable[Any]:
    features = datasets.Features(input_ids=datasets.List(datasets.Value("int32")))
    split = {"batched": True, "remove_columns": "length", "features": features}
    parts = [_stream(root / name).filter(_is_long).map(_split, **split) for name in WEIGHTS]
    mixed = datasets.interleave_datasets(
        parts, list(WEIGHTS.values()), 0, stopping_strategy="all_exhausted"
    )
    batches = mixed.shuffle(0, buffer_size=WINDOW).iter(BATCH)
    return ({"input_ids": np.array(batch["input_ids"], np.int32)} for batch in batches)


def _with_grain(root: Path) -> Iterable[Any]:
    import grain
    from grain import experimental

    def packed(name: str) -> Any:
        files = grain.MapDataset.source(_files(root / name)).shuffle(0).repeat()
        rows = experimental.InterleaveIterDataset(
            files.map(experimental.ParquetIterDataset), cycle_length=4
        )
        ids = rows.filter(_is_long).map(lambda r: {"input_ids": np.array(r["input_ids"], np.int32)})
        rows = experimental.ConcatThenSplitIterDataset(ids, length_struct={"input_ids": LENGTH})
        return experimental.WindowShuffleIterDataset(rows, window_size=WINDOW, seed=0)

    return grain.IterDataset.mix(list(map(packed, WEIGHTS)), list(WEIGHTS.values())).batch(BATCH)


def _steps(batches: Callable[[], Iterable[Any]]) -> Iterator[None]:
    shapes = [batch["input_ids"].shape for batch in itertools.islice(batches(), STEPS)]
    if shapes != [(BATCH, LENGTH)] * STEPS:
        raise SystemExit(f"{batches} gives other batches than {STEPS} of {BATCH} rows")
    yield


def mixture(results: Any, source: str, julia: list[str]) -> None:
    from harness import Pass, race
    from inputs import BUILD

    from .packing import documents

    root, table = BUILD / "mixture", documents()
    table = table.append_column("length", pa.compute.list_value_length(table["input_ids"]))
    rows = iter(table.to_batches(len(table) // 40))
    for (name, parts), number in itertools.product(
        zip(WEIGHTS, (3, 1, 1), strict=True), range(FILES)
    ):
        (root / name).mkdir(parents=True, exist_ok=True)
        part = pa.Table.from_batches(itertools.islice(rows, parts))
        pq.write_table(part, root / name / f"{number}.parquet", row_group_size=1000)
    ways = {
        "datasets": partial(_with_datasets, root),
        **({"Grain": partial(_with_grain, root)} if importlib.util.find_spec("grain") else {}),
        "hfbridge": partial(_with_hfbridge, root),
        "hfbridge, 8 partitions": partial(_with_hfbridge, root, split_by="shard", partitions=8),
    }
    times = race({name: Pass(partial(_steps, way)) for name, way in ways.items()}, rounds=3)
    title, tokens = (
        "10M tokens of a filtered, packed mixture of three corpora",
        STEPS * BATCH * LENGTH,
    )
    results.column(title, "time", dict.fromkeys(["datasets", "Grain"]) | times)
    results.column(
        title, "million tokens a second", {n: f"{tokens / t / 1e6:.1f}" for n, t in times.items()}
    )
    _photos(results)
    _memory(results, BUILD / "large")


def _photos(results: Any) -> None:
    import inputs
    from harness import Pass, environment, race

    photos = inputs.generated("photos").load()
    label = next(name for name in photos.column_names if name != "image")
    (folder := inputs.BUILD / "photo-stream").mkdir(exist_ok=True)
    hfbridge.Dataset(photos).cast_column("image", datasets.Image()).to_parquet(folder / "0.parquet")
    plain = hfbridge.IterableDataset(_stream(folder))
    called = plain.filter(lambda row: row[label] >= 0).map(lambda row: {label: row[label] + 1})

    def epoch(stream: Any) -> Iterable[Any]:
        return hfbridge.Loader(stream.with_image_transforms("image", [RandomResizedCrop(224)]), 32)

    with environment(HFBRIDGE_THREADS="1"):
        ways = {"plain": plain, "with a `filter` and a `map` of the labels": called}
        times = race({n: Pass(partial(epoch, stream)) for n, stream in ways.items()}, rounds=7)
    results.column("An epoch of a stream of photos, cropped", "time", times)
    without, with_them = times.values()
    results.at_most("Streamed photos: a `filter` and a `map` over none", with_them / without, 1.2)


def _shuffled_pass(folder: Path, who: str) -> None:
    stream = _stream(folder / "groups")
    if who == "datasets":
        batches = stream.shuffle(0, buffer_size=10_000).iter(BATCH)
    else:
        batches = hfbridge.Loader(stream, BATCH, True, 0, split_by="shard")
    for _ in batches:
        pass


def _pack(folder: Path, count: str, strategy: str) -> None:
    documents = hfbridge.Dataset.from_file(str(folder / "short.arrow")).take(int(count))
    documents.pack({"ids": 0}, 32_768, strategy).cleanup_cache_files()


_JOBS: dict[str, Callable[..., None]] = {"pass": _shuffled_pass, "pack": _pack}


def _memory(results: Any, folder: Path) -> None:
    if not (folder / "short.arrow").exists():
        (folder / "groups").mkdir(parents=True, exist_ok=True)
        letters = np.random.default_rng(0).integers(97, 123, 64 << 20, np.uint8)
        offsets = pa.py_buffer(np.arange(0, len(letters) + 1, 4096, np.int32))
        group = pa.table(
            {"text": pa.StringArray.from_buffers(1 << 14, offsets, pa.py_buffer(letters))}
        )
        for number in range(FILES):
            path, table = folder / "groups" / f"{number}.parquet", pa.concat_tables([group] * 3)
            pq.write_table(table, path, len(group), use_dictionary=False)
        ids = pa.ListArray.from_arrays(
            np.arange(10_001, dtype="int32") * 8, np.ones(80_000, "int32")
        )
        with pa.ipc.new_stream(folder / "short.arrow", pa.schema({"ids": ids.type})) as writer:
            writer.write_table(pa.concat_tables([pa.table({"ids": ids})] * 500))

    def run(job: str, *arguments: str) -> list[float]:
        return json.loads(
            subprocess.check_output([sys.executable, __file__, job, folder, *arguments])
        )

    peaks = {who: run("pass", who)[0] for who in ("datasets", "hfbridge")}
    title = "A shuffled pass over row groups of 64 MB"
    results.column(title, "peak MB", {who: f"{peak:,.0f}" for who, peak in peaks.items()})
    results.at_most(f"{title}: peak", peaks["hfbridge"], 900, " MB")
    for strategy in ("concat", "best_fit"):
        few, many = (run("pack", str(count), strategy)[1] for count in (500_000, 5_000_000))
        results.at_most(
            f"`pack`, {strategy}: time for 10 times the short documents", many / few, 12
        )


if __name__ == "__main__":
    began = time.process_time()
    _JOBS[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    print(json.dumps([peak, time.process_time() - began]))
