"""Choosing the reader for a column of audio, and that of clips as they are."""

from collections.abc import Sequence

import datasets
import numpy as np

from ...arrow.base import Reader
from ...arrow.build import Context
from ...arrow.convert import ArrayConverter, Convert
from ...arrow.padded import Padded
from ...arrow.scan import Part
from ...support.arrays import Ints
from ..codec import Decoded
from ..collection import Collection
from ..column import MediaColumn, MediaReader, Wanted
from ..files import Files
from .codec import AudioCodec, as_clip
from .padding import PaddedAudio
from .recipe import AudioRecipe
from .transformed import TransformedClips


def audio_reader(
    feature: datasets.Audio,
    files: Files,
    collection: Collection | None,
    wanted: Wanted,
    parts: Sequence[Part],
    context: Context,
) -> Reader:
    codec = AudioCodec.of(feature)
    if (recipe := wanted.step(AudioRecipe)) is None:
        return Audio(MediaColumn(files, codec, collection, context.warn))
    codec, rest = recipe.shared_with(codec)
    column = MediaColumn(files, codec, collection, context.warn)
    return TransformedClips(column, rest, parts, context)


class Audio(MediaReader[AudioCodec]):
    """A cell is `{"array", "sampling_rate"}`."""

    def __init__(self, column: MediaColumn[AudioCodec]) -> None:
        super().__init__(column)
        # One more than each clip's frames when it was last read, or 0. With these the lengths and
        # the mask of a batch, which are read after its values, need no second decode.
        self._frames = np.zeros(column.length, np.int64)

    def take(self, positions: Ints) -> list[dict[str, object]]:
        return list(map(as_clip, self.column.decoded(positions)))

    def decoded(self, positions: Ints) -> list[Decoded]:
        """Not the caller's own."""
        clips = self.column.visit(positions, lambda _, clip: clip)
        self._frames[positions] = [clip.array.shape[-1] + 1 for clip in clips]
        return clips

    def frames(self, positions: Ints) -> Ints:
        if len(unknown := positions[self._frames.take(positions) == 0]):
            self.decoded(unknown)
        return self._frames.take(positions) - 1

    def converter(self, format: ArrayConverter) -> Convert:
        return lambda clip: clip | {"array": format.array(clip["array"])}

    def padder(self) -> tuple[type[Padded], np.dtype[np.generic]]:
        return PaddedAudio, np.dtype(np.float32)
