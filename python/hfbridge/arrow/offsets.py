"""Arrow's offsets, and which values they leave without bounds that can be trusted.

Arrow opens a file without looking at its offsets, and readers copy the memory that those point to.
So each reader finds the damaged values once, when it is built, and refuses to read them.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..errors import CellError
from ..support.arrays import Array, Ints

STRINGS = (pa.string(), pa.large_string(), pa.string_view())
BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
VIEWS = (pa.string_view(), pa.binary_view())
DAMAGED = "its offsets are damaged"


def offset_dtype(kind: pa.DataType) -> type[np.integer]:
    large = pa.types.is_large_list, pa.types.is_large_string, pa.types.is_large_binary
    return np.int64 if any(test(kind) for test in large) else np.int32


def raw_offsets(array: pa.Array) -> Array:
    """A view of the `len(array) + 1` offsets of a list, string or binary array."""
    dtype = np.dtype(offset_dtype(array.type))
    return np.frombuffer(array.buffers()[1], dtype, len(array) + 1, array.offset * dtype.itemsize)


def damaged_positions(arrays: Sequence[pa.Array]) -> Ints:
    """In these chunks of lists, strings or bytes, in order. Mostly there are none."""
    found, start = [np.empty(0, np.int64)], 0
    for array in arrays:
        if (
            damaged := _bad_views(array) if array.type in VIEWS else _bad_offsets(array)
        ) is not None:
            found.append(start + np.flatnonzero(damaged))
        start += len(array)
    return np.concatenate(found)


def _bad_offsets(array: pa.Array) -> Array | None:
    buffers, dtype = array.buffers(), np.dtype(offset_dtype(array.type))
    limit = len(array.values) if array.type.num_fields else buffers[2].size if buffers[2] else 0
    stored = np.frombuffer(buffers[1], dtype, buffers[1].size // dtype.itemsize)
    # Damage at the edge of a slice shows only against the offset beyond it. Padding is zero.
    before, stop = min(array.offset, 1), array.offset + len(array) + 1
    offsets = stored[array.offset - before : stop + bool(stop < len(stored) and stored[stop])]
    if offsets[0] >= 0 and offsets[-1] <= limit and not (offsets[1:] < offsets[:-1]).any():
        return None
    # Of two offsets that are out of order, either may be the wrong one.
    inside = (offsets >= 0) & (offsets <= limit)
    highest_before = np.maximum.accumulate(np.where(inside, offsets, 0))
    lowest_after = np.minimum.accumulate(np.where(inside, offsets, limit)[::-1])[::-1]
    trusted = (inside & (highest_before == lowest_after))[before : before + len(array) + 1]
    return ~(trusted[:-1] & trusted[1:])


def _bad_views(array: pa.Array) -> Array | None:
    # As bytes, since a string that is not UTF-8 has an error of its own.
    raw = pa.Array.from_buffers(VIEWS[1], len(array), array.buffers(), offset=array.offset)
    if _is_valid(raw):
        return None
    return np.array([not _is_valid(raw.slice(at, 1)) for at in range(len(raw))])


def _is_valid(array: pa.Array) -> bool:
    try:
        array.validate(full=True)
    except (pa.ArrowInvalid, pa.ArrowIndexError):
        return False
    return True


def check_sizes(array: pa.Array) -> None:
    """Refuse a chunk whose buffers are too short for it, or whose outer offsets leave them."""
    try:
        array.validate()
    except (pa.ArrowInvalid, pa.ArrowIndexError) as error:
        raise CellError(f"its buffers are damaged: {error}") from None


def check_throughout(array: pa.Array) -> None:
    """For data that Arrow's own code will read: refuse damage at any depth."""
    array = getattr(array, "storage", array)
    if not len(array):
        return
    check_sizes(array)
    kind = array.type
    varies = kind in STRINGS + BYTES or pa.types.is_list(kind) or pa.types.is_large_list(kind)
    if varies and len(damaged_positions([array])):
        raise CellError(DAMAGED)
    if pa.types.is_struct(kind):
        for index in range(kind.num_fields):
            check_throughout(array.field(index))
    elif kind.num_fields:
        check_throughout(items_of(array))


def items_of(array: pa.Array) -> pa.Array:
    """The items of a list array, cut to those that its values cover."""
    if pa.types.is_fixed_size_list(array.type):
        size = array.type.list_size
        return array.values.slice(array.offset * size, len(array) * size)
    first, last = raw_offsets(array)[[0, -1]].tolist()
    return array.values.slice(first, last - first)
