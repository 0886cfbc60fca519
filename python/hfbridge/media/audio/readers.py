"""Audio columns, as clips of any length or padded to one."""

from collections.abc import Sequence
from typing import Any

import datasets
import numpy as np

from ...arrow.base import Reader
from ...arrow.build import Context
from ...arrow.convert import ArrayConverter, Convert
from ...arrow.nullable import mask_rows, spread
from ...arrow.padded import Padded
from ...arrow.scan import Part
from ...errors import CellError
from ...support.arrays import Array, Ints
from ..codec import Decoded
from ..collection import Collection
from ..column import MediaColumn, MediaReader, Wanted
from ..files import Files
from .codec import AudioCodec, as_clip


def audio_reader(
    feature: datasets.Audio,
    files: Files,
    collection: Collection | None,
    wanted: Wanted,
    parts: Sequence[Part],
    context: Context,
) -> Reader:
    return Audio(MediaColumn(files, AudioCodec.of(feature), collection, context.warn))


class Audio(MediaReader[AudioCodec]):
    """A cell is `{"array", "sampling_rate"}`."""

    _latest: tuple[bytes, list[Decoded]] = b"", []

    def take(self, positions: Ints) -> list[dict[str, object]]:
        return list(map(as_clip, self.column.decoded(positions)))

    def latest(self, positions: Ints) -> list[Decoded]:
        """Not the caller's own: the values, lengths and mask of a batch come from one decode."""
        key, clips = self._latest
        if key != positions.tobytes():
            self._latest = _, clips = positions.tobytes(), self.column.decoded(positions)
        return clips

    def converter(self, format: ArrayConverter) -> Convert:
        return lambda clip: clip | {"array": format.array(clip["array"])}

    def padder(self) -> tuple[type[Padded], np.dtype[np.generic]]:
        return PaddedAudio, np.dtype(np.float32)


class PaddedAudio(Padded):
    """A batch is one dict, with the samples and the sampling rates of all its rows."""

    describe = Reader.describe

    def _clips(self, positions: Ints) -> list[Any]:
        valid = np.ones(len(positions), bool) if self.valid is None else self.valid.take(positions)
        return spread(self.source.latest(positions[valid]), valid)

    def _lengths(self, positions: Ints) -> Ints:
        frames = [clip.array.shape[-1] if clip else 0 for clip in self._clips(positions)]
        return self.margins.clip(np.array(frames, np.int64))

    def _padded(self, positions: Ints) -> dict[str, Array]:
        clips = self._clips(positions)
        frames = [clip.array.T[: self.margins.max_length] for clip in clips if clip]
        if len({clip.shape[1:] for clip in frames}) > 1:
            raise CellError("its clips differ in channels; cast it to Audio(num_channels=1) first")
        flat = np.concatenate(frames) if frames else np.empty(0, np.float32)
        samples = np.moveaxis(self._spaced(flat, self._lengths(positions)), 1, -1)
        rates = np.array([clip.tag if clip else 0 for clip in clips], np.int64)
        return {"array": np.ascontiguousarray(samples), "sampling_rate": rates}

    def _masked(self, batch: dict[str, Array], valid: Array) -> dict[str, Array]:
        return {name: mask_rows(part, valid) for name, part in batch.items()}

    def _rows(self, batch: dict[str, Array]) -> list[object]:
        return list(map(as_clip, map(Decoded, batch["array"], batch["sampling_rate"].tolist())))

    def _values_converter(self, format: ArrayConverter) -> Convert:
        def convert(clips: dict[str, Any]) -> dict[str, object]:
            rate = clips["sampling_rate"]
            rate = rate if isinstance(rate, int) else format.counts(rate)
            return {"array": format.array(clips["array"]), "sampling_rate": rate}

        return convert
