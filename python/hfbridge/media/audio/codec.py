"""From an audio file to its samples."""

import io
from dataclasses import dataclass
from typing import Self

import datasets
import numpy as np

from ...support.arrays import Array
from ...support.checks import require
from ..codec import Codec, Decoded


@dataclass(frozen=True)
class AudioCodec(Codec):
    """It gives float32, `(frames,)` or `(channels, frames)`, tagged with the sampling rate."""

    rate: int | None
    channels: int | None
    noun = "audio"

    @classmethod
    def of(cls, feature: datasets.Audio) -> Self:
        return cls(feature.sampling_rate, feature.num_channels)

    def decode(self, data: bytes) -> Decoded:
        soundfile = require("soundfile", "audio")
        try:
            frames, stored = soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True)
        except soundfile.LibsndfileError as error:  # its own text names the BytesIO
            raise ValueError(error.error_string) from error
        frames = self._remixed(frames)
        if self.rate and self.rate != stored:
            frames = require("soxr", "audio").resample(frames, stored, self.rate)
        samples = frames[:, 0] if frames.shape[1] == 1 else frames.T
        return Decoded(np.ascontiguousarray(samples), self.rate or stored)

    def _remixed(self, frames: Array) -> Array:
        stored = frames.shape[1]
        if self.channels is None or self.channels == stored:
            return frames
        if self.channels == 1:
            return frames.mean(axis=1, keepdims=True)
        if stored == 1:
            return frames.repeat(self.channels, axis=1)
        raise ValueError(f"its {stored} channels cannot be mixed into {self.channels}")


def as_clip(decoded: Decoded) -> dict[str, object]:
    return {"array": decoded.array, "sampling_rate": decoded.tag}
