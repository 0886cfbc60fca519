"""What every image operation is."""

import math
import numbers
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from ....steps import Phase, Spec, Step
from ....support.arrays import Array, Ints
from ....support.checks import check_int
from .. import direct
from ..program import Program

FILTERS = ("nearest", "bilinear", "bicubic", "lanczos", "box", "hamming")
TRIES = 10  # for an area that fits, as in torchvision


class Operation(Step):
    """A subclass is a frozen dataclass, with the arguments and distributions of torchvision.

    Its `result` is of a spec with the shape (height, width, channels). Users' checkpoints depend on
    how it uses its random numbers, which tests/golden pins.
    """

    phase = Phase.ITEM
    follows_floats = False  # whether it may stand after `ToFloat`, and yet run on the bytes
    ends_bytes = False  # whether it works on the whole batch, after all instructions
    changes_no_value = False
    sets_dtype = False  # whether, called on a tensor of any floats, it gives float32
    sizes_may_agree = False  # whether images of sizes not known ahead are stacked, if they can be

    @property
    def draws(self) -> int:
        """How many random numbers an image needs."""
        return 0

    @property
    def is_random(self) -> bool:
        return self.draws > 0

    @property
    def is_row_wise(self) -> bool:
        """Otherwise it draws once for the batch."""
        return True

    @property
    def border(self) -> tuple[int, ...] | None:
        """The colour that it is asked to put around the image, if any."""
        return None

    def parts(self) -> Iterator["Operation"]:
        """The operations that it comes down to, at any depth."""
        yield self

    def result(self, spec: Spec) -> Spec:
        """By default the size is not known ahead, so images come as a list."""
        return sized(spec, None, None)

    def add_to(self, program: Program, random: Array) -> None:
        """`random` has a row of `draws` numbers from 0 to 1 for each image."""

    def __call__(self, image: Any, labels: Any = None) -> Any:
        """On a PIL image or a tensor, as in torchvision. It draws from torch's generator."""
        return direct.call(self, image, labels)

    def _set(self, **values: object) -> None:
        vars(self).update(values)


class SameSize(Operation):
    def result(self, spec: Spec) -> Spec:
        return spec


class Sometimes(SameSize):
    """A subclass has the field `p`, the probability that an image is changed."""

    p: float
    draws = 1

    def __post_init__(self) -> None:
        check_probability(self.p)

    def add_to(self, program: Program, random: Array) -> None:
        if (chosen := random[:, 0] < self.p).any():
            with program.only(chosen):
                self.change(program, random[chosen, 1:])

    def change(self, program: Program, random: Array) -> None:
        raise NotImplementedError


def sized(spec: Spec, height: int | None, width: int | None) -> Spec:
    return spec._replace(shape=(height, width, *(spec.shape or ())[2:]))


def with_channels(spec: Spec, channels: int | None) -> Spec:
    return spec._replace(shape=(*(spec.shape or (None, None))[:2], channels))


def below(random: Array, counts: Ints | int) -> Ints:
    return (random * counts).astype(np.int64)


def between(random: Array, ends: Sequence[float]) -> Array:
    return ends[0] + random * (ends[1] - ends[0])


def check_probability(p: object) -> None:
    if not isinstance(p, numbers.Real) or not 0 <= float(p) <= 1:
        raise ValueError(f"p={p!r} must be a probability, from 0 to 1")


def pair(name: str, size: int | Sequence[int]) -> tuple[int, int]:
    sides = np.ravel(size).tolist()
    if len(sides) not in (1, 2):
        raise ValueError(f"{name}={size!r} must be one number or (height, width)")
    return check_int(name, sides[0], 1), check_int(name, sides[-1], 1)


def span(name: str, ends: Any, least: float = 0, most: float = math.inf) -> tuple[float, float]:
    is_pair = hasattr(ends, "__len__") and len(ends) == 2 and np.isfinite(ends).all()
    if not is_pair or not least <= ends[0] <= ends[1] <= most:
        rule = (
            f"{least} <= " * (least > -math.inf) + "low <= high" + f" <= {most}" * (most < math.inf)
        )
        raise ValueError(f"{name}={ends!r} must be (low, high), with {rule}")
    return float(ends[0]), float(ends[1])


def colour(fill: Any) -> tuple[int, ...]:
    """Red, green and blue."""
    values = np.ravel(0 if fill is None else fill).tolist()
    if len(values) not in (1, 3):
        raise ValueError(f"fill={fill!r} must be 1 or 3 numbers")
    whole = (int(n) if isinstance(n, float) and n.is_integer() else n for n in (values * 3)[:3])
    return tuple(check_int("fill", n, 0, 255) for n in whole)


def filter_named(
    interpolation: object, antialias: bool | None = True, known: Sequence[str] = FILTERS
) -> str:
    """From a name, or a constant of Pillow or of torchvision."""
    if antialias is False:
        raise ValueError("antialias=False is not supported: images are resized as Pillow does")
    if isinstance(interpolation, int):
        interpolation = Image.Resampling(interpolation)
    name = str(getattr(interpolation, "name", interpolation)).lower()
    name = "nearest" if name in ("nearest_exact", "nearest-exact") else name
    if name not in known:
        raise ValueError(f"interpolation={interpolation!r} is not one of {', '.join(known)}")
    return name
