"""Choosing the readers for a column, from its feature and from what its rows hold."""

import bisect
import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import datasets
import numpy as np
import pyarrow as pa

from ..errors import CellError
from ..upstream.features import ARRAYS, LISTS
from ..upstream.internals import FeatureType
from .base import Reader
from .bits import VALIDITY, VALUES, Bits
from .bounds import Bounds, Even, Offsets
from .fixed import Fixed
from .formatted import Formatted
from .lists import Lists
from .memory import chunks_of
from .nullable import Nullable
from .offsets import BYTES, STRINGS, check_sizes, damaged_positions, raw_offsets
from .scan import History, Part, common_length, present_positions
from .structs import Structs
from .temporal import Temporal
from .text import Documents, Text

T = TypeVar("T")
_TRANSLATIONS = (datasets.Translation, datasets.TranslationVariableLanguages)


@dataclass(frozen=True)
class Context:
    """What the readers of one column need beside its data."""

    path: tuple[str, ...]  # the column's name, then the way down to this level
    # The reader for a feature that this folder does not know, such as an image, or else None.
    other: Callable[[FeatureType, pa.DataType, Sequence[Part], "Context"], Reader | None]
    warn: Callable[[CellError], None]  # of a cell that is read in spite of a flaw
    history: History | None = None
    nullable: bool = False  # this level is, or a list around it

    def down(self, name: str, nullable: bool = False) -> "Context":
        return dataclasses.replace(self, path=(*self.path, name), nullable=nullable)

    def widen(self, fact: str, found: T, widest: T, about: Sequence[Part] | None) -> T:
        """`History.widen` in a stream. If the parts that it is `about` are all null, it stays."""
        if self.history is None:
            return found
        if about is not None and not any(map(len, present_positions(about, 1 << 16))):
            found = self.history.facts.get((*self.path, fact), found)
        return self.history.widen(self.path, fact, found, widest)


def build_reader(
    feature: FeatureType,
    kind: pa.DataType,
    parts: Sequence[Part],
    context: Context,
    ragged: bool = False,
) -> Reader:
    """`ragged` keeps the outermost lists apart even where they have one length."""
    parts = [part for part in parts if len(part.array)]
    for part in parts:
        check_sizes(part.array)
    if isinstance(feature, ARRAYS):
        parts = [Part(part.array.storage, part.live) for part in parts]
        feature, kind = _as_lists(feature), kind.storage_type
    if pa.types.is_null(kind):
        return Formatted([part.array for part in parts], feature)
    nullable = context.widen("nulls", any(part.has_live_null() for part in parts), True, None)
    context = dataclasses.replace(context, nullable=nullable or context.nullable)
    reader = _build_values(feature, kind, parts, context, ragged)
    if not nullable or reader.refuses_nulls:
        return reader
    return Nullable(Bits([part.array for part in parts], VALIDITY), reader)


def _build_values(
    feature: FeatureType, kind: pa.DataType, parts: Sequence[Part], context: Context, ragged: bool
) -> Reader:
    arrays = [part.array for part in parts]
    if (reader := context.other(feature, kind, parts, context)) is not None:
        return reader
    if isinstance(feature, LISTS):
        return _build_lists(feature, kind, parts, context, ragged)
    if isinstance(feature, datasets.Json) and feature.decode:
        return Documents([array.storage for array in arrays], kind.storage_type)
    if isinstance(feature, _TRANSLATIONS):
        feature = datasets.Features.from_arrow_schema(pa.schema(list(kind)))
    if isinstance(feature, dict):
        fields = {}
        for name, inner in feature.items():
            inside = [part.struct_field(name) for part in parts]
            fields[name] = build_reader(inner, kind.field(name).type, inside, context.down(name))
        return Structs(fields)
    if isinstance(feature, datasets.Value | datasets.ClassLabel):
        if pa.types.is_integer(kind) or pa.types.is_floating(kind):
            return Fixed.over(arrays, kind.to_pandas_dtype())
        if pa.types.is_boolean(kind):
            return Bits(arrays, VALUES)
        if kind in STRINGS or kind in BYTES:
            return Text(arrays, kind)
        if pa.types.is_temporal(kind):
            return Temporal(arrays, kind)
    return Formatted(arrays, feature)


def _as_lists(feature: FeatureType) -> datasets.List:
    """An `ArrayND` is stored as variable lists, whose lengths nothing has checked."""
    inner = datasets.Value(feature.dtype)
    for length in reversed(feature.shape):
        inner = datasets.List(inner, length=-1 if length is None else length)
    return inner


def _build_lists(
    feature: FeatureType, kind: pa.DataType, parts: Sequence[Part], context: Context, ragged: bool
) -> Reader:
    arrays, inside = [part.array for part in parts], [part.items() for part in parts]
    positions = range(sum(map(len, arrays)))

    def warn(flaw: CellError) -> None:
        """About the list that holds the item."""
        at = bisect.bisect(positions, flaw.position or 0, key=lambda p: bounds(np.array([p]))[1][0])
        context.warn(CellError(str(flaw), flaw.file, at))

    below = dataclasses.replace(context.down("[]", context.nullable), warn=warn)
    items = build_reader(feature.feature, kind.value_type, inside, below)
    # `even` holds for every stored list, `length` for those that the dataset can reach.
    if pa.types.is_fixed_size_list(kind):
        even = length = kind.list_size
    else:
        even = common_length(parts, present_only=False)
        if len(damaged_positions([array for array in arrays if len(array) == 1])):
            even = None  # elsewhere, damage shows as a length unlike the others
        if (length := getattr(feature, "length", -1)) < 0:
            length = common_length(parts, present_only=True) if even is None else even
            length = None if ragged else context.widen("lengths", length, None, parts)
    if length == 0 and context.nullable:  # an array with no items cannot carry a mask
        length = None
    if even and even == length and isinstance(items, Fixed) and not ragged:
        return items.grouped(length, chunks_of(arrays))
    bounds: Bounds
    if even is not None:
        bounds = Even(even)
    else:
        starts = np.cumsum([0, *(len(part.array) for part in inside[:-1])])
        firsts = np.array([raw_offsets(array)[0] for array in arrays] or [0], np.int64)
        bounds = Offsets(arrays, starts - firsts)
    return Lists(bounds, items, length)
