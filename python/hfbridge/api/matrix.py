"""Checking the arguments of `with_matrix`, and finding the figures that it standardizes with."""

import contextlib
import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import datasets
import numpy as np

from ..arrow.matrix import Matrix
from ..errors import require_name
from ..pickling import makes, rebuild
from ..pipeline.collate import SideBySide
from ..pipeline.source import Source
from ..pipeline.windows import Window
from ..support.arrays import Array
from ..support.checks import check_int
from ..upstream.features import is_number
from . import labels
from .split_base import SplitBase

Splits = Mapping[str | None, SplitBase]
_DTYPES = ("float32", "float64", "int64", "int32", "int16", "int8", "uint32", "uint16", "uint8")
_ROWS = 1 << 14  # that are summed at a time


@makes("matrix statistics")
class Statistics(NamedTuple):
    """For each column of a matrix: its mean, and its standard deviation or else 1."""

    mean: Array
    std: Array

    def __reduce__(self) -> tuple[object, ...]:
        return rebuild, ("matrix statistics", *self)


def add_matrix(
    splits: Splits,
    name: str,
    columns: Iterable[str],
    standardize: object,
    fill: object,
    dtype: object,
    one_hot: object,
) -> None:
    columns = (columns,) if isinstance(columns, str) else tuple(columns)
    if not isinstance(name, str) or not columns:
        raise ValueError('with_matrix takes a name and some columns, as in ("x", ["age", "fare"])')
    kind = _dtype(dtype)
    for split in splits.values():
        _check(split, name, columns, kind)
    classes = _classes(splits, columns, one_hot)
    step = SideBySide(_fills(fill, columns, classes, kind), dtype=kind.name, classes=classes)
    if standardize is not False and standardize is not None:
        if kind.kind != "f":
            raise ValueError(f"a matrix of {kind} cannot be standardized")
        if standardize is True:
            standardize = _statistics(_reference(splits)._sources(), columns)
        mean, std = np.array(_checked_figures(standardize, len(columns)))
        mean, std = np.where(classes, 0, mean).tolist(), np.where(classes, 1, std).tolist()
        step = replace(step, mean=tuple(mean), std=tuple(std))
    for split in splits.values():
        split._configure(pipeline=split._options.pipeline.with_named(name, columns, step))


def _dtype(given: Any) -> np.dtype[np.generic]:
    name = str(given).removeprefix("torch.")
    with contextlib.suppress(TypeError):
        name = np.dtype(given).name
    if name not in _DTYPES:
        raise ValueError(f"dtype={given!r} is not one of {', '.join(_DTYPES)}")
    return np.dtype(name)


def _classes(splits: Splits, columns: tuple[str, ...], one_hot: Any) -> tuple[int, ...]:
    """For each column its number of classes, or 0 if it is not one-hot."""
    if one_hot is True:
        features = [(c, split._feature(c)) for split in splits.values() for c in columns]
        one_hot = [column for column, f in features if isinstance(f, datasets.ClassLabel)]
        if not one_hot:
            raise ValueError("one_hot=True needs a ClassLabel; class_encode_column makes one")
    counts = dict.fromkeys(columns, 0)
    for column in [one_hot] if isinstance(one_hot, str) else one_hot or ():
        require_name("matrix column", column, counts)
        found = [labels.names(column, split._feature(column)) for split in splits.values()]
        if any(not names or names != found[0] for names in found):
            raise ValueError(f"the splits do not share one list of classes for column {column!r}")
        counts[column] = len(found[0])
    return tuple(counts[column] for column in columns)


def _fills(
    fill: Any, columns: tuple[str, ...], classes: tuple[int, ...], dtype: np.dtype[Any]
) -> tuple[float, ...]:
    """A one-hot column takes only a fill of its own, which is a class id."""
    for column in fill if isinstance(fill, Mapping) else ():
        require_name("matrix column", column, columns)
    fills = []
    for column, count in zip(columns, classes, strict=True):
        value = fill.get(column) if isinstance(fill, Mapping) else None if count else fill
        if value is None:
            fills.append(-1 if count else math.nan)
        elif not isinstance(value, numbers.Real):
            raise TypeError(f"fill must be a number, not {value!r}")
        elif count or dtype.kind != "f":
            limits = (-1, count - 1) if count else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            fills.append(check_int(f"the fill of column {column!r}", value, *limits))
        else:
            fills.append(float(value))
    return tuple(fills)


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


def _check(split: SplitBase, name: str, columns: tuple[str, ...], dtype: np.dtype[Any]) -> None:
    if (features := split.hf.features) is None:  # a stream's rows are checked as they come
        return
    for entry, _ in split._options.pipeline.steps(Window):
        if entry.name == name or (entry.given_name is None and entry.name in columns):
            raise ValueError(f"{entry.name!r} is in windows; call with_windows after with_matrix")
    if name in features and name not in columns:
        raise ValueError(f"the matrix would hide the column {name!r}")
    for column in columns:
        if not is_number(feature := split._feature(column)):
            raise ValueError(
                f"column {column!r} cannot be in a matrix: it is {feature}, not a number"
            )
        if dtype.kind != "f" and feature.dtype.startswith("float"):
            raise ValueError(f"column {column!r} holds floats, and the matrix {dtype}")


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
