"""The policies that draw which changes an image gets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ....support.arrays import Array, Ints
from ....support.checks import check_int
from ..program import Program
from . import recolouring as to
from .base import below
from .warps import Warp, warp

__all__ = ["RandAugment", "TrivialAugmentWide"]

CHANGES = (
    *("Identity", "ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate", "Brightness", "Color"),
    *("Contrast", "Sharpness", "Posterize", "Solarize", "AutoContrast", "Equalize"),
)
_ENHANCING = {"Color": to.Saturating, "Contrast": to.Contrasting, "Sharpness": to.Sharpening}


class _Strongest(NamedTuple):
    """What a policy does at its highest magnitude."""

    shear: float
    shift: Callable[[Ints], Array | float]  # in pixels, from the length of the side
    degrees: float
    factor: float  # how far from 1
    lost_bits: int


class _Policy(Warp):
    num_magnitude_bins: int
    _strongest: _Strongest

    def __post_init__(self) -> None:
        super().__post_init__()
        check_int("num_magnitude_bins", self.num_magnitude_bins, 2)

    def _add_one(self, program: Program, random: Array, bins: Ints) -> None:
        """The first random number picks the change, and the second its direction."""
        picks, signs = below(random[:, 0], len(CHANGES)), np.where(random[:, 1] < 0.5, -1, 1)
        for pick in set(picks.tolist()):
            with program.only(chosen := picks == pick):
                self.change(program, CHANGES[pick], bins[chosen], signs[chosen])

    def change(self, program: Program, name: str, bins: Ints, signs: Ints) -> None:
        most, how = self._strongest, (program, self.interpolation, self.fill)

        def amount(last: Array | float, first: float = 0) -> Array:
            """In float32 and from the nearer end, so that it rounds as torchvision's does."""
            top, end = self.num_magnitude_bins - 1, np.float32(last)
            step = ((end - np.float32(first)) / np.float32(top)).astype(np.float64)
            exact = np.where(bins < (top + 1) // 2, first + step * bins, end - step * (top - bins))
            return exact.astype(np.float32).astype(np.float64)

        match name:
            case "ShearX" | "ShearY":
                slant = signs * amount(most.shear)
                warp(*how, shear=(slant, 0) if name == "ShearX" else (0, slant), centre=(0, 0))
            case "TranslateX" | "TranslateY":
                axis, shift = int(name == "TranslateY"), np.zeros((len(bins), 2))
                shift[:, axis] = signs * np.trunc(amount(most.shift(program.sizes[:, 1 - axis])))
                warp(*how, shift=shift)
            case "Rotate":
                warp(*how, angle=-signs * amount(most.degrees))
            case "Brightness":
                to.brighten(program, 1 + signs * amount(most.factor))
            case "Color" | "Contrast" | "Sharpness":
                to.enhance(program, _ENHANCING[name], 1 + signs * amount(most.factor))
            case "Posterize":
                per_bit = np.float32((self.num_magnitude_bins - 1) / most.lost_bits)
                to.posterize(program, np.round(8 - bins.astype(np.float32) / per_bit))
            case "Solarize":
                to.solarize(program, 255 * amount(0, 1))
            case "AutoContrast" | "Equalize":
                program.add(to.Equalizing if name == "Equalize" else to.Stretching)


@dataclass(frozen=True)
class RandAugment(_Policy, kind="RandAugment"):
    """`num_ops` of 14 changes, each at this `magnitude`."""

    num_ops: int = 2
    magnitude: int = 9
    num_magnitude_bins: int = 31
    interpolation: Any = "nearest"
    fill: Any = None
    _strongest = _Strongest(0.3, lambda side: 150 / 331 * side, 30, 0.9, 4)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_int("num_ops", self.num_ops, 0)
        check_int("magnitude", self.magnitude, 0, self.num_magnitude_bins - 1)

    @property
    def draws(self) -> int:
        return 2 * self.num_ops

    def add_to(self, program: Program, random: Array) -> None:
        for first in range(0, self.draws, 2):
            self._add_one(program, random[:, first:], np.full(len(random), self.magnitude))


@dataclass(frozen=True)
class TrivialAugmentWide(_Policy, kind="TrivialAugmentWide"):
    """One of 14 changes, at a random magnitude."""

    num_magnitude_bins: int = 31
    interpolation: Any = "nearest"
    fill: Any = None
    draws = 3
    _strongest = _Strongest(0.99, lambda side: 32.0, 135, 0.99, 6)

    def add_to(self, program: Program, random: Array) -> None:
        self._add_one(program, random, below(random[:, 2], self.num_magnitude_bins))
