"""LitData and Grain, where they are installed: pip install litdata grain.

Each reads its own format, converted ahead and off the clock. MNIST goes in as raw pixels, their
best case. JPEGs stay JPEGs, as their guides advise, and get the decoder that hfbridge uses.
"""

import contextlib
import io
import pickle
import shutil
import sys
from collections import deque
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from itertools import count, islice
from pathlib import Path
from typing import Any

import datasets
import imagecodecs
import numpy as np
from harness import Contestant, Pass
from inputs import BATCH, Batch, Input, pad

WORKERS = {"": 0, ", 2 workers": 2}


def epochs(data: Input, collate: Any) -> dict[str, Contestant | None]:
    steps = -(-len(data.digests) // BATCH)
    found: dict[str, Contestant | None] = {}
    for name, write, read in (
        ("LitData", _write_litdata, partial(_litdata, collate=collate)),
        ("Grain", _write_grain, partial(_grain, steps=steps)),
    ):
        folder = data.folder / name
        if find_spec(name.lower()) is None:
            found[name] = None
            continue
        if not folder.exists():
            unfinished = folder.with_suffix(".unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            write(_samples(data), unfinished)
            unfinished.rename(folder)
        # Workers start an epoch unevenly, so theirs run whole.
        for suffix, workers in WORKERS.items():
            found[name + suffix] = Pass(read(folder, workers), None if workers else steps)
    return found


def _samples(data: Input) -> Iterator[Batch]:
    hf = data.load()
    if data.kind == "jpegs":
        for row in hf.cast_column("image", datasets.Image(decode=False)):
            yield {**row, "image": row["image"]["bytes"]}
        return
    for block in hf.with_format("numpy", dtype=None).iter(1000):
        for values in zip(*block.values(), strict=True):
            yield {n: v if v.ndim else v.item() for n, v in zip(block, values, strict=True)}


def _decoded(sample: Batch) -> Batch:
    if isinstance(sample.get("image"), bytes):
        return {**sample, "image": imagecodecs.jpeg_decode(sample["image"])}
    return sample


def _write_litdata(samples: Iterator[Batch], folder: Path) -> None:
    # The writer of `litdata.optimize`, without its pool of processes.
    from litdata.streaming import Cache

    cache = Cache(str(folder), chunk_bytes="64MB")  # as its manual advises
    with contextlib.redirect_stdout(io.StringIO()):
        for index, sample in enumerate(samples):
            cache[index] = sample
        cache.done()
        cache.merge()


def _litdata(folder: Path, workers: int, collate: Any) -> Any:
    import litdata

    # By default it decodes aligned windows of 256 rows. A worker whose share starts inside a chunk
    # shuffles windows that straddle those, and so decodes a window for every other row.
    window = {"batch_decode": 1} if workers else {}
    ds = litdata.StreamingDataset(
        str(folder), shuffle=True, drop_last=False, transform=_decoded, **window
    )
    loader = litdata.StreamingDataLoader(
        ds,
        batch_size=BATCH,
        num_workers=workers,
        persistent_workers=workers > 0,
        collate_fn=collate,
    )
    return lambda: loader


def _write_grain(samples: Iterator[Batch], folder: Path) -> None:
    from array_record.python.array_record_module import ArrayRecordWriter

    writer = ArrayRecordWriter(str(folder / "data.array_record"), "group_size:1,uncompressed")
    for sample in samples:
        writer.write(pickle.dumps(sample))
    writer.close()


def _stack(rows: list[Batch]) -> Batch:
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    return {name: (pad if name == "input_ids" else np.array)(v) for name, v in columns.items()}


def _grain(folder: Path, workers: int, steps: int) -> Any:
    import grain
    from absl import flags

    flags.FLAGS(sys.argv[:1])  # its workers need this outside `absl.app.run`
    source = grain.sources.ArrayRecordDataSource(str(folder / "data.array_record"))
    rows = grain.MapDataset.source(source).shuffle(seed=0).map(pickle.loads).map(_decoded)
    # Its reading threads are for remote storage, and only contend for the GIL on a local file.
    local = grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)
    ds = rows.batch(BATCH, batch_fn=_stack).repeat().to_iter_dataset(local)
    batches = iter(ds.mp_prefetch(grain.MultiprocessingOptions(num_workers=workers)))
    passes = count()

    def open() -> Iterator[Batch]:
        """One iterator, so workers start once. What they read between turns is thrown away."""
        if workers and next(passes):
            deque(islice(batches, 16), 0)
        return islice(batches, steps)

    return open
