"""Opening images with Pillow as `datasets` does, and where Pillow needs help with that."""

import contextlib
import io
import warnings
from typing import IO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.JpegImagePlugin import jpeg_factory
from PIL.PngImagePlugin import PngImageFile

from ...support.arrays import Array
from .pngs import may_be_turned

GREY_MODES = ("1", "L", "LA", "La", "I", "F", "I;16", "I;16B", "I;16L", "I;16N")


def ends_early(data: bytes, image: Image.Image) -> bool:
    """libjpeg fills a file that ends early with grey. If it did, more data changes the pixels."""
    last = image.getpixel((-1, -1))
    is_grey = set(last if isinstance(last, tuple) else [last]) <= {127, 128}
    if not is_grey or (end := data.rfind(b"\xff\xd9")) <= 0:
        return False
    longer = data[:end] + b"\xa7\x5c" * 512 + data[end:]
    return Image.open(io.BytesIO(longer)).tobytes() != Image.open(io.BytesIO(data)).tobytes()


def grey_or_rgb(image: Image.Image) -> Image.Image:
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


def from_array(pixels: Array) -> Image.Image:
    """Grey may have an axis for its one channel."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def size_and_mode(file: IO[bytes]) -> tuple[int, int, str]:
    """The height and width of an image once it is upright, and its mode, from its header."""
    image = identify(file)
    turned = (image.format != "PNG" or may_be_turned(file)) and orientation(image) > 4
    if turned and image.format == "TIFF":  # its plugin turns it, in some versions before loading
        image.load()
        turned = orientation(image) > 4
    return *(image.size if turned else image.size[::-1]), image.mode


def identify(file: IO[bytes]) -> Image.Image:
    """The usual formats go straight to their plugins, so that `max_pixels` is their only limit."""
    for plugin in (PngImageFile, jpeg_factory):
        with contextlib.suppress(SyntaxError):  # another format
            file.seek(0)
            return plugin(file)
    try:
        file.seek(0)
        return Image.open(file)
    except UnidentifiedImageError:
        size = file.seek(0, io.SEEK_END)
        raise ValueError(f"its {size} bytes are in no format that Pillow knows") from None


def orientation(image: Image.Image) -> int:
    if image.format == "PNG":
        image.load()  # the tag may follow the pixels, whose faults are not those of the tag
    try:
        value = image.getexif().get(ExifTags.Base.Orientation, 1)
    except Exception as error:
        warnings.warn(f"an image's unreadable EXIF block was ignored: {error}", stacklevel=2)
        return 1
    return int(value) if value in range(1, 9) else 1


def upright(image: Image.Image) -> Image.Image:
    # `exif_transpose` also rewrites the metadata, and fails on tags that it cannot write back.
    turn = Image.Transpose
    turns = [turn.FLIP_LEFT_RIGHT, turn.ROTATE_180, turn.FLIP_TOP_BOTTOM, turn.TRANSPOSE]
    turns += [turn.ROTATE_270, turn.TRANSVERSE, turn.ROTATE_90]
    return image if (number := orientation(image)) == 1 else image.transpose(turns[number - 2])
