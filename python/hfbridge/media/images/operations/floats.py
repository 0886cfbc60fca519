"""The operations that turn bytes into floats. They run last, wherever they stand in a recipe."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ....steps import Spec
from ....support.arrays import Array
from .base import Operation

__all__ = ["Normalize", "ToFloat"]


@dataclass(frozen=True)
class ToFloat(Operation, kind="ToFloat"):
    """Pixels as float32, from 0 to 1."""

    def result(self, spec: Spec) -> Spec:
        return spec._replace(dtype=np.dtype(np.float32))

    def rescaled(self, offset: Array, divisor: Array) -> tuple[Array, Array]:
        """Given that a byte becomes `(byte - offset) / divisor` so far, those two afterwards."""
        return offset, divisor


@dataclass(frozen=True)
class Normalize(ToFloat, kind="Normalize"):
    """`(pixel - mean) / std` for each channel, with pixels from 0 to 1. `inplace` has no effect."""

    mean: Any
    std: Any
    inplace: bool = False

    def __post_init__(self) -> None:
        for name in ("mean", "std"):
            values = np.asarray(getattr(self, name), np.float64).ravel()
            if len(values) not in (1, 3) or not np.isfinite(values).all():
                raise ValueError(f"{name}={getattr(self, name)!r} must be 1 or 3 finite numbers")
            self._set(**{name: tuple(values.tolist())})
        if 0 in self.std:
            raise ValueError(f"std={self.std!r} must not hold 0")

    def result(self, spec: Spec) -> Spec:
        height, width, channels = spec.shape or (None,) * 3
        has_colours = len(self.mean) + len(self.std) > 2
        return Spec((height, width, 3 if has_colours else channels), np.dtype(np.float32))

    def rescaled(self, offset: Array, divisor: Array) -> tuple[Array, Array]:
        return offset + divisor * self.mean, divisor * self.std
