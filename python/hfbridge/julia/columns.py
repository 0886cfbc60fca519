"""The features of columns that Julia has stored."""

import secrets
from collections.abc import Mapping
from typing import Any

import datasets
import pyarrow as pa

from ..columns_in import feature_of, to_dataset
from ..dataset import Dataset
from ..view import View

# Arrow values, or Python ones, and the axes of a cell where nested lists would not read back as
# arrays: those of strings, and those that differ in more than their last axis. The innermost
# feature then carries a mark.
Stored = tuple[Any, int]
_MARK = "array-axes-"
_LISTS = (datasets.List, datasets.LargeList)


def typed(name: str, stored: Stored) -> tuple[Any, Any]:
    """The column in Arrow, and its feature."""
    values, axes = stored
    if not isinstance(values, pa.Array):
        alone = to_dataset({name: values})
        return alone.data.column(name), alone.features[name]
    feature = feature_of(values.type)
    if axes and isinstance(leaf := leaf_of(feature), datasets.Value):
        leaf.id = f"{_MARK}{axes}"
    return values, feature


def leaf_of(feature: Any) -> Any:
    return leaf_of(feature.feature) if isinstance(feature, _LISTS) else feature


def describe(view: View, name: str) -> tuple[dict[str, Any], int]:
    """The buffers of one entry of a batch, and the axes that its mark records, or 0."""
    output = view.output(name)
    described = leaf = output.reader.describe()
    mark = getattr(leaf_of(view.source.features[output.column]), "id", None) or ""
    if not mark.startswith(_MARK):
        return described, 0
    while inner := leaf.get("values") or leaf.get("items"):
        leaf = inner
    leaf["dense"] = True
    return described, int(mark.removeprefix(_MARK))


def dataset_of(columns: Mapping[str, Stored], **kwargs: Any) -> Dataset:
    hf = to_dataset({name: values for name, (values, _) in columns.items()}, **kwargs)
    if kwargs.get("features") is not None or not any(axes for _, axes in columns.values()):
        return Dataset(hf)
    info = hf.info.copy()
    info.features.update({n: typed(n, stored)[1] for n, stored in columns.items() if stored[1]})
    table = hf.data.table.replace_schema_metadata(info.features.arrow_schema.metadata)
    return Dataset(datasets.Dataset(table, info, hf.split, fingerprint=secrets.token_hex(8)))


def add_column(dataset: Dataset, name: str, stored: Stored, **kwargs: Any) -> Dataset:
    values, feature = typed(name, stored)
    if len(values) != len(dataset):
        raise ValueError(f"column {name!r} has {len(values)} rows, for {len(dataset)}")
    return dataset.add_column(name, values, **({"feature": feature} | kwargs))
