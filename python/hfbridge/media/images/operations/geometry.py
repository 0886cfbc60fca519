"""Crops, resizes and flips."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....steps import Spec
from ....support.arrays import Array, Ints
from ....support.checks import check_int
from ..program import Program
from .base import (
    TRIES,
    Operation,
    SameSize,
    below,
    check_probability,
    colour,
    filter_named,
    pair,
    sized,
    span,
)
from .instructions import PADDINGS, Flipping, crop, resize

__all__ = [
    "AspectBuckets",
    "CenterCrop",
    "Pad",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomVerticalFlip",
    "Resize",
]


@dataclass(frozen=True)
class Resize(Operation, kind="Resize"):
    """To `(height, width)`, or with one number so that the short side has that length."""

    size: Any
    interpolation: Any = "bilinear"
    max_size: int | None = None
    antialias: bool | None = True
    follows_floats = True

    def __post_init__(self) -> None:
        size: Any = self.size
        if size is not None:
            size = pair("size", size) if np.size(size) > 1 else pair("size", size)[0]
        if self.max_size is not None or size is None:
            if isinstance(size, tuple):
                raise ValueError("max_size needs a size that is one number")
            check_int("max_size", self.max_size, (size or 0) + 1)
        self._set(size=size, interpolation=filter_named(self.interpolation, self.antialias))

    def _resized(self, sizes: Ints) -> Ints:
        if isinstance(self.size, tuple):
            return np.broadcast_to(self.size, sizes.shape)
        short, long = sizes.min(-1, keepdims=True), sizes.max(-1, keepdims=True)
        if self.size is None:
            return np.maximum(sizes * (self.max_size or 0) // long, 1)
        sizes = sizes * self.size // short
        long = np.maximum(sizes.max(-1, keepdims=True), self.max_size or 0)
        return np.maximum(sizes * self.max_size // long, 1) if self.max_size else sizes

    def result(self, spec: Spec) -> Spec:
        size = (spec.shape or (None,))[:2]
        if isinstance(self.size, tuple):
            return sized(spec, *self.size)
        return spec if None in size else sized(spec, *self._resized(np.array(size)).tolist())

    def add_to(self, program: Program, random: Array) -> None:
        resize(program, self._resized(program.sizes), self.interpolation)


@dataclass(frozen=True)
class _Crop(Operation):
    size: Any
    follows_floats = True

    def __post_init__(self) -> None:
        self._set(size=pair("size", self.size))

    def result(self, spec: Spec) -> Spec:
        return sized(spec, *self.size)


@dataclass(frozen=True)
class CenterCrop(_Crop, kind="CenterCrop"):
    """The middle of the image. One that is too small is padded with black."""

    size: Any

    def add_to(self, program: Program, random: Array) -> None:
        spare = program.sizes - self.size
        crop(program, np.where(spare < 0, -(-spare // 2), np.round(spare / 2)), self.size)


@dataclass(frozen=True)
class LowerCenterCrop(_Crop, kind="LowerCenterCrop"):
    """The middle as transformers finds it, which rounds its corner down."""

    def add_to(self, program: Program, random: Array) -> None:
        crop(program, (program.sizes - self.size) // 2, self.size)


def _sides(padding: Any, mode: str) -> tuple[int, ...]:
    """Left, top, right and bottom."""
    if len(sides := np.ravel(0 if padding is None else padding).tolist()) not in (1, 2, 4):
        raise ValueError(f"padding={padding!r} must be 1, 2 or 4 numbers")
    if mode not in PADDINGS:
        raise ValueError(f"padding_mode={mode!r} is not one of {', '.join(PADDINGS)}")
    return tuple(check_int("padding", n, 0) for n in (sides * 4)[:4])


@dataclass(frozen=True)
class Pad(Operation, kind="Pad"):
    """By one number, (x, y), or (left, top, right, bottom)."""

    padding: Any
    fill: Any = 0
    padding_mode: str = "constant"
    follows_floats = True

    def __post_init__(self) -> None:
        self._set(padding=_sides(self.padding, self.padding_mode), fill=colour(self.fill))

    @property
    def border(self) -> tuple[int, ...] | None:
        return self.fill if any(self.padding) and self.padding_mode == "constant" else None

    def result(self, spec: Spec) -> Spec:
        (height, width, *_), (left, top, right, bottom) = spec.shape or (None, None), self.padding
        return sized(spec, height and height + top + bottom, width and width + left + right)

    def add_to(self, program: Program, random: Array) -> None:
        left, top, right, bottom = self.padding
        sizes = program.sizes + np.array([top + bottom, left + right])
        crop(program, np.array([[-top, -left]]), sizes, self.padding_mode, self.fill)


@dataclass(frozen=True)
class RandomCrop(_Crop, kind="RandomCrop"):
    """Any part of this size, after `padding`: one number, (x, y), or (left, top, right, bottom)."""

    size: Any
    padding: Any = None
    pad_if_needed: bool = False
    fill: Any = 0
    padding_mode: str = "constant"
    draws = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(padding=_sides(self.padding, self.padding_mode), fill=colour(self.fill))

    @property
    def border(self) -> tuple[int, ...] | None:
        pads = any(self.padding) or self.pad_if_needed
        return self.fill if pads and self.padding_mode == "constant" else None

    def add_to(self, program: Program, random: Array) -> None:
        left, top, right, bottom = self.padding
        spare = program.sizes + np.array([top + bottom, left + right]) - self.size
        lacking = np.maximum(-spare, 0)
        if not self.pad_if_needed:
            program.refuse(
                lacking.any(1), f"is smaller than RandomCrop{self.size}; see pad_if_needed"
            )
        corners = below(random, spare + 2 * lacking + 1) - lacking - (top, left)
        crop(program, corners, self.size, self.padding_mode, self.fill)


@dataclass(frozen=True)
class RandomResizedCrop(_Crop, kind="RandomResizedCrop"):
    """A part with a random share of the area and a random aspect ratio, resized to this size."""

    size: Any
    scale: Any = (0.08, 1.0)
    ratio: Any = (3 / 4, 4 / 3)
    interpolation: Any = "bilinear"
    antialias: bool | None = True
    draws = 2 * TRIES + 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(scale=span("scale", self.scale), ratio=span("ratio", self.ratio))
        self._set(interpolation=filter_named(self.interpolation, self.antialias))
        if not self.ratio[0]:
            raise ValueError(f"ratio={self.ratio!r} must be above 0")

    def add_to(self, program: Program, random: Array) -> None:
        (least, most), (low, high), sizes = self.scale, self.ratio, program.sizes
        areas = sizes.prod(1, keepdims=True) * (least + random[:, :TRIES] * (most - least))
        ratios = low * np.exp(random[:, TRIES:-2] * math.log(high / low))
        tries = np.round(np.sqrt([areas / ratios, areas * ratios])).transpose(1, 2, 0)
        fits: Any = ((tries > 0) & (tries <= sizes[:, None])).all(2)
        chosen = tries[np.arange(len(sizes)), fits.argmax(1)].astype(np.int64)
        corners = below(random[:, -2:], sizes - chosen + 1)
        if (failed := ~fits.any(1)).any():  # then the largest middle with an allowed ratio
            whole = sizes[failed]
            chosen[failed] = np.clip(np.round(whole[:, ::-1] * (1 / low, high)), 1, whole)
            corners[failed] = (whole - chosen[failed]) // 2
        crop(program, corners, chosen)
        resize(program, self.size, self.interpolation)


@dataclass(frozen=True)
class AspectBuckets(Operation, kind="AspectBuckets"):
    """To the `(height, width)` of the nearest aspect ratio: resized to cover it, and cropped."""

    sizes: Any
    interpolation: Any = "bilinear"
    follows_floats = sizes_may_agree = True

    def __post_init__(self) -> None:
        if np.ndim(self.sizes) != 2:
            raise ValueError(f"sizes={self.sizes!r} must be a list of (height, width)")
        self._set(sizes=tuple(pair("sizes", size) for size in self.sizes))
        self._set(interpolation=filter_named(self.interpolation))

    def add_to(self, program: Program, random: Array) -> None:
        sizes, buckets = program.sizes, np.array(self.sizes)
        # By the larger of the two ratios: logarithms would break a tie differently on each machine.
        one, other = np.outer(sizes[:, 0], buckets[:, 1]), np.outer(sizes[:, 1], buckets[:, 0])
        wanted = buckets[(np.maximum(one, other) / np.minimum(one, other)).argmin(1)]
        covering = np.round(sizes * (wanted / sizes).max(1, keepdims=True)).astype(np.int64)
        resize(program, covering, self.interpolation)
        crop(program, np.round((covering - wanted) / 2), wanted)


@dataclass(frozen=True)
class _Flip(SameSize):
    p: float
    draws = 1
    follows_floats = True

    def __post_init__(self) -> None:
        check_probability(self.p)


@dataclass(frozen=True)
class RandomHorizontalFlip(_Flip, kind="RandomHorizontalFlip"):
    """Left to right, with probability `p`."""

    p: float = 0.5

    def add_to(self, program: Program, random: Array) -> None:
        program.add(Flipping, False, random[:, 0] < self.p)


@dataclass(frozen=True)
class RandomVerticalFlip(_Flip, kind="RandomVerticalFlip"):
    """Upside down, with probability `p`."""

    p: float = 0.5

    def add_to(self, program: Program, random: Array) -> None:
        program.add(Flipping, random[:, 0] < self.p, False)
