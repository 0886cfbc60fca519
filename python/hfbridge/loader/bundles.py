"""Reading several small batches as one, as a call of numpy costs more than a few rows do."""

import contextlib
from collections.abc import Generator, Iterator
from time import perf_counter

from ..pipeline.view import View
from .job import Job, Request, Result

_MOST_BATCHES = 64
_SECONDS = 0.01  # that reading a bundle should take at most, so that slow batches come soon
IN_CACHE = 1 << 20  # bytes; a larger bundle gains nothing, unless it is copied to a device


class Bundles:
    """Cuts requests into bundles, each as long as the latest says will fit in `most_bytes`."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes, self._count = most_bytes, 1

    def of(self, requests: Iterator[Request]) -> Generator[list[Request], None, None]:
        """None spans two stretches, as a stream's next one may take long to come."""
        bundle: list[Request] = []
        for request in requests:
            bundle.append(request)
            if len(bundle) >= self._count or request.ends_stretch:
                yield bundle
                bundle = []
        if bundle:  # the last of its stretch was left out
            yield bundle

    def learn(self, count: int, size: int, began: float) -> None:
        """That `count` batches had `size` bytes, and took from `began` until now."""
        share = max(size / self._most_bytes, (perf_counter() - began) / _SECONDS)
        self._count = min(max(int(count / share), 1), _MOST_BATCHES)


def in_bundles(job: Job, requests: Iterator[Request]) -> Generator[Result, None, None]:
    """`map(job, requests)`. The user's functions still run in their batch's turn."""
    bundles = Bundles(IN_CACHE)
    for bundle in bundles.of(requests):
        view, began, found = bundle[0].where, perf_counter(), None
        if isinstance(view, View) and view.reads_several and job.transforms.collate_fn is None:
            with contextlib.suppress(Exception):  # it comes again below, in its own batch's turn
                found = view.batches([request.rows for request in bundle])
        if found is None:
            yield from map(job, bundle)
        else:
            batches, size = found
            bundles.learn(len(bundle), size, began)
            yield from map(job.finished, bundle, batches)
