"""Just enough of PNG to spare Pillow's cost for each file, which small images would mostly be."""

import io
import struct
import zlib
from collections.abc import Iterable
from typing import IO

import numpy as np
from PIL import Image

from ...arrow.memory import Span
from ...support.arrays import Array, Ints

_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_ORIENTING_KEYWORDS = (b"XML:com.adobe.xmp\0", b"Raw profile type exif\0", b"exif\0", b"xmp\0")

_IHDR = [("width", ">u4"), ("height", ">u4"), ("depth", "u1"), ("colour", "u1"), ("methods", "S3")]
_HEAD = np.dtype([("start", "S16"), *_IHDR, ("crc", "V4"), ("length", ">u4"), ("chunk", "S4")])
_TAIL = 4 + 12  # the pixels' CRC, and IEND


def may_be_turned(file: IO[bytes]) -> bool:
    """Whether any chunk may hold an orientation. Pillow would decode the pixels to find out."""
    at = file.seek(33, io.SEEK_SET)
    while len(head := file.read(32)) >= 8:
        length, chunk = struct.unpack_from(">I4s", head)
        if chunk == b"IEND":
            return False
        if chunk == b"eXIf" or (chunk in _TEXT and head.startswith(_ORIENTING_KEYWORDS, 8)):
            break
        at = file.seek(at + length + 12)
    return True


def plain_shapes(memory: Span, starts: Ints, stops: Ints) -> Ints:
    """The height, width and channels of each *plain* PNG: one chunk of pixels and no other.

    Other files get zeros.
    """
    sizes = stops - starts - _HEAD.itemsize - _TAIL
    shapes, long = np.zeros((len(starts), 3), np.int64), sizes > 0
    heads = memory.window(_HEAD, 1)[starts[long]]
    plain = (heads["start"] == _START) & (heads["depth"] == 8) & (heads["methods"] == b"")
    plain &= (heads["chunk"] == b"IDAT") & (heads["length"] == sizes[long])
    channels = np.select([heads["colour"] == kind for kind in (0, 2, 6)], [1, 3, 4])
    plain &= (channels > 0) & (np.maximum(heads["height"], heads["width"]) < 1 << 20)
    shapes[long] = np.stack([heads["height"], heads["width"], channels], 1) * plain[:, None]
    return shapes


def decode_plain(files: Iterable[memoryview], shape: tuple[int, ...]) -> Array | None:
    """Plain PNGs of one shape, by one call of Pillow on all their rows. None if any is damaged."""
    height, width, channels = shape
    mode, line = {1: "L", 3: "RGB", 4: "RGBA"}[channels], 1 + width * channels
    try:
        inflated = [
            zlib.decompressobj().decompress(file[_HEAD.itemsize : -_TAIL], height * line + 1)
            for file in files
        ]
        if set(map(len, inflated)) != {height * line}:
            return None
        # A row is filtered against the one above it, which for an image's first row is black.
        joined = zlib.compress(bytes(line).join([b"", *inflated]), 0)
        tall = Image.frombytes(mode, (width, len(inflated) * (height + 1)), joined, "zip", mode)
    except (zlib.error, ValueError):
        return None
    return np.asarray(tall).reshape(-1, height + 1, width, channels)[:, 1:]
