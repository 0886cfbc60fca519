"""Rows of tokens, padded as a transformers tokenizer pads them, straight from a source."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..arrow.bits import Bits
from ..arrow.fixed import Fixed
from ..arrow.lists import Lists
from ..errors import CellError, RowError
from ..pipeline.source import Source
from ..support.arrays import Array, Ints, round_up
from .internals import torch

# What `torch.tensor` makes of Python's numbers.
_DTYPES = {"i": np.int64, "u": np.int64, "f": np.float32, "b": np.bool_}


class Irregular(Exception):
    """These rows are left to transformers, which pads them in some other way or refuses them."""


LEFT_TO_TRANSFORMERS = (Irregular, CellError, RowError)


class Runs(NamedTuple):
    items: Fixed
    starts: Ints
    lengths: Ints
    longest: int


class TokenRows:
    def __init__(self, source: Source, rows: Ints, side: str) -> None:
        if not len(rows) or side not in ("left", "right"):
            raise Irregular
        self._source, self._positions, self._left = source, source.positions(rows), side == "left"

    def runs(self, name: str) -> Runs:
        """Where the numbers of a list column are."""
        reader = self._source.reader(name, ragged=True)
        if type(reader) is not Lists or type(reader.items) is not Fixed or reader.items.shape:
            raise Irregular
        starts, stops = reader.bounds(self._positions)
        lengths = stops - starts
        return Runs(reader.items, starts, lengths, lengths.item(lengths.argmax()))

    def padded(self, runs: Runs, width: int, value: Any) -> Any:
        items, starts, lengths, longest = runs
        if items.dtype.kind not in "iu" or type(value) is not int or longest > width:
            raise Irregular
        if value in _range_of(items.dtype):
            return _tensor(items.take_padded(starts, lengths, width, value, self._left))
        batch = _tensor(items.take_padded(starts, lengths, width, 0, self._left))
        return batch.masked_fill_(self.mask(lengths, width) == 0, value)

    def mask(self, lengths: Ints, width: int) -> Any:
        places = np.arange(width)[:: -1 if self._left else 1]
        return _tensor(places < lengths[:, None]).long()

    def stacked(self, name: str) -> Any:
        """A column that nothing pads."""
        reader = self._source.reader(name)
        if not isinstance(reader, Fixed | Bits):
            raise Irregular
        return _tensor(reader.take(self._positions))


@cache
def _range_of(dtype: Any) -> range:
    return range(np.iinfo(dtype).min, np.iinfo(dtype).max + 1)


def _tensor(values: Array) -> Any:
    kind = values.dtype.kind
    if (kind == "u" and values.itemsize == 8) or not values.size:
        raise Irregular
    if kind == "f" and torch.get_default_dtype() != torch.float32:
        raise Irregular
    return torch.as_tensor(values.astype(_DTYPES[kind], copy=False))


def pad_inputs(
    rows: TokenRows,
    names: list[str],
    main: str,
    values: Mapping[str, Any],
    width: int | None,
    multiple: int | None,
) -> dict[str, Any]:
    """`values` has the pad value of each column that is as long as `main`, and of `main`."""
    if main not in names:
        raise Irregular
    tokens = rows.runs(main)
    width = round_up(tokens.longest if width is None else width, multiple)
    batch = {}
    for name in names:
        if name not in values:
            batch[name] = rows.stacked(name)
            continue
        runs = tokens if name == main else rows.runs(name)
        if runs is not tokens and runs.lengths.tobytes() != tokens.lengths.tobytes():
            raise Irregular
        batch[name] = rows.padded(runs, width, values[name])
    if "attention_mask" in values and "attention_mask" not in batch:
        batch["attention_mask"] = rows.mask(tokens.lengths, width)
    return batch
