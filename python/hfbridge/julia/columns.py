"""Making datasets of Julia's columns, with features under which they read back as they were."""

import secrets
from collections.abc import Mapping
from typing import Any

import datasets
import pyarrow as pa
import pyarrow.compute as pc

from ..arrow.from_arrays import feature_of, to_column, to_dataset
from ..pipeline.view import View
from ..upstream.features import innermost
from ..upstream.internals import FeatureType

# A column from Julia: its values, in Arrow or Python, and a number of axes. That is 0 unless its
# cells are arrays that would read back as nested lists: arrays of strings, or arrays that differ
# in more than their last axis. The innermost feature then records the number in its `id`.
Stored = tuple[Any, int]
_TAG = "array-axes-"


def typed(name: str, stored: Stored) -> tuple[pa.Array, FeatureType]:
    """The column in Arrow, and its feature."""
    values, axes = stored
    if not isinstance(values, pa.Array):
        return to_column(name, values)
    if isinstance(values, pa.DictionaryArray):  # categorical values, or an enum's
        return values.indices, datasets.ClassLabel(names=values.dictionary.to_pylist())
    feature = feature_of(values.type)
    if axes and isinstance(leaf := innermost(feature), datasets.Value):
        leaf.id = f"{_TAG}{axes}"
    return values, feature


def describe(view: View, name: str) -> tuple[dict[str, object], int]:
    """The buffers of one entry of a batch, and the axes that its tag records, or 0."""
    output = view.output(name)
    described = leaf = output.reader.describe()
    tag = getattr(innermost(view.source.features[output.column]), "id", None) or ""
    if not tag.startswith(_TAG):
        return described, 0
    while inner := leaf.get("values") or leaf.get("items"):
        leaf = inner
    leaf["dense"] = True
    return described, int(tag.removeprefix(_TAG))


def as_classes(name: str, ids: pa.Array, own: datasets.ClassLabel, wanted: FeatureType) -> pa.Array:
    """Class ids as those of the same names in `wanted`. For another feature, the names."""
    names = pa.array(own.names, pa.string()).take(ids)
    if not isinstance(wanted, datasets.ClassLabel):
        return names
    if unknown := set(names.drop_null().unique().to_pylist()).difference(wanted.names):
        raise ValueError(
            f"column {name!r} has no class {min(unknown)!r}; give its values all their levels "
            "from the first row on, or pass features="
        )
    return pc.index_in(names, pa.array(wanted.names, pa.string())).cast(pa.int64())


def _declared(name: str, stored: Stored, wanted: FeatureType) -> object:
    if not isinstance(stored[0], pa.DictionaryArray):
        return stored[0]
    ids, own = typed(name, stored)
    return ids if wanted is None else as_classes(name, ids, own, wanted)


def dataset_of(columns: Mapping[str, Stored], **kwargs: Any) -> datasets.Dataset:
    declared = kwargs.get("features") or getattr(kwargs.get("info"), "features", None) or {}
    hf = to_dataset({n: _declared(n, c, declared.get(n)) for n, c in columns.items()}, **kwargs)
    own = {n: c for n, c in columns.items() if c[1] or isinstance(c[0], pa.DictionaryArray)}
    if declared or not own:
        return hf
    info = hf.info.copy()
    info.features.update({name: typed(name, stored)[1] for name, stored in own.items()})
    table = hf.data.table.replace_schema_metadata(info.features.arrow_schema.metadata)
    return datasets.Dataset(table, info, hf.split, fingerprint=secrets.token_hex(8))


def add_column(dataset: datasets.Dataset, name: str, stored: Stored, **kwargs: object) -> object:
    values, feature = typed(name, stored)
    if isinstance(stored[0], pa.DictionaryArray):
        values = _declared(name, stored, kwargs.get("feature"))
    return dataset.add_column(name, values, **({"feature": feature} | kwargs))


def feature_of_type(dtype: str, axes: int) -> FeatureType:
    return datasets.List(feature_of_type(dtype, axes - 1)) if axes else datasets.Value(dtype)
