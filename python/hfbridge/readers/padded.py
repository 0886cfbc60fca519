"""Ragged lists and audio as dense batches."""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import CellError
from .audio import Audio
from .base import Array, Reader, Rows
from .bits import Bits
from .fixed import Fixed
from .lists import Lists
from .nullable import Nullable, spread_masked, without_nulls

_NO_ROWS = np.empty(0, np.int64)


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

    def clip(self, lengths: Rows) -> Rows:
        return lengths if self.max_length is None else np.minimum(lengths, self.max_length)

    def width(self, lengths: Rows) -> int:
        return -(-int(lengths.max(initial=0)) // self.multiple_of) * self.multiple_of

    def filled(self, lengths: Rows) -> Array:
        """`(rows, width)`: true where an item goes."""
        places = np.arange(self.width(lengths), dtype=np.int32)
        places = places if self.side == "right" else places[::-1]
        return places < lengths.astype(np.int32)[:, None]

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


class Padded(Reader):
    """One part of a padded column: its values, lengths or mask. A null row has length 0."""

    dense = True

    def __init__(self, source: "Sequences", part: str) -> None:
        self.source, self.part = source, part

    def take(self, rows: Rows) -> Any:
        source = self.source
        if self.part != "values":
            lengths = source.lengths(rows)
            return lengths if self.part == "length" else source.padding.filled(lengths)
        batch = source.padded(rows)
        if source.valid is None:
            return batch
        valid = source.valid.take(rows)
        if isinstance(batch, dict):
            return {name: spread_masked(part[valid], valid) for name, part in batch.items()}
        return spread_masked(batch[valid], valid)

    def cells(self, rows: Rows) -> list[Any]:
        if self.part != "values":
            return list(self.take(rows))
        batch, valid = self.source.padded(rows), self.source.valid
        if isinstance(batch, dict):
            pairs = zip(batch["array"], batch["sampling_rate"].tolist(), strict=True)
            batch = [{"array": samples, "sampling_rate": rate} for samples, rate in pairs]
        if valid is None:
            return list(batch)
        return [cell if ok else None for cell, ok in zip(batch, valid.take(rows), strict=True)]

    def describe(self) -> dict[str, Any]:
        source, padding = self.source, self.source.padding
        if not isinstance(source, _ListSequences):
            return super().describe()
        return {
            "kind": "padded",
            "part": self.part,
            "lists": source.lists.describe(),
            "valid": source.valid and source.valid.describe(),
            "value": source.value,
            "left": padding.side == "left",
            "max_length": padding.max_length,
            "multiple_of": padding.multiple_of,
        }


class Sequences:
    """The column under the `Padded` readers."""

    items: Reader | None = None  # of a list; audio has none

    def __init__(self, padding: Padding, valid: Bits | None, value: Any) -> None:
        self.padding, self.valid, self.value = padding, valid, value

    def lengths(self, rows: Rows) -> Rows:
        raise NotImplementedError

    def padded(self, rows: Rows) -> Any:
        raise NotImplementedError

    def _place(self, flat: Array, lengths: Rows) -> Array:
        filled = self.padding.filled(lengths)
        batch = np.full((*filled.shape, *flat.shape[1:]), self.value, flat.dtype)
        if isinstance(flat, np.ma.MaskedArray):
            batch = np.ma.MaskedArray(batch, np.zeros(batch.shape, bool))
        batch[filled] = flat
        return batch


class _ListSequences(Sequences):
    def __init__(self, padding: Padding, valid: Bits | None, value: Any, lists: Lists) -> None:
        super().__init__(padding, valid, value)
        self.lists, self.items = lists, lists.items

    def _runs(self, rows: Rows) -> tuple[Rows, Rows]:
        starts, stops = self.lists.bounds(rows)
        lengths = self.padding.clip(stops - starts)
        return starts, lengths if self.valid is None else lengths * self.valid.take(rows)

    def lengths(self, rows: Rows) -> Rows:
        return self._runs(rows)[1]

    def padded(self, rows: Rows) -> Array:
        starts, lengths = self._runs(rows)
        items, padding = self.lists.items, self.padding
        if isinstance(items, Fixed):
            left = padding.side == "left"
            return items.take_padded(starts, lengths, padding.width(lengths), self.value, left)
        return self._place(items.take_runs(starts, starts + lengths), lengths)


class _AudioSequences(Sequences):
    def __init__(self, padding: Padding, valid: Bits | None, value: Any, audio: Reader) -> None:
        super().__init__(padding, valid, value)
        self.audio = audio
        self._latest: tuple[Rows, list[Any]] = (_NO_ROWS, [])

    def _clips(self, rows: Rows) -> list[Any]:
        # The values, lengths and mask of a batch come from one decode.
        seen, clips = self._latest
        if not np.array_equal(seen, rows):
            clips = self.audio.take(rows)
            self._latest = (rows.copy(), clips)
        return clips

    def lengths(self, rows: Rows) -> Rows:
        frames = [clip["array"].shape[-1] if clip else 0 for clip in self._clips(rows)]
        return self.padding.clip(np.array(frames, np.int64))

    def padded(self, rows: Rows) -> dict[str, Array]:
        clips = self._clips(rows)
        frames = [clip["array"].T[: self.padding.max_length] for clip in clips if clip]
        if len({clip.shape[1:] for clip in frames}) > 1:
            raise CellError("its clips differ in channels; cast it to Audio(num_channels=1) first")
        flat = np.concatenate(frames) if frames else np.empty(0, np.float32)
        samples = np.ascontiguousarray(np.moveaxis(self._place(flat, self.lengths(rows)), 1, -1))
        rates = np.array([clip["sampling_rate"] if clip else 0 for clip in clips], np.int64)
        return {"array": samples, "sampling_rate": rates}


def padded_readers(column: str, reader: Reader, padding: Padding) -> dict[str, Reader]:
    valid, inner = reader.valid if isinstance(reader, Nullable) else None, without_nulls(reader)
    source: Sequences
    if isinstance(inner, Audio):
        value = padding.fill_value(column, np.dtype(np.float32))
        source = _AudioSequences(padding, valid, value, reader)
    elif isinstance(inner, Lists) and inner.items.dense:
        value = padding.fill_value(column, inner.items.take(_NO_ROWS).dtype)
        source = _ListSequences(padding, valid, value, inner)
    else:
        raise ValueError(
            f"column {column!r} cannot be padded: only audio can, and lists whose items are "
            "numbers or arrays of one shape"
        )
    return {name: Padded(source, part) for name, part in padding.outputs(column).items()}
