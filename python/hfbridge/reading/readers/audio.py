"""Audio through soundfile, with no torch or FFmpeg."""

import io
from typing import Any

import numpy as np

from ...support import progress
from ...support.arrays import Array, Ints
from ...support.checks import require
from .base import Reader
from .files import Files


class Audio(Reader):
    """A cell is `{"array", "sampling_rate"}`: float32, `(frames,)` or `(channels, frames)`."""

    def __init__(self, files: Files, rate: int | None, channels: int | None) -> None:
        self.files, self.rate, self.channels = files, rate, channels

    def take(self, positions: Ints) -> list[dict[str, Any]]:
        clips, soundfile = [], require("soundfile", "audio")
        with progress.counting(len(positions), "Decoding audio") as advance:
            for position, source in zip(
                positions.tolist(), self.files.sources(positions), strict=True
            ):
                try:
                    clips.append(self._decode(soundfile, self.files.read(source)))
                except (OSError, RuntimeError, ValueError) as error:
                    reason = ValueError(getattr(error, "error_string", error))
                    raise self.files.failure(position, "audio", reason) from error
                advance(1)
        return clips

    def _decode(self, soundfile: Any, data: bytes) -> dict[str, Any]:
        frames, rate = soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True)
        frames = self._remix(frames)
        if self.rate and self.rate != rate:
            frames, rate = require("soxr", "audio").resample(frames, rate, self.rate), self.rate
        samples = frames[:, 0] if frames.shape[1] == 1 else frames.T
        return {"array": np.ascontiguousarray(samples), "sampling_rate": rate}

    def _remix(self, frames: Array) -> Array:
        stored = frames.shape[1]
        if self.channels is None or self.channels == stored:
            return frames
        if self.channels == 1:
            return frames.mean(axis=1, keepdims=True)
        if stored == 1:
            return frames.repeat(self.channels, axis=1)
        raise ValueError(f"its {stored} channels cannot be mixed into {self.channels}")
