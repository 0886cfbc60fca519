"""Staying one result ahead of the consumer, to know which is the last."""

from collections.abc import Iterator
from typing import TypeVar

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
