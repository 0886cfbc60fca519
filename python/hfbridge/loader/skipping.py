"""Beginning a pass after some of its steps, as a trainer does that has saved only their number."""

import warnings
from collections.abc import Callable, Iterator
from itertools import chain, islice

from ..errors import PastTheEnd
from .epochs import Epochs, Pass
from .job import Request


def begin(
    epochs: Epochs,
    begin_after: Callable[[int], Pass],
    requests_of: Callable[[Pass], Iterator[Request]],
    steps: int,
) -> tuple[Pass, Iterator[Request], int]:
    """The pass, its requests, and the number of whole epochs that the steps have covered.

    A trainer counts the steps of a loader that has no length from the start of the run.
    """
    ended = 0
    while True:
        current = begin_after(steps)
        requests = requests_of(current)
        if current.schedule.start != epochs.schedule.start:
            try:
                return current, chain(list(islice(requests, 1)), requests), ended
            except PastTheEnd:
                epochs.leave(current)
                requests = requests_of(current := begin_after(0))
        taken = 0
        for request in islice(requests, steps):
            current.place[0], taken = request.place, taken + 1
        if taken in (0, steps) or current.schedule.count is not None:
            return current, requests, ended
        if not ended:
            warnings.warn(
                f"{steps} batches were to be skipped, and the epoch has {taken}, so the Loader "
                "goes on in a later one. With gradient accumulation, that can be some batches too "
                "far; hfbridge.trainer.Trainer resumes exactly",
                stacklevel=3,
            )
        epochs.leave(current)
        epochs.finish(current)
        steps, ended = steps - taken, ended + 1
