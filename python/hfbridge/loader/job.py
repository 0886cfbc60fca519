"""From one step of a schedule to its batch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..api.dataset import Dataset
from ..api.indexing import to_rows
from ..api.stream import IterableDataset
from ..api.views import open_view
from ..errors import RowError
from ..media.images.transforms import Draws
from ..pipeline.view import View
from ..support.arrays import Ints

# Where to read (a view, an excerpt of one, or None for the dataset), the rows, the batch's
# number, the place in the epoch after it, the draws for its images, and how many of the last rows
# are repeats.
Step = tuple[Any, Ints, int, int, Draws | None, int]
# The batch, the place after it, the errors of skipped rows, and the repeats that are left.
Result = tuple[Any, int, list[RowError] | None, int]

EMPTY = ...  # in place of a batch with no good row; it is still itself after pickling


@dataclass
class Job:
    """Turns a step into a batch, on any thread or in a worker."""

    dataset: Dataset | IterableDataset
    transform: Callable[[Any], Any] | None
    random_transform: Callable[[Any, np.random.Generator], Any] | None
    key: int
    skips: bool
    keeps_empty: bool  # ranks must take equal numbers of steps
    pins: bool

    def __call__(self, step: Step) -> Result:
        view, rows, number, end, draws, repeats = step
        if not isinstance(view, View):
            view = open_view(*view) if view else self.dataset._view()
            rows = to_rows(rows, view.length)  # a worker has opened the files for itself
        skipped = None
        if self.skips:
            batch, kept, skipped = read_skipping(view, rows, draws)
            if not len(kept) and not self.keeps_empty:
                return EMPTY, end, skipped, 0
            repeats = repeats and int(np.isin(rows[-repeats:], kept).sum())
        else:
            batch = view.batch(rows, draws)
        batch = self.dataset._finish(batch)
        if self.transform is not None:
            batch = self.transform(batch)
        if self.random_transform is not None:
            batch = self.random_transform(batch, np.random.default_rng([self.key, number]))
        if self.pins:
            from ..pytorch.internals import pinned

            batch = pinned(batch)
        return batch, end, skipped, repeats


def read_skipping(view: View, rows: Ints, draws: Draws | None) -> tuple[Any, Ints, list[RowError]]:
    """The batch of the good rows, those rows, and an error for each bad one."""
    errors: list[RowError] = []
    while True:
        try:
            return view.batch(rows, draws), rows, errors
        except RowError as error:
            bad = rows + view.source.first_row == error.row
            if not bad.any():  # from a transform that reads another dataset
                raise
            errors.append(RowError(str(error), error.column, error.row, error.file))
            rows, draws = rows[~bad], draws and draws.of(~bad)
