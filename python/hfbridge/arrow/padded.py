"""Ragged lists and audio as dense batches."""

import operator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ..errors import CellError
from ..media.audio.readers import Audio
from ..support.arrays import Array, Ints
from ..support.masked import Masked
from .base import Extents, Reader
from .bits import Bits
from .fixed import Fixed
from .lists import Lists
from .nullable import Nullable, mask_rows, without_nulls


@dataclass(frozen=True)
class Padding:
    value: Any
    side: str = "right"
    max_length: int | None = None
    multiple_of: int = 1
    lengths: bool = False
    mask: bool = False

    def __post_init__(self) -> None:
        if self.side not in ("left", "right"):
            raise ValueError(f"side={self.side!r} must be 'left' or 'right'")
        for name in ("max_length", "multiple_of"):
            if (number := getattr(self, name)) is not None and operator.index(number) < 1:
                raise ValueError(f"{name}={number} must be at least 1")
        if self.max_length is not None and self.max_length % self.multiple_of:
            raise ValueError(
                f"max_length={self.max_length} is not a multiple of multiple_of={self.multiple_of}"
            )

    def outputs(self, column: str) -> dict[str, str]:
        """The names that the column gives in a batch, and the part that each holds."""
        parts = {"length": self.lengths, "mask": self.mask}
        return {column: "values"} | {f"{column}_{p}": p for p, wanted in parts.items() if wanted}

    def clip(self, lengths: Ints) -> Ints:
        return lengths if self.max_length is None else np.minimum(lengths, self.max_length)

    def width(self, lengths: Ints) -> int:
        longest = lengths.item(lengths.argmax()) if len(lengths) else 0
        return -(-longest // self.multiple_of) * self.multiple_of

    def filled(self, lengths: Ints) -> Array:
        """`(rows, width)`: true where an item goes."""
        indices = np.arange(self.width(lengths), dtype=np.int32)
        indices = indices if self.side == "right" else indices[::-1]
        return indices < lengths.astype(np.int32)[:, None]

    def fill_value(self, column: str, dtype: np.dtype[Any]) -> Any:
        try:
            with np.errstate(over="raise", invalid="raise"):
                value = np.array(self.value, dtype)
            exact = value == self.value or (dtype.kind == "f" and not isinstance(self.value, str))
            if value.ndim == 0 and exact and self.value is not None:
                return value[()]
        except (ArithmeticError, TypeError, ValueError):
            pass
        raise ValueError(
            f"column {column!r} holds {dtype}, which cannot be padded with {self.value!r}"
        )


@dataclass(eq=False)
class Padded(Reader):
    """One `part` of a padded column: its values, length or mask. A null row has length 0."""

    part: str
    padding: Padding
    value: Any
    valid: Bits | None
    source: Any
    dense = True

    def take(self, positions: Ints) -> Any:
        if self.part != "values":
            lengths = self._lengths(positions)
            return lengths if self.part == "length" else self.padding.filled(lengths)
        batch = self._padded(positions)
        if self.valid is None:
            return batch
        valid = self.valid.take(positions)
        if isinstance(batch, dict):
            return {name: mask_rows(part, valid) for name, part in batch.items()}
        return mask_rows(batch, valid)

    def cells(self, positions: Ints) -> list[Any]:
        if self.part != "values":
            return list(self.take(positions))
        batch, valid = self._padded(positions), self.valid
        if isinstance(batch, dict):
            pairs = zip(batch["array"], batch["sampling_rate"].tolist(), strict=True)
            batch = [{"array": samples, "sampling_rate": rate} for samples, rate in pairs]
        if valid is None:
            return list(batch)
        return [cell if ok else None for cell, ok in zip(batch, valid.take(positions), strict=True)]

    def _runs(self, positions: Ints) -> tuple[Ints, Ints]:
        starts, stops = self.source.bounds(positions)
        lengths = self.padding.clip(stops - starts)
        return starts, lengths if self.valid is None else lengths * self.valid.take(positions)

    def _lengths(self, positions: Ints) -> Ints:
        return self._runs(positions)[1]

    def _padded(self, positions: Ints) -> Any:
        starts, lengths = self._runs(positions)
        items, padding = self.source.items, self.padding
        if isinstance(items, Fixed):
            left = padding.side == "left"
            homes = self.source.homes(positions)
            return items.take_padded(
                starts, lengths, padding.width(lengths), self.value, left, homes
            )
        return self._spaced(items.take_runs(starts, starts + lengths), lengths)

    def _spaced(self, flat: Array, lengths: Ints) -> Array:
        filled = self.padding.filled(lengths)
        batch = np.full((*filled.shape, *flat.shape[1:]), self.value, flat.dtype)
        if isinstance(flat, Masked):
            batch = Masked(batch, False)
        batch[filled] = flat
        return batch

    def extents(self, starts: Ints, stops: Ints) -> Extents:
        is_bulk = self.part == "values" and isinstance(self.source, Reader)
        return self.source.extents(starts, stops) if is_bulk else []

    def describe(self) -> dict[str, Any]:
        valid, lists = self.valid and self.valid.describe(), self.source.describe()
        own = {"kind": "padded", "part": self.part, "lists": lists, "valid": valid}
        return vars(self.padding) | own | {"value": self.value}


class PaddedAudio(Padded):
    """Its `source` gives the clips at a tuple of positions."""

    describe = Reader.describe

    def _lengths(self, positions: Ints) -> Ints:
        frames = [c["array"].shape[-1] if c else 0 for c in self.source(tuple(positions))]
        return self.padding.clip(np.array(frames, np.int64))

    def _padded(self, positions: Ints) -> dict[str, Array]:
        clips = self.source(tuple(positions))
        frames = [clip["array"].T[: self.padding.max_length] for clip in clips if clip]
        if len({clip.shape[1:] for clip in frames}) > 1:
            raise CellError("its clips differ in channels; cast it to Audio(num_channels=1) first")
        flat = np.concatenate(frames) if frames else np.empty(0, np.float32)
        samples = np.moveaxis(self._spaced(flat, self._lengths(positions)), 1, -1)
        rates = np.array([clip["sampling_rate"] if clip else 0 for clip in clips], np.int64)
        return {"array": np.ascontiguousarray(samples), "sampling_rate": rates}


def padded_readers(column: str, reader: Reader, padding: Padding) -> dict[str, Reader]:
    valid = reader.valid if isinstance(reader, Nullable) else None
    source: Any = without_nulls(reader)
    if isinstance(source, Lists) and source.items.dense:
        kind, dtype = Padded, source.items.take(np.empty(0, np.int64)).dtype
    elif isinstance(source, Audio):
        kind, dtype = PaddedAudio, np.dtype(np.float32)
        # The values, lengths and mask of a batch come from one decode.
        source = lru_cache(1)(lambda positions: reader.take(np.array(positions, np.int64)))
    else:
        raise ValueError(
            f"column {column!r} cannot be padded: only audio can, and lists whose items are "
            "numbers or arrays of one shape"
        )
    value, parts = padding.fill_value(column, dtype), padding.outputs(column)
    return {name: kind(part, padding, value, valid, source) for name, part in parts.items()}
