"""What is done to the clips of a column, and which part of that their codec takes over."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import dropwhile
from typing import Self

from ...steps import Step
from .codec import AudioCodec
from .log_mel import LogMel
from .operations import AudioOperation, ClipForm, Mono, Resample


@dataclass(frozen=True)
class AudioRecipe(Step, kind="audio recipe"):
    operations: tuple[AudioOperation, ...]
    store: bool = True

    def __post_init__(self) -> None:
        for each in self.operations:
            if not isinstance(each, AudioOperation):
                raise TypeError(
                    f"{each!r} is not an operation of hfbridge.audio. A function of your own goes "
                    "in with_batch_transform"
                )
        if any(isinstance(each, LogMel) for each in self.operations[:-1]):
            raise ValueError("LogMel must be the last operation, as the others work on samples")

    @property
    def draws(self) -> int:
        return sum(each.draws for each in self.operations)

    def form(self, form: ClipForm) -> ClipForm:
        return reduce(lambda form, each: each.form(form), self.operations, form)

    def result_of(self, frames: int, rate: int) -> tuple[int, float]:
        """The length of such a clip's result, and how much of that makes a second."""
        form = self.form(ClipForm(1, rate, frames))
        hop = next((each.hop_length for each in self.operations if isinstance(each, LogMel)), 1)
        return form.frames or 0, form.rate / hop

    def shared_with(self, codec: AudioCodec) -> tuple[AudioCodec, Self]:
        """The codec mixes and resamples where it can, so that the store keeps the result."""
        # Mixing gives the same before any other operation as after it.
        rest = [each for each in self.operations if not isinstance(each, Mono)]
        channels = 1 if len(rest) < len(self.operations) else codec.channels
        resamplers = [each for each in rest if isinstance(each, Resample | LogMel)]
        rate = codec.rate
        if resamplers and (resamplers[0] is rest[0] or isinstance(resamplers[0], LogMel)):
            rate = rate or resamplers[0].sampling_rate
        rest = list(dropwhile(lambda each: rate and each == Resample(rate), rest))
        return AudioCodec(rate, channels, self.store), replace(self, operations=tuple(rest))
