"""A dataset with random access."""

import copy
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import datasets

from . import labels
from .batches import observation
from .column import Column
from .columns_in import to_dataset
from .errors import require_name
from .indexing import is_row, to_row, to_rows
from .options import Format, Options
from .readers.padded import Padding
from .single import Single
from .source import Source
from .view import ForeignView, View
from .wrapper import unwrap


class Dataset(Single):
    """A `datasets.Dataset`, or a dict of columns, read at memory speed.

    >>> import numpy as np
    >>> ds = Dataset({"x": np.arange(6, dtype="uint8").reshape(3, 2), "y": ["a", "b", "c"]})
    >>> ds[2]
    {'x': array([4, 5], dtype=uint8), 'y': 'c'}
    >>> ds[[2, 0]]["y"]
    ['c', 'a']
    """

    _hf_type = datasets.Dataset

    def __init__(self, data: "datasets.Dataset | Dataset | Mapping[str, Any]") -> None:
        if isinstance(data, Dataset):
            self._options, data = data._options, copy.deepcopy(data.hf)
        elif isinstance(data, Mapping) and not any(map(_is_split, data.values())):
            data = to_dataset({name: unwrap(column) for name, column in data.items()})
        elif not isinstance(data, datasets.Dataset):
            hint = "; pick one of its splits" if isinstance(data, Mapping) else ""
            raise TypeError(
                "Dataset takes a datasets.Dataset or a dict of columns, not "
                f"{type(data).__name__}{hint}"
            )
        self._attach(data, Source.of(data))

    def _attach(self, hf: datasets.Dataset, source: Source) -> None:
        self.hf, self._source = hf, source
        self._latest: tuple[object, Options | None, Any] = (None, None, None)

    @classmethod
    def from_dict(
        cls, mapping: Mapping[str, Any], features: Any = None, info: Any = None, split: Any = None
    ) -> Self:
        columns = {name: unwrap(column) for name, column in mapping.items()}
        return cls(to_dataset(columns, features=features, info=info, split=split))

    def __copy__(self) -> Self:
        result = object.__new__(type(self))
        result._attach(copy.deepcopy(self.hf), self._source)  # the Arrow data is shared
        result._options = self._options
        return result

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return copy.copy(self)

    def __getstate__(self) -> dict[str, Any]:
        shelves = {name: shelf.path for name, shelf in self._source.shelves.items() if shelf}
        files = _file_versions(self.hf)
        return {"hf": self.hf, "options": self._options, "shelves": shelves, "files": files}

    def __setstate__(self, state: dict[str, Any]) -> None:
        hf, self._options = state["hf"], state["options"]
        unchanged = state["files"] == _file_versions(hf)
        shelves: dict[str, Path] = state["shelves"] if unchanged else {}
        self._attach(hf, Source.of(hf, shelves))

    def _own_format(self) -> Format:
        hf = self.hf
        return Format(
            hf._format_type, hf._format_columns, hf._output_all_columns, hf._format_kwargs
        )

    def _put_format(self, format: Format) -> None:
        for name in format.columns or ():
            require_name("column", name, self.hf.column_names)
        self.hf.set_format(format.type, format.columns, format.output_all_columns, **format.kwargs)

    def _check_padding(self, padding: Mapping[str, Padding]) -> None:
        super()._check_padding(padding)
        view = View(self._view().source, Format("numpy"), self._options)
        for column in padding:
            view.output(column)

    def _view(self) -> View:
        """How to read now. Any change of format gives the wrapped object a new dict of kwargs."""
        hf, (kwargs, options, view) = self.hf, self._latest
        if kwargs is not hf._format_kwargs or options is not self._options:
            if not self._source.serves(hf):
                self._source = Source.of(hf)
            format = self._format()
            parts = self._source, format, self._options
            view = View(*parts) if format.native else ForeignView(hf, *parts)
            self._latest = (hf._format_kwargs, self._options, view)
        return view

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
            return Column(self, key)
        return self._finish(view.batch(to_rows(key, view.length)))

    def __getitems__(self, keys: Any) -> list[Any]:
        """The rows of a batch, for torch's DataLoader. Its default collation does not restack."""
        view = self._view()
        rows = to_rows(keys, view.length)
        batch = self._finish(view.batch(rows))
        if "torch" in sys.modules and view.format.native and not self._options.julia:
            from .torch_rows import rows_of

            return rows_of(batch, len(rows))
        return [observation(batch, index, len(rows)) for index in range(len(rows))]

    def __iter__(self) -> Iterator[Any]:
        for row in range(len(self)):
            yield self[row]

    def iter(self, batch_size: int, drop_last_batch: bool = False) -> Iterator[Any]:
        """Batches in row order."""
        if batch_size < 1:
            raise ValueError(f"batch_size={batch_size} must be at least 1")
        stop = len(self) - (len(self) % batch_size if drop_last_batch else 0)
        return (self[start : start + batch_size] for start in range(0, stop, batch_size))

    def class_counts(self, column: str) -> dict[str | None, int]:
        """How often each class occurs, in id order. None counts the unlabelled, if any."""
        return labels.counts(self._view().source, column, self.class_names(column))


def _is_split(value: Any) -> bool:
    return isinstance(value, Single | datasets.Dataset | datasets.IterableDataset)


def _file_versions(hf: datasets.Dataset) -> list[tuple[int, int]]:
    """A mapped dataset pickles as its paths, and the files there can be replaced."""
    paths = [file["filename"] for file in hf.cache_files]
    return [(s.st_size, s.st_mtime_ns) for s in map(os.stat, filter(os.path.exists, paths))]
