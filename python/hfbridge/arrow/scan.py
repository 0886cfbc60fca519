"""Facts decided over a dataset's rows: does a column hold nulls, are its lists of one length?

They fix the form of every batch. Positions that no row leads to do not count.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from ..support.arrays import Array, Ints
from .offsets import damaged_positions, items_of, raw_offsets

# Scans go piece by piece, so that a column in one huge chunk needs no temporary of its size.
_PIECE = 1 << 18
T = TypeVar("T")


@dataclass(frozen=True)
class Part:
    """One chunk at one level of nesting.

    `live` says which of its positions the dataset can reach, or None for all. It costs a pass over
    the chunk, so it is asked only where the chunk as a whole leaves the answer open.
    """

    array: pa.Array
    live: Callable[[], Array | None] = lambda: None

    def present(self) -> Array | None:
        """The positions that are live and not null."""
        live = self.live()
        if not self.array.null_count:
            return live
        valid = self.array.is_valid().to_numpy(zero_copy_only=False)
        return valid if live is None else valid & live

    def has_live_null(self) -> bool:
        if not self.array.null_count:
            return False
        live = self.live()
        return live is None or bool(self.array.is_null().to_numpy(zero_copy_only=False)[live].any())

    def struct_field(self, name: str) -> "Part":
        return Part(self.array.field(name), self.present)

    def items(self) -> "Part":
        array, items = self.array, items_of(self.array)

        def live() -> Array | None:
            if (present := self.present()) is None:
                return None
            if pa.types.is_fixed_size_list(array.type):
                return present.repeat(array.type.list_size)
            damaged = len(damaged_positions([array]))
            return None if damaged else present.repeat(np.diff(raw_offsets(array)))

        return Part(items, live)


def common_length(parts: Sequence[Part], *, present_only: bool) -> int | None:
    """The length that all these variable lists share, if there are any and they do."""
    found: set[int] = set()
    for part in parts:
        offsets, wanted = raw_offsets(part.array), part.present() if present_only else None
        for start in range(0, len(part.array), _PIECE):
            lengths = np.diff(offsets[start : start + _PIECE + 1])
            if wanted is not None:
                lengths = lengths[wanted[start : start + _PIECE]]
            if len(lengths):
                found.update((int(lengths.min()), int(lengths.max())))
            if len(found) > 1:
                return None
    return found.pop() if found and min(found) >= 0 else None


def present_positions(parts: Sequence[Part], piece: int) -> Iterator[Ints]:
    start = 0
    for part in parts:
        present, count = part.present(), len(part.array)
        for first in range(0, count, piece):
            rows = np.arange(first, min(first + piece, count))
            yield start + (rows if present is None else rows[present[rows]])
        start += count


@dataclass
class History:
    """What the earlier blocks of a stream showed, since a stream cannot be scanned ahead."""

    warn: bool = False  # whether the user sees batches, whose form a wider fact changes
    final: bool = False  # whether these facts already cover the rows at hand
    facts: dict[tuple[str, ...], Any] = field(default_factory=dict)

    def widen(self, path: tuple[str, ...], fact: str, found: T, widest: T) -> T:
        """`found`, or `widest` from the first block that disagrees with those before it."""
        key = (*path, fact)
        if self.facts.setdefault(key, found) not in (found, widest) and not self.final:
            self.facts[key] = widest
            if self.warn:
                warnings.warn(
                    f"batches of column {path[0]!r} change form here: its {fact} differ from "
                    "those of the stream's first rows",
                    stacklevel=2,
                )
        return self.facts[key]
