"""Where each value of a variable-length layout starts and stops."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..errors import CellError
from ..support.arrays import Ints
from .base import Description
from .fixed import Fixed
from .memory import Span
from .offsets import DAMAGED, damaged_positions, offset_dtype


class Offsets:
    """Arrow's offsets, each moved by its chunk's entry in `shifts`."""

    def __init__(self, arrays: Sequence[pa.Array], shifts: Ints) -> None:
        dtype = offset_dtype(arrays[0].type) if arrays else np.int32
        self.pairs, self.shifts = Fixed.over(arrays, dtype, count=2), shifts
        self.damaged = damaged_positions(arrays)

    def __call__(self, positions: Ints) -> tuple[Ints, Ints]:
        _refuse(self.damaged, positions)
        pairs, shift = self.pairs.take(positions), self.pairs.chunks.pick(self.shifts, positions)
        return pairs[:, 0] + shift, pairs[:, 1] + shift

    def describe(self) -> Description:
        pairs, damaged = self.pairs.describe(), self.damaged
        return {"kind": "offsets", "pairs": pairs, "shifts": self.shifts, "damaged": damaged}


class Even:
    """Values of one length, which need no offsets."""

    def __init__(self, length: int) -> None:
        self.length = length

    def __call__(self, positions: Ints) -> tuple[Ints, Ints]:
        starts = positions * self.length
        return starts, starts + self.length

    def describe(self) -> Description:
        return {"kind": "even", "length": self.length}


class Views:
    """Arrow's string views: a length, then up to 12 bytes in place or a buffer and an offset."""

    def __init__(self, arrays: Sequence[pa.Array]) -> None:
        buffers = [array.buffers()[1:] for array in arrays]
        self.span = Span([buffer for chunk in buffers for buffer in chunk])
        self.views = Fixed.over(arrays, np.complex128)  # the one plain dtype of 16 bytes
        self.first_buffers = np.cumsum([1, *map(len, buffers[:-1])])
        self.inline_shift = self.views.span.address - self.span.address + 4
        self.damaged = damaged_positions(arrays)

    def __call__(self, positions: Ints) -> tuple[Ints, Ints]:
        _refuse(self.damaged, positions)
        lengths, _, buffers, offsets = self.views.take(positions).view(np.int32).reshape(-1, 4).T
        buffers = buffers + self.views.chunks.pick(self.first_buffers, positions)
        elsewhere = self.span.starts.take(buffers, mode="clip") + offsets
        starts = np.where(
            lengths <= 12, self.views.addresses(positions) + self.inline_shift, elsewhere
        )
        return starts, starts + lengths.astype(np.int64)

    def describe(self) -> Description:
        return {
            "kind": "views",
            "views": self.views.describe(),
            "buffer_starts": self.span.starts,
            "first_buffers": self.first_buffers,
            "damaged": self.damaged,
        }


Bounds = Offsets | Even | Views


def outer_bounds(bounds: Bounds, starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Where each run of values that is not empty starts and stops."""
    filled = stops > starts
    return bounds(starts[filled])[0], bounds(stops[filled] - 1)[1]


def _refuse(damaged: Ints, positions: Ints) -> None:
    if len(damaged) and len(refused := positions[np.isin(positions, damaged)]):
        raise CellError(DAMAGED, None, int(refused[0]))
