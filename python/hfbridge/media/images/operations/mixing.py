"""Erasing and mixing, which work on the finished batch."""

import math
import statistics
from dataclasses import KW_ONLY, dataclass
from functools import cache
from typing import Any

import numpy as np

from ....order.keys import bits_at
from ....support.arrays import Array
from ....support.checks import check_int
from ..finishing import Erasing, Mixing
from ..program import Program
from .base import TRIES, SameSize, Sometimes, below, between, span

__all__ = ["CutMix", "MixUp", "RandomErasing"]


@dataclass(frozen=True)
class RandomErasing(Sometimes, kind="RandomErasing"):
    """With probability `p`, a rectangle becomes `value`: 1 or 3 numbers, or "random" for noise."""

    p: float = 0.5
    scale: Any = (0.02, 0.33)
    ratio: Any = (0.3, 3.3)
    value: Any = 0.0
    inplace: bool = False
    draws = 1 + 2 * TRIES + 3
    ends_bytes = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(scale=span("scale", self.scale, 0, 1), ratio=span("ratio", self.ratio))
        if not self.ratio[0]:
            raise ValueError(f"ratio={self.ratio!r} must be above 0")
        if not isinstance(self.value, str) and np.size(self.value) in (1, 3):
            self._set(value=tuple(map(float, np.ravel(self.value))))
        elif not isinstance(self.value, str) or self.value != "random":
            raise ValueError(f'value={self.value!r} must be 1 or 3 numbers, or "random"')

    def add_to(self, program: Program, random: Array) -> None:
        """It always adds a step, or the steps around it would fuse in some batches only."""
        count = len(program.finishing)
        super().add_to(program, random)
        if len(program.finishing) == count:
            program.finishing.append(Erasing([], np.zeros(1, np.uint8)))

    def change(self, program: Program, random: Array) -> None:
        sizes, (low, high) = program.sizes, self.ratio
        areas = sizes.prod(1, keepdims=True) * between(random[:, :TRIES], self.scale)
        ratios = low * np.exp(random[:, TRIES:-3] * math.log(high / low))
        tries = np.round(np.sqrt([areas * ratios, areas / ratios])).transpose(1, 2, 0)
        fits: Any = (tries < sizes[:, None]).all(2)
        chosen = tries[np.arange(len(sizes)), fits.argmax(1)].astype(np.int64)
        chosen *= fits.any(1, keepdims=True)
        corners = below(random[:, -3:-1], sizes - chosen + 1)
        counts = chosen.prod(1) * 3
        if self.value == "random":
            values = np.concatenate(list(map(_noise, random[:, -1].tolist(), counts.tolist())))
        elif len(self.value) > program.channels:
            raise ValueError(f"RandomErasing has value={self.value} for an image of 1 channel")
        else:
            values = np.array(self.value).reshape(-1, 1, 1)
        found = np.column_stack([program.rows, corners, chosen, counts.cumsum() - counts])
        dtype = np.float32 if program.is_float else np.uint8
        program.finishing.append(Erasing(found.tolist(), values.astype(dtype)))


def _noise(random: float, count: int) -> Array:
    """Normal values from our own bits, which no release of numpy changes."""
    bits = bits_at(int(random * 2**53), np.arange(-(-count // 4)))
    return _normal_quantiles().take(bits.astype("<u8").view("<u2")[:count])


@cache
def _normal_quantiles() -> Array:
    shares = (np.arange(1 << 16) + 0.5) / (1 << 16)
    return np.array(list(map(statistics.NormalDist().inv_cdf, shares.tolist())), np.float32)


@dataclass(frozen=True)
class Mix(SameSize):
    """It draws once for a batch, with the random numbers of its first row."""

    _: KW_ONLY
    alpha: float = 1.0
    num_classes: int | None = None
    draws = 4
    ends_bytes = True
    is_row_wise = False

    def __post_init__(self) -> None:
        if not 0 < self.alpha < math.inf:
            raise ValueError(f"alpha={self.alpha!r} must be above 0")
        if self.num_classes is not None:
            check_int("num_classes", self.num_classes, 1)

    def _share(self, radius: float, angle: float) -> float:
        """From Beta(alpha, alpha), by way of Student's t, which takes just two random numbers."""
        near, cos = (1 - radius) ** (1 / self.alpha), math.cos(2 * math.pi * angle)
        t = math.sqrt(1 - near) * cos
        return 0.5 + t / (2 * math.sqrt(near + t * t))


@dataclass(frozen=True, kw_only=True)
class MixUp(Mix, kind="MixUp"):
    """Each image and its label are blended with the one before it in the batch."""

    alpha: float = 1.0
    num_classes: int | None = None

    def add_to(self, program: Program, random: Array) -> None:
        if not program.is_float:
            raise ValueError("MixUp blends floats; put ToFloat or Normalize before it")
        if len(random):
            program.finishing.append(Mixing(self._share(*random[0, :2].tolist())))


@dataclass(frozen=True, kw_only=True)
class CutMix(Mix, kind="CutMix"):
    """Each image gets a rectangle of the one before it, and that share of its label."""

    alpha: float = 1.0
    num_classes: int | None = None

    def add_to(self, program: Program, random: Array) -> None:
        if len(random):
            size, share = program.sizes[0], self._share(*random[0, :2].tolist())
            centre, reach = below(random[0, 2:], size), below(np.sqrt(1 - share) / 2, size)
            low, high = np.maximum(centre - reach, 0), np.minimum(centre + reach, size)
            (top, left), (bottom, right) = low.tolist(), high.tolist()
            kept = 1 - float((high - low).prod() / size.prod())
            program.finishing.append(Mixing(kept, (top, bottom, left, right)))
