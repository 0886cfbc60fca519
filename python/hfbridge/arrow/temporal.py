"""Dates, times and durations: integers with a unit."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..support.arrays import Array, Ints
from .base import Description, Reader
from .fixed import Fixed


class Temporal(Reader):
    """A timestamp with a zone reads as UTC, and a time of day as the time since midnight."""

    dense, gives_numbers = True, False

    def __init__(self, arrays: Sequence[pa.Array], kind: pa.DataType) -> None:
        self.counts = Fixed.over(arrays, f"int{kind.bit_width}")
        if pa.types.is_date(kind):
            self.meaning, self.unit = "date", "D" if pa.types.is_date32(kind) else "ms"
        elif pa.types.is_timestamp(kind):
            self.meaning, self.unit = "timestamp", kind.unit
        else:
            self.meaning, self.unit = "time" if pa.types.is_time(kind) else "duration", kind.unit
        instant = self.meaning in ("date", "timestamp")
        self.dtype = np.dtype(f"{'datetime64' if instant else 'timedelta64'}[{self.unit}]")

    def take(self, positions: Ints) -> Array:
        values = self.counts.take(positions).astype(np.int64, copy=False).view(self.dtype)
        return values.astype("datetime64[D]", copy=False) if self.meaning == "date" else values

    def describe(self) -> Description:
        counts = self.counts.describe()
        return {"kind": "temporal", "counts": counts, "meaning": self.meaning, "unit": self.unit}
