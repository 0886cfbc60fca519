"""Reading a split against the clock, which also finds its bad cells."""

from dataclasses import dataclass, field
from time import perf_counter

import numpy as np

from ..api.dataset import Dataset
from ..errors import RowError
from ..support.arrays import Ints

BATCH_SIZE = 128
_MOST_ROWS = 1 << 22  # the order of a larger sample takes too long to draw


@dataclass
class Pace:
    rows: int = 0
    seconds: float = 0.0

    def time(self, ds: Dataset, rows: Ints) -> float:
        """Read a batch. One that fails does not count."""
        start = perf_counter()
        ds[rows]
        spent = perf_counter() - start
        self.rows += len(rows)
        self.seconds += spent
        return spent


@dataclass
class Trial:
    first: Pace = field(default_factory=Pace)
    later: Pace = field(default_factory=Pace)
    tried: int = 0  # how many different rows
    batch_size: int = 2
    bad: list[RowError] = field(default_factory=list)


def measure(ds: Dataset, columns: list[str], seconds: float) -> Trial:
    """Read shuffled rows for up to `seconds`, then the same rows again for a quarter of that."""
    ds, trial = ds.with_format("numpy", columns), Trial()
    ds[:0]  # so that neither pace includes building the readers
    order = np.random.default_rng(0).choice(len(ds), min(len(ds), _MOST_ROWS), replace=False)
    good: list[Ints] = []
    deadline = perf_counter() + seconds
    while trial.tried < len(order):
        rows = order[trial.tried : trial.tried + trial.batch_size]
        try:
            spent = trial.first.time(ds, rows)
            trial.tried += len(rows)
        except RowError:
            spent, rows = 0.0, _sift(ds, columns, rows, trial, deadline)
        good.append(rows)
        if perf_counter() > deadline:
            break
        # Batches start small, since 128 large photographs take many seconds and gigabytes.
        if spent < min(seconds, 1) / 8:
            trial.batch_size = min(4 * trial.batch_size, BATCH_SIZE)

    again = np.concatenate(good)
    trial.batch_size = min(trial.batch_size, len(again))
    start, deadline = 0, perf_counter() + seconds / 4
    while len(again) and (not trial.later.rows or perf_counter() < deadline):
        start = 0 if start + trial.batch_size > len(again) else start
        trial.later.time(ds, again[start : start + trial.batch_size])
        start += trial.batch_size
    return trial


def _sift(ds: Dataset, columns: list[str], rows: Ints, trial: Trial, deadline: float) -> Ints:
    """The rows of a failed batch that can be read. The errors of the others go to `trial`."""
    good = []
    for row in rows.tolist():
        known = len(trial.bad)
        for column in columns:
            try:
                ds[column][row]
            except RowError as error:
                trial.bad.append(error.with_traceback(None))
        trial.tried += 1
        if len(trial.bad) == known:
            good.append(row)
        if trial.bad and perf_counter() > deadline:
            break
    return np.array(good, np.int64)
