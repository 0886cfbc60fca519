"""From the bytes of an audio file to float32 `(channels, frames)`, by libsndfile or by FFmpeg."""

import contextlib
import io
from collections.abc import Iterator
from itertools import groupby
from typing import IO, Any

import numpy as np

from ...support.arrays import Array
from ...support.checks import require
from ..codec import Decoded
from .containers import LIBSNDFILE, VORBIS, decoder_of, joined_files
from .lossy import least_frames

_DTYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
_TAGS = (b"ID3", b"TAG", b"APETAGEX")  # where two MP3s were joined, or one ends


def runs_of(data: bytes) -> Iterator[Decoded]:
    """All samples, each run tagged with its rate. A new run may differ in rate or channels."""
    for each in joined_files(data):
        decoder = decoder_of(file := io.BytesIO(each))
        if decoder in (LIBSNDFILE, VORBIS) or _has_length(file, least_frames(each, decoder)):
            with sound_file(file) as sound:
                if decoder != LIBSNDFILE:  # or a stream that begins after time 0 is shifted
                    sound.seek(0)
                yield Decoded(read(sound, sound.frames), sound.samplerate)
        else:
            yield from _by_ffmpeg(file, decoder)


def _has_length(file: IO[bytes], least: int | None) -> bool:
    """Whether libsndfile knows this kind of file, and expects at least that many frames."""
    if least is not None:
        with contextlib.suppress(ValueError), sound_file(file) as sound:
            return bool(sound.frames >= least)
    return False


@contextlib.contextmanager
def sound_file(file: IO[bytes]) -> Iterator[Any]:
    soundfile = require("soundfile", "audio")
    file.seek(0)
    try:
        with soundfile.SoundFile(file, "r") as sound:
            yield sound
    except soundfile.LibsndfileError as error:  # its own text names the file object
        raise ValueError(error.error_string) from error


def read(sound: Any, frames: int) -> Array:
    return sound.read(frames, dtype="float32", always_2d=True).T


def as_floats(samples: Array) -> Array:
    """Integers are scaled, so that their whole range lies from -1 to 1.

    >>> as_floats(np.uint8([0, 128, 192])).tolist(), as_floats(np.int16([16384])).tolist()
    ([-1.0, 0.0, 0.5], [0.5])
    """
    if samples.dtype.kind not in "iu":
        return samples.astype(np.float32, copy=False)
    floats = samples * np.float32(2.0 ** (1 - 8 * samples.itemsize))
    return (floats - 1 if samples.dtype.kind == "u" else floats).astype(np.float32, copy=False)


def _by_ffmpeg(file: IO[bytes], demuxer: str | None) -> list[Decoded]:
    av = require("av", "audio")
    options = {"protocol_whitelist": "none"}  # a playlist must not make it open other files
    if demuxer == "unfinished wav":
        demuxer, options["ignore_length"] = "wav", "1"
    if not file.seek(0, 2):
        raise ValueError("the file is empty")
    file.seek(0)
    try:
        with av.open(
            file, "r", demuxer, container_options=options, metadata_errors="ignore"
        ) as container:
            stream = container.streams.best("audio")
            if stream is None or (codec := stream.codec_context) is None:
                raise ValueError("the file holds no sound that FFmpeg knows")
            codec.thread_count = 1  # the pool has a clip for each core
            frames, lost = _frames(av, container.demux(stream))
            if not frames and (lost or not codec.sample_rate):
                raise ValueError("no part of it is sound")
            empty = Decoded(np.empty((codec.channels, 0), np.float32), codec.sample_rate)
    except av.FFmpegError as error:
        raise ValueError(error.strerror) from error
    flaw = f"{lost} damaged packet(s) of the audio are left out, as by FFmpeg" if lost else None
    runs = groupby(frames, lambda f: (f.sample_rate, f.format.name, f.layout.nb_channels))
    found = [Decoded(_samples(av, list(run), *form), rate, flaw) for (rate, *form), run in runs]
    return found or [empty]


def _frames(av: Any, packets: Iterator[Any]) -> tuple[list[Any], int]:
    """Those that can be decoded, and the number of packets that cannot."""
    frames, lost = [], 0
    for packet in packets:
        try:
            frames += packet.decode()
        except av.InvalidDataError:
            lost += not bytes(packet).lstrip(b"\0").startswith(_TAGS)
    return frames, lost


def _samples(av: Any, frames: list[Any], format: str, channels: int) -> Array:
    dtype, plane = np.dtype(_DTYPES[format.removesuffix("p")]), av.audio.plane.AudioPlane
    planes = channels if format.endswith("p") else 1
    size = dtype.itemsize * channels // planes
    pieces = [memoryview(plane(f, n))[: f.samples * size] for n in range(planes) for f in frames]
    flat = as_floats(np.frombuffer(bytearray().join(pieces), dtype))
    return flat.reshape(channels, -1) if planes == channels else flat.reshape(-1, channels).T
