"""From an audio file to its samples, at the rate and with the channels that are asked for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Self

import datasets
import numpy as np

from ...steps import Spec
from ...support.arrays import Array
from ...support.checks import require, version_of
from ..codec import Codec, Decoded
from .containers import LIBSNDFILE, decoder_of, opus_rate
from .decoders import read, runs_of, sound_file

_REACH = 256  # of the resampler's filter to either side, in samples at the lower rate
_SEEKS_EXACTLY = ("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW")
# The start and stop of the part that is wanted, from a clip's frames and rate. None for all of it.
Choose = Callable[[int, int], tuple[int, int] | None]


@dataclass(frozen=True)
class AudioCodec(Codec):
    """It gives float32, `(frames,)` or `(channels, frames)`, tagged with the sampling rate."""

    rate: int | None
    channels: int | None
    store: bool = True
    noun = "audio"

    @classmethod
    def of(cls, feature: datasets.Audio) -> Self:
        return cls(feature.sampling_rate, feature.num_channels)

    def decode(self, data: bytes) -> Decoded:
        runs = list(runs_of(data))
        rate = self.rate or opus_rate(data) or runs[0].tag
        channels = self.channels or len(runs[0].array)
        parts = [resampled(_remixed(run.array, channels), run.tag, rate) for run in runs]
        samples = parts[0] if len(parts) == 1 else np.concatenate(parts, -1)
        flaw = next((run.flaw for run in runs if run.flaw), None)
        return Decoded(np.ascontiguousarray(samples), rate, flaw)

    def depends_on(self) -> tuple[object, ...]:
        return tuple(map(version_of, ("soundfile", "soxr", "av")))

    def probe(self, file: IO[bytes]) -> Spec:
        channels, frames, _ = self.measure(file)
        return Spec((channels, frames)[channels == 1 :], np.dtype(np.float32))

    def measure(self, file: IO[bytes]) -> tuple[int, int, int]:
        """The channels, frames and rate of `decode`: from the header, where that can be trusted."""
        if decoder_of(file) == LIBSNDFILE:
            with sound_file(file) as sound:
                rate = self.rate or sound.samplerate
                frames = frames_at(rate, sound.frames, sound.samplerate)
                return self.channels or sound.channels, frames, rate
        file.seek(0)
        samples, rate, _ = self.decode(file.read())
        return channels_of(samples), samples.shape[-1], rate

    def decode_part(self, file: IO[bytes], choose: Choose) -> Decoded | None:
        """A slice of what `decode` gives, by seeking. None if the file cannot seek to a sample."""
        if decoder_of(file) != LIBSNDFILE:
            return None
        with sound_file(file) as sound:
            if not (sound.seekable() and sound.subtype.startswith(_SEEKS_EXACTLY)):
                return None
            stored, rate = sound.samplerate, self.rate or sound.samplerate
            if (part := choose(frames_at(rate, sound.frames, stored), rate)) is None:
                return None
            start, stop = part
            # The resampler needs samples around the part, and to begin where both rates have one.
            reach = 0 if rate == stored else math.ceil(_REACH * max(rate / stored, 1))
            period = rate // math.gcd(rate, stored)
            first = max(start - reach, 0) // period * period
            sound.seek(first * stored // rate)
            samples = read(sound, math.ceil((stop + reach - first) * stored / rate))
        samples = resampled(_remixed(samples, self.channels or len(samples)), stored, rate)
        return Decoded(samples[..., start - first : stop - first], rate)


def resampled(samples: Array, stored: int, rate: int) -> Array:
    if rate == stored:
        return samples
    return require("soxr", "audio").resample(np.ascontiguousarray(samples.T), stored, rate).T


def frames_at(rate: int, frames: int, stored: int) -> int:
    """As the resampler rounds."""
    return int(frames / (stored / rate) + 0.5)


def _remixed(samples: Array, channels: int) -> Array:
    """One channel has no axis."""
    if channels == 1:
        return samples[0] if len(samples) == 1 else averaged(samples)
    if len(samples) not in (1, channels):
        raise ValueError(f"its {len(samples)} channels cannot be mixed into {channels}")
    return samples.repeat(channels, 0) if len(samples) == 1 else samples


def averaged(samples: Array) -> Array:
    """`mean` is slow over the few interleaved channels of a file, and the same for up to seven."""
    return sum(samples[1:], samples[0]) / len(samples) if len(samples) < 8 else samples.mean(0)


def channels_of(samples: Array) -> int:
    return 1 if samples.ndim == 1 else len(samples)


def as_clip(decoded: Decoded) -> dict[str, object]:
    return {"array": decoded.array, "sampling_rate": decoded.tag}
