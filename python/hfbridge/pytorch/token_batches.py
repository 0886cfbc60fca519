"""Rows of tokens, padded as a transformers tokenizer pads them, straight from a source.

Rows that transformers would pad in some other way, or refuse, raise `Declined`.
"""

from typing import NamedTuple

import numpy as np

from ..arrow.bits import Bits
from ..arrow.fixed import Fixed
from ..arrow.lists import Lists
from ..errors import Declined
from ..pipeline.source import Source
from ..support.arrays import WIDENED, Array, Ints
from .internals import torch


class ListBounds(NamedTuple):
    """Where the numbers of some rows of a list column are."""

    items: Fixed
    starts: Ints
    lengths: Ints
    longest: int


class TokenRows:
    def __init__(self, source: Source, rows: Ints, side: str) -> None:
        if not len(rows) or side not in ("left", "right"):
            raise Declined
        self._source, self._positions, self._left = source, source.positions(rows), side == "left"

    def lists(self, name: str) -> ListBounds:
        reader = self._source.reader(name, ragged=True)
        if type(reader) is not Lists or type(reader.items) is not Fixed or reader.items.shape:
            raise Declined
        starts, stops = reader.bounds(self._positions)
        lengths = stops - starts
        return ListBounds(reader.items, starts, lengths, lengths.item(lengths.argmax()))

    def padded(self, lists: ListBounds, width: int, value: object) -> torch.Tensor:
        items, starts, lengths, longest = lists
        if items.dtype.kind not in "iu" or type(value) is not int or longest > width:
            raise Declined
        if 0 <= value < 128 or (limits := np.iinfo(items.dtype.name)).min <= value <= limits.max:
            return _tensor(items.take_padded(starts, lengths, width, value, self._left))
        batch = _tensor(items.take_padded(starts, lengths, width, 0, self._left))
        return batch.masked_fill_(self.mask(lengths, width) == 0, value)

    def mask(self, lengths: Ints, width: int) -> torch.Tensor:
        places = np.arange(width)[:: -1 if self._left else 1]
        return _tensor(places < lengths[:, None]).long()

    def is_text(self, name: str) -> bool:
        feature = self._source.features[name]
        return getattr(feature, "dtype", None) in ("string", "large_string", "string_view")

    def stacked(self, name: str) -> torch.Tensor:
        """A column that nothing pads."""
        reader = self._source.reader(name)
        if isinstance(reader, Fixed | Bits):
            return _tensor(reader.take(self._positions))
        lists = self.lists(name)
        if lists.lengths.min() < lists.longest:
            raise Declined
        return self.padded(lists, lists.longest, 0)


def _tensor(values: Array) -> torch.Tensor:
    """With the dtype that `torch.tensor` gives Python's numbers."""
    kind = values.dtype.kind
    if (kind == "u" and values.itemsize == 8) or not values.size:
        raise Declined
    if kind == "f" and torch.get_default_dtype() != torch.float32:
        raise Declined
    return torch.as_tensor(np.asarray(values, WIDENED.get(kind)))
