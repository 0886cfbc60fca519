"""Windows of rows, against indexing an array by hand."""

import tempfile
from collections.abc import Iterator
from itertools import islice

import datasets
import numpy as np
import pyarrow as pa
from harness import Results
from inputs import BATCH, Array

from hfbridge import Dataset, Loader

from .timing import Open, per_item

OFFSETS, SERIES, STEPS = np.arange(-96, 24), 5000, 300


def _saved(folder: str, rows: int) -> Array:
    """In the chunks that `datasets` writes. It gives the column x."""
    values = np.random.default_rng(0).random(rows, np.float32)
    table = pa.table({"x": values, "series": np.arange(rows) // SERIES})
    datasets.Dataset(table, fingerprint="series").save_to_disk(folder)
    return values


def _loader(hf: datasets.Dataset, edges: str) -> Loader:
    ds = Dataset(hf).with_windows({"x": OFFSETS}, within="series", edges=edges)
    return Loader(ds.with_format("numpy", ["x"]), BATCH, shuffle=True, seed=0)


def _gathers(results: Results, folder: str) -> None:
    values, hf = _saved(folder, 2_000_000), datasets.load_from_disk(folder)
    rows = np.random.default_rng(0).integers(96, len(values) - 24, (STEPS, BATCH))
    contestants: dict[str, Open] = {"numpy": lambda: (values[r[:, None] + OFFSETS] for r in rows)}
    for edges in ("drop", "repeat"):
        loader = _loader(hf, edges)
        numbered = Dataset(hf).add_column("row", np.arange(len(hf)))
        numbered = numbered.with_windows({"x": OFFSETS}, "series", edges)
        at = next(iter(Loader(numbered, BATCH, shuffle=True, seed=0)))["row"][:, None]
        first = at - at % SERIES
        expected = values[np.clip(at + OFFSETS, first, first + SERIES - 1)]
        if not np.array_equal(next(batches := iter(loader))["x"], expected):
            raise SystemExit("the windows are not those of numpy")
        contestants[f'edges="{edges}"'] = lambda batches=batches: islice(batches, STEPS)
    times = per_item(contestants, STEPS, rounds=21)
    results.column("A shuffled batch of 128 windows of 120 rows, in CPU time", "time", times)
    for name in list(times)[1:]:
        results.at_most(f"Windows, {name}: time over numpy", times[name] / times["numpy"], 1.5)


def _first_batches(results: Results, folder: str) -> None:
    _saved(folder, 50_000_000)
    hf = datasets.load_from_disk(folder)

    def first(edges: str) -> Iterator[object]:
        yield next(iter(_loader(hf, edges)))

    contestants = {edges: lambda edges=edges: first(edges) for edges in ("drop", "repeat")}
    for edges, seconds in per_item(contestants, 1, rounds=3).items():
        results.at_most(f'Windows, edges="{edges}": first batch of 50M rows', seconds, 1, "s")


def windows(results: Results, source: str, command: list[str]) -> None:
    for measure in (_gathers, _first_batches):
        with tempfile.TemporaryDirectory() as folder:
            measure(results, folder)
