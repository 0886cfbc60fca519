"""The operations that change colours."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from ....steps import Spec
from ....support.arrays import Array
from ....support.checks import check_int
from ..program import Program
from . import recolouring as to
from .base import SameSize, Sometimes, between, pair, span, with_channels

__all__ = [
    "ColorJitter",
    "GaussianBlur",
    "Grayscale",
    "RandomAdjustSharpness",
    "RandomAutocontrast",
    "RandomEqualize",
    "RandomGrayscale",
    "RandomInvert",
    "RandomPosterize",
    "RandomSolarize",
]


@dataclass(frozen=True)
class ColorJitter(SameSize, kind="ColorJitter"):
    """The four in a random order. Each is how far its factor may be from 1, or `(low, high)`.

    `hue` is a turn of up to 0.5 either way.
    """

    brightness: Any = None
    contrast: Any = None
    saturation: Any = None
    hue: Any = None
    draws = 8

    def __post_init__(self) -> None:
        for name, given in dict(vars(self)).items():
            middle, least, most = (0, -0.5, 0.5) if name == "hue" else (1, 0, math.inf)
            ends = 0 if given is None else given
            if np.ndim(ends) == 0:
                ends = middle - ends if name == "hue" else max(middle - ends, 0), middle + ends
            ends = span(name, ends, least, most)
            self._set(**{name: None if ends == (middle, middle) else ends})

    def add_to(self, program: Program, random: Array) -> None:
        ranges = self.brightness, self.contrast, self.saturation, self.hue
        used = [number for number, ends in enumerate(ranges) if ends]
        for number in used:
            factors = between(random[:, number], ranges[number])
            if number == 0:
                to.brighten(program, factors)
            elif number == 3:
                program.add(to.ShiftingHue, (factors * 255).astype(np.int64) % 256)
            else:
                to.enhance(program, to.Contrasting if number == 1 else to.Saturating, factors)
        if len(used) > 1:
            program.reorder(random[:, 4:][:, used].argsort(1))


@dataclass(frozen=True)
class Grayscale(SameSize, kind="Grayscale"):
    """Grey, in 1 channel or in 3 equal ones."""

    num_output_channels: int = 1

    def __post_init__(self) -> None:
        if self.num_output_channels not in (1, 3):
            raise ValueError(f"num_output_channels={self.num_output_channels!r} must be 1 or 3")

    def result(self, spec: Spec) -> Spec:
        return with_channels(spec, self.num_output_channels)

    def add_to(self, program: Program, random: Array) -> None:
        to.enhance(program, to.Saturating, 0)
        program.set_channels(self.num_output_channels)

    def __call__(self, image: Any, labels: Any = None) -> Any:
        return super().__call__(
            image.convert("L") if isinstance(image, Image.Image) else image, labels
        )


@dataclass(frozen=True)
class RandomGrayscale(Sometimes, kind="RandomGrayscale"):
    """Grey with probability `p`, in as many channels as before."""

    p: float = 0.1

    def change(self, program: Program, random: Array) -> None:
        to.enhance(program, to.Saturating, 0)


@dataclass(frozen=True)
class GaussianBlur(SameSize, kind="GaussianBlur"):
    """Over an odd number of pixels, or `(width, height)`. `sigma` is a number or `(low, high)`."""

    kernel_size: Any
    sigma: Any = (0.1, 2.0)
    draws = 1

    def __post_init__(self) -> None:
        size, sigma = pair("kernel_size", self.kernel_size), np.ravel(self.sigma).tolist()
        if not size[0] % 2 or not size[1] % 2:
            raise ValueError(f"kernel_size={self.kernel_size!r} must be odd")
        self._set(kernel_size=size, sigma=span("sigma", sigma * 2 if len(sigma) == 1 else sigma))
        if not self.sigma[0]:
            raise ValueError(f"sigma={self.sigma!r} must be above 0")

    def add_to(self, program: Program, random: Array) -> None:
        to.blur(program, between(random[:, 0], self.sigma), *self.kernel_size[::-1])


@dataclass(frozen=True)
class RandomSolarize(Sometimes, kind="RandomSolarize"):
    """With probability `p`, values from `threshold` up, on a scale of 0 to 255, are inverted."""

    threshold: float
    p: float = 0.5

    def change(self, program: Program, random: Array) -> None:
        to.solarize(program, self.threshold)


@dataclass(frozen=True)
class RandomPosterize(Sometimes, kind="RandomPosterize"):
    """With probability `p`, each value keeps only its highest `bits`."""

    bits: int
    p: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_int("bits", self.bits, 0, 8)

    def change(self, program: Program, random: Array) -> None:
        to.posterize(program, self.bits)


@dataclass(frozen=True)
class RandomInvert(Sometimes, kind="RandomInvert"):
    """The negative, with probability `p`."""

    p: float = 0.5

    def change(self, program: Program, random: Array) -> None:
        to.solarize(program, 0)


@dataclass(frozen=True)
class RandomAutocontrast(Sometimes, kind="RandomAutocontrast"):
    """With probability `p`, each channel is stretched to reach from 0 to 255."""

    p: float = 0.5

    def change(self, program: Program, random: Array) -> None:
        program.add(to.Stretching)


@dataclass(frozen=True)
class RandomEqualize(Sometimes, kind="RandomEqualize"):
    """With probability `p`, each channel's histogram is made flat."""

    p: float = 0.5

    def change(self, program: Program, random: Array) -> None:
        program.add(to.Equalizing)


@dataclass(frozen=True)
class RandomAdjustSharpness(Sometimes, kind="RandomAdjustSharpness"):
    """With probability `p`. A factor of 0 blurs, 1 changes nothing, and 2 sharpens."""

    sharpness_factor: float
    p: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.sharpness_factor < math.inf:
            raise ValueError(f"sharpness_factor={self.sharpness_factor!r} must be 0 or more")

    def change(self, program: Program, random: Array) -> None:
        to.enhance(program, to.Sharpening, self.sharpness_factor)
