"""From arrays to Arrow columns, a buffer at a time. The results never alias their input."""

import secrets
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import datasets
import numpy as np
import pyarrow as pa

from ..pickling import makes, rebuild
from ..support.arrays import Array
from ..upstream.corrections import corrected
from ..upstream.internals import FeatureType, OptimizedTypedSequence


def from_array(values: Array) -> pa.Array:
    """A column with a row for each entry of the first axis. Masked entries are null."""
    mask = np.ma.getmaskarray(values).ravel() if np.ma.isMaskedArray(values) else None
    native = values.dtype.newbyteorder("=")
    column = pa.array(np.array(np.ma.getdata(values), native, order="C").reshape(-1), mask=mask)
    for axis in range(values.ndim - 1, 0, -1):
        count = int(np.prod(values.shape[:axis]))
        column = lists(column, np.arange(count + 1) * values.shape[axis])
    return column


def lists(items: pa.Array, offsets: Array, nulls: Array | None = None) -> pa.Array:
    mask = None if nulls is None else pa.array(nulls)
    if len(items) >= 1 << 31:
        return pa.LargeListArray.from_arrays(offsets.astype(np.int64), items, mask=mask)
    return pa.ListArray.from_arrays(offsets.astype(np.int32), items, mask=mask)


def text(data: Array, offsets: Array, nulls: Array | None, utf8: bool) -> pa.Array:
    valid = None if nulls is None else pa.array(~nulls).buffers()[1]
    large = len(data) >= 1 << 31
    kind = pa.type_for_alias(("large_" if large else "") + ("string" if utf8 else "binary"))
    ends = pa.py_buffer(offsets.astype(np.int64 if large else np.int32))
    column = pa.Array.from_buffers(kind, len(offsets) - 1, [valid, ends, pa.py_buffer(data.copy())])
    column.validate(full=True)
    return column


def to_dataset(columns: Mapping[str, Any], **kwargs: Any) -> datasets.Dataset:
    """As `datasets.Dataset.from_dict`, which takes an N-D array apart row by row."""
    lengths = {}
    for name, values in columns.items():
        scalar = isinstance(values, str | bytes | Mapping) or getattr(values, "ndim", 1) == 0
        if scalar or not hasattr(values, "__len__"):
            raise TypeError(
                f"column {name!r} must be a sequence of rows, not {type(values).__name__}"
            )
        lengths[name] = len(values)
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the columns differ in length: {lengths}")
    info = (kwargs.pop("info", None) or datasets.DatasetInfo()).copy()
    split = kwargs.pop("split", None)
    if info.features is not None or any(value is not None for value in kwargs.values()):
        info.features = info.features or kwargs.get("features")
        copies = {name: _own(values) for name, values in columns.items()}
        with corrected:
            return datasets.Dataset.from_dict(copies, info=info, split=split, **kwargs)
    arrays, features = {}, {}
    for name, values in columns.items():
        try:
            arrays[name], features[name] = _to_column(name, values)
        except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
            raise ValueError(f"column {name!r} cannot be stored: {error}") from error
    info.features = datasets.Features(features)
    # Left to itself, `datasets` hashes the whole table for a fingerprint.
    fingerprint = secrets.token_hex(8)
    return datasets.Dataset(pa.table(arrays), info, split, fingerprint=fingerprint)


def to_column(
    name: str, values: object, feature: FeatureType = None
) -> tuple[pa.Array, FeatureType]:
    """One column in Arrow, and its feature."""
    features = None if feature is None else datasets.Features({name: feature})
    if isinstance(values, pa.Array | pa.ChunkedArray) and feature is not None:
        return values, feature
    alone = to_dataset({name: values}, features=features)
    return alone.data.column(name), alone.features[name]


def storable(value: object) -> Any:
    """At any depth, a tensor as an array, and a masked array as lists with None for its nulls."""
    if hasattr(value, "detach"):
        return value.detach().cpu().numpy()[()]
    if isinstance(value, np.ma.MaskedArray):
        return value.tolist()
    if type(value) is dict:
        return {name: storable(inner) for name, inner in value.items()}
    if type(value) is list and value and not isinstance(value[0], int | float | str):
        return list(map(storable, value))
    return value


def _own(values: object) -> object:
    values = storable(values)
    return values.copy() if isinstance(values, np.ndarray) else values


def _to_column(name: str, values: Any) -> tuple[pa.Array, FeatureType]:
    values = storable(values) if hasattr(values, "detach") else values  # a tensor
    if isinstance(values, np.ndarray) and values.dtype.kind in "biufmM":
        values = from_array(values)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        values = maps_as_lists(pa.table({name: values})).column(0)
        return values, feature_of(values.type)
    cells = OptimizedTypedSequence(storable(list(values)), col=name)
    return pa.array(cells), cells.get_inferred_type()


def feature_of(kind: pa.DataType) -> FeatureType:
    return datasets.Features.from_arrow_schema(pa.schema({"cell": kind}))["cell"]


@makes("maps as lists")
def _maps_as_lists(table: pa.Table) -> pa.Table:
    """`datasets` has no feature for Arrow's maps, so each becomes a list of keys and values."""
    if not isinstance(table, pa.Table):
        return table
    schema = pa.schema(map(_without_maps, table.schema), table.schema.metadata)
    return table if schema.equals(table.schema) else table.cast(schema)


# The pickle of a stream holds this.
maps_as_lists: Callable[[pa.Table], pa.Table] = partial(rebuild, "maps as lists")


def refuses_a_map(error: BaseException | None) -> bool:
    return error is not None and ("map<" in str(error) or refuses_a_map(error.__cause__))


def _without_maps(field: pa.Field) -> pa.Field:
    kind = field.type
    if pa.types.is_map(kind):
        pair = [kind.key_field.with_name("key"), kind.item_field.with_name("value")]
        kind = pa.list_(pa.struct(_without_maps(f.with_nullable(True)) for f in pair))
    elif pa.types.is_struct(kind):
        kind = pa.struct(map(_without_maps, kind))
    elif pa.types.is_large_list(kind):
        kind = pa.large_list(_without_maps(kind.value_field))
    elif pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        kind = pa.list_(_without_maps(kind.value_field), getattr(kind, "list_size", -1))
    return field.with_type(kind)


def with_nested_cells(frame: Any) -> Any:
    """A pandas frame whose cells of several axes are lists of vectors, which Arrow takes."""
    for name, column in frame.items():
        cells = column if column.dtype == object else ()
        if any(map(_needs_nesting, cells)):
            frame = frame.copy(deep=False)
            frame[name] = column.map(nested)
    return frame


def _needs_nesting(cell: object) -> bool:
    if type(cell) is dict:
        return any(map(_needs_nesting, cell.values()))
    return getattr(cell, "ndim", 0) > 1 or hasattr(cell, "detach")


def nested(value: Any) -> Any:
    """`storable`, with each array of several axes as lists of vectors."""
    value = storable(value)
    if type(value) is dict:
        return {name: nested(inner) for name, inner in value.items()}
    is_nested = isinstance(value, list) or getattr(value, "ndim", 0) > 1
    return list(map(nested, value)) if is_nested else value
