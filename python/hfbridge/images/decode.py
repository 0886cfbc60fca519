"""From a file's bytes to the pixels that `datasets` gives."""

import io
import warnings
from collections.abc import Iterable
from typing import Any

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ..support.arrays import Array
from . import headers
from .options import ImageOptions, array_layout


def decode(data: bytes, options: ImageOptions, out: Array | None = None) -> Array:
    header = headers.parse(data)
    if header is not None:
        _check_size(header.height, header.width, options)
    if header is not None and header.mode is not None:
        layout = array_layout(header.mode, header.height, header.width)
        if options.keeps(layout) and not (header.tagged and _orientation(_open(data, options)) > 1):
            pixels = np.empty(*layout) if out is None else out
            fits = (pixels.shape, pixels.dtype.name) == layout
            if fits and try_fast(header.codec, [data], [pixels]):
                return pixels
    image = _open(data, options)
    image.load()
    if _orientation(image) > 1:
        image = _upright(image)
    pixels = to_array(image, options)
    if out is None:
        return pixels
    if (pixels.shape, pixels.dtype) != (out.shape, out.dtype):
        found, expected = f"{pixels.dtype}{pixels.shape}", f"{out.dtype}{out.shape}"
        raise ValueError(f"it is {found}, but the column's images were {expected}")
    out[...] = pixels
    return out


def layout_of(data: bytes, options: ImageOptions) -> tuple[tuple[int, ...], str]:
    """The shape and dtype that `decode` gives, from the header alone where that is enough."""
    header = headers.parse(data)
    if header is not None and header.mode is not None and not header.tagged:
        mode, size = header.mode, (header.height, header.width)
    else:
        image = _open(data, options)
        if (header is None or header.tagged) and _orientation(image) > 4:
            pixels = decode(data, options)
            return pixels.shape, pixels.dtype.name
        mode, size = image.mode, (image.height, image.width)
    _check_size(*size, options)
    return array_layout(options.mode or options.feature_mode or mode, *(options.size or size))


def to_array(image: Image.Image, options: ImageOptions) -> Array:
    for mode in (options.feature_mode, options.mode):
        if mode and mode != image.mode:
            image = image.convert(mode)
    if options.size is not None:
        size, resample = options.size[::-1], Image.Resampling[options.resample.upper()]
        resize = ImageOps.fit if options.crop else Image.Image.resize
        image = resize(image, size, resample)
    pixels = np.asarray(image)
    if pixels.dtype == bool:
        return pixels.view(np.uint8) != 0  # Pillow's true is the byte 255
    return pixels.astype(pixels.dtype.newbyteorder("="))


def try_fast(codec: str, files: Iterable[Any], outs: Iterable[Array]) -> bool:
    """Decode into `outs`. On failure Pillow has the last word: it forgives more, and says why."""
    decode_one = imagecodecs.spng_decode if codec == "png" else imagecodecs.jpeg8_decode
    try:
        for data, pixels in zip(files, outs, strict=True):
            decode_one(data, out=pixels)
    except (RuntimeError, ValueError):
        return False
    return True


def _open(data: bytes, options: ImageOptions) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(data))
    except UnidentifiedImageError:
        raise ValueError(f"its {len(data)} bytes are in no format that Pillow knows") from None
    _check_size(image.height, image.width, options)
    return image


def _check_size(height: int, width: int, options: ImageOptions) -> None:
    if height * width > options.max_pixels:
        raise ValueError(
            f"{height}x{width} is over the limit of {options.max_pixels:,} pixels, which guards "
            "against decompression bombs; with_images(..., max_pixels=) sets it"
        )


def _orientation(image: Image.Image) -> int:
    if image.format == "PNG":
        image.load()  # the tag may follow the pixels, whose faults are not those of the tag
    try:
        value = image.getexif().get(ExifTags.Base.Orientation, 1)
    except Exception as error:
        warnings.warn(f"an image's unreadable EXIF block was ignored: {error}", stacklevel=2)
        return 1
    return int(value) if value in range(1, 9) else 1


def _upright(image: Image.Image) -> Image.Image:
    # `exif_transpose` also rewrites the metadata, and fails on tags that it cannot write back.
    turn = Image.Transpose
    turns = [turn.FLIP_LEFT_RIGHT, turn.ROTATE_180, turn.FLIP_TOP_BOTTOM, turn.TRANSPOSE]
    turns += [turn.ROTATE_270, turn.TRANSVERSE, turn.ROTATE_90]
    return image.transpose(turns[_orientation(image) - 2])
