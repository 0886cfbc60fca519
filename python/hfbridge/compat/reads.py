"""Reading a dataset's columns with our readers where they have a form, and the rest as usual."""

import contextlib
import copy
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import datasets
import numpy as np

from ..errors import CellError, Declined, RowError
from ..pipeline.gather import Gather, Output
from ..pipeline.options import Format
from ..pipeline.source import Source
from ..pytorch import torch_rows
from ..support.arrays import Ints, rows_within
from ..upstream import internals
from ..upstream.features import holds_images, is_image
from .forms import FEW, ColumnForm, PictureForms, PlainForms, TensorForms, forms_of

_BLOCK = 64  # rows that an iteration reads at a time
# Whatever is wrong with a cell, the error to raise is that of `datasets`.
_LEFT_TO_DATASETS = (Declined, CellError, RowError)
_Columns = dict[str, ColumnForm]


def read_by_datasets(hf: datasets.Dataset, key: object) -> Any:
    is_ours = isinstance(hf, internals.KeepsColumns)
    return super(internals.KeepsColumns, hf).__getitem__(key) if is_ours else hf[key]


class Reads:
    """The reads of one dataset, valid until its rows, features, format or patches change.

    Each method takes the dataset, as holding it here would make a cycle that keeps files open.
    """

    def __init__(
        self, hf: datasets.Dataset, source: Source | None = None, forms: TensorForms | None = None
    ) -> None:
        self._settings, self._length = internals.read_settings(hf), len(hf)
        self._format = format = Format(*internals.format_arguments(hf))
        self._methods = internals.ReadMethods(hf)
        mixed = format.columns is not None and format.output_all_columns
        own = forms or forms_of(format.type, format.kwargs or {})
        self._forms = own = None if mixed or self._methods.are_patched else own
        # Users may edit the features in place, and those of images decide what is read.
        self._features = {
            name: copy.copy(feature) if isinstance(feature, datasets.Image) else feature
            for name, feature in hf.info.features.items()
        }
        shown = set(self._features if format.columns is None else format.columns)
        self._names = [name for name in hf.column_names if name in shown]
        self._plain = isinstance(own, PlainForms)
        ours = [name for name in self._names if own and own.may_read(self._features[name])]
        # Without a format, it pays only to take all columns: finding the rows is most of the work.
        self._has_pictures = isinstance(own, PictureForms) and any(
            is_image(self._features[name]) for name in ours
        )
        self._plain &= not self._has_pictures
        self._least_columns = max(len(self._names) if self._plain else 1, 1)
        self.ours = ours if len(ours) >= self._least_columns else []
        self._source = source
        self._by_count: dict[int, tuple[_Columns, Gather]] = {}

    def serves(self, hf: datasets.Dataset) -> bool:
        same = internals.has_read_settings(hf, self._settings, self._features)
        return same and self._methods.are_current()

    def source(self, hf: datasets.Dataset) -> Source:
        if self._source is None:
            self._source = Source.of(hf)
        return self._source

    def hold_image_store(self, hf: datasets.Dataset) -> None:
        """Open the store before workers start, so that the images they decode outlive them."""
        if any(holds_images(self._features[name]) for name in self.ours):
            self.source(hf)

    def _worthwhile(self, hf: datasets.Dataset, count: int) -> tuple[_Columns, Gather]:
        """The columns that we read quicker than `datasets` for this many rows, and their gather."""
        if (count := min(count, FEW)) not in self._by_count:
            every = self._build(hf) if count == FEW else self._worthwhile(hf, FEW)[0]
            columns = {name: form for name, form in every.items() if form.least_rows <= count}
            columns = columns if len(columns) >= self._least_columns else {}
            outputs = {name: Output(name, form.reader, None) for name, form in columns.items()}
            self._by_count[count] = columns, Gather(outputs, None)
        return self._by_count[count]

    def _build(self, hf: datasets.Dataset) -> _Columns:
        columns = {}
        for name in self.ours:
            with contextlib.suppress(*_LEFT_TO_DATASETS):
                if self._forms and (form := self._forms.form(self.source(hf), name)):
                    columns[name] = form
        return columns

    def _row(self, hf: datasets.Dataset, row: int) -> dict[str, object]:
        try:
            position, columns = self.source(hf).position(row), self._worthwhile(hf, 1)[0]
            return {name: form.cell(form.reader.cell(position)) for name, form in columns.items()}
        except _LEFT_TO_DATASETS:
            return {}

    def _batch(self, hf: datasets.Dataset, rows: Ints, as_cells: bool = False) -> dict[str, Any]:
        """The columns that we can give. `as_cells` lists what each row gives when read alone."""
        (columns, gather), batch = self._worthwhile(hf, len(rows)), {}
        try:
            gathered = gather(self.source(hf).positions(rows)) if columns else {}
        except _LEFT_TO_DATASETS:
            return {}
        for name, values in gathered.items():
            try:
                form = columns[name]
                batch[name] = list(map(form.cell, values)) if as_cells else form.batch(values)
            except Declined:
                pass
        return batch

    def _is_plain_slice(self, hf: datasets.Dataset, key: object) -> bool:
        """Arrow turns neighbouring rows into Python values as fast as we do, or faster."""
        neighbours = self._plain and isinstance(key, slice | range) and key.step in (None, 1)
        return neighbours and internals.indices(hf) is None

    def read(self, hf: datasets.Dataset, key: object) -> Any:
        """`hf[key]`, for any key but a column's name."""
        if not self.ours or self._is_plain_slice(hf, key):
            return read_by_datasets(hf, key)
        if is_row := type(key) is int or isinstance(key, np.integer):
            inside = -self._length <= key < self._length
            found = self._row(hf, int(key) % self._length) if inside else {}
        else:
            found = (
                {} if (rows := rows_within(key, self._length)) is None else self._batch(hf, rows)
            )
        if not found:
            return read_by_datasets(hf, key)
        others = [name for name in self._names if name not in found]
        if self._format.type == "custom":
            ours = {name: [cell] for name, cell in found.items()} if is_row else found
            return internals.read_columns(hf, key, others, partial(self._transformed, ours))
        return self._in_order(found | internals.read_columns(hf, key, others)) if others else found

    def _in_order(self, columns: dict[str, Any]) -> dict[str, Any]:
        return {name: columns[name] for name in self._names}

    def _transformed(self, ours: dict[str, Any], others: dict[str, Any]) -> object:
        return self._format.kwargs["transform"](self._in_order(ours | others))

    def collated(
        self, hf: datasets.Dataset, keys: object, collate_fn: object
    ) -> list[object] | None:
        """For a collator of ours, its whole batch, if it can read that by itself."""
        rows, format = rows_within(keys, self._length), self._format
        if rows is None or not self._forms or format.kwargs or format.type == "jax":
            return None
        return torch_rows().collated(collate_fn, self.source(hf), self._names, rows)

    def for_default_collate(self, hf: datasets.Dataset, keys: object) -> list[Any] | None:
        """The batch as it is, if collating its rows would only give it again. Or else its rows."""
        if not self.ours or self._format.type not in ("torch", "numpy"):
            return None
        batch, torch = self.read(hf, keys), torch_rows()
        return [torch.ReadyBatch(batch)] if torch.stacks_as_it_is(batch) else _split(batch)

    def can_iterate(self, hf: datasets.Dataset, size: int | None) -> bool:
        """Only if we read every column: `datasets` may index one otherwise than it iterates."""
        if not self.ours or (size and self._is_plain_slice(hf, range(size))):
            return False
        if self._has_pictures:  # Python's values are the same either way
            return True
        # Before 5.0, the types beside a null depend on where `iter` cuts the chunks.
        if size and not self._plain and any(column.null_count for column in hf.data.columns):
            return False
        return len(self._worthwhile(hf, size or _BLOCK)[0]) == len(self._names)

    def iterate(self, hf: datasets.Dataset, size: int | None, rows: range) -> Iterator[object]:
        """Batches of `size`, or rows if that is None. The loop's body may change the dataset."""
        began, step = internals.format_arguments(hf), size or _BLOCK

        def by_datasets(rows: range) -> Iterator[object]:
            excerpt = internals.Excerpt(hf, rows, began)
            return excerpt.iter(size) if size else iter(excerpt)

        for first in rows[::step]:
            block = range(first, min(first + step, rows.stop))
            items: Iterable[object]
            if self._has_pictures:
                items = (self.read(hf, key) for key in ([block] if size else block))
            else:
                numbers = np.arange(first, block.stop)
                found = self._batch(hf, numbers, as_cells=not size and not self._plain)
                items = [found] if size else _split(found)
                items = items if len(found) == len(self._names) else by_datasets(block)
            for count, item in enumerate(items, 1):
                yield item
                if not self.serves(hf):
                    rest = range(first + count * (size or 1), rows.stop)
                    yield from by_datasets(rest) if rest else ()
                    return


def _split(batch: dict[str, Sequence[object]]) -> list[dict[str, object]]:
    return [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]
