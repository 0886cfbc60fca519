"""Whisper's log-mel spectrogram."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np

from ...support.arrays import Array
from ...support.checks import check_int
from ..codec import Decoded
from .codec import frames_at, resampled
from .operations import AudioOperation, ClipForm, check_seconds, cut, frames_in

_LEAST = 1e-10  # power
_RANGE = 1e-8  # of a clip's greatest power, below which it is clamped
_SCALE = np.float32(1 / (4 * np.log(10)))  # Whisper takes (log10(power) + 4) / 4
_FRAMES = 360  # are transformed at a time, so that they stay in the cache
_BANDS = 8  # share one block of the filters
_PRODUCTS = 1 << 18  # in one call of BLAS; for more it wakes threads, which then spin


@dataclass(frozen=True)
class LogMel(AudioOperation, kind="audio log-mel"):
    """A log-mel spectrogram `(n_mels, frames)` of one channel, scaled as for Whisper.

    A clip at another rate is resampled. With `seconds` it is padded with silence or cut, as by
    `Pad`. The filters are Slaney's, and reach up to `f_max`, or half the rate.
    """

    sampling_rate: int = 16000
    n_fft: int = 400
    hop_length: int = 160
    n_mels: int = 80
    f_max: float | None = None
    seconds: float | None = None
    is_heavy: ClassVar[bool] = True

    def __post_init__(self) -> None:
        for name in ("sampling_rate", "n_fft", "hop_length", "n_mels"):
            vars(self)[name] = check_int(name, getattr(self, name), 1 + (name == "n_fft"))
        if self.f_max is not None and not 0 < self.f_max < np.inf:
            raise ValueError(f"f_max={self.f_max!r} must be a frequency above 0")
        if self.seconds is not None:
            check_seconds(self.seconds)

    @classmethod
    def from_processor(cls, processor: Any) -> Self:
        """That which gives the `input_features` of Whisper's processor or feature extractor."""
        given = getattr(processor, "feature_extractor", processor)
        # A subclass may compute anything.
        if (kind := type(given).__name__) != "WhisperFeatureExtractor":
            raise ValueError(
                f"LogMel matches WhisperFeatureExtractor alone, and this is a {kind}. Call it in "
                "with_batch_transform"
            )
        rate = given.sampling_rate
        sizes = given.n_fft, given.hop_length, given.feature_size
        made = cls(rate, *sizes, f_max=8000.0, seconds=given.n_samples / rate)
        for name, matched in (("dither", 0), ("padding_value", 0), ("padding_side", "right")):
            if (value := getattr(given, name, matched)) != matched:
                raise ValueError(f"LogMel cannot match an extractor with {name}={value!r}")
        ours, theirs = _filters(made), np.transpose(given.mel_filters)
        if ours.shape != theirs.shape or not np.allclose(ours, theirs):
            raise ValueError("LogMel cannot match an extractor with mel_filters of its own")
        return made

    def form(self, form: ClipForm) -> ClipForm:
        rate, samples = self.sampling_rate, form.frames
        samples = samples and frames_at(rate, samples, form.rate)
        samples = frames_in(self.seconds, rate) if self.seconds else samples
        return ClipForm(1, rate, samples and self._frames(samples), self.n_mels)

    def _frames(self, samples: int) -> int:
        """Centred on every hop, without the last."""
        return max(samples - self.n_fft % 2, 0) // self.hop_length

    def apply(self, clip: Decoded, random: float) -> Decoded:
        form = self.form(ClipForm(1, clip.tag, clip.array.shape[-1]))
        return self.apply_into(clip, random, np.empty((self.n_mels, form.frames or 0), np.float32))

    def apply_into(self, clip: Decoded, random: float, out: Array) -> Decoded:
        if clip.array.ndim > 1:
            raise ValueError(f"it has {len(clip.array)} channels; put Mono() before LogMel")
        rate = self.sampling_rate
        clip = Decoded(resampled(clip.array, clip.tag, rate), rate, clip.flaw)
        clip = cut(clip, self.seconds) if self.seconds else clip
        total = frames_in(self.seconds, rate) if self.seconds else len(clip.array)
        levels = self._powers(_without_silence(clip.array), total)
        floor = max(float(levels.max(initial=0)) * _RANGE, _LEAST)
        np.log(np.maximum(levels, floor, out=levels), out=levels)
        levels *= _SCALE
        np.add(levels, 1, out=out[:, : levels.shape[1]])
        out[:, levels.shape[1] :] = np.log(np.float32(floor)) * _SCALE + 1
        return Decoded(out, rate, clip.flaw)

    def _powers(self, samples: Array, total: int) -> Array:
        """Of the frames that reach a sample. Zeros follow the samples, up to `total` in all."""
        size, hop = self.n_fft, self.hop_length
        count = min(self._frames(total), -(-(len(samples) + size // 2) // hop))
        powers = np.empty((self.n_mels, count), np.float32)
        if not count:
            return powers
        signal = _reflected(samples, min(total, len(samples) + size + 1), size // 2)
        frames = np.ndarray((count, size), np.float32, signal, strides=(4 * hop, 4))
        window, blocks = _tables(self)
        step = min(_FRAMES, count, _PRODUCTS // max(each.size for _, _, each in blocks) or 1)
        room: Array = np.empty((size // 2 + 1, step), np.complex64)
        for at in range(0, count, step):
            spectra = room[:, : count - at]
            # Without a norm, numpy computes in float64 and takes many times as long.
            np.fft.rfft(frames[at : at + step] * window, norm="forward", out=spectra.T)
            squares = np.abs(spectra)
            squares *= squares
            for bands, bins, weights in blocks:
                np.matmul(weights, squares[bins], out=powers[bands, at : at + step])
        return powers


def _reflected(samples: Array, length: int, margin: int) -> Array:
    """Filled up to `length` with zeros, and then mirrored for `margin` at either end."""
    signal = np.empty(length + 2 * margin, np.float32)
    inner = signal[margin:-margin]
    inner[: len(samples)], inner[len(samples) :] = samples, 0
    if length <= margin:
        return np.pad(inner, margin, "reflect")
    signal[:margin], signal[-margin:] = inner[margin:0:-1], inner[::-1][1 : margin + 1]
    return signal


def _without_silence(samples: Array) -> Array:
    """Without the zeros at its end."""
    if not len(samples) or samples[-1]:
        return samples
    return samples[: (samples != 0).tobytes().rfind(1) + 1]


@lru_cache(16)
def _tables(of: LogMel) -> tuple[Array, list[tuple[slice, slice, Array]]]:
    """The window, and the blocks of the filters that are not zero."""
    window = np.hanning(of.n_fft + 1)[:-1] * of.n_fft  # this undoes the norm of the FFT
    filters, blocks = _filters(of).astype(np.float32), []
    for first in range(0, of.n_mels, _BANDS):
        used = filters[bands := slice(first, first + _BANDS)].max(0) > 0
        columns = slice(int(used.argmax()), len(used) - int(used[::-1].argmax()))
        blocks.append((bands, columns, filters[bands, columns].copy()))
    return window.astype(np.float32), blocks


def _filters(of: LogMel) -> Array:
    """`(n_mels, bins)`: triangles of equal area. The scale is linear up to 1 kHz, or 15 mels."""
    top, step = (of.f_max or of.sampling_rate / 2) / 1000, np.log(6.4) / 27
    mels = np.linspace(0, 15 * top if top < 1 else 15 + np.log(top) / step, of.n_mels + 2)
    corners = 1000 * np.where(mels < 15, mels / 15, np.exp((mels - 15) * step))[:, None]
    low, middle, high = corners[:-2], corners[1:-1], corners[2:]
    hertz = np.linspace(0, of.sampling_rate // 2, of.n_fft // 2 + 1)
    heights = np.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle))
    return np.maximum(heights, 0) * 2 / (high - low)
