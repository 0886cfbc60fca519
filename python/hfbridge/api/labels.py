"""Class labels. An id below zero and a null both mean unlabelled."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import require_name
from ..pickling import makes, rebuild
from ..pipeline.source import Source
from ..support.arrays import Array
from ..support.trees import PLAIN, leaves
from ..upstream.features import innermost
from ..upstream.internals import FeatureType


def accept_any_id(column: str, feature: FeatureType) -> None:
    """Give a `ClassLabel` our `int2str`, as its own refuses numpy's integers.

    A subclass would not compare equal. It calls through `rebuild`, so that pickles name only that.
    """
    if isinstance(inner := innermost(feature), datasets.ClassLabel):
        inner.int2str = partial(rebuild, "int2str", column, inner.names)


def names(column: str, feature: FeatureType) -> list[str]:
    if not isinstance(inner := innermost(feature), datasets.ClassLabel):
        hint = f"class_encode_column({column!r}) makes one"
        raise ValueError(f"column {column!r} is {feature}, not a ClassLabel; {hint}")
    return list(inner.names)


@makes("int2str")
def int2str(column: str, classes: list[str], values: Any) -> Any:
    ids = values.tolist() if hasattr(values, "tolist") else values
    if hasattr(ids, "__iter__") and not isinstance(ids, str):
        return [int2str(column, classes, each) for each in ids]
    if ids is not None and not hasattr(ids, "__index__"):
        raise TypeError(f"the ids of column {column!r} are integers, and {ids!r} is not")
    if ids is None or ids < 0:
        return None
    if ids >= len(classes):
        raise ValueError(f"column {column!r} has {len(classes)} classes, so none has the id {ids}")
    return classes[ids]


def str2int(column: str, classes: list[str], wanted: Any) -> Any:
    ids: dict[object, int] = {name: id for id, name in enumerate(classes)}
    ids[None] = -1

    def look_up(name: object) -> object:
        if isinstance(name, Iterable) and not isinstance(name, str):
            return list(map(look_up, name))
        if name not in ids:
            raise ValueError(f"column {column!r} has no class {name!r}")
        return ids[name]

    return look_up(wanted)


def ids_of(source: Source, column: str, start: int, stop: int) -> Array:
    """The ids in these rows, flattened, with -1 for each unlabelled one."""
    found = source.read(column, np.arange(start, stop), source.reader(column).take)
    parts = ([-1] if ids is None else np.ma.filled(ids, -1).ravel() for ids in leaves(found, PLAIN))
    return np.maximum(np.concatenate([np.empty(0, np.int64), *parts]), -1)


def counts(source: Source, column: str, classes: list[str]) -> dict[str | None, int]:
    totals = np.zeros(len(classes) + 1, np.int64)
    for start in range(0, source.length, 1 << 16):
        ids = ids_of(source, column, start, min(start + (1 << 16), source.length))
        int2str(column, classes, ids.max(initial=-1))
        totals += np.bincount(ids + 1, minlength=len(totals))
    unlabelled, *labelled = totals.tolist()
    found: dict[str | None, int] = dict(zip(classes, labelled, strict=True))
    return found | {None: unlabelled} if unlabelled else found


def encode_together(
    splits: Mapping[str, datasets.Dataset], column: str, include_nulls: bool
) -> dict[str, datasets.Dataset]:
    """`class_encode_column` with one numbering. `datasets` numbers each split by itself."""
    for split in splits.values():
        require_name("column", column, split.column_names)
    encoded = {name: s.class_encode_column(column, include_nulls) for name, s in splits.items()}
    filled = [split for split in encoded.values() if len(split)]  # an empty one is not encoded
    classes = sorted({name for split in filled for name in split.features[column].names})
    ids = {name: id for id, name in enumerate(classes)}

    def renumber(split: datasets.Dataset) -> datasets.Dataset:
        features = split.features
        if not len(split):
            features[column] = datasets.ClassLabel(names=classes)
            return datasets.Dataset.from_dict(
                dict.fromkeys(features, ()), features, split=split.split
            )
        if features[column].names == classes:
            return split
        new_ids = pa.array([ids[name] for name in features[column].names], pa.int64())
        features[column] = datasets.ClassLabel(names=classes)
        at = split.column_names.index(column)

        def renumbered(table: pa.Table) -> pa.Table:
            return table.set_column(at, column, pc.take(new_ids, table[column]))

        settings = {"batched": True, "features": features, "desc": "Numbering the classes"}
        return split.with_format("arrow").map(renumbered, **settings).with_format(None)

    return {name: renumber(split) for name, split in encoded.items()}
