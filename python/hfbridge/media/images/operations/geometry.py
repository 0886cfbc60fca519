"""The operations that move pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from ....steps import Spec
from ....support.arrays import Array, Ints
from ....support.checks import check_int
from ..program import Program
from .base import Operation, check_probability, sized
from .instructions import PADDINGS, Flipping, crop, resize

__all__ = [
    "CenterCrop",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomVerticalFlip",
    "Resize",
]

_FILTERS = ("nearest", "bilinear", "bicubic", "lanczos", "box", "hamming")
_TRIES = 10  # for a crop that fits, as in torchvision


def _pair(name: str, size: int | Sequence[int]) -> tuple[int, int]:
    sides = np.ravel(size).tolist()
    if len(sides) not in (1, 2):
        raise ValueError(f"{name}={size!r} must be one number or (height, width)")
    return check_int(name, sides[0], 1), check_int(name, sides[-1], 1)


def _range(name: str, ends: Sequence[float]) -> tuple[float, float]:
    if not hasattr(ends, "__len__") or len(ends) != 2 or not 0 <= ends[0] <= ends[1] < math.inf:
        raise ValueError(f"{name}={ends!r} must be (low, high), with 0 <= low <= high")
    return float(ends[0]), float(ends[1])


def _filter(interpolation: object, antialias: bool | None) -> str:
    """From a name, or a constant of Pillow or of torchvision."""
    if antialias is False:
        raise ValueError("antialias=False is not supported: images are resized as Pillow does")
    if isinstance(interpolation, int):
        interpolation = Image.Resampling(interpolation)
    name = str(getattr(interpolation, "name", interpolation)).lower()
    name = "nearest" if name in ("nearest_exact", "nearest-exact") else name
    if name not in _FILTERS:
        raise ValueError(f"interpolation={interpolation!r} is not one of {', '.join(_FILTERS)}")
    return name


def _below(random: Array, counts: Ints) -> Ints:
    return (random * counts).astype(np.int64)


@dataclass(frozen=True)
class Resize(Operation, kind="Resize"):
    """To `(height, width)`, or with one number so that the short side has that length."""

    size: Any
    interpolation: Any = "bilinear"
    max_size: int | None = None
    antialias: bool | None = True

    def __post_init__(self) -> None:
        size: Any = self.size
        if size is not None:
            size = _pair("size", size) if np.size(size) > 1 else _pair("size", size)[0]
        if self.max_size is not None or size is None:
            if isinstance(size, tuple):
                raise ValueError("max_size needs a size that is one number")
            check_int("max_size", self.max_size, (size or 0) + 1)
        self._set(size=size, interpolation=_filter(self.interpolation, self.antialias))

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

    def __post_init__(self) -> None:
        self._set(size=_pair("size", self.size))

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
        padding, fill = np.ravel(self.padding or 0).tolist(), np.ravel(self.fill or 0).tolist()
        if len(padding) not in (1, 2, 4) or len(fill) not in (1, 3):
            raise ValueError("padding takes 1, 2 or 4 numbers, and fill takes 1 or 3")
        if self.padding_mode not in PADDINGS:
            raise ValueError(
                f"padding_mode={self.padding_mode!r} is not one of {', '.join(PADDINGS)}"
            )
        self._set(padding=tuple(check_int("padding", n, 0) for n in (padding * 4)[:4]))
        self._set(fill=tuple(check_int("fill", n, 0, 255) for n in (fill * 3)[:3]))

    @property
    def pads(self) -> bool:
        return any(self.padding) or self.pad_if_needed

    def add_to(self, program: Program, random: Array) -> None:
        left, top, right, bottom = self.padding
        spare = program.sizes + np.array([top + bottom, left + right]) - self.size
        lacking = np.maximum(-spare, 0)
        if not self.pad_if_needed:
            program.refuse(
                lacking.any(1), f"is smaller than RandomCrop{self.size}; see pad_if_needed"
            )
        corners = _below(random, spare + 2 * lacking + 1) - lacking - (top, left)
        crop(program, corners, self.size, self.padding_mode, int.from_bytes(self.fill, "little"))


@dataclass(frozen=True)
class RandomResizedCrop(_Crop, kind="RandomResizedCrop"):
    """A part with a random share of the area and a random aspect ratio, resized to this size."""

    size: Any
    scale: Any = (0.08, 1.0)
    ratio: Any = (3 / 4, 4 / 3)
    interpolation: Any = "bilinear"
    antialias: bool | None = True
    draws = 2 * _TRIES + 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(scale=_range("scale", self.scale), ratio=_range("ratio", self.ratio))
        self._set(interpolation=_filter(self.interpolation, self.antialias))
        if not self.ratio[0]:
            raise ValueError(f"ratio={self.ratio!r} must be above 0")

    def add_to(self, program: Program, random: Array) -> None:
        (least, most), (low, high), sizes = self.scale, self.ratio, program.sizes
        areas = sizes.prod(1, keepdims=True) * (least + random[:, :_TRIES] * (most - least))
        ratios = low * np.exp(random[:, _TRIES:-2] * math.log(high / low))
        tries = np.round(np.sqrt([areas / ratios, areas * ratios])).transpose(1, 2, 0)
        fits: Any = ((tries > 0) & (tries <= sizes[:, None])).all(2)
        chosen = tries[np.arange(len(sizes)), fits.argmax(1)].astype(np.int64)
        corners = _below(random[:, -2:], sizes - chosen + 1)
        if (failed := ~fits.any(1)).any():  # then the largest middle with an allowed ratio
            whole = sizes[failed]
            chosen[failed] = np.clip(np.round(whole[:, ::-1] * (1 / low, high)), 1, whole)
            corners[failed] = (whole - chosen[failed]) // 2
        crop(program, corners, chosen)
        resize(program, self.size, self.interpolation)


@dataclass(frozen=True)
class _Flip(Operation):
    p: float
    draws = 1

    def __post_init__(self) -> None:
        check_probability(self.p)

    def result(self, spec: Spec) -> Spec:
        return spec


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
