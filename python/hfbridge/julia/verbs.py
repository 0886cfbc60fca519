"""`map` and `filter` with a Julia callback.

`datasets` cannot hash such a callback, and cannot fork its runtime. So the verb runs in this
process, under a fingerprint of its own, on Arrow batches; the callback reads the rows by itself.
"""

import os
import secrets
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeAlias

import datasets
import pyarrow as pa

from ..arrow.scan import History
from ..arrow.tables import copy_rows
from ..errors import require_name
from ..pickling import Fields, Pickled
from ..pipeline.options import Format, Options
from ..pipeline.source import Source
from ..pipeline.view import View
from ..system import scratch
from ..upstream.corrections import corrected
from ..upstream.internals import FeatureType, Hasher, fingerprint, indices, set_fingerprint
from . import one_thread
from .features import fitted, like

# Julia's side of a verb. It gets a view, the first row to read in it, that row's index in the
# dataset, and the number of rows.
Callback = Callable[[View, int, int, int], Any]
_Split: TypeAlias = datasets.Dataset | datasets.IterableDataset

_STREAM_ROWS = 32  # read ahead of a lazy callback that takes one row


def map_with(hf: _Split, call: "Call", **kwargs: Any) -> _Split:
    removed = kwargs.pop("remove_columns", None) or []
    removed = [removed] if isinstance(removed, str) else removed
    for name in removed if hf.column_names is not None else ():
        require_name("column", name, hf.column_names)
    update = _Update(call, removed, kwargs.get("features"))
    kwargs = _settings(call, kwargs)
    if call.view is None:
        return hf.with_format("arrow").map(update, **kwargs)
    if not len(hf):
        return hf.remove_columns(removed)
    if not _keyed(hf, kwargs) and hf.cache_files and not kwargs.get("keep_in_memory"):
        # No later run could find this file, so it goes where it is removed at exit.
        name = f"map-{kwargs['new_fingerprint']}.arrow"
        kwargs["cache_file_name"] = os.path.join(scratch.folder(), name)
    return _relabel(hf.with_format("arrow").map(update, **kwargs), update.features)


def filter_with(hf: _Split, call: "Call", **kwargs: Any) -> _Split:
    kwargs = _settings(call, kwargs)
    if call.view is None:
        # As a `map`, since the streams of `datasets` 4 cannot filter Arrow batches.
        return hf.with_format("arrow").map(_Kept(call), features=hf.features, **kwargs)
    if unkeyed := not _keyed(hf, kwargs):
        kwargs["keep_in_memory"] = True
    result = hf.with_format("arrow").filter(lambda *batch: call(*batch).tolist(), **kwargs)
    if unkeyed and indices(result) is not None:
        # By content, so that a later `shuffle` or `sort` finds its own cache files again.
        kept = indices(result).column(0).to_numpy().tobytes()
        set_fingerprint(result, Hasher.hash((fingerprint(hf), kept)))
    return result


def _settings(call: "Call", kwargs: dict[str, Any]) -> dict[str, Any]:
    kwargs.pop("num_proc", None)
    if not call.batched:
        kwargs.pop("drop_last_batch", None)
        kwargs["batch_size"] = _STREAM_ROWS if call.view is None else 1000
    return kwargs | {"batched": True, "with_indices": True}


def _keyed(hf: datasets.Dataset, kwargs: dict[str, object]) -> bool:
    """Give the result a fingerprint, and tell whether the user has asked for a cache."""
    key = kwargs.get("new_fingerprint")
    # Splits share a cache folder, so one key must not name one file for all of them.
    own = secrets.token_hex(8) if key is None else Hasher.hash((fingerprint(hf), key))
    kwargs["new_fingerprint"] = own
    return key is not None or kwargs.get("cache_file_name") is not None


def _relabel(hf: datasets.Dataset, features: Mapping[str, FeatureType] | None) -> datasets.Dataset:
    """Give the result these features. `datasets` has inferred its own from Arrow types alone."""
    if features is None or hf.features == features:
        return hf
    info = hf.info.copy()
    info.features = datasets.Features(features)
    return datasets.Dataset(hf.data, info, hf.split, fingerprint=fingerprint(hf))


class Call(Pickled, kind="julia call"):
    """Runs a callback on an Arrow batch, which it reads through a view.

    For a dataset that is one view of the whole `source`. A stream has none, so each batch gets one.
    """

    def __init__(
        self,
        known: datasets.Features | None,
        source: Source | None,
        callback: Callback,
        batched: bool,
        indexed: bool,
        columns: list[str] | None,
    ) -> None:
        self.callback, self.columns, self.known = callback, columns, known
        self.batched, self.indexed, self.row_wise = batched, indexed, not (batched or indexed)
        self.facts: dict[tuple[str, ...], object] = {}  # what a stream's batches have shown so far
        for name in columns or () if known is not None else ():
            require_name("column", name, self.known or ())
        self.view = None if source is None else self._view_of(source)
        if source is None:
            one_thread.while_alive(self)

    def _view_of(self, source: Source) -> View:
        return View(source, Format("numpy", self.columns), Options())

    def _restore(self, fields: Fields) -> None:
        super()._restore(fields)
        one_thread.while_alive(self)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # streams copy their stages, and a Julia closure's state must stay one

    def features(self, table: pa.Table) -> datasets.Features:
        return self.known or datasets.Features.from_arrow_schema(table.schema)

    def __call__(self, table: pa.Table, rows: list[int]) -> Any:
        if self.view is not None:
            return self.callback(self.view, rows[0], rows[0], len(table))
        history = History(facts=self.facts)
        source = Source(table, self.features(table), history=history, first_row=rows[0])
        return self.callback(self._view_of(source), 0, rows[0], len(table))


class _Kept(Pickled, kind="julia filter"):
    filters = True

    def __init__(self, read: Call) -> None:
        self.read, self.row_wise = read, read.row_wise

    def __call__(self, table: pa.Table, rows: list[int]) -> pa.Table:
        kept = self.read(table, rows).nonzero()[0]
        return copy_rows(table, kept) if len(kept) else table.slice(0, 0)


class _Update(Pickled, kind="julia map"):
    """Merges the returned columns into a batch. The first batch fixes the features."""

    def __init__(self, read: Call, removed: list[str], features: datasets.Features | None) -> None:
        self.read, self.removed, self.features = read, removed, features
        self._declared, self.row_wise = features is not None, read.row_wise

    @corrected
    def __call__(self, table: pa.Table, rows: list[int]) -> pa.Table:
        before, returned = self.read.features(table), self.read(table, rows)
        names = [name for name in table.column_names if name not in self.removed]
        columns = {}
        for name in dict.fromkeys([*names, *returned]):
            if (stored := returned.get(name)) is None:
                columns[name] = table.column(name), before[name]
            else:
                columns[name] = like(before.get(name), name, stored)
        if len({len(values) for values, _ in columns.values()}) > 1:
            lengths = {name: len(values) for name, (values, _) in columns.items()}
            raise ValueError(f"map's columns differ in length: {lengths}; see remove_columns")
        if self.features is None:
            self.features = datasets.Features({name: f for name, (_, f) in columns.items()})
        if columns.keys() != self.features.keys():
            raise ValueError(
                f"map gave the columns {list(columns)} from row {rows[0] + 1} on, where "
                f"{list(self.features)} were expected"
            )
        arrays = [
            fitted(name, *columns[name], wanted, self._declared, rows[0])
            for name, wanted in self.features.items()
        ]
        return pa.Table.from_arrays(arrays, schema=self.features.arrow_schema)
