"""`map` and `filter` with a Julia callback.

`datasets` cannot hash such a callback, and cannot fork its runtime. So the verb runs in this
process, under a fingerprint of its own, on Arrow batches; the callback reads the rows by itself.
"""

import contextlib
import os
import secrets
from collections.abc import Callable, Mapping
from typing import Any, Self

import datasets
import numpy as np
import pyarrow as pa
from datasets.fingerprint import Hasher
from datasets.table import cast_array_to_feature
from PIL import Image

from . import one_thread, scratch
from .dataset import Dataset
from .errors import require_name
from .julia_columns import Stored, leaf_of, typed
from .options import Format, Options
from .readers.survey import History
from .single import Single
from .source import Source
from .stream_tables import lossless
from .view import View

# Gets a view, the first row in it, that row's index in the dataset, and the number of rows.
Step = Callable[[View, int, int, int], Any]

_STREAM_ROWS = 32  # read ahead of a lazy callback that takes one row
_MISFITS = (pa.ArrowException, OverflowError, TypeError, ValueError)


def map_with(single: Single, step: Step, batched: bool, columns: Any, **kwargs: Any) -> Any:
    removed = kwargs.pop("remove_columns", None) or []
    removed = [removed] if isinstance(removed, str) else removed
    for name in removed if single.hf.column_names is not None else ():
        require_name("column", name, single.hf.column_names)
    update = _Update(_Reading(single, step, columns), removed, kwargs.get("features"))
    kwargs = _settings(single, batched, kwargs)
    if not isinstance(single, Dataset):
        return _derive(single, _arrow(single).map(update, **kwargs))
    if not len(single):
        return single.remove_columns(removed)
    unkeyed = not _keyed(single, kwargs)
    if unkeyed and single.hf.cache_files and not kwargs.get("keep_in_memory"):
        # No later run could find this file, so it goes where it is removed at exit.
        name = f"map-{kwargs['new_fingerprint']}.arrow"
        kwargs["cache_file_name"] = os.path.join(scratch.folder(), name)
    return _derive(single, _relabel(_arrow(single).map(update, **kwargs), update.features))


def filter_with(single: Single, step: Step, batched: bool, columns: Any, **kwargs: Any) -> Any:
    keep, kwargs = _Reading(single, step, columns), _settings(single, batched, kwargs)
    if not isinstance(single, Dataset):
        return _derive(single, _arrow(single).filter(_Mask(keep), **kwargs))
    unkeyed = not _keyed(single, kwargs)
    if unkeyed:
        kwargs["keep_in_memory"] = True
    result = _arrow(single).filter(_Mask(keep), **kwargs)
    if unkeyed and result._indices is not None:
        # By content, so that a later `shuffle` or `sort` finds its own cache files again.
        kept = result._indices.column(0).to_numpy().tobytes()
        result._fingerprint = Hasher.hash((single.hf._fingerprint, kept))
    return _derive(single, result)


def _settings(single: Single, batched: bool, kwargs: dict[str, Any]) -> dict[str, Any]:
    kwargs = {name: value for name, value in kwargs.items() if name != "num_proc"}
    if not batched:
        kwargs.pop("drop_last_batch", None)
        kwargs["batch_size"] = 1000 if isinstance(single, Dataset) else _STREAM_ROWS
    return kwargs | {"batched": True, "with_indices": True}


def _keyed(dataset: Dataset, kwargs: dict[str, Any]) -> bool:
    """Give the result a fingerprint, and tell whether the user has asked for a cache."""
    key = kwargs.get("new_fingerprint")
    # Splits share a cache folder, so one key must not name one file for all of them.
    own = secrets.token_hex(8) if key is None else Hasher.hash((dataset.hf._fingerprint, key))
    kwargs["new_fingerprint"] = own
    return key is not None or kwargs.get("cache_file_name") is not None


def _arrow(single: Single) -> Any:
    return single.hf.with_format("arrow")


def _derive(parent: Single, hf: Any) -> Any:
    result, format = parent._derive(hf.with_format(None)), parent._own_format()
    if format.columns is not None and result.hf.column_names is not None:  # new ones show too
        hidden = set(parent.hf.column_names or ()) - set(format.columns)
        shown = [name for name in result.hf.column_names if name not in hidden]
        result.set_format(format.type, shown, format.output_all_columns, **format.kwargs)
    return result


def _relabel(hf: datasets.Dataset, features: Mapping[str, Any] | None) -> datasets.Dataset:
    """`datasets` infers the features of a returned table from its Arrow types alone."""
    if features is None or hf.features == features:
        return hf
    info = hf.info.copy()
    info.features = datasets.Features(features)
    return datasets.Dataset(hf.data, info, hf.split, fingerprint=hf._fingerprint)


class _Reading:
    """Calls the step with a view of the stored values of an Arrow batch."""

    def __init__(self, single: Single, step: Step, columns: list[str] | None) -> None:
        self.step, self.format = step, Format("numpy", columns)
        self.known, self.history = single.hf.features, History()
        for name in columns or () if self.known is not None else ():
            require_name("column", name, self.known)
        whole = isinstance(single, Dataset)
        self.view = View(single._view().source, self.format, Options()) if whole else None
        if not whole:
            one_thread.while_alive(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # streams copy their steps, and a Julia closure's state must stay one

    def features(self, table: pa.Table) -> datasets.Features:
        return self.known or datasets.Features.from_arrow_schema(table.schema)

    def __call__(self, table: pa.Table, indices: list[int]) -> Any:
        if self.view is not None:
            return self.step(self.view, indices[0], indices[0], len(table))
        source = Source(table, self.features(table), history=self.history, first_row=indices[0])
        return self.step(View(source, self.format, Options()), 0, indices[0], len(table))


class _Mask:
    def __init__(self, read: _Reading) -> None:
        self.read = read

    def __call__(self, table: pa.Table, indices: list[int]) -> pa.Array:
        return pa.array(self.read(table, indices).tolist(), pa.bool_())


class _Update:
    """Merges the returned columns into a batch. The first batch fixes the features."""

    def __init__(self, read: _Reading, removed: list[str], features: Any) -> None:
        self.read, self.removed, self.features = read, removed, features
        self._declared = features is not None

    def __call__(self, table: pa.Table, indices: list[int]) -> pa.Table:
        before, returned = self.read.features(table), self.read(table, indices)
        names = [name for name in table.column_names if name not in self.removed]
        columns = {}
        for name in dict.fromkeys([*names, *returned]):
            stored = returned.get(name)
            columns[name] = (
                (table.column(name), before[name])
                if stored is None
                else _like(before.get(name), name, stored)
            )
        if len({len(values) for values, _ in columns.values()}) > 1:
            lengths = {name: len(values) for name, (values, _) in columns.items()}
            raise ValueError(f"map's columns differ in length: {lengths}; see remove_columns")
        if self.features is None:
            self.features = datasets.Features({name: f for name, (_, f) in columns.items()})
        if columns.keys() != self.features.keys():
            raise ValueError(
                f"map gave the columns {list(columns)} from row {indices[0] + 1} on, where "
                f"{list(self.features)} were expected"
            )
        arrays = [self._fit(name, *columns[name], indices[0]) for name in self.features]
        return pa.Table.from_arrays(arrays, schema=self.features.arrow_schema)

    def _fit(self, name: str, values: Any, feature: Any, row: int) -> Any:
        wanted = self.features[name]
        if feature == wanted:
            return values
        with contextlib.suppress(*_MISFITS):
            if isinstance(wanted, datasets.Image) and not isinstance(feature, dict):
                return _encoded(values, wanted)
            fitted = cast_array_to_feature(values, wanted)
            if self._declared or _loses_nothing(values, fitted):
                return fitted
        raise ValueError(
            f"column {name!r} is {feature} from row {row + 1} on, which does not fit {wanted}; "
            "return one type throughout, or pass features="
        )


def _like(before: Any, name: str, stored: Stored) -> tuple[Any, Any]:
    """The column with the feature that it had, if its values are still of that kind."""
    values, feature = typed(name, stored)
    with contextlib.suppress(*_MISFITS):
        if isinstance(before, datasets.Image) and not isinstance(feature, datasets.Image):
            return _encoded(values, before), before
        if before is not None and _kind(before) == _kind(feature):
            _check_shape(values, getattr(before, "shape", ()))
            return cast_array_to_feature(values, before), before
    return values, feature


def _kind(feature: Any) -> Any:
    """What Julia can tell of a feature from its values."""
    if isinstance(feature, dict):
        return {name: _kind(inner) for name, inner in feature.items()}
    if hasattr(feature, "shape"):
        return len(feature.shape), feature.dtype
    if (leaf := leaf_of(feature)) is not feature:
        depth, dtype = inner if isinstance(inner := _kind(feature.feature), tuple) else (0, inner)
        return depth + 1, dtype
    dtype = getattr(leaf, "dtype", "").removeprefix("large_")
    return (1, "uint8") if dtype == "binary" else (0, dtype)


def _check_shape(values: pa.Array, shape: tuple[int | None, ...]) -> None:
    """`datasets` writes an `ArrayND` unchecked."""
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


def _loses_nothing(values: Any, fitted: Any) -> bool:
    schemas = [pa.schema({"x": column.type}) for column in (fitted, values)]
    widest = pa.unify_schemas(schemas, promote_options="permissive")
    return widest.field("x").type == fitted.type or fitted.cast(values.type).equals(values)
