"""Clips of any length as one array."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...arrow.base import Reader
from ...arrow.convert import ArrayConverter, Convert
from ...arrow.nullable import mask_rows, spread
from ...arrow.padded import Padded
from ...errors import CellError
from ...support.arrays import Array, Ints
from ..codec import Decoded
from .codec import as_clip


class PaddedClips(Padded):
    axis = -1
    describe = Reader.describe

    def stacked(self, clips: Sequence[Array | None], channels: tuple[int, ...]) -> Array:
        margins = self.margins
        frames = np.array([0 if clip is None else clip.shape[-1] for clip in clips], np.int64)
        width = margins.width(lengths := margins.clip(frames))
        batch = np.full((len(clips), *channels, width), self.value, np.float32)
        for row, clip, length in zip(batch, clips, lengths.tolist(), strict=True):
            if clip is not None and length:
                kept = clip[..., -length:] if margins.keeps_last else clip[..., :length]
                row[..., slice(-length, None) if margins.left else slice(length)] = kept
        return batch

    def prepare(self, positions: Ints) -> None:
        if self.part == "values":
            self.source.prepare(self._present(positions)[0])

    def _present(self, positions: Ints) -> tuple[Ints, Array]:
        valid = np.ones(len(positions), bool) if self.valid is None else self.valid.take(positions)
        return positions[valid], valid


class PaddedAudio(PaddedClips):
    """A batch is one dict, with the samples and the sampling rates of all its rows."""

    def _lengths(self, positions: Ints) -> Ints:
        (present, valid), frames = self._present(positions), np.zeros(len(positions), np.int64)
        frames[valid] = self.source.frames(present)
        return self.margins.clip(frames)

    def _padded(self, positions: Ints) -> dict[str, Array]:
        present, valid = self._present(positions)
        found = self.source.decoded(present)
        if len(channels := {clip.array.shape[:-1] for clip in found}) > 1:
            raise CellError("its clips differ in channels; cast it to Audio(num_channels=1) first")
        rates = np.zeros(len(positions), np.int64)
        rates[valid] = [clip.tag for clip in found]
        clips: list[Any] = spread([clip.array for clip in found], valid)
        return {"array": self.stacked(clips, next(iter(channels), ())), "sampling_rate": rates}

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
