"""Checks of arguments, values, and the dependencies that come with an extra."""

import importlib
import importlib.metadata
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

# What Arrow, and the features of `datasets`, raise for a value that they cannot convert.
BAD_VALUE = (ValueError, TypeError, OverflowError, NotImplementedError)


def check_int(name: str, value: Any, low: int, high: int | None = None) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if number < low or (high is not None and number > high):
        allowed = f"at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be {allowed}, not {number}")
    return number


def is_count(value: object) -> bool:
    """Whether a saved state may hold this number."""
    return type(value) is int and 0 <= value < 1 << 63


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        hint = f"run `pip install {module}`, or install hfbridge with its [{extra}] extra"
        raise ImportError(f"this needs {module}: {hint}", name=module) from None


@cache
def version_of(distribution: str) -> str | None:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None


def first_failure(attempt: Callable[[Any], Any], values: Any, errors: Any = BAD_VALUE) -> int:
    """The index of the first of `values` that `attempt` rejects, given that one is."""
    low, high = 0, len(values)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            attempt(values[low:middle])
            low = middle
        except errors:
            high = middle
    return low
