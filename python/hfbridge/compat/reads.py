"""Reading a dataset of `datasets` through a `Plan`, and through `datasets` for what that leaves."""

import copy
from array import array
from collections.abc import Iterator
from typing import Any

import datasets
import numpy as np

from ..pipeline.options import Format
from ..pipeline.source import Source
from ..pytorch import torch_rows
from ..support.arrays import Ints
from ..upstream import internals
from ..upstream.features import holds_images
from .forms import PlainForms, forms_of
from .plan import Plan

_BLOCK = 64  # rows that an iteration reads at a time
read_by_datasets = datasets.Dataset.__getitem__


class Reads:
    """For one dataset, while its rows, features and format stay. It must not keep that alive."""

    def __init__(
        self, hf: datasets.Dataset, source: Source | None = None, forms: Any = None
    ) -> None:
        self._settings, self._length = internals.read_settings(hf), len(hf)
        self._format = format = Format(*internals.format_arguments(hf))
        mixed = format.columns is not None and format.output_all_columns
        self._forms = forms = None if mixed else forms or forms_of(format.type, format.kwargs or {})
        # Users may edit the features in place, and those of images decide what is read.
        self._features = {
            name: copy.copy(feature) if isinstance(feature, datasets.Image) else feature
            for name, feature in hf.info.features.items()
        }
        shown = set(self._features if format.columns is None else format.columns)
        self._names = [name for name in hf.column_names if name in shown]
        self._plain = isinstance(forms, PlainForms)
        ours = [name for name in self._names if forms and forms.may_read(self._features[name])]
        # Most of a plain read is finding its rows, which `datasets` would still do for the rest.
        self._least_columns = max(len(self._names) if self._plain else 1, 1)
        self.ours = ours if len(ours) >= self._least_columns else []
        self._source = source
        self._plan: Plan | None = None

    def serves(self, hf: datasets.Dataset) -> bool:
        return internals.has_read_settings(hf, self._settings, self._features)

    def source(self, hf: datasets.Dataset) -> Source:
        if self._source is None:
            self._source = Source.of(hf)
        return self._source

    def hold_image_store(self, hf: datasets.Dataset) -> None:
        """Before workers start: what they decode is kept only while some process holds it."""
        if any(holds_images(self._features[name]) for name in self.ours):
            self.source(hf)

    def _planned(self, hf: datasets.Dataset) -> Plan:
        if self._plan is None:
            assert self._forms is not None
            self._plan = Plan(self.source(hf), self._forms, self.ours)
        return self._plan

    def _is_plain_slice(self, hf: datasets.Dataset, key: Any) -> bool:
        """Arrow turns neighbouring rows into Python values as fast as we do, or faster."""
        neighbours = self._plain and type(key) in (slice, range) and key.step in (None, 1)
        return neighbours and internals.indices(hf) is None

    def read(self, hf: datasets.Dataset, key: Any) -> Any:
        """`hf[key]`, for any key but a column's name."""
        if not self.ours or self._is_plain_slice(hf, key):
            return read_by_datasets(hf, key)
        plan, least, found = self._planned(hf), self._least_columns, {}
        if type(key) is int or isinstance(key, np.integer):
            if plan.columns(1) >= least and -self._length <= key < self._length:
                found = plan.row(int(key) % self._length)
        elif (rows := _rows_of(key, self._length)) is not None and plan.columns(len(rows)) >= least:
            found = plan.batch(rows)
        if not found:
            return read_by_datasets(hf, key)
        if len(found) == len(self._names):
            return found
        found |= internals.read_columns(hf, key, [n for n in self._names if n not in found])
        return {name: found[name] for name in self._names}

    def collated(self, hf: datasets.Dataset, keys: Any, collate_fn: Any) -> list[Any] | None:
        """For a collator of ours, its whole batch, if it can read that by itself."""
        rows, format = _rows_of(keys, self._length), self._format
        if rows is None or not self._forms or format.kwargs or format.type == "jax":
            return None
        return torch_rows().collated(collate_fn, self.source(hf), self._names, rows)

    def for_default_collate(self, hf: datasets.Dataset, keys: Any) -> list[Any] | None:
        """The batch whole, where taking it apart and collating it would give it again."""
        if not self.ours or self._format.type not in ("torch", "numpy"):
            return None
        batch, torch = self.read(hf, keys), torch_rows()
        return [torch.Whole(batch)] if torch.stacks_as_it_is(batch) else _split(batch)

    def can_iterate(self, hf: datasets.Dataset, size: int | None) -> bool:
        """It is all columns or none, as `datasets` may form one in another way when indexed."""
        if not self.ours or (size and self._is_plain_slice(hf, range(size))):
            return False
        # Before 5.0, the types beside a null depend on where `iter` cuts the chunks.
        if size and not self._plain and any(column.null_count for column in hf.data.columns):
            return False
        return self._planned(hf).columns(size or _BLOCK) == len(self._names)

    def iterate(
        self, hf: datasets.Dataset, size: int | None, start: int, stop: int
    ) -> Iterator[Any]:
        """Batches of `size`, or rows if that is None."""
        plan, step = self._planned(hf), size or _BLOCK
        for first in range(start, stop, step):
            rows = np.arange(first, min(first + step, stop))
            found = plan.batch(rows) if size else plan.cells(rows)
            if len(found) == len(self._names):
                yield from [found] if size else _split(found)
            else:
                part = internals.part(hf, first, first + len(rows))
                yield from part.iter(size) if size else part


def _split(batch: dict[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]


def _rows_of(key: Any, length: int) -> Ints | None:
    """None for a key that names no row, or that `datasets` may refuse or take in another way."""
    if type(key) is slice:
        key = range(*key.indices(length))
    if type(key) is range:
        inside = len(key) and min(key[0], key[-1]) >= 0 and max(key[0], key[-1]) < length
        return np.arange(key.start, key.stop, key.step) if inside else None
    if type(key) is list and key and (type(key[0]) is int or isinstance(key[0], np.integer)):
        try:
            rows = np.frombuffer(array("Q", key), np.uint64)
        except (OverflowError, TypeError):
            return None
    elif type(key) is np.ndarray and key.ndim == 1 and key.size and key.dtype.kind in "iu":
        rows = key.astype(np.uint64)  # a negative one becomes huge
    else:
        return None
    return rows.view(np.int64) if rows[rows.argmax()] < length else None
