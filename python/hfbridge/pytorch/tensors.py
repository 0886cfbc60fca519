"""The torch format: arrays as tensors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrow.convert import ArrayConverter, Convert
from ..errors import CellError
from ..support.arrays import WIDENED, Array
from .internals import torch

_AS_DATASETS = object()
_NULL = (
    "it is null or holds a null, and a tensor has one for floats alone (NaN). Filter or fill such "
    'rows, leave the column out with columns=, or read the "numpy" format'
)


class TensorConverter(ArrayConverter):
    def __init__(self, dtype: Any = _AS_DATASETS, device: Any = None) -> None:
        self.widen = dtype is _AS_DATASETS
        self.dtype: Any = None if self.widen else dtype
        self.device = device

    def array(self, values: Array) -> object:
        if (kind := values.dtype.kind) in "mM":
            return values
        values = without_mask(values)
        if self.widen and kind in WIDENED:
            if values.dtype == np.uint64 and values.size and values.max() >> np.uint64(63):
                raise CellError(
                    f"{values.max()} does not fit int64; pass dtype=None to keep uint64"
                )
            values = values.astype(WIDENED[kind], copy=False)
        return self._tensor(np.asarray(values))

    def batches_of(self, dtype: np.dtype[np.generic], widens: bool = True) -> Convert:
        kept = not (widens and self.widen) or dtype == WIDENED.get(dtype.kind, dtype)
        as_it_is = kept and self.dtype is None and self.device is None
        return torch.from_numpy if as_it_is else super().batches_of(dtype, widens)

    def planes(self, pixels: Array) -> object:
        return self._tensor(without_mask(pixels))

    def images(self, pixels: Array, grey: bool) -> object:
        pixels = without_mask(pixels)
        if grey:
            return self._tensor(pixels.reshape(*pixels.shape[:-2], 1, *pixels.shape[-2:]))
        return self._tensor(np.ascontiguousarray(np.moveaxis(pixels, -1, -3)))

    def counts(self, values: Array) -> object:
        tensor = torch.from_numpy(np.asarray(without_mask(values)))
        return tensor if self.device is None else tensor.to(self.device)

    def null(self, read_none: Callable[[], object] | None, convert: Convert) -> object:
        if read_none is None:
            return None
        empty = read_none()
        if not isinstance(empty, np.ndarray) or empty.dtype.kind != "f":
            raise CellError(_NULL)
        return convert(np.full(empty.shape[1:], np.nan, empty.dtype))

    def _tensor(self, values: Array) -> object:
        tensor = torch.from_numpy(values)
        if self.dtype is None and self.device is None:
            return tensor
        return tensor.to(device=self.device, dtype=self.dtype)


def without_mask(values: Any) -> Array:
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if values.dtype.kind == "f":
        return values.filled(np.nan)
    if np.ma.is_masked(values):
        raise CellError(_NULL)
    return values.data
