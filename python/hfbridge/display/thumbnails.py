"""Small pictures of stored images, for people to look at."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from ..media.images.codec import ImageCodec
from ..remote.files import read_file
from ..support.arrays import Array
from ..upstream.internals import is_local_path

# The arrays of other modes hold palette indices or inks, which do not look like the image.
_PLAIN_MODES = ("1", "L", "LA", "RGB", "RGBA", "I", "I;16", "I;16B", "I;16L", "F")


class RemoteFileError(OSError):
    """The cell names a file on another machine. A preview never waits for the network."""


def local_bytes(cell: Mapping[str, Any]) -> bytes:
    """The file that a `{"bytes", "path"}` cell holds or names."""
    source = cell["path"] if cell["bytes"] is None else cell["bytes"]
    # "zip://inner::outer" is where its archive is.
    if isinstance(source, str) and not is_local_path(source.split("::")[-1]):
        raise RemoteFileError(source)
    return read_file(source)


def thumbnail(data: bytes, side: int, mode: str | None = None) -> tuple[Image.Image, str]:
    """An RGB picture that fits a square, and the image's size and mode in words.

    `mode` is that of the column's feature.
    """
    try:
        shown = mode or Image.open(io.BytesIO(data)).mode
    except OSError:
        shown = "RGB"  # `decode` says better what is wrong
    codec = ImageCodec(None if shown in _PLAIN_MODES else "RGBA", feature_mode=mode)
    image = Image.fromarray(_eight_bits(codec.decode(data).array))
    words = f"{image.width} wide, {image.height} high, {shown}"
    longest = max(image.size)
    # A whole factor keeps the pixels of a small image square and sharp.
    scale = side // longest or side / longest
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    image = image.resize(size, Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.LANCZOS)
    return _over_chequers(image.convert("RGBA")), words


def _eight_bits(pixels: Array) -> Array:
    """Deep images seldom fill their type's range, so each is stretched over its own.

    >>> _eight_bits(np.array([1000, 1200, 2000], "uint16")).tolist()
    [0, 51, 255]
    """
    if pixels.dtype == np.uint8:
        return pixels
    values = pixels.astype(np.float64)
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    if low == high:
        low, high = 0, abs(high) or 1
    return (np.nan_to_num((values - low) / (high - low)).clip(0, 1) * 255).round().astype(np.uint8)


def _over_chequers(image: Image.Image) -> Image.Image:
    squares = np.indices((image.height, image.width)) // 8
    ground = np.where(squares.sum(axis=0) % 2, 204, 238).astype(np.uint8)
    return Image.alpha_composite(Image.fromarray(ground).convert("RGBA"), image).convert("RGB")
