"""Making datasets of Julia's columns, with features under which they read back as they were."""

import secrets
from collections.abc import Mapping
from typing import Any

import datasets
import pyarrow as pa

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


def dataset_of(columns: Mapping[str, Stored], **kwargs: object) -> datasets.Dataset:
    hf = to_dataset({name: values for name, (values, _) in columns.items()}, **kwargs)
    if kwargs.get("features") is not None or not any(axes for _, axes in columns.values()):
        return hf
    info = hf.info.copy()
    info.features.update({n: typed(n, stored)[1] for n, stored in columns.items() if stored[1]})
    table = hf.data.table.replace_schema_metadata(info.features.arrow_schema.metadata)
    return datasets.Dataset(table, info, hf.split, fingerprint=secrets.token_hex(8))


def add_column(dataset: datasets.Dataset, name: str, stored: Stored, **kwargs: object) -> object:
    values, feature = typed(name, stored)
    return dataset.add_column(name, values, **({"feature": feature} | kwargs))
