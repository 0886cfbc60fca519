"""Staying one result ahead of the consumer: to copy it to a device, and to know the last."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any, TypeVar

from .job import Result

T = TypeVar("T")


def with_last(results: Iterator[T]) -> Iterator[tuple[T, bool]]:
    """Each result, and whether it is the last. A failure is raised in its own turn."""
    current = next(results, None)
    while current is not None:
        try:
            upcoming = next(results, None)
        except Exception:
            yield current, False
            raise
        yield current, upcoming is None
        current = upcoming


def on_device(results: Generator[Result, None, None], mover: Any) -> Generator[Result, None, None]:
    stream = mover.stream()
    with closing(results):
        started: Iterator[Any] = ((mover.start(batch, stream), rest) for batch, *rest in results)
        if mover.overlaps:
            started = (each for each, _ in with_last(started))
        for copying, rest in started:
            yield Result(mover.finish(*copying), *rest)
