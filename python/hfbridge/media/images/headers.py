"""Just enough of PNG and JPEG to tell when a fast decoder gives Pillow's pixels."""

import io
import struct
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import numpy as np

from ...support.arrays import Ints

_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_PNG_MODES = {0: "L", 2: "RGB", 6: "RGBA"}
_PNG_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_ORIENTING_KEYWORDS = (b"XML:com.adobe.xmp\0", b"Raw profile type exif\0", b"exif\0", b"xmp\0")

_IHDR = [("width", ">u4"), ("height", ">u4"), ("depth", "u1"), ("colour", "u1"), ("methods", "S3")]
_PLAIN_HEAD = np.dtype(
    [("start", "S16"), *_IHDR, ("crc", "V4"), ("length", ">u4"), ("chunk", "S4")]
)
_PLAIN_OVERHEAD = _PLAIN_HEAD.itemsize + 4 + 12  # then the pixels' CRC, and IEND


class Header(NamedTuple):
    codec: str
    height: int
    width: int
    mode: str | None  # None where only Pillow gets the pixels right
    tagged: bool  # has metadata that may hold an orientation


def parse(data: bytes) -> Header | None:
    return read(io.BytesIO(data))


def read(file: IO[bytes]) -> Header | None:
    """It seeks past the pixels."""

    def at(offset: int, size: int) -> bytes:
        file.seek(offset, io.SEEK_SET if offset >= 0 else io.SEEK_END)
        return file.read(size)

    try:
        if (start := at(0, 26)).startswith(_PNG_START):
            return _png(start, at)
        if start.startswith(b"\xff\xd8"):
            return _jpeg(at)
    except (struct.error, IndexError):
        pass  # cut short; Pillow will say so
    return None


def _png(start: bytes, read: Callable[[int, int], bytes]) -> Header:
    width, height, depth, colour = struct.unpack_from(">IIBB", start, 16)
    mode, tagged = _PNG_MODES.get(colour) if depth == 8 else None, False
    at, chunk = 33, b""
    while chunk != b"IEND":  # an orientation counts even after the pixels
        length, chunk = struct.unpack_from(">I4s", head := read(at, 32))
        if chunk == b"eXIf" or (chunk in _PNG_TEXT and head.startswith(_ORIENTING_KEYWORDS, 8)):
            tagged = True
        elif chunk in (b"tRNS", b"acTL"):
            mode = None
        at += length + 12
    return Header("png", height, width, mode, tagged)


def _jpeg(read: Callable[[int, int], bytes]) -> Header | None:
    frame, usual, tagged, at = None, True, False, 2
    while True:
        lead, marker, length = struct.unpack_from(">BBH", head := read(at, 32))
        if lead != 0xFF or marker == 0xFF:
            return None
        if marker == 0xDA:  # the scan starts
            break
        if marker in (0xC0, 0xC1, 0xC2):
            frame = head[4 : 2 + length]
        elif marker == 0xE1:  # EXIF or XMP
            tagged = True
        elif marker == 0xEE and head[15] != 1:  # Adobe's marker, for other than YCbCr
            usual = False
        at += length + 2
    if frame is None:
        return None
    depth, height, width, components = struct.unpack_from(">BHHB", frame)
    sampling = frame[7::3] in (b"\x11", b"\x22", b"\x11\x11\x11", b"\x21\x11\x11", b"\x22\x11\x11")
    # The fast decoder fills in a truncated file silently, where Pillow raises.
    usual = (
        usual and depth == 8 and sampling and frame[6::3] != b"RGB" and read(-2, 2) == b"\xff\xd9"
    )
    return Header("jpeg", height, width, {1: "L", 3: "RGB"}[components] if usual else None, tagged)


def plain_png_shapes(memory: Any, starts: Ints, stops: Ints) -> Ints:
    """The height, width and channels of each PNG that has one chunk of pixels and no other.

    Other files get zeros. Small images are mostly such, and checking all at once costs far less
    than parsing each. `memory` is the `Span` that holds them.
    """
    shapes, long = np.zeros((len(starts), 3), np.int64), stops - starts > _PLAIN_OVERHEAD
    heads = memory.window(_PLAIN_HEAD, 1)[starts[long]]
    plain = (heads["start"] == _PNG_START) & (heads["depth"] == 8) & (heads["methods"] == b"")
    plain &= (heads["chunk"] == b"IDAT") & (
        heads["length"] == (stops - starts)[long] - _PLAIN_OVERHEAD
    )
    channels = np.select([heads["colour"] == kind for kind in (0, 2, 6)], [1, 3, 4])
    plain &= (channels > 0) & (np.maximum(heads["height"], heads["width"]) < 1 << 20)
    shapes[long] = np.stack([heads["height"], heads["width"], channels], 1) * plain[:, None]
    return shapes
