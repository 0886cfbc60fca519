"""Which feature a column gets when a Julia callback returns it."""

import contextlib

import datasets
import numpy as np
import pyarrow as pa
from PIL import Image

from ..media.images.encode import lossless
from ..pipeline.source import Source
from ..upstream.features import holds_json, innermost
from ..upstream.internals import FeatureType, cast_array_to_feature
from .columns import Stored, as_classes, typed

_MISFITS = (pa.ArrowException, OverflowError, TypeError, ValueError)


def fitted(
    name: str, values: pa.Array, feature: FeatureType, wanted: FeatureType, declared: bool, row: int
) -> pa.Array:
    """The column as `wanted`. Only a feature that the user `declared` may round its values."""
    if feature == wanted:
        return values
    if isinstance(feature, datasets.ClassLabel) and _has_names(wanted):
        values = as_classes(name, values, feature, wanted)
    with contextlib.suppress(*_MISFITS):
        if isinstance(wanted, datasets.Image) and not isinstance(feature, dict):
            return _encoded(values, wanted)
        cast = cast_array_to_feature(values, wanted)
        if declared or _loses_nothing(values, cast):
            return cast
    raise ValueError(
        f"column {name!r} is {feature} from row {row + 1} on, which does not fit {wanted}; "
        "return one type throughout, or pass features="
    )


def like(before: FeatureType, name: str, stored: Stored) -> tuple[pa.Array, FeatureType]:
    """The column with the feature that it had, if its values are still of that kind."""
    if holds_json(before):  # Julia has sent Python values
        from ..local.json.parser import to_array

        with contextlib.suppress(*_MISFITS):
            return to_array(before, stored[0]), before
    values, feature = typed(name, stored)
    if isinstance(feature, datasets.ClassLabel):  # the callback has given classes of its own
        return values, feature
    with contextlib.suppress(*_MISFITS):
        if isinstance(before, datasets.Image) and not isinstance(feature, datasets.Image):
            return _encoded(values, before), before
        if isinstance(before, datasets.Audio) and isinstance(feature, dict) and "array" in feature:
            return cast_array_to_feature(values, before), before
        if before is not None and _kind(before) == _kind(feature):
            _check_shape(values, getattr(before, "shape", ()))
            return cast_array_to_feature(values, before), before
    return values, feature


def _has_names(feature: FeatureType) -> bool:
    return isinstance(feature, datasets.ClassLabel) or "string" in getattr(feature, "dtype", "")


def _kind(feature: FeatureType) -> object:
    """A feature's depth and element type, which is all that its values show in Julia."""
    if isinstance(feature, dict):
        return {name: _kind(inner) for name, inner in feature.items()}
    if hasattr(feature, "shape"):
        return len(feature.shape), feature.dtype
    if (leaf := innermost(feature)) is not feature:
        depth, dtype = inner if isinstance(inner := _kind(feature.feature), tuple) else (0, inner)
        return depth + 1, dtype
    dtype = getattr(leaf, "dtype", "").removeprefix("large_")
    return (1, "uint8") if dtype == "binary" else (0, dtype)


def _check_shape(values: pa.Array, shape: tuple[int | None, ...]) -> None:
    """Raise unless the cells have this shape. `datasets` would write an `ArrayND` unchecked."""
    for length in shape:
        if length is not None and set(values.value_lengths().drop_null().to_pylist()) - {length}:
            raise ValueError("another shape")
        values = values.flatten()


def _encoded(values: pa.Array, feature: datasets.Image) -> pa.Array:
    """Arrays of pixels as image files. Raises for arrays that no file holds exactly."""
    cells = Source(pa.table({"x": values}), {"x": typed("x", (values, 0))[1]}).reader("x")
    files = []
    for cell in cells.cells(np.arange(len(values))):
        if cell is not None:
            pixels = np.asarray(cell)
            if pixels.ndim not in (2, 3) or pixels.dtype not in (np.uint8, np.uint16, bool):
                raise TypeError("no image")
            image = Image.fromarray(pixels)
            if feature.mode not in (None, image.mode):
                raise TypeError("another mode")
            cell = {"bytes": lossless(image, compress_level=1), "path": None}
        files.append(cell)
    return pa.array(files, feature.pa_type)


def _loses_nothing(values: pa.Array, cast: pa.Array) -> bool:
    schemas = [pa.schema({"x": column.type}) for column in (cast, values)]
    widest = pa.unify_schemas(schemas, promote_options="permissive")
    return widest.field("x").type == cast.type or cast.cast(values.type).equals(values)
