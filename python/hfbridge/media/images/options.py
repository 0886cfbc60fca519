"""What `with_images` and an `Image` feature ask of a decoded image."""

import operator
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image, ImageMode

from ...support.arrays import Ints
from ...support.checks import check_int

# Pillow's own limit, so that we refuse nothing that `datasets` decodes by default.
MAX_PIXELS = 178_956_970


@dataclass(frozen=True)
class ImageOptions:
    mode: str | None = None
    size: tuple[int, int] | None = None  # height, width
    crop: bool = False
    resample: str = "bilinear"
    max_pixels: int = MAX_PIXELS
    store: bool = True
    feature_mode: str | None = None  # applied first, as `datasets` does
    short_side: int | None = None
    draft: bool = False

    def __post_init__(self) -> None:
        if self.mode is not None and self.mode not in Image.MODES:
            raise ValueError(f"mode={self.mode!r} is not one of Pillow's: {', '.join(Image.MODES)}")
        if operator.index(self.max_pixels) < 1:
            raise ValueError(f"max_pixels={self.max_pixels} must be at least 1")
        if str(self.resample).upper() not in Image.Resampling.__members__:
            known = ", ".join(Image.Resampling.__members__).lower()
            raise ValueError(f"resample={self.resample!r} is not one of {known}")
        if self.size is not None:
            try:
                height, width = map(operator.index, self.size)
            except (TypeError, ValueError):
                height = width = 0
            if height < 1 or width < 1:
                raise ValueError(f"size={self.size!r} must be (height, width), both at least 1")
            object.__setattr__(self, "size", (height, width))
        elif self.crop:
            raise ValueError("crop=True needs a size to crop to")
        if self.short_side is not None:
            check_int("short_side", self.short_side, 1)
            if self.size is not None:
                raise ValueError("pass size or short_side, not both")
        if self.draft and not (self.size or self.short_side):
            raise ValueError("draft=True needs a size or a short_side to reduce images towards")

    @property
    def filter(self) -> Image.Resampling:
        return Image.Resampling[self.resample.upper()]

    def resized(self, sizes: Ints) -> Ints:
        """For each `(height, width)` of a file, that of its image."""
        if self.size is not None:
            return np.broadcast_to(self.size, sizes.shape)
        if self.short_side is None:
            return sizes
        short = np.maximum(sizes.min(-1, keepdims=True), self.short_side)
        return sizes * self.short_side // short

    @property
    def layout(self) -> tuple[tuple[int, ...], str] | None:
        """The shape and dtype of every result, where the options alone fix them."""
        mode = self.mode or self.feature_mode
        return array_layout(mode, *self.size) if mode and self.size else None

    def keeps(self, layout: tuple[tuple[int, ...], str]) -> bool:
        """Whether a grey, RGB or RGBA file of this layout needs no conversion, and is allowed."""
        shape, _ = layout
        mode = {(): "L", (3,): "RGB", (4,): "RGBA"}.get(shape[2:])
        return (
            self.mode in (None, mode)
            and self.feature_mode in (None, mode)
            and self.size in (None, shape[:2])
            and (self.short_side is None or min(shape[:2]) <= self.short_side)
            and shape[0] * shape[1] <= self.max_pixels
        )


def array_layout(mode: str, height: int, width: int) -> tuple[tuple[int, ...], str]:
    channels, dtype = _pixel(mode)
    return (height, width, *channels), dtype


@cache
def _pixel(mode: str) -> tuple[tuple[int, ...], str]:
    described = ImageMode.getmode(mode)
    bands = len(described.bands)
    return (bands,) if bands > 1 else (), np.dtype(described.typestr).name
