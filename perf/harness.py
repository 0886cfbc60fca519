"""Contestants in either language, and how they are checked and timed in turn."""

import contextlib
import gc
import math
import os
import statistics
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter, sleep
from typing import Any, Protocol
from unittest import mock

import numpy as np
from inputs import Array, Input, digest

CUT = 0.8  # seconds after which a slow contestant's pass stops; the rest is taken to go alike
HEADLINE = "Speed-ups"
_ROUNDS, _SLOW_EVERY, _SLOW_SECONDS, _BUDGET = 21, 7, 0.2, 5.0
_SCRATCH = tempfile.TemporaryDirectory(prefix="hfbridge-bench-")


class Contestant(Protocol):
    def seconds(self) -> float:
        """The time of one pass."""

    def digests(self) -> tuple[Array, bool]:
        """Those of one pass's rows, and whether it ran to its end."""


@dataclass
class Pass:
    """`open()` is not timed; iterating over its result is. With `steps`, it may be cut short."""

    open: Callable[[], Iterable[Any]]
    steps: int | None = None
    as_batch: Callable[[Any], Any] = lambda batch: batch

    def seconds(self) -> float:
        items = self.open()
        began = perf_counter()
        if self.steps is None:
            for _ in items:
                pass
            return perf_counter() - began
        for done, _ in enumerate(items):
            now = perf_counter()
            if not done:
                first = now
            elif now - first > CUT:
                return first - began + (now - first) * (self.steps - 1) / done
        return perf_counter() - began

    def digests(self) -> tuple[Array, bool]:
        found, deadline = [], math.inf
        for item in self.open():
            found.append(digest(self.as_batch(item)))
            if self.steps is not None and len(found) == 1:
                deadline = perf_counter() + CUT
            if perf_counter() > deadline:
                return np.concatenate(found), False
        return np.concatenate(found), True


def environment(**values: str) -> Any:
    return mock.patch.dict(os.environ, values)


def own_store() -> str:
    """For `HFBRIDGE_SCRATCH_DIR`. Otherwise, loads of the same files share one."""
    return tempfile.mkdtemp(dir=_SCRATCH.name)


def afresh(data: Input, items: Callable[[Any], Iterable[Any]]) -> Pass:
    """A pass over a new load. All that follows `datasets`' own loading is timed."""
    alive = []  # so that its store is removed off the clock

    def timed(hf: Any) -> Iterator[Any]:
        with environment(HFBRIDGE_SCRATCH_DIR=own_store()):
            alive.append(items(hf))
            yield from alive[0]

    def open() -> Iterator[Any]:
        alive.clear()
        gc.collect()
        return timed(data.load())

    return Pass(open)


class Julia:
    """A script that ends in `serve` (harness.jl). It sleeps while Python has its turn."""

    def __init__(self, command: list[str], script: Path, *arguments: object) -> None:
        self._script = script
        self._process = subprocess.Popen(
            [*command, "--threads=2", str(script), *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.names = self._reply().split("\t")

    def ask(self, verb: str, name: str = "") -> str:
        print(verb, name, sep="\t", file=self._process.stdin, flush=True)
        return self._reply()

    def contestants(self, prefix: str) -> dict[str, Contestant]:
        names = [name for name in self.names if name.startswith(prefix + ": ")]
        return {"Julia " + n.removeprefix(prefix + ": "): _Remote(self, n) for n in names}

    def _reply(self) -> str:
        for line in self._process.stdout or ():
            if line.startswith("reply\t"):
                return line.removeprefix("reply\t").rstrip("\n")
        raise SystemExit(f"{self._script.name} ended with status {self._process.wait()}")

    def close(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.communicate("quit\t\n", timeout=30)
        self._process.kill()


@dataclass
class _Remote:
    julia: Julia
    name: str

    def seconds(self) -> float:
        return float(self.julia.ask("time", self.name))

    def digests(self) -> tuple[Array, bool]:
        path, whole = self.julia.ask("digests", self.name).split("\t")
        return np.fromfile(path, np.int64), whole == "true"


def check(contestants: Mapping[str, Contestant], expected: Array, ordered: bool = False) -> None:
    """Stop unless each gives the expected rows, once each. This is also their warm-up."""
    for name, contestant in contestants.items():
        found, whole = contestant.digests()
        if ordered:
            right = np.array_equal(found, expected[: len(found)])
        elif whole:
            right = np.array_equal(np.sort(found), np.sort(expected))
        else:
            right = not Counter(found.tolist()) - Counter(expected.tolist())
        if not right or (whole and len(found) != len(expected)):
            raise SystemExit(f"{name} delivers other values than datasets holds")


def race(
    contestants: Mapping[str, Contestant],
    rounds: int | None = None,
    pick: Callable[[list[float]], float] = statistics.median,
) -> dict[str, float]:
    """Median seconds of passes taken in turn: 21 of a quick contestant, up to 3 of a slow one.

    With `rounds`, each has that many.
    """
    times: dict[str, list[float]] = {name: [] for name in contestants}
    spent: dict[str, list[float]] = {name: [] for name in contestants}
    turns = np.random.default_rng(0)
    for round in range(rounds or _ROUNDS):
        # In a fixed order, one contestant would always find the caches as another left them.
        for name in turns.permutation(list(contestants)).tolist():
            due = round % _SLOW_EVERY == 0 and sum(spent[name]) < _BUDGET
            if rounds or due or min(spent[name]) < _SLOW_SECONDS:
                began = perf_counter()
                times[name].append(contestants[name].seconds())
                if "workers" in name:
                    sleep(0.4)  # they read ahead, and must not do so in another's turn
                spent[name].append(perf_counter() - began)
    return {name: pick(seconds) for name, seconds in times.items()}


@dataclass
class Results:
    """What one part measured. Every ratio is between figures of one part."""

    tables: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)  # title, row, column
    targets: list[dict[str, Any]] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)

    def column(self, table: str, column: str, cells: Mapping[str, Any]) -> None:
        """A float is in seconds, and None was not run."""
        for row, cell in cells.items():
            self.tables.setdefault(table, {}).setdefault(row, {})[column] = cell

    def headline(
        self, job: str, usual: Mapping[str, float], first: float, later: float, setup: float = 0
    ) -> None:
        """A row of the README's table. `setup` is what the usual ways spend before an epoch."""
        name = min(usual, key=usual.__getitem__)
        self.tables.setdefault(HEADLINE, {})[job] = {
            "fastest usual way": name,
            "its first epoch": setup + usual[name],
            "our first epoch": _times((setup + usual[name]) / first),
            "our later epochs": _times(usual[name] / later),
        }

    def at_least(self, what: str, value: float, limit: float, unit: str = "x") -> None:
        """A `value` of NaN was not run."""
        self.targets.append(dict(what=what, value=value, sense="≥", limit=limit, unit=unit))

    def at_most(self, what: str, value: float, limit: float, unit: str = "x") -> None:
        self.targets.append(dict(what=what, value=value, sense="≤", limit=limit, unit=unit))


def _times(ratio: float) -> str:
    return f"{ratio:.{int(ratio < 10)}f}x"


@contextlib.contextmanager
def running_julia(
    results: Results, command: list[str], script: Path, *arguments: object
) -> Iterator[Julia]:
    with contextlib.closing(Julia(command, script, *arguments)) as julia:
        results.versions |= dict(pair.split() for pair in julia.ask("versions").split("\t"))
        yield julia
