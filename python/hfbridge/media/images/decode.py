"""From a file's bytes to the pixels that `datasets` gives."""

import io
import warnings
from collections.abc import Iterable
from typing import IO, Any

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ...support.arrays import Array
from . import headers
from .options import ImageOptions, array_layout

# Which reads a decoded image serves. Transforms need grey or RGB, where plain reads keep a
# palette's indices or the inks of CMYK.
ANY_USE, PLAIN_USE, TRANSFORM_USE = range(3)
CHANNELS = {"L": 1, "RGB": 3, "RGBA": 4}
GREY_MODES = ("1", "L", "LA", "La", "I", "F", "I;16", "I;16B", "I;16L", "I;16N")
CUT_SHORT = "its data ends before its last pixels"


def decode(data: bytes, options: ImageOptions, use: int = PLAIN_USE) -> tuple[Array, int]:
    """The pixels for this use, and the uses that they serve."""
    header = headers.parse(data)
    if header is not None:
        check_size(header.height, header.width, options)
    if header is not None and header.mode is not None:
        layout = array_layout(header.mode, header.height, header.width)
        if options.keeps(layout) and not (header.tagged and _orientation(_open(data, options)) > 1):
            pixels = np.empty(*layout)
            if try_fast(header.codec, [data], [pixels]):
                if header.codec == "jpeg":
                    _check_whole(data, pixels[-1, -1])
                return pixels, ANY_USE
    image = _open(data, options)
    is_jpeg, size = image.format in ("JPEG", "MPO"), None
    if options.draft and is_jpeg:
        turned = _orientation(image) > 4
        size = options.resized(np.array(image.size if turned else image.size[::-1]))
        image.draft(None, tuple((size if turned else size[::-1]).tolist()))
    image.load()
    if is_jpeg:
        _check_whole(data, image.getpixel((-1, -1)))
    if _orientation(image) > 1:
        image = _upright(image)
    if size is None:
        size = options.resized(np.array(image.size[::-1]))
    for mode in (options.feature_mode, options.mode):
        if mode and mode != image.mode:
            image = image.convert(mode)
    if image.mode in CHANNELS:
        use = ANY_USE
    elif use == TRANSFORM_USE:
        image = _grey_or_rgb(image)
    if tuple(size) != image.size[::-1] or options.crop:
        resize = ImageOps.fit if options.crop else Image.Image.resize
        image = resize(image, tuple(size[::-1].tolist()), options.filter)
    return to_array(image), use


def _check_whole(data: bytes, last_pixel: Any) -> None:
    """libjpeg fills a file that ends early with grey. If it did, more data changes the pixels."""
    if np.all(np.isin(last_pixel, (127, 128))) and (end := data.rfind(b"\xff\xd9")) > 0:
        longer = data[:end] + b"\xa7\x5c" * 512 + data[end:]
        if Image.open(io.BytesIO(longer)).tobytes() != Image.open(io.BytesIO(data)).tobytes():
            raise ValueError(CUT_SHORT)


def _grey_or_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # Pillow would clip it at 255
        return Image.fromarray((to_array(image) >> 8).astype(np.uint8))
    if image.mode in ("I", "F"):
        hint = 'with_images(column, mode="L") clips it to 0..255'
        raise ValueError(f"its mode {image.mode!r} has no range of brightness to transform; {hint}")
    # By way of RGBA, Pillow does not warn of a palette's transparency.
    return image.convert("L") if image.mode in GREY_MODES else image.convert("RGBA").convert("RGB")


def to_array(image: Image.Image) -> Array:
    pixels = np.asarray(image)
    if pixels.dtype == bool:
        return pixels.view(np.uint8) != 0  # Pillow's true is the byte 255
    return pixels.astype(pixels.dtype.newbyteorder("="))


def size_and_mode(file: IO[bytes]) -> tuple[int, int, str]:
    """The height and width of an image once it is upright, and its mode, from its header."""
    header = headers.read(file)
    if header is not None and header.mode is not None and not header.tagged:
        return header.height, header.width, header.mode
    image = _identify(file)
    turned = (header is None or header.tagged) and _orientation(image) > 4
    if turned and image.format == "TIFF":  # its plugin turns it, in some versions before loading
        image.load()
        turned = _orientation(image) > 4
    return *(image.size if turned else image.size[::-1]), image.mode


def try_fast(codec: str, files: Iterable[Any], outs: Iterable[Array]) -> bool:
    """Decode into `outs`. On failure Pillow has the last word: it forgives more, and says why."""
    decode_one = imagecodecs.spng_decode if codec == "png" else imagecodecs.jpeg8_decode
    try:
        for data, pixels in zip(files, outs, strict=True):
            decode_one(data, out=pixels)
    except (RuntimeError, ValueError):
        return False
    return True


def _identify(file: IO[bytes]) -> Image.Image:
    try:
        file.seek(0)
        return Image.open(file)
    except UnidentifiedImageError:
        size = file.seek(0, io.SEEK_END)
        raise ValueError(f"its {size} bytes are in no format that Pillow knows") from None


def _open(data: bytes, options: ImageOptions) -> Image.Image:
    image = _identify(io.BytesIO(data))
    check_size(image.height, image.width, options)
    return image


def check_size(height: int, width: int, options: ImageOptions) -> None:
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
