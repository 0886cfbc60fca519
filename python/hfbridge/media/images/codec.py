"""From an image file to the pixels that `datasets` gives, and then to what `with_images` asks."""

import io
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np
import PIL
from PIL import Image, ImageFile, ImageMode, ImageOps

from ...steps import Spec, Step
from ...support.arrays import Ints
from ...support.checks import check_int
from ..codec import Codec, Decoded
from . import pillow

# Pillow's own limit, so that we refuse nothing that `datasets` decodes by default.
MAX_PIXELS = 178_956_970

# The tag of a decoded image says which reads it serves. Transforms need grey or RGB, where plain
# reads keep a palette's indices or the inks of CMYK.
ANY_USE, PLAIN_USE, TRANSFORM_USE = range(3)
CHANNELS = {"L": 1, "RGB": 3, "RGBA": 4}
_CUT_SHORT = "the image's data ends before its last pixels, which are grey, as in `datasets`"


@dataclass(frozen=True)
class ImageCodec(Codec, kind="images"):
    mode: str | None = None
    size: tuple[int, int] | None = None  # height, width
    crop: bool = False
    resample: str = "bilinear"
    max_pixels: int = MAX_PIXELS
    store: bool = True
    feature_mode: str | None = None  # applied first, as `datasets` does
    short_side: int | None = None
    draft: bool = False
    holds_ids: bool = False  # whether a palette's indices are what counts, and not its colours
    noun = "image"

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
    def final_mode(self) -> str | None:
        """That of every image, unless each keeps its own."""
        return self.mode or self.feature_mode

    def result(self, spec: Spec) -> Spec:
        mode = self.final_mode
        return spec_of(mode, self.size or (None, None)) if mode else Spec()

    def summary(self, columns: tuple[str, ...]) -> str:
        given = {name: getattr(self, name) for name in ("mode", "size", "short_side")}
        return "; ".join(f"{name} = {value}" for name, value in given.items() if value)

    def depends_on(self) -> tuple[object, ...]:
        return PIL.__version__, ImageFile.LOAD_TRUNCATED_IMAGES

    def probe(self, file: IO[bytes]) -> Spec:
        height, width, mode = pillow.size_and_mode(file)
        self._check_size(height, width)
        return spec_of(self.final_mode or mode, self.resized(np.array([height, width])).tolist())

    def decode(self, data: bytes, use: int = PLAIN_USE) -> Decoded:
        image = pillow.identify(io.BytesIO(data))
        self._check_size(image.height, image.width)
        is_jpeg, size = image.format in ("JPEG", "MPO"), None
        if self.draft and is_jpeg:
            turned = pillow.orientation(image) > 4
            size = self.resized(np.array(image.size if turned else image.size[::-1]))
            image.draft(None, tuple((size if turned else size[::-1]).tolist()))
        image.load()
        flaw = _CUT_SHORT if is_jpeg and pillow.ends_early(data, image) else None
        image = pillow.upright(image)
        height, width = (
            self.resized(np.array(image.size[::-1])) if size is None else size
        ).tolist()
        for mode in (self.feature_mode, self.mode):
            if self.holds_ids and image.mode == "P" and mode not in (None, "RGB", "RGBA"):
                image = Image.fromarray(np.asarray(image))
            if mode and mode != image.mode:
                image = image.convert(mode)
        if image.mode in CHANNELS or image.mode.startswith("I;16"):
            use = ANY_USE
        elif use == TRANSFORM_USE:
            image = pillow.grey_or_rgb(image)
        if (width, height) != image.size or self.crop:
            resize = ImageOps.fit if self.crop else Image.Image.resize
            image = resize(image, (width, height), self.filter)
        return Decoded(pillow.to_array(image), use, flaw)

    def _check_size(self, height: int, width: int) -> None:
        if height * width > self.max_pixels:
            raise ValueError(
                f"{height}x{width} is over the limit of {self.max_pixels:,} pixels, which guards "
                "against decompression bombs; with_images(..., max_pixels=) sets it"
            )


@dataclass(frozen=True)
class KeepIds(Step):
    """What a mask asks of its column's decoding: to give no value that was not stored."""


def spec_of(mode: str, size: Sequence[int | None]) -> Spec:
    """That of an image's array. A mode of one band has no axis for it."""
    described = ImageMode.getmode(mode)
    bands = len(described.bands)
    return Spec((*size, bands)[: 2 + (bands > 1)], np.dtype(described.typestr).newbyteorder("="))
