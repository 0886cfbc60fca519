"""The loading benchmarks, each with its targets."""

import math
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path
from time import perf_counter

import datasets
import inputs
import numpy as np
import pyarrow as pa
from harness import Julia, Results, afresh, check, race, running_julia
from inputs import BATCH, Input

from . import contestants, peers

HERE = Path(__file__).parent
NAMES = {"mnist": "MNIST", "table": "Table", "tokens": "Tokens", "jpegs": "JPEGs"}
JOBS = {"mnist": "MNIST", "table": "a table of 16 columns", "tokens": "padded tokens"}
EPOCHS = "One shuffled epoch"
TORCH, NUMPY, FIRST = "hfbridge Loader, torch", "hfbridge Loader, numpy", ", first epoch"
JULIA, JULIA_BASELINE = "Julia Loader", "Julia datasets, numpy format"
Times = dict[str, float]


def mnist(results: Results, source: str, command: list[str]) -> None:
    data = inputs.mnist(source)
    with running_julia(results, command, HERE / "contestants.jl", *_arguments(data)) as julia:
        t, reads = _epochs(results, data, julia), _reads(results, data, julia)
    julia_usual = {"datasets through PythonCall": t[JULIA_BASELINE]}
    results.headline("MNIST, in Julia", julia_usual, t[JULIA + FIRST], t[JULIA])
    least, most, baseline = results.at_least, results.at_most, _baseline(t)
    least("MNIST, first epoch: speed-up", baseline / t[TORCH + FIRST], 20)
    least("MNIST, first epoch: speed-up to try for", baseline / t[TORCH + FIRST], 35)
    least("MNIST, first epoch: speed-up in Julia", t[JULIA_BASELINE] / t[JULIA + FIRST], 20)
    least("MNIST, later epochs: speed-up", baseline / t[TORCH], 150)
    least("MNIST, later epochs: speed-up in Julia", t[JULIA_BASELINE] / t[JULIA], 150)
    stock = t["hfbridge in a stock DataLoader"]
    least("MNIST, later epochs: speed-up in a stock DataLoader", baseline / stock, 50)
    for peer in ("LitData", "Grain"):
        best = min((t[name] for name in t if name.startswith(peer)), default=math.nan)
        least(f"MNIST, later epochs: speed-up over {peer}", best / t[TORCH], 20)
    most("MNIST, later epochs: time over bare numpy.take", t[NUMPY] / t["bare numpy.take"], 1.5)
    bare = t["Julia bare copy loop"]
    most("MNIST, later epochs: time over a bare copy loop in Julia", t[JULIA] / bare, 1.5)
    lazy, eager = (t.get(f"Julia MLUtils.DataLoader on {x}", math.nan) for x in ("ds", "ds[:]"))
    most("MNIST, MLUtils.DataLoader: time on ds over that on ds[:]", lazy / eager, 1.5)
    row = reads["ds[i]"]
    least("MNIST, ds[i]: speed-up", row["datasets"] / row["hfbridge"], 10)
    in_julia = row["Julia datasets"] / row["Julia HuggingFaceDatasets"]
    least("MNIST, ds[i]: speed-up in Julia", in_julia, 50)


def generated(kind: str, results: Results, source: str, command: list[str]) -> None:
    data, large, name = inputs.generated(kind), inputs.generated(kind, 10), NAMES[kind]
    script, arguments = HERE / "contestants.jl", [*_arguments(data), large.source]
    with running_julia(results, command, script, *arguments) as julia:
        t = _epochs(results, data, julia)
        if kind == "jpegs":
            _speed_ups(results, f"{name}, first epoch", t, t[TORCH + FIRST], 2.5)
            ratio = t[JULIA + FIRST] / t[NUMPY + FIRST]
            results.at_most(f"{name}, first epoch: Julia's time over Python's", ratio, 1.5)
        limit = {"table": 150, "tokens": 20, "jpegs": 15}[kind]
        _speed_ups(results, f"{name}, later epochs", t, t[TORCH], limit)
        results.at_most(
            f"{name}, later epochs: Julia's time over Python's", t[JULIA] / t[NUMPY], 1.5
        )
        if kind == "tokens":
            results.at_most(
                f"{name}: time over bare numpy.take", t[NUMPY] / t["bare numpy.take"], 2.5
            )
        _reads(results, data, julia)
        _scaling(results, data, large, julia)


def _speed_ups(results: Results, what: str, times: Times, ours: float, limit: float) -> None:
    """The two baselines are far apart on these datasets, so each gets its own line."""
    for baseline in ("torch format", "with_transform"):
        ratio = times[f"datasets, {baseline}"] / ours
        results.at_least(f"{what}: speed-up over {baseline}", ratio, limit)


def _arguments(data: Input) -> list[object]:
    _ = data.order  # writes the file
    return [data.kind, data.source, data.folder / "order.bin"]


def _baseline(times: Times) -> float:
    return min(times["datasets, torch format"], times["datasets, with_transform"])


def _epochs(results: Results, data: Input, julia: Julia) -> Times:
    python = contestants.epochs(data)
    everyone = peers.epochs(data, contestants.collator(data)) | python | julia.contestants("epoch")
    present = {name: contestant for name, contestant in everyone.items() if contestant}
    check(present, data.digests)
    times = race(present)
    results.column(EPOCHS, NAMES[data.kind], {name: times.get(name) for name in everyone})
    if job := JOBS.get(data.kind):
        usual = {n: t for n, t in times.items() if n.startswith(("datasets", "LitData", "Grain"))}
        results.headline(job, usual, times[TORCH + FIRST], times[TORCH])
    return times


def _reads(results: Results, data: Input, julia: Julia) -> dict[str, Times]:
    rows, found = len(data.order), {}
    calls = {"ds[i]": rows, "ds[128 rows]": rows / BATCH, "ds[:]": 1}
    for read, python in contestants.reads(data).items():
        everyone = python | julia.contestants(read)
        check(everyone, data.digests if read == "ds[:]" else data.digests[data.order], ordered=True)
        found[read] = race(everyone)
        cells = {f"`{read}` {name}": time / calls[read] for name, time in found[read].items()}
        results.column("One read", NAMES[data.kind], cells)
    return found


def _scaling(results: Results, data: Input, large: Input, julia: Julia) -> None:
    """Both sizes take turns again, so that their ratio is of one race."""
    everyone, name, table = {}, NAMES[data.kind], "Ten times the rows"
    for size, prefix, each in (("1x", "epoch", data), ("10x", "large", large)):
        remote = julia.contestants(prefix)
        some = {
            "Python" + FIRST: afresh(each, contestants.shuffling),
            "Python": contestants.again(contestants.shuffling(each.load())),
            "Julia" + FIRST: remote[JULIA + FIRST],
            "Julia": remote[JULIA],
        }
        check(some, each.digests)
        everyone |= {f"{who}, {size}": contestant for who, contestant in some.items()}
    times, rows = race(everyone), len(data.digests)
    for who in some:
        small, big = times[f"{who}, 1x"] / rows, times[f"{who}, 10x"] / (10 * rows)
        results.column(table, name, {f"{who}: time per row": [small, big]})
    for language in ("Python", "Julia"):
        growth = max(times[f"{w}, 10x"] / times[f"{w}, 1x"] / 10 for w in some if language in w)
        results.at_most(f"{name}, ten times the rows: time per row in {language}", growth, 2)
    julia.ask("call", "heap")  # compiles
    heaps = {
        "Python": [_python_heap(data), _python_heap(large)],
        "Julia": [float(julia.ask("call", which)) for which in ("heap", "large heap")],
    }
    added = large.load().data.nbytes - data.load().data.nbytes
    for language, (small, big) in heaps.items():
        results.column(
            table, name, {f"{language}: heap": f"{small / 1e6:.1f} → {big / 1e6:.1f} MB"}
        )
        what = f"{name}, ten times the rows: heap growth in {language}, of the added data"
        results.at_most(what, 100 * max(big - small, 0) / added, 10, "%")


def _python_heap(data: Input) -> float:
    if sys.platform != "linux":
        return math.nan
    return float(subprocess.check_output([sys.executable, HERE / "heap.py", data.source]))


def parallel(results: Results, source: str, command: list[str]) -> None:
    data = inputs.mnist(source)
    with running_julia(results, command, HERE / "parallel.jl", source) as julia:
        everyone = julia.contestants("heavy")
        check(everyone, data.digests)
        times = race(everyone)
        firsts = {"Python": _first_batch(), "Julia": float(julia.ask("call", "first batch"))}
    cells = {f"MNIST epoch with a heavy transform, {name}": time for name, time in times.items()}
    results.column("Other times", "time", cells)
    for way in ("2 threads", "2 workers"):
        speed_up = times["Julia serial"] / times[f"Julia {way}"]
        results.at_least(f"Heavy transform in Julia: speed-up with {way}", speed_up, 1.6)
    for language, seconds in firsts.items():
        results.at_most(f"First batch of 10⁹ shuffled rows in {language}", seconds, 1, "s")


def _first_batch() -> float:
    column = pa.chunked_array([pa.array(np.arange(10**6))] * 1000)
    hf = datasets.Dataset(pa.table({"x": column}), fingerprint="long")
    began = perf_counter()
    batch = next(iter(contestants.shuffling(hf)))
    seconds = perf_counter() - began
    assert len(hf) == 10**9 and len(batch["x"]) == BATCH
    return seconds


_STARTS = {
    "HuggingFaceDatasets": """using HuggingFaceDatasets
        images = load_dataset(ARGS[1]; split = "train")[1:128]["image"]""",
    "PythonCall and datasets": """using PythonCall
        ds = pyimport("datasets").load_dataset(ARGS[1]; split = "train").with_format("numpy")
        images = PyArray(ds[pyslice(128)]["image"])""",
}


def startup(results: Results, source: str, command: list[str]) -> None:
    expected = int(next(inputs.mnist(source).blocks())["image"][:128].sum())
    runs: dict[str, list[float]] = {name: [] for name in _STARTS}
    for _ in range(4):
        for name, code in _STARTS.items():
            began = perf_counter()
            printed = subprocess.check_output([*command, "-e", _summing(code), source])
            runs[name].append(perf_counter() - began)
            if int(printed) != expected:
                raise SystemExit(f"{name} delivers other values than datasets holds")
    ours, bare = (statistics.median(each[1:]) for each in runs.values())  # the first precompiles
    labels = [f"A new Julia process to its first batch, {name}" for name in _STARTS]
    results.column("Other times", "time", dict(zip(labels, (ours, bare), strict=True)))
    results.at_most("Julia's start to first batch: time over bare PythonCall", ours / bare, 2)


def _summing(code: str) -> str:
    return code + "\nprint(sum(Int, images))"


PARTS = {
    "mnist": mnist,
    **{kind: partial(generated, kind) for kind in ("table", "tokens", "jpegs")},
    "parallel": parallel,
    "startup": startup,
}
