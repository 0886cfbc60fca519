"""The operations on the samples of one clip."""

import math
import numbers
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ...pickling import Pickled
from ...support.arrays import Array
from ...support.checks import check_int
from ..codec import Decoded
from .codec import averaged, frames_at, resampled


class ClipForm(NamedTuple):
    """What is known of a clip without its samples."""

    channels: int
    rate: int
    frames: int | None = None  # along time, if every clip has as many
    bands: int | None = None  # of a spectrogram

    @property
    def shape(self) -> tuple[int | None, ...]:
        return (self.bands or self.channels, self.frames)[not self.bands and self.channels == 1 :]


class AudioOperation(Pickled):
    """A subclass is a frozen dataclass. Users' checkpoints depend on how it uses its draw."""

    draws: ClassVar[bool] = False
    is_heavy: ClassVar[bool] = False  # whether it does more than move samples

    def form(self, form: ClipForm) -> ClipForm:
        """What a clip of this form becomes."""
        raise NotImplementedError

    def apply(self, clip: Decoded, random: float) -> Decoded:
        """It may return the clip or a view of it, and never writes to it. A flaw is warned of."""
        raise NotImplementedError

    def apply_into(self, clip: Decoded, random: float, out: Array) -> Decoded:
        """As the last of a recipe, with its place in the batch."""
        clip = self.apply(clip, random)
        out[...] = clip.array
        return clip


@dataclass(frozen=True)
class Mono(AudioOperation, kind="audio mono"):
    """Average the channels into one."""

    def form(self, form: ClipForm) -> ClipForm:
        return form._replace(channels=1)

    def apply(self, clip: Decoded, random: float) -> Decoded:
        return clip if clip.array.ndim == 1 else clip._replace(array=averaged(clip.array))


@dataclass(frozen=True)
class Resample(AudioOperation, kind="audio resample"):
    """Change the sampling rate. At the start of a recipe it runs once, and its result is stored."""

    sampling_rate: int
    is_heavy: ClassVar[bool] = True

    def __post_init__(self) -> None:
        vars(self)["sampling_rate"] = check_int("sampling_rate", self.sampling_rate, 1)

    def form(self, form: ClipForm) -> ClipForm:
        frames = form.frames and frames_at(self.sampling_rate, form.frames, form.rate)
        return form._replace(rate=self.sampling_rate, frames=frames)

    def apply(self, clip: Decoded, random: float) -> Decoded:
        rate = self.sampling_rate
        return Decoded(resampled(clip.array, clip.tag, rate), rate, clip.flaw)


@dataclass(frozen=True)
class RandomCrop(AudioOperation, kind="audio crop"):
    """Take `seconds` from a random place. A shorter clip gets silence at its end, if `pad`."""

    seconds: float
    pad: bool = True
    draws: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_seconds(self.seconds)

    def form(self, form: ClipForm) -> ClipForm:
        size = frames_in(self.seconds, form.rate)
        return form._replace(frames=size if self.pad else form.frames and min(form.frames, size))

    def part(self, frames: int, rate: int, random: float) -> tuple[int, int]:
        """Its start and stop in a clip of that many frames."""
        size = min(frames_in(self.seconds, rate), frames)
        start = int(random * (frames - size + 1))
        return start, start + size

    def apply(self, clip: Decoded, random: float) -> Decoded:
        start, stop = self.part(clip.array.shape[-1], clip.tag, random)
        clip = Decoded(clip.array[..., start:stop], clip.tag, clip.flaw)
        return _filled(clip, frames_in(self.seconds, clip.tag), 0) if self.pad else clip


@dataclass(frozen=True)
class Pad(AudioOperation, kind="audio pad"):
    """Fill up to `seconds` with `value`. Longer clips are cut, with a warning unless `truncate`."""

    seconds: float
    value: float = 0.0
    truncate: bool = False

    def __post_init__(self) -> None:
        check_seconds(self.seconds)
        if not isinstance(self.value, numbers.Real):
            raise TypeError(f"value must be a number, not {self.value!r}")

    def form(self, form: ClipForm) -> ClipForm:
        return form._replace(frames=frames_in(self.seconds, form.rate))

    def apply(self, clip: Decoded, random: float) -> Decoded:
        shorter = cut(clip, self.seconds)
        shorter = shorter._replace(flaw=clip.flaw) if self.truncate else shorter
        return _filled(shorter, frames_in(self.seconds, clip.tag), self.value)


def cut(clip: Decoded, seconds: float) -> Decoded:
    if (frames := clip.array.shape[-1]) <= (size := frames_in(seconds, clip.tag)):
        return clip
    flaw = (
        f"the clip has {frames / clip.tag:.2f} s, and like all longer ones is cut to its first "
        f"{seconds:g} s. Filter such rows, crop them, or allow it with Pad({seconds:g}, "
        "truncate=True)"
    )
    return Decoded(clip.array[..., :size], clip.tag, flaw)


def _filled(clip: Decoded, size: int, value: float) -> Decoded:
    if (frames := clip.array.shape[-1]) == size:
        return clip
    samples = np.empty((*clip.array.shape[:-1], size), np.float32)
    samples[..., :frames], samples[..., frames:] = clip.array, value
    return clip._replace(array=samples)


def frames_in(seconds: float, rate: int) -> int:
    return max(round(seconds * rate), 1)


def check_seconds(seconds: object) -> None:
    if not isinstance(seconds, numbers.Real) or not 0 < float(seconds) < math.inf:
        raise ValueError(f"seconds={seconds!r} must be a number above 0")
