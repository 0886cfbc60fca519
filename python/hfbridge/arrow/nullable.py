"""Nulls, over any other reader."""

import numpy as np

from ..support.arrays import Array, Ints
from ..support.masked import masked
from .base import Description, Extents, Reader
from .bits import Bits
from .convert import ArrayConverter, Convert


class Nullable(Reader):
    """Asks `values` for the valid positions only: what lies under a null is arbitrary."""

    def __init__(self, valid: Bits, values: Reader) -> None:
        self.valid, self.values, self.dense = valid, values, values.dense

    def take(self, positions: Ints) -> Array | list[object]:
        valid = self.valid.take(positions)
        found = self.values.take(positions[valid])
        return spread_masked(found, valid) if self.dense else spread(found, valid)

    def cells(self, positions: Ints) -> list[object]:
        valid = self.valid.take(positions)
        return spread(self.values.cells(positions[valid]), valid)

    @property
    def gives_numbers(self) -> bool:
        return self.values.gives_numbers

    def converter(self, format: ArrayConverter) -> Convert:
        return self.values.or_null(format, self.values.converter(format))

    def prepare(self, positions: Ints) -> None:
        self.values.prepare(positions[self.valid.take(positions)])

    def extents(self, starts: Ints, stops: Ints) -> Extents:
        return self.values.extents(starts, stops)

    def describe(self) -> Description:
        valid, values = self.valid.describe(), self.values.describe()
        return {"kind": "nullable", "valid": valid, "values": values}


def spread(found: list[object], valid: Array) -> list[object]:
    values = iter(found)
    return [next(values) if present else None for present in valid.tolist()]


def spread_masked(found: Array, valid: Array) -> Array:
    shape = (len(valid), *found.shape[1:])
    data, mask = np.zeros(shape, found.dtype), np.ones(shape, bool)
    data[valid], mask[valid] = np.ma.getdata(found), np.ma.getmask(found)
    return masked(data, mask)


def mask_rows(batch: Array, valid: Array) -> Array:
    """The same memory, with the rows that are not `valid` masked whole."""
    mask = np.ma.getmaskarray(batch)
    mask[~valid] = True
    return masked(np.ma.getdata(batch), mask)


def without_nulls(reader: Reader) -> Reader:
    return reader.values if isinstance(reader, Nullable) else reader
