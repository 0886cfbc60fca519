"""What the first bytes of an audio file say about how to decode it.

libsndfile is the quicker on lossless files, and seeks to a sample. But it believes the length in a
header. So it gets the lossless files whose header states one, and FFmpeg gets all others but Ogg
Vorbis. That has its length at its end, and FFmpeg loses samples of a short one. An MP3 or an Ogg
Opus is judged by all its bytes, in `lossy`.
"""

import re
from itertools import pairwise
from typing import IO

LIBSNDFILE, VORBIS = "libsndfile", "vorbis"
_HEAD = 4200  # bytes; the samples of a CAF begin at 4,096
# AIFF, AU, Wave64, and the old formats of laboratories and samplers, which are all plain samples.
_PLAIN = re.compile(
    rb"FORM|RIFX|riff|\.snd|dns\.|NIST_1A|Creative Voice| paf|fap |MATLAB 5|PVF1|2BIT|ALawSound"
    rb"|Extended Instrument|\x64\xa3.\0|\0.\xa3\x64|\xf0\x7e.\x01|\x01\x04"
    rb"|\0\0\0\0\x01\0\0\0\x01\0\0\0|\0\0\x03\xe8\0\0\0\x01|.{8}\0\x02\0\0",
    re.DOTALL,
)
_WAV_CODECS = {1, 2, 3, 6, 7, 0x11, 0x31, 0x38, 0x40, 0xFFFE}  # PCM, and the codecs of telephones
_FLAC = b"fLaC\0\0\0\x22"
_OGG_PAGE, _OGG_FIRST_PAGE = b"OggS\0", b"OggS\0\x02"


def decoder_of(file: IO[bytes]) -> str | None:
    """`LIBSNDFILE`, `VORBIS`, the name of FFmpeg's demuxer, or None if FFmpeg must find that."""
    file.seek(0)
    head = file.read(_HEAD)
    if start := after_tags(head):
        file.seek(start)
        head = file.read(_HEAD)
    if head[:4] in (b"RIFF", b"RF64") and head[8:12] == b"WAVE":
        return _decoder_of_wav(file, head)
    if head[:4] == b"fLaC":
        return LIBSNDFILE if int.from_bytes(head[21:26]) % (1 << 36) else "flac"
    if head[:4] == b"caff":
        is_plain = head[28:32] in (b"lpcm", b"alac", b"ulaw", b"alaw")
        return LIBSNDFILE if is_plain and b"data" + b"\xff" * 8 not in head else "caf"
    if head[:4] == b"OggS":
        return VORBIS if head[28:35] == b"\x01vorbis" else "ogg"
    if len(head) > 1 and head[0] == 0xFF and head[1] >= 0xE0 and head[1] & 6:
        return "mp3"
    return LIBSNDFILE if _PLAIN.match(head) and b"embedded-shorten" not in head else None


def after_tags(head: bytes) -> int:
    """ID3 tags may come before any kind of file."""
    if head[:3] != b"ID3" or len(head) <= 10:
        return 0
    return 10 + sum(byte << 7 * n for n, byte in enumerate(head[9:5:-1]))


def _decoder_of_wav(file: IO[bytes], head: bytes) -> str:
    start, end = file.tell() - len(head), file.seek(0, 2)
    at, stated = start + 12, _number(head[20:28] if head[:4] == b"RF64" else head[4:8])
    while at + 8 <= end:
        file.seek(at)
        chunk = file.read(10)
        name, size = chunk[:4], _number(chunk[4:8])
        if name == b"fmt " and _number(chunk[8:]) not in _WAV_CODECS:
            return "wav"
        if name == b"data":
            # A recorder that is cut off, or writes to a pipe, never fills in the sizes.
            size = _number(head[28:36]) if head[:4] == b"RF64" else size
            is_unfinished = not size and at + 8 < end and start + stated + 8 != end
            return "unfinished wav" if is_unfinished else LIBSNDFILE
        at += 8 + size + size % 2
    return LIBSNDFILE


def _number(little: bytes) -> int:
    return int.from_bytes(little, "little")


def joined_files(data: bytes) -> list[bytes]:
    """The files that were put end to end to make this one, as in a chained Ogg. Mostly just one."""
    mark = next((m for m in (_FLAC, _OGG_FIRST_PAGE) if data.startswith(m)), None)
    starts, at = [0], 0
    while mark and (at := data.find(mark, at + 1)) > 0:
        # Streams that play together, such as picture and sound, have their first pages in a row.
        if mark == _FLAC or not data.startswith(mark, data.rfind(_OGG_PAGE, 0, at)):
            starts.append(at)
    return [data[start:stop] for start, stop in pairwise([*starts, len(data)])]


def opus_rate(data: bytes) -> int | None:
    """That at which an Ogg Opus was recorded, rounded up to one that Opus has."""
    if not data.startswith(_OGG_PAGE) or data[28:36] != b"OpusHead":
        return None
    recorded = _number(data[40:44]) or 48000
    return next((rate for rate in (8000, 12000, 16000, 24000) if recorded <= rate), 48000)
