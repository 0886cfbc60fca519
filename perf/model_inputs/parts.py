"""Batches in a model's own form: a table as one matrix, and Julia's typed loop."""

import subprocess
from pathlib import Path

import inputs
import numpy as np
from harness import Contestant, Pass, Results, check, race, running_julia

from hfbridge import Dataset, Loader

HERE = Path(__file__).parent


def matrix(results: Results, source: str, command: list[str]) -> None:
    data = inputs.generated("features")
    ds = Dataset(data.load())
    standardized = ds.with_matrix("x", ds.column_names, standardize=True)
    figures = standardized.matrix_statistics("x")
    stored = np.stack(list(data.arrays().values()), 1, dtype=np.float64)
    if not np.allclose([figures.mean, figures.std], [stored.mean(0), stored.std(0)]):
        raise SystemExit("the means or deviations are not numpy's")
    expected = {"columns": data.digests}
    expected["matrix"] = inputs.digest({"x": (stored - figures.mean) / figures.std})
    everyone: dict[str, Contestant] = {}
    with running_julia(results, command, HERE / "matrix.jl", data.source) as julia:
        for form, each in (("columns", ds), ("matrix", standardized)):
            loader = Loader(each, inputs.BATCH, shuffle=True, seed=0)
            both = {f"Python {form}": Pass(lambda loader=loader: loader)} | julia.contestants(form)
            check(both, expected[form])
            everyone |= both
        times = race(everyone)
    for language in ("Python", "Julia"):
        columns, joined = times[f"{language} columns"], times[f"{language} matrix"]
        cells = {"as columns": columns, "as a standardized matrix": joined}
        results.column("A shuffled epoch of 30 columns", language, cells)
        results.at_most(f"A matrix in {language}: time over its columns", joined / columns, 1.5)


def typed(results: Results, source: str, command: list[str]) -> None:
    with running_julia(results, command, HERE / "typed.jl", source) as julia:
        everyone = julia.contestants("pixels")
        total = int(inputs.mnist(source).arrays()["image"].sum())
        check(everyone, inputs.digest({"sum": np.array([total])}))
        times = race(everyone)
    results.column("A Julia loop over every pixel of an MNIST epoch", "time", times)
    ratio = times["Julia Loader, NamedTuple"] / times["Julia plain arrays"]
    results.at_most("A pixel loop over a typed Loader: time over plain arrays", ratio, 1.2)


def wide(results: Results, source: str, command: list[str]) -> None:
    printed = subprocess.check_output([*command, str(HERE / "wide.jl")], text=True)
    first, again = map(float, printed.split())
    results.column("Other times", "time", {"A Julia DataFrame of 785 columns": first})
    results.at_most("A DataFrame of 785 columns: the first over the next", first / again, 3)


PARTS = {"matrix": matrix, "typed": typed, "wide": wide}
