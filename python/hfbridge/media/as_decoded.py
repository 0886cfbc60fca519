"""Storing media anew, so that a feature with no mode or rate gives what their own one does."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import datasets
import pyarrow as pa

from ..upstream.corrections import corrected
from ..upstream.encoded_cells import each_cell, has_no_settings
from ..upstream.features import LISTS, Feature, innermost
from .audio import cells
from .images.encode import lossless


@corrected
def as_decoded(table: pa.Table, names: Collection[str]) -> pa.Table:
    features = datasets.Features.from_arrow_schema(table.schema)
    for name in features.keys() & names:
        own = innermost(features[name])
        if isinstance(own, datasets.Image | datasets.Audio) and not has_no_settings(own):
            stored = each_cell(partial(_stored, own), table[name].to_pylist())
            column = pa.array(stored, table[name].type)
            table = table.set_column(table.column_names.index(name), name, column)
            features[name] = _without_settings(features[name])
    return table.replace_schema_metadata(features.arrow_schema.metadata)


def _stored(feature: Feature, cell: object) -> object:
    if cell is None:
        return None
    value = feature.decode_example(cell)
    if isinstance(feature, datasets.Image):
        return {"bytes": lossless(value), "path": None}
    return cells.encode(feature, {name: value[name] for name in ("array", "sampling_rate")})


def _without_settings(feature: Feature) -> Feature:
    if isinstance(feature, LISTS):
        return replace(feature, feature=_without_settings(feature.feature))
    return type(feature)()
