"""Joins tables that were written apart, and so differ in their types, without changing a value."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .from_arrays import lists

LISTS = (datasets.List, datasets.LargeList)
NULL = datasets.Value("null")


def wider(first: object, other: object) -> object:
    """A feature for the values of both, or `first` if there is none. Its classes keep their ids."""
    if first == NULL:
        return other
    if isinstance(first, dict) and isinstance(other, dict):
        return {key: wider(first.get(key, NULL), other.get(key, NULL)) for key in first | other}
    if isinstance(first, LISTS) and isinstance(other, LISTS):
        return replace(first, feature=wider(first.feature, other.feature))
    if isinstance(first, datasets.ClassLabel) and isinstance(other, datasets.ClassLabel):
        return datasets.ClassLabel(names=list(dict.fromkeys(first.names + other.names)))
    if isinstance(first, datasets.Value) and isinstance(other, datasets.Value):
        both = [pa.schema({"cell": each.pa_type}) for each in (first, other)]
        with contextlib.suppress(pa.ArrowException):
            schema = pa.unify_schemas(both, promote_options="permissive")
            if schema.types[0] not in (pa.large_string(), pa.large_binary()):  # the same values
                return datasets.Features.from_arrow_schema(schema)["cell"]
    return first


def holds(feature: object, value: object) -> bool:
    """False where `datasets` would drop a field of the value, or cut a fraction off."""
    if value is None:
        return True
    if isinstance(feature, dict) and isinstance(value, dict):
        return all(holds(feature.get(key), each) for key, each in value.items())
    if isinstance(feature, LISTS) and isinstance(value, list):
        return all(holds(feature.feature, each) for each in value)
    if isinstance(feature, datasets.Value) and feature.dtype == "int64":
        return not isinstance(value, float) or value.is_integer()
    return feature not in (None, NULL)


def fitted(table: pa.Table, features: datasets.Features) -> pa.Table:
    """The table with the types and class ids of `features`. Raises if a value would change."""
    for index, (name, own) in enumerate(datasets.Features.from_arrow_schema(table.schema).items()):
        if own == features.get(name):
            continue
        try:
            if name not in features:
                raise ValueError("they have no such column")
            column = _fitted(table[name].combine_chunks(), own, features[name])
        except (ValueError, NotImplementedError) as error:
            raise pa.ArrowInvalid(
                f"column {name!r} is {own}, which does not fit the files before it: {error}. Pass "
                "features= to choose its type, or columns= to leave it out"
            ) from None
        table = table.set_column(index, name, column)
    return table


def with_items(array: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Lists of the same lengths, of what `change` makes of all their items."""
    offsets = np.cumsum(np.append(0, pc.list_value_length(array).fill_null(0)))
    return lists(change(array.flatten()), offsets, np.asarray(array.is_null()))


def _fitted(array: pa.Array, own: object, wanted: object) -> pa.Array:
    if own == wanted:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array))
    if wanted == NULL:
        raise ValueError("they hold only nulls there")
    if isinstance(own, dict) and isinstance(wanted, dict):
        if unknown := own.keys() - wanted.keys():
            raise ValueError(f"they have no field {min(unknown)!r}")
        fields = [_fitted(pc.struct_field(array, [key]), own[key], wanted[key]) for key in own]
        return pa.StructArray.from_arrays(fields, list(own), mask=array.is_null())
    if isinstance(own, LISTS) and isinstance(wanted, LISTS):
        return with_items(array, lambda items: _fitted(items, own.feature, wanted.feature))
    if isinstance(own, datasets.ClassLabel) and isinstance(wanted, datasets.ClassLabel):
        unlabelled = pc.less(array, 0)
        names = pa.array(own.names, pa.string()).take(pc.if_else(unlabelled, None, array))
        ids = pc.index_in(names, pa.array(wanted.names, pa.string())).cast(array.type)
        _refuse(names, pc.and_(names.is_valid(), ids.is_null()), "is none of their classes")
        return pc.if_else(unlabelled, array, ids)
    if isinstance(own, datasets.Value) and isinstance(wanted, datasets.Value):
        array = array.cast(own.pa_type)  # it may be a dictionary
        result = array.cast(wanted.pa_type)
        changed = pc.and_(pc.not_equal(result.cast(array.type), array), pc.equal(array, array))
        _refuse(array, changed, f"would change as {wanted.dtype}")  # NaN does not equal itself
        return result
    return array


def _refuse(values: pa.Array, bad: pa.Array, why: str) -> None:
    if bad.true_count:
        raise ValueError(f"{values.filter(bad)[0].as_py()!r:.70} {why}")
