"""Just enough of PNG and JPEG to tell when a fast decoder gives Pillow's pixels."""

import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_PNG_MODES = {0: "L", 2: "RGB", 6: "RGBA"}
_PNG_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_ORIENTING_KEYWORDS = (b"XML:com.adobe.xmp\0", b"Raw profile type exif\0", b"exif\0", b"xmp\0")

PLAIN_PNG_HEAD = np.dtype([("start", "V29"), ("crc", "V4"), ("length", ">u4"), ("chunk", "S4")])
PLAIN_PNG_OVERHEAD = PLAIN_PNG_HEAD.itemsize + 4 + 12  # then the pixels' CRC, and IEND


class Header(NamedTuple):
    codec: str
    height: int
    width: int
    mode: str | None  # None where only Pillow gets the pixels right
    tagged: bool  # has metadata that may hold an orientation


def parse(data: bytes) -> Header | None:
    try:
        if data.startswith(_PNG_START):
            return _png(data)
        if data.startswith(b"\xff\xd8"):
            return _jpeg(data)
    except (struct.error, IndexError):
        pass  # cut short; Pillow will say so
    return None


def _png(data: bytes) -> Header:
    width, height, depth, colour = struct.unpack_from(">IIBB", data, 16)
    mode, tagged = _PNG_MODES.get(colour) if depth == 8 else None, False
    at, chunk = 33, b""
    while chunk != b"IEND":  # an orientation counts even after the pixels
        length, chunk = struct.unpack_from(">I4s", data, at)
        orients = chunk in _PNG_TEXT and data.startswith(_ORIENTING_KEYWORDS, at + 8)
        if chunk == b"eXIf" or orients:
            tagged = True
        elif chunk in (b"tRNS", b"acTL"):
            mode = None
        at += length + 12
    return Header("png", height, width, mode, tagged)


def _jpeg(data: bytes) -> Header | None:
    # The fast decoder fills in a truncated file silently, where Pillow raises.
    usual = data.endswith(b"\xff\xd9")
    frame, tagged, at = None, False, 2
    while True:
        lead, marker, length = struct.unpack_from(">BBH", data, at)
        if lead != 0xFF or marker == 0xFF:
            return None
        if marker == 0xDA:  # the scan starts
            break
        if marker in (0xC0, 0xC1, 0xC2):
            frame = data[at + 4 : at + 2 + length]
        elif marker == 0xE1:  # EXIF or XMP
            tagged = True
        elif marker == 0xEE and data[at + 15] != 1:  # Adobe's marker, for other than YCbCr
            usual = False
        at += length + 2
    if frame is None:
        return None
    depth, height, width, components = struct.unpack_from(">BHHB", frame)
    sampling = frame[7::3] in (b"\x11", b"\x22", b"\x11\x11\x11", b"\x21\x11\x11", b"\x22\x11\x11")
    usual = usual and depth == 8 and sampling and frame[6::3] != b"RGB"
    return Header("jpeg", height, width, {1: "L", 3: "RGB"}[components] if usual else None, tagged)


def plain_png_start(layout: tuple[tuple[int, ...], str]) -> bytes | None:
    """The first bytes of a PNG that holds this layout and is not interlaced."""
    (height, width, *channels), dtype = layout
    colour = {(): 0, (3,): 2, (4,): 6}.get(tuple(channels))
    if colour is None or dtype != "uint8":
        return None
    return _PNG_START + struct.pack(">IIBB3x", width, height, 8, colour)


def are_plain_pngs(heads: NDArray[Any], sizes: NDArray[Any], start: bytes) -> NDArray[np.bool_]:
    return (
        (heads["start"].view("S29") == start)
        & (heads["chunk"] == b"IDAT")
        & (heads["length"] == sizes - PLAIN_PNG_OVERHEAD)
    )
