"""The training benchmarks, each with its targets."""

import math
import statistics
from collections.abc import Mapping
from pathlib import Path

import datasets
import inputs
from harness import Contestant, Pass, Results, check, running_julia

from .train_torch import FEEDS, Run, as_stored

EPOCHS, BASELINE_EPOCHS = 10, 3
BASELINE = "plain datasets"
Times = dict[str, list[float]]


def pytorch(results: Results, source: str, command: list[str]) -> None:
    data, test = inputs.mnist(source), datasets.load_dataset(source, split="test")
    for make in FEEDS.values():  # warm up on other data and other models
        list(Run(make, test.take(1000)).training())
    runs = {name: Run(make, data.load()) for name, make in FEEDS.items()}
    training = {name: Pass(run.training) for name, run in runs.items()}
    loading = {
        name: Pass(Run(make, data.load()).loading, as_batch=as_stored)
        for name, make in FEEDS.items()
    }
    times = _epochs(training), _epochs(loading)
    check(loading, data.digests)
    _record(results, "PyTorch", *times, {name: run.accuracy(test) for name, run in runs.items()})


def flux(results: Results, source: str, command: list[str]) -> None:
    with running_julia(results, command, Path(__file__).parent / "train_flux.jl", source) as julia:
        training, loading = (
            {name.removeprefix("Julia "): each for name, each in julia.contestants(task).items()}
            for task in ("training", "loading")
        )
        times = _epochs(training), _epochs(loading)
        check(loading, inputs.mnist(source).digests)
        accuracies = {name: float(julia.ask("call", f"accuracy of {name}")) for name in training}
    _record(results, "Flux", *times, accuracies)


def _epochs(contestants: Mapping[str, Contestant]) -> Times:
    """Every epoch's seconds. The feeds take turns, epoch by epoch."""
    times: Times = {name: [] for name in contestants}
    for epoch in range(EPOCHS):
        for name in list(contestants)[:: -1 if epoch % 2 else 1]:
            if name != BASELINE or epoch < BASELINE_EPOCHS:
                times[name].append(contestants[name].seconds())
    return times


def _record(
    results: Results, library: str, training: Times, loading: Times, accuracies: dict[str, float]
) -> None:
    def later(times: Times, name: str) -> float:
        return statistics.median(times[name][1:]) if times else math.nan

    table = f"Training in {library}"
    for task, times in (("training", training), ("loading", loading)):
        results.column(table, f"{task}, first", {n: times.get(n, [None])[0] for n in FEEDS})
        results.column(table, f"{task}, later", {n: later(times, n) for n in FEEDS})
    scores = {name: f"{accuracies[name]:.2%}" if accuracies else None for name in FEEDS}
    results.column(table, "test accuracy", scores)
    in_memory = min(later(training, f"materialized, {kind}") for kind in ("bytes", "floats"))
    ratios = {name: later(training, name) / in_memory for name in FEEDS}
    cells = {name: f"{ratio:.2f}x" if training else None for name, ratio in ratios.items()}
    results.column(table, "over in-memory", cells)
    accuracy = 100 * accuracies.get("on the fly", math.nan)
    results.at_least(f"{library}: test accuracy after {EPOCHS} epochs", accuracy, 97, "%")
    what = f"{library}, later epochs: training on the fly over training from memory"
    results.at_most(what, ratios["on the fly"], 1.1)


PARTS = {"torch": pytorch, "flux": flux}
