"""Rotations, shears and the other affine maps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ....steps import Spec
from ....support.arrays import Array, Ints
from ..program import Instruction, Program
from .base import FILTERS, SameSize, between, colour, filter_named, sized, span
from .instructions import colour_for, packed

__all__ = ["RandomAffine", "RandomRotation"]

WARP_FILTERS = FILTERS[:3]
_ONE = 1 << 32  # a pixel, in the units of `Warping`
_WEIGHT = 1 << 14  # the sum of two neighbours' weights


@dataclass
class Warping(Instruction, number=3):
    """Where the centre of the result's first pixel comes from, and the steps to its neighbours."""

    height: int
    width: int
    x: int
    x_across: int
    x_down: int
    y: int
    y_across: int
    y_down: int
    filter: int  # Pillow's
    fill: int

    def _matrix(self) -> Array:
        """From a point of the result to its source."""
        rows = [[self.x_across, self.x_down, self.x], [self.y_across, self.y_down, self.y]]
        matrix = np.array(rows) / _ONE
        matrix[:, 2] -= matrix[:, :2].sum(1) / 2
        return matrix

    def _sources(self, shape: tuple[int, ...]) -> tuple[Ints, Ints, Array]:
        """For each pixel its y and x, and whether that lies outside an image of this shape."""
        down, across = np.ogrid[: self.height, : self.width]
        y = self.y + across * self.y_across + down * self.y_down
        x = self.x + across * self.x_across + down * self.x_down
        return y, x, (y < 0) | (y >= shape[0] * _ONE) | (x < 0) | (x >= shape[1] * _ONE)

    def on_pixels(self, image: Image.Image) -> Image.Image:
        fill = colour_for(image, self.fill)
        if self.filter == Image.Resampling.BILINEAR and image.mode in ("L", "RGB"):
            return Image.fromarray(self._bilinear(np.asarray(image), fill))
        size, matrix = (self.width, self.height), self._matrix().ravel().tolist()
        return image.transform(size, Image.Transform.AFFINE, matrix, self.filter, fillcolor=fill)

    def _bilinear(self, pixels: Array, fill: ArrayLike) -> Array:
        """In integers, which vector code is quick at. Pillow differs by a level at most."""
        y, x, outside = self._sources(pixels.shape)
        y, x, (height, width) = y - _ONE // 2, x - _ONE // 2, pixels.shape[:2]
        down, across = ((at >> 18).astype(np.int32)[..., None] % _WEIGHT for at in (y, x))
        flat = pixels.reshape(height * width, -1)
        lefts, rights = (((x >> 32) + step).clip(0, width - 1) for step in (0, 1))
        top, bottom = (
            flat.take(row + lefts, 0) * (_WEIGHT - across) + flat.take(row + rights, 0) * across
            >> 7
            for row in (((y >> 32) + step).clip(0, height - 1) * width for step in (0, 1))
        )
        result = (top * (_WEIGHT - down) + bottom * down >> 21).astype(np.uint8)
        result[outside] = fill
        return result.reshape(self.height, self.width, *pixels.shape[2:])

    def on_mask(self, mask: Array, fill: int) -> Array:
        y, x, outside = self._sources(mask.shape)
        moved = mask[(y >> 32) * ~outside, (x >> 32) * ~outside]
        moved[outside] = fill
        return moved

    def on_boxes(self, corners: Array, extent: Ints) -> tuple[Array, Ints]:
        """The box around a box's four corners. One without area stays so."""
        matrix, after = self._matrix(), np.array([self.width, self.height])
        forwards, (low, high) = np.linalg.inv(matrix[:, :2]).T, corners.clip(0, extent)
        centre = ((low + high) / 2 - matrix[:, 2]) @ forwards
        reach = (high - low) / 2 @ np.abs(forwards) * (high > low).all(-1, keepdims=True)
        return np.stack([centre - reach, centre + reach]).clip(0, after), after

    def scaled(self, down: float, across: float) -> Self:
        matrix = np.array([[across], [down]]) * self._matrix() / (across, down, 1)
        names = "x", "x_across", "x_down", "y", "y_across", "y_down"
        steps = dict(zip(names, _fixed(matrix[None], self.filter)[0].tolist(), strict=True))
        height, width = max(round(self.height * down), 1), max(round(self.width * across), 1)
        return replace(self, height=height, width=width, **steps)


def _fixed(matrices: Array, filter: int) -> Ints:
    """For the nearest pixel of a slanted image Pillow keeps 16 bits of a fraction, and so do we."""
    steps = matrices[:, :, [2, 0, 1]]
    steps[:, :, 0] += matrices[:, :, :2].sum(2) / 2
    is_slanted = (matrices[:, 0, 1] != 0) | (matrices[:, 1, 0] != 0)
    unit = np.where(is_slanted & (filter == Image.Resampling.NEAREST), 1 << 16, 1)[:, None]
    return np.floor(steps.reshape(-1, 6) * (_ONE // unit) + 0.5).astype(np.int64) * unit


def warp(
    program: Program,
    interpolation: str,
    fill: Sequence[int],
    *,
    angle: Array | float = 0.0,
    shear: tuple[Array | float, Array | float] = (0.0, 0.0),
    scale: Array | float = 1.0,
    shift: Array | float = 0,
    centre: tuple[float, float] | None = None,
    expand: bool = False,
) -> None:
    """Shear, turn clockwise and scale about `centre`, and then shift.

    Angles are in degrees, a shear is the tangent of one, and points are (x, y).
    """
    extent, radians = program.sizes[:, ::-1], np.radians(angle)
    cos, sin, (along, up) = np.cos(radians).round(15), np.sin(radians).round(15), shear
    a, c = cos + sin * up, sin - cos * up
    matrices = np.empty((len(extent), 2, 3))
    matrices[:, 0, 0], matrices[:, 0, 1] = (cos - c * along) / scale, (a * along + sin) / scale
    matrices[:, 1, 0], matrices[:, 1, 1] = -c / scale, a / scale
    middle = extent / 2 if centre is None else np.broadcast_to(centre, extent.shape)

    def turned(points: Array) -> Array:
        return (matrices[:, :, :2] * points[..., None, :]).sum(-1)

    matrices[:, :, 2] = turned(-middle - shift) + middle
    if expand:
        corners = turned(np.array([[[0, 0]], [[1, 0]], [[1, 1]], [[0, 1]]]) * extent)
        corners += matrices[:, :, 2]
        larger = (np.ceil(corners.max(0)) - np.floor(corners.min(0))).astype(np.int64)
        matrices[:, :, 2] += turned((extent - larger) / 2)
        program.sizes = larger[:, ::-1]
    filter, program.is_padded = Image.Resampling[interpolation.upper()], True
    program.add(Warping, *program.sizes.T, *_fixed(matrices, filter).T, filter, packed(fill))


class Warp(SameSize):
    """A subclass has these two fields."""

    interpolation: Any
    fill: Any

    def __post_init__(self) -> None:
        interpolation = filter_named(self.interpolation, known=WARP_FILTERS)
        self._set(interpolation=interpolation, fill=colour(self.fill))

    @property
    def border(self) -> tuple[int, ...]:
        return self.fill


def _angles(name: str, degrees: Any) -> tuple[float, float]:
    return span(name, (-degrees, degrees) if np.ndim(degrees) == 0 else degrees, -math.inf)


def _point(name: str, point: Any) -> tuple[float, float] | None:
    if point is not None and (np.shape(point) != (2,) or not np.isfinite(point).all()):
        raise ValueError(f"{name}={point!r} must be (x, y)")
    return None if point is None else (float(point[0]), float(point[1]))


@dataclass(frozen=True)
class RandomRotation(Warp, kind="RandomRotation"):
    """Counter-clockwise, by up to `degrees` either way, or by an angle in `(low, high)`."""

    degrees: Any
    interpolation: Any = "nearest"
    expand: bool = False
    center: Any = None
    fill: Any = 0
    draws = 1
    follows_floats = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(degrees=_angles("degrees", self.degrees), center=_point("center", self.center))

    def result(self, spec: Spec) -> Spec:
        return sized(spec, None, None) if self.expand else spec

    def add_to(self, program: Program, random: Array) -> None:
        how = {"angle": -between(random[:, 0], self.degrees), "centre": self.center}
        warp(program, self.interpolation, self.fill, expand=self.expand, **how)


@dataclass(frozen=True)
class RandomAffine(Warp, kind="RandomAffine"):
    """A rotation, a shift by up to these shares of (width, height), a scaling and a shear."""

    degrees: Any
    translate: Any = None
    scale: Any = None
    shear: Any = None
    interpolation: Any = "nearest"
    fill: Any = 0
    center: Any = None
    draws = 6
    follows_floats = True

    def __post_init__(self) -> None:
        super().__post_init__()
        translate = _point("translate", self.translate) or (0, 0)
        if not 0 <= min(translate) <= max(translate) <= 1:
            raise ValueError(f"translate={self.translate!r} must be two shares, from 0 to 1")
        scale = (1, 1) if self.scale is None else span("scale", self.scale)
        if not scale[0]:
            raise ValueError(f"scale={self.scale!r} must be above 0")
        shear: Any = 0 if self.shear is None else self.shear
        along, up = (shear[:2], shear[2:]) if np.size(shear) == 4 else (shear, 0)
        self._set(degrees=_angles("degrees", self.degrees), center=_point("center", self.center))
        self._set(translate=translate, scale=scale)
        self._set(shear=(*_angles("shear", along), *_angles("shear", up)))

    def add_to(self, program: Program, random: Array) -> None:
        shears = between(random[:, 4], self.shear[:2]), between(random[:, 5], self.shear[2:])
        warp(
            program,
            self.interpolation,
            self.fill,
            angle=between(random[:, 0], self.degrees),
            shift=np.round((2 * random[:, 1:3] - 1) * self.translate * program.sizes[:, ::-1]),
            scale=between(random[:, 3], self.scale),
            shear=(np.tan(np.radians(shears[0])), np.tan(np.radians(shears[1]))),
            centre=self.center,
        )
