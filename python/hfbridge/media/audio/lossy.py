"""Whether an MP3 or an Ogg Opus is well-formed, so that libsndfile reads it to its end.

Decoders of lossy sound differ, by rounding for MP3 and audibly for Opus, whose channels they also
order differently. So a file that libsndfile can read keeps the samples that soundfile gives.
"""

import struct
import zlib

from .containers import after_tags

_KILOBITS = (
    (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0),  # MPEG 2 and 2.5
    (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
)
_PAGE = struct.Struct("<5sBqIIIB")
_LAST_PAGE = 4
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
# Of a frame of Opus, at 48 kHz, by the first five bits of its packet.
_OPUS_SAMPLES = (480, 960, 1920, 2880) * 3 + (480, 960) * 2 + (120, 240, 480, 960) * 4


def least_frames(data: bytes, demuxer: str | None) -> int | None:
    """The length that libsndfile must find in a well-formed file. None for any other file."""
    if demuxer == "mp3":
        return _mp3_frames(data)
    return 0 if demuxer == "ogg" and data[28:36] == b"OpusHead" and _is_whole_opus(data) else None


def _mp3_frames(data: bytes) -> int | None:
    """Layer III frames of one form must fill the file, as many as its first frame may state."""
    first = at = after_tags(data)
    if len(head := data[at : at + 4]) < 4:
        return None
    version, rate, is_mono = head[1] >> 3 & 3, head[2] >> 2 & 3, head[3] >= 0xC0
    if head[1] & 6 != 2 or version == 1 or rate == 3:
        return None
    is_first, count = version == 3, 0
    hertz, samples = (44100, 48000, 32000)[rate] >> min(3 - version, 2), 576 << is_first
    sizes = [125 * samples * kilobits // hertz for kilobits in _KILOBITS[is_first]]
    while data.startswith(head[:2], at) and at + 4 < len(data):
        byte = data[at + 2]
        if not sizes[byte >> 4] or byte >> 2 & 3 != rate or (data[at + 3] >= 0xC0) != is_mono:
            return None
        at, count = at + sizes[byte >> 4] + (byte >> 1 & 1), count + 1
    if at != len(data) and not (len(data) == at + 128 and data.startswith(b"TAG", at)):
        return None
    info = first + 4 + ((17, 9), (32, 17))[is_first][is_mono]
    if data.startswith((b"Xing", b"Info"), info):
        has_count = int.from_bytes(data[info + 4 : info + 8]) & 1
        return 0 if has_count and int.from_bytes(data[info + 8 : info + 12]) == count - 1 else None
    return count * samples  # libsndfile guesses from the size of the file


def _is_whole_opus(data: bytes) -> bool:
    """Undamaged pages of one stream must fill the file, each with the time of its packets."""
    at = number = packets = samples = time = flags = 0
    serial, continues = int.from_bytes(data[14:18], "little"), False
    while at + _PAGE.size <= len(data) and not flags & _LAST_PAGE:
        mark, flags, end, *place, checksum, count = _PAGE.unpack_from(data, at)
        sizes = data[at + _PAGE.size : (body := at + _PAGE.size + count)]
        page, at = data[at : body + sum(sizes)], body + sum(sizes)
        if mark != b"OggS\0" or place != [serial, number] or _checksum(page) != checksum:
            return False
        for size in sizes:
            if not continues and packets > 1:  # the first two are headers
                samples += _opus_samples(data[body : body + min(size, 2)])
            body, continues = body + size, size == 255
            packets += not continues
        if samples and not continues:
            # A stream may begin at any time, and its last page is cut short.
            spare = end - time - samples
            if (spare > 0 and time) or spare < (-samples if flags & _LAST_PAGE else 0):
                return False
            time, samples = end, 0
        number += 1
    return at == len(data) and bool(flags & _LAST_PAGE and time)


def _opus_samples(head: bytes) -> int:
    return _OPUS_SAMPLES[head[0] >> 3] * (1, 2, 2, head[-1] & 63)[head[0] & 3] if head else 0


def _checksum(page: bytes) -> int:
    """Ogg's is that of zlib, with the bits of each byte mirrored and none inverted."""
    mirrored = (page[:22] + bytes(4) + page[26:]).translate(_MIRRORED)
    found = zlib.crc32(mirrored, 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int.from_bytes(found.to_bytes(4, "little").translate(_MIRRORED))
