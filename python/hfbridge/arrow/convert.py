"""What a format does to the arrays that readers give."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..support.arrays import Array

Convert = Callable[[Any], Any]


class ArrayConverter:
    """Each reader picks the method that fits its values. This format is numpy with a `dtype`."""

    def __init__(self, dtype: DTypeLike | None) -> None:
        self.dtype = dtype

    def array(self, values: Array) -> object:
        return values.astype(self.dtype, copy=False) if values.dtype.kind in "biuf" else values

    def batches_of(self, dtype: np.dtype[np.generic], widens: bool = True) -> Convert:
        """`array`, or `planes` if it may not widen, for unmasked arrays of one dtype.

        A format may decide here, once, what it would otherwise test for each batch.
        """
        return self.array if widens else self.planes

    def images(self, pixels: Array, grey: bool) -> object:
        """Channels last, or with no axis for them if they are `grey`."""
        return self.planes(pixels)

    def planes(self, pixels: Array) -> object:
        """Images that their reader has laid out for the format."""
        return self.array(pixels)

    def counts(self, values: Array) -> object:
        """Lengths, masks and sampling rates, which no `dtype` may round."""
        return values

    def null(self, read_none: Callable[[], object] | None, convert: Convert) -> object:
        """In place of a cell for `convert`. For numbers, `read_none` gives an empty batch."""
        return None


def unchanged(cell: object) -> object:
    return cell
