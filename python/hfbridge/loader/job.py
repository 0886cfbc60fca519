"""From one step of a schedule to its batch."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..api.dataset import Dataset
from ..api.indexing import to_rows
from ..api.stream import IterableDataset
from ..api.views import open_view
from ..errors import RowError
from ..order.draws import Draws
from ..pipeline.options import Format, Options
from ..pipeline.source import Source
from ..pipeline.view import Finish, View, finish_here
from ..pytorch import torch_rows
from ..support.arrays import Ints
from .options import Transforms
from .schedules.base import Stretch

EMPTY = ...  # in place of a batch with no good row; it is still itself after pickling


class Request(NamedTuple):
    """One batch to read."""

    # For a worker: None for its own copy of the dataset, or an excerpt of a stream.
    where: View | tuple[Source, Format, Options] | None
    rows: Ints
    draws: Draws | None
    number: int  # of the batch, counted over all ranks
    place: int  # in the epoch, after this batch
    repeats: int  # the last of the rows that only fill up the epoch's last step
    ends_stretch: bool = False


class Result(NamedTuple):
    batch: object
    place: int
    skipped: list[RowError] | None
    repeats: int  # those that were not skipped


def requests_of(stretch: Stretch) -> Iterator[Request]:
    view, rows, draws, steps = stretch
    new = tuple.__new__  # the class's own constructor is written in Python
    requests = [
        new(
            Request,
            (view, rows[a:b], draws and draws.of(slice(a, b)), number, place, repeats, False),
        )
        for a, b, number, place, repeats in steps.tolist()
    ]
    requests[-1:] = (last._replace(ends_stretch=True) for last in requests[-1:])
    return iter(requests)


def without_repeats(requests: Iterator[Request]) -> Iterator[Request]:
    """The ranks' last batches may then differ in size, and some ranks have none."""
    for request in requests:
        kept = slice(len(request.rows) - request.repeats)
        if kept.stop:
            draws = request.draws and request.draws.of(kept)
            yield request._replace(rows=request.rows[kept], draws=draws, repeats=0)


@dataclass
class Job:
    """Turns a request into a result, on any thread or in a worker."""

    dataset: Dataset | IterableDataset
    transforms: Transforms
    key: int  # with a batch's number, the seed of its random transform
    skips: bool
    keeps_empty: bool  # ranks must take equal numbers of steps
    pins: bool
    finish: Finish = finish_here  # of the heavy parts of a batch

    def __call__(self, request: Request) -> Result:
        view, rows, draws, number, place, repeats, _ = request
        if not isinstance(view, View):
            view = open_view(*view) if view else self.dataset._view()
            rows = to_rows(rows, view.length)  # a worker has opened the files for itself
        skipped, collate_fn = None, self.transforms.collate_fn
        if collate_fn is not None and "torch" in sys.modules and torch_rows().is_ours(collate_fn):
            collate_fn = torch_rows().for_batch(collate_fn, self.key, number)
            if view.gives_stored_numbers and not self.dataset._options.transforms:
                whole = torch_rows().collated(collate_fn, view.source, view.names, rows)
                if whole:
                    return self._result(whole[0].batch, number, place, None, repeats)
        if self.skips:
            batch, kept, skipped = read_skipping(view, rows, draws, self.finish)
            if not len(kept) and not self.keeps_empty:
                return Result(EMPTY, place, skipped, 0)
            repeats, rows = repeats and int(np.isin(rows[-repeats:], kept).sum()), kept
        else:
            batch = view.batch(rows, draws, self.finish)
        batch = self.dataset._finish(batch)
        if collate_fn is not None:
            batch = _collated(collate_fn, self.dataset._rows_of(batch, view, len(rows)), skipped)
        return self._result(batch, number, place, skipped, repeats)

    def finished(self, request: Request, batch: object) -> Result:
        """For a batch that has been read, and is not for a `collate_fn`."""
        batch = self.dataset._finish(batch)
        return self._result(batch, request.number, request.place, None, request.repeats)

    def _result(
        self, batch: object, number: int, place: int, skipped: list[RowError] | None, repeats: int
    ) -> Result:
        if (transform := self.transforms.transform) is not None:
            batch = transform(batch)
        if (random_transform := self.transforms.random_transform) is not None:
            batch = random_transform(batch, np.random.default_rng([self.key, number]))
        if self.pins:
            from ..pytorch.internals import pinned

            batch = pinned(batch)
        return tuple.__new__(Result, (batch, place, skipped, repeats))


def _collated(
    collate_fn: Callable[[list[Any]], object], rows: list[Any], skipped: list[RowError] | None
) -> object:
    try:
        return collate_fn(rows)
    except Exception as error:
        if rows or not skipped:
            raise
        raise ValueError(
            "every row of this batch was skipped, and collate_fn fails on an empty list. Ranks "
            "must take equal steps, so let it return a batch that your loop knows to be empty. "
            f"The first bad row: {skipped[0]}"
        ) from error


def read_skipping(
    view: View, rows: Ints, draws: Draws | None, finish: Finish
) -> tuple[object, Ints, list[RowError]]:
    """The batch of the good rows, those rows, and an error for each bad one."""
    errors: list[RowError] = []
    while True:
        try:
            return view.batch(rows, draws, finish), rows, errors
        except RowError as error:
            bad = rows + view.source.first_row == error.row
            if not bad.any():  # from a transform that reads another dataset
                raise
            errors.append(RowError(str(error), error.column, error.row, error.file))
            rows, draws = rows[~bad], draws and draws.of(~bad)
