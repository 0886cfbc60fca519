"""The operations that turn bytes into floats.

Crops, resizes and flips may stand after them in a recipe, and still run on the bytes.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....steps import Spec
from ....support.arrays import Array
from ..finishing import Scaling
from ..program import Program
from .base import Operation, with_channels

__all__ = ["Normalize", "ToFloat"]


@dataclass(frozen=True)
class ToFloat(Operation, kind="ToFloat"):
    """Pixels as float32, from 0 to 1."""

    follows_floats = True
    _white = 255.0  # the byte that becomes 1

    def result(self, spec: Spec) -> Spec:
        return spec._replace(dtype=np.dtype(np.float32))

    def add_to(self, program: Program, random: Array) -> None:
        if not program.is_float:
            program.finishing.append(Scaling(np.zeros(1), np.full(1, self._white)))
            program.is_float = True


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

    @property
    def _has_colours(self) -> bool:
        return len(self.mean) + len(self.std) > 2

    def result(self, spec: Spec) -> Spec:
        return super().result(with_channels(spec, 3) if self._has_colours else spec)

    def add_to(self, program: Program, random: Array) -> None:
        super().add_to(program, random)
        steps, before = program.finishing, Scaling(np.zeros(1), np.ones(1))
        if steps and isinstance(steps[-1], Scaling):
            before, program.finishing = steps[-1], steps[:-1]
        offset, divisor = before
        program.finishing.append(Scaling(offset + divisor * self.mean, divisor * self.std))
        program.is_normalized = True
        if self._has_colours:
            program.set_channels(3)


def to_bytes(pixels: Array, recipe: Iterable[Operation]) -> Array:
    """For looking at an `(H, W, C)` result: undo the operations of its recipe that scale it."""
    program = Program(np.zeros((0, 2), np.int64), pixels.shape[-1])
    for each in recipe:
        if isinstance(each, ToFloat):
            each.add_to(program, np.empty((0, 0)))
    for step in program.finishing:
        if isinstance(step, Scaling):
            pixels = pixels * step.divisor + step.offset
    return pixels.round().clip(0, 255).astype(np.uint8)
