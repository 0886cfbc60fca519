"""A dataset with random access."""

import copy
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any, Self

import datasets
import pyarrow as pa

from ..arrow import opened
from ..arrow.from_arrays import maps_as_lists, to_dataset
from ..errors import require_name
from ..media.collection import Numbering
from ..pickling import Fields, Pickled
from ..pipeline.collate import Padding
from ..pipeline.options import Format, Options
from ..pipeline.source import Source
from ..pipeline.view import View
from ..pytorch import expect_data_loaders, takes_collate_fn, torch_rows
from ..streams.packing import Packing
from ..support.checks import check_int
from ..support.terminal import one_line
from ..upstream.internals import Table, format_arguments, format_kwargs
from . import labels
from .column import Column
from .dataset_verbs import DatasetVerbs
from .indexing import is_row, to_row, to_rows
from .packing import packed_dataset
from .split_base import SplitBase
from .views import open_view
from .wrapper import unwrap


class Dataset(DatasetVerbs, Pickled, kind="dataset"):
    """A `datasets.Dataset`, an Arrow table or a dict of columns, read at memory speed.

    >>> import numpy as np
    >>> ds = Dataset({"x": np.arange(6, dtype="uint8").reshape(3, 2), "y": ["a", "b", "c"]})
    >>> ds[2]
    {'x': array([4, 5], dtype=uint8), 'y': 'c'}
    >>> ds[[2, 0]]["y"]
    ['c', 'a']
    """

    _hf_type = datasets.Dataset

    def __init__(self, data: object, *args: object, **kwargs: object) -> None:
        if isinstance(data, pa.Table | Table):
            data = datasets.Dataset(maps_as_lists(data), *args, **kwargs)
        elif args or kwargs:
            raise TypeError("only an Arrow table takes further arguments; see Dataset.from_dict")
        elif isinstance(data, Dataset):
            vars(self).update(vars(copy.copy(data)))
            return
        elif isinstance(data, Mapping) and not any(map(_is_split, data.values())):
            data = to_dataset({name: unwrap(column) for name, column in data.items()})
        elif not isinstance(data, datasets.Dataset):
            hint = "; pick one of its splits" if isinstance(data, Mapping) else ""
            raise TypeError(
                "Dataset takes a datasets.Dataset, an Arrow table or a dict of columns, not "
                f"{type(data).__name__}{hint}"
            )
        self._attach(data, Source.of(data))

    def _attach(self, hf: datasets.Dataset, source: Source) -> None:
        self.hf, self._source = hf, source
        self._latest: tuple[object, Options | None, Any] = (None, None, None)
        expect_data_loaders()

    @classmethod
    def from_dict(
        cls,
        mapping: Mapping[str, object],
        features: datasets.Features | None = None,
        info: datasets.DatasetInfo | None = None,
        split: datasets.NamedSplit | None = None,
        **kwargs: object,
    ) -> Self:
        """As in `datasets`. A column may be an array or a tensor, and then keeps its dtype."""
        columns = {name: unwrap(column) for name, column in mapping.items()}
        return cls(to_dataset(columns, features=features, info=info, split=split, **kwargs))

    def __copy__(self) -> Self:
        result = object.__new__(type(self))
        result._attach(copy.deepcopy(self.hf), self._source)  # the Arrow data is shared
        result._options = self._options
        return result

    def __deepcopy__(self, memo: object) -> Self:
        return copy.copy(self)

    def _blank_args(self) -> tuple[list[str]]:
        return (list(self._source.opened),)

    @classmethod
    def _blank(cls, *args: list[str]) -> Self:
        """This runs before `datasets` opens the files, whose own error would not give the cure."""
        for path in (path for paths in args for path in paths if not os.path.exists(path)):
            raise FileNotFoundError(
                f"this process cannot see the dataset's file {one_line(path)}. A dataset is sent "
                "as the paths of its files, so keep them in place, on storage that workers share"
            )
        return super()._blank()

    def _fields(self) -> Fields:
        # It pickles as its paths, which must lead to the rows that it has.
        opened.check_unchanged(self._source.opened, may_be_replaced=False)
        numbers = {name: tuple(c.numbering) for name, c in self._source.collections.items() if c}
        return {"hf": self.hf, "options": self._options, "numberings": numbers}

    def _restore(self, fields: Fields) -> None:
        hf, self._options = fields["hf"], fields["options"]
        numberings = {name: Numbering(*each) for name, each in fields["numberings"].items()}
        self._attach(hf, Source.of(hf, numberings))

    def _inherit(self, parent: SplitBase, renamed: Mapping[str, str]) -> None:
        super()._inherit(parent, renamed)
        self._inherit_files(parent)

    def _inherit_files(self, parent: object) -> None:
        """A verb does not open its dataset's files again."""
        theirs = parent._source.opened if isinstance(parent, Dataset) else {}
        own = self._source.opened
        own.update({path: theirs[path] for path in own.keys() & theirs.keys()})

    def _own_format(self) -> Format:
        return Format(*format_arguments(self.hf))

    def _put_format(self, format: Format) -> None:
        self._check_columns(format)
        self.hf.set_format(format.type, format.columns, format.output_all_columns, **format.kwargs)

    def _check_padding(self, padding: Mapping[str, Padding]) -> None:
        super()._check_padding(padding)
        view = View(self._view().source, Format("numpy"), self._options)
        for column in padding:
            view.output(view.pipeline.own_entry(column).outputs[0])

    def _view(self) -> View:
        """How to read now."""
        hf, (kwargs, options, view) = self.hf, self._latest
        if kwargs is not format_kwargs(hf) or options is not self._options:
            if not self._source.serves(hf):
                self._source = Source.of(hf)
            view = open_view(self._source, self._format(), self._options, hf)
            self._latest = (format_kwargs(hf), self._options, view)
        return view

    def _sources(self) -> list[Source]:
        return [self._view().source]

    def _packed(self, packing: Packing) -> Self:
        return self._derive(packed_dataset(self.hf, self._view().source, packing))

    def __len__(self) -> int:
        return len(self.hf)

    def __getitem__(self, key: Any) -> Any:
        """A row for an integer, a column for a name, and a dict of columns for several rows."""
        view = self._view()
        if is_row(key):
            return self._row(view, to_row(key, view.length))
        if isinstance(key, str):
            if key not in view.names and view.format.type != "custom":
                require_name("column", key, self.hf.column_names)
            if view.format.type in ("arrow", "pandas", "polars"):  # they have columns of their own
                return self.hf[key]
            view.note_column(key)
            return Column(self, key)
        return self._handed_over(view, to_rows(key, view.length))

    @takes_collate_fn
    def __getitems__(self, keys: object, collate_fn: object = None) -> list[Any]:
        """The rows of a batch, for torch's DataLoader."""
        view = self._view()
        rows = to_rows(keys, view.length)
        torch = torch_rows() if "torch" in sys.modules else None
        direct = torch and torch.is_ours(collate_fn) and view.gives_stored_numbers
        whole = torch and direct and torch.collated(collate_fn, view.source, view.names, rows)
        if whole:
            return whole
        return self._rows_of(self._finish(view.batch(rows)), view, len(rows), collate_fn)

    def __iter__(self) -> Iterator[Any]:
        for row in range(len(self)):
            yield self[row]

    def iter(self, batch_size: int, drop_last_batch: bool = False) -> Iterator[Any]:
        """Batches in row order."""
        check_int("batch_size", batch_size, 1)
        stop = len(self) - (len(self) % batch_size if drop_last_batch else 0)
        return (self[start : start + batch_size] for start in range(0, stop, batch_size))

    def class_counts(self, column: str) -> dict[str | None, int]:
        """How often each class occurs, in id order. None counts the unlabelled, if any."""
        return labels.counts(self._view().source, column, self.class_names(column))


def _is_split(value: object) -> bool:
    return isinstance(value, SplitBase | datasets.Dataset | datasets.IterableDataset)
