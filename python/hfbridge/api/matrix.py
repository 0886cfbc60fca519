"""Checking the arguments of `with_matrix`, and finding the figures that it standardizes with."""

import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..arrow.matrix import Matrix
from ..errors import require_name
from ..pickling import makes, rebuild
from ..pipeline.collate import SideBySide
from ..pipeline.source import Source
from ..support.arrays import Array
from ..upstream.features import is_number
from .split_base import SplitBase

Splits = Mapping[str | None, SplitBase]
_ROWS = 1 << 14  # that are summed at a time


@makes("matrix statistics")
class Statistics(NamedTuple):
    """For each column of a matrix: its mean, and its standard deviation or else 1."""

    mean: Array
    std: Array

    def __reduce__(self) -> tuple[object, ...]:
        return rebuild, ("matrix statistics", *self)


def add_matrix(
    splits: Splits, name: str, columns: Iterable[str], standardize: object, fill: object
) -> None:
    columns = (columns,) if isinstance(columns, str) else tuple(columns)
    if not isinstance(name, str) or not columns:
        raise ValueError('with_matrix takes a name and some columns, as in ("x", ["age", "fare"])')
    if fill is not None and not isinstance(fill, numbers.Real):
        raise TypeError(f"fill must be a number, not {fill!r}")
    step = SideBySide(math.nan if fill is None else float(fill))
    for split in splits.values():
        _check(split, name, columns)
    if standardize is True:
        standardize = _statistics(_reference(splits)._sources(), columns)
    if standardize is not False and standardize is not None:
        mean, std = _checked_figures(standardize, len(columns))
        step = replace(step, mean=tuple(mean), std=tuple(std))
    for split in splits.values():
        split._configure(pipeline=split._options.pipeline.with_named(name, columns, step))


def statistics_of(splits: Splits, name: str) -> Statistics:
    known = {e.name: step for e, step in _reference(splits)._options.pipeline.steps(SideBySide)}
    require_name("matrix", name, known)
    if known[name].mean is None:
        raise ValueError(f"matrix {name!r} is not standardized")
    return Statistics(np.array(known[name].mean), np.array(known[name].std))


def _reference(splits: Splits) -> SplitBase:
    """All splits are scaled alike, and a test split must not lend its figures to training."""
    if len(splits) != 1 and "train" not in splits:
        raise ValueError(
            "there is no split 'train' to standardize by; pass standardize=(mean, std)"
        )
    return splits["train"] if "train" in splits else next(iter(splits.values()))


def _check(split: SplitBase, name: str, columns: tuple[str, ...]) -> None:
    if (features := split.hf.features) is None:  # a stream's rows are checked as they come
        return
    if name in features and name not in columns:
        raise ValueError(f"the matrix would hide the column {name!r}")
    for column in columns:
        if not is_number(feature := split._feature(column)):
            raise ValueError(
                f"column {column!r} cannot be in a matrix: it is {feature}, not a number"
            )


def _checked_figures(given: Any, count: int) -> list[list[float]]:
    try:
        figures = np.array(
            [given["mean"], given["std"]] if isinstance(given, Mapping) else given, float
        )
    except (KeyError, TypeError, ValueError):
        figures = np.empty(0)
    if figures.shape != (2, count) or not np.isfinite(figures).all() or (figures[1] <= 0).any():
        raise ValueError(
            f"standardize must be true, false, or (mean, std) with {count} finite numbers in "
            "each, and every std above 0"
        )
    return figures.tolist()


def _statistics(sources: Iterable[Source], columns: tuple[str, ...]) -> Statistics:
    """Over the values that are finite. Blocks are merged so that a large mean costs no digits."""
    count, mean, squares = np.zeros((3, len(columns)))
    for source in sources:
        matrix = Matrix([(column, source.reader(column)) for column in columns], math.nan)
        for first in range(0, source.length, _ROWS):
            rows = np.arange(first, min(first + _ROWS, source.length))
            values = source.read(columns[0], rows, matrix.unrounded)
            found = (finite := np.isfinite(values)).sum(1)
            own = values.sum(1, where=finite) / np.maximum(found, 1)
            share, step = found / np.maximum(count + found, 1), own - mean
            squares += (
                np.square(values - own[:, None]).sum(1, where=finite) + step**2 * count * share
            )
            count, mean = count + found, mean + step * share
    std = np.sqrt(squares / np.maximum(count, 1))
    # What rounding leaves of the deviation of a constant column must not be divided by.
    return Statistics(mean, np.where(std > 1e-14 * np.abs(mean), std, 1))
