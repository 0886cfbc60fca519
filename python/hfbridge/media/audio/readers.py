"""Audio through soundfile, with no torch or FFmpeg."""

from typing import Any

from ...arrow.base import Extents, Reader
from ...remote.hub import is_fault
from ...support import progress
from ...support.arrays import Ints
from ..files import Files
from . import cells


class Audio(Reader):
    """A cell is `{"array", "sampling_rate"}`: float32, `(frames,)` or `(channels, frames)`."""

    def __init__(self, files: Files, rate: int | None, channels: int | None) -> None:
        self.files, self.rate, self.channels = files, rate, channels

    def prepare(self, positions: Ints) -> None:
        self.files.expect(positions)

    def extents(self, starts: Ints, stops: Ints) -> Extents:
        return self.files.extents(starts, stops)

    def take(self, positions: Ints) -> list[dict[str, Any]]:
        clips = []
        with progress.counting(len(positions), "Decoding audio") as advance:
            for position, source in zip(
                positions.tolist(), self.files.sources(positions), strict=True
            ):
                try:
                    clips.append(cells.decode(self.files.read(source), self.rate, self.channels))
                except (OSError, RuntimeError, ValueError) as error:
                    if is_fault(error):
                        raise
                    reason = ValueError(getattr(error, "error_string", error))
                    raise self.files.failure(position, "audio", reason) from error
                advance(1)
        return clips
