"""A dataset that is read in order, as it arrives."""

import copy
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, Self

import datasets
import numpy as np
import pyarrow as pa

from ..pickling import Fields, Pickled
from ..pipeline.options import Format
from ..pipeline.source import Source
from ..pipeline.view import View
from ..pytorch.runtime import worker_share
from ..streams.blocks import BLOCK_ROWS, regroup
from ..streams.forms import Forms
from ..streams.packing import Packing
from ..streams.resume import StreamPass, check_state
from ..streams.tables import StreamTables
from ..support.arrays import Ints, round_up
from ..support.checks import check_int
from ..upstream import internals
from . import labels
from .column import descend
from .packing import packed_stream
from .split_base import SplitBase
from .stream_verbs import StreamVerbs
from .views import open_view


class IterableDataset(StreamVerbs, Pickled, kind="stream"):
    """A `datasets.IterableDataset`, read by the same readers as a `Dataset`.

    >>> from hfbridge import Dataset
    >>> stream = Dataset({"x": [1, 2, 3]}).to_iterable_dataset()
    >>> [batch["x"].tolist() for batch in stream.iter(2)]
    [[1, 2], [3]]
    """

    _hf_type = datasets.IterableDataset

    def __init__(self, stream: "datasets.IterableDataset | IterableDataset") -> None:
        if isinstance(stream, IterableDataset):
            self._options, stream = stream._options, copy.copy(stream).hf
        if not isinstance(stream, datasets.IterableDataset):
            kind = type(stream).__name__
            raise TypeError(f"IterableDataset takes a datasets.IterableDataset, not {kind}")
        self._restore({"hf": stream, "options": self._options, "loaded": None})

    def _fields(self) -> Fields:
        return {"hf": self.hf, "options": self._options, "loaded": self._loaded}

    def _restore(self, fields: Fields) -> None:
        self.hf, self._options = fields["hf"], fields["options"]
        self._loaded: dict[str, Any] | None = fields["loaded"]
        self._pass: StreamPass | None = None
        if "torch" in sys.modules:  # `datasets` has imported it by now, if it is installed
            sys.modules["torch"].utils.data.IterableDataset.register(IterableDataset)

    def __copy__(self) -> Self:
        result = type(self)(self.hf.with_format(_name_in_datasets(self._own_format())))
        result._options, result._loaded = self._options, self._loaded
        result.hf.set_epoch(self.hf.epoch)
        return result

    def _own_format(self) -> Format:
        name = internals.stream_format(self.hf)
        ours = self._options.stream_format
        if ours is not None and name == _name_in_datasets(ours):
            return ours
        return Format(name)

    def _put_format(self, format: Format) -> None:
        self._check_columns(format)
        epoch, self.hf = self.hf.epoch, self.hf.with_format(_name_in_datasets(format))
        self.hf.set_epoch(epoch)
        self._configure(stream_format=format)

    def _inherit(self, parent: SplitBase, renamed: Mapping[str, str]) -> None:
        super()._inherit(parent, renamed)
        if isinstance(parent, IterableDataset):
            self.hf.set_epoch(parent.hf.epoch)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            raise TypeError(
                "a stream has no random access: iterate over it, use take(n), or load it "
                "without streaming=True"
            )
        if self.hf.features is not None:
            self._feature(self._options.pipeline.columns_of([key])[0])
        return _StreamColumn(self, key, ())

    def shard(self, *args: Any, **kwargs: Any) -> Self:
        result = self._derive(self.hf.shard(*args, **kwargs))
        if worker_share() is not None:  # the user deals out the shards, so we must not
            result._configure(sharded_in_worker=True)
        return result

    def _sources(self) -> Iterator[Source]:
        return Forms(False).sources(StreamTables(self.hf).tables(), 0, False)

    def _for_compat(self) -> datasets.IterableDataset:
        if self._loaded is not None:
            raise ValueError("compat cannot resume from the state that this stream has loaded")
        return super()._for_compat()

    def _packed(self, packing: Packing) -> Self:
        return self._derive(packed_stream(self._unformatted(), packing))

    def __iter__(self) -> Iterator[Any]:
        if self._is_left_to_datasets():
            current = self._begin()
            for cells in current.python_rows():
                current.delivered[0] += 1
                yield cells
            return
        for view, delivered in self._blocks():
            for row in range(view.length):
                cells = self._row(view, row)
                delivered[0] += 1
                yield cells

    def iter(self, batch_size: int, drop_last_batch: bool = False) -> Iterator[Any]:
        """Batches in order. In DataLoader workers, each row comes from one worker."""
        check_int("batch_size", batch_size, 1)
        if self._is_left_to_datasets():
            plain = iter(self)
            while some := list(islice(plain, batch_size)):
                if len(some) == batch_size or not drop_last_batch:
                    names = dict.fromkeys(name for cells in some for name in cells)
                    yield {name: [cells.get(name) for cells in some] for name in names}
            return
        for view, delivered in self._blocks(batch_size):
            for start in range(0, view.length, batch_size):
                rows = np.arange(start, min(start + batch_size, view.length))
                if len(rows) == batch_size or not drop_last_batch:
                    batch = self._handed_over(view, rows)
                    delivered[0] += len(rows)
                    yield batch

    def _is_left_to_datasets(self) -> bool:
        """Plain Python rows from Python code may hold anything, even what Arrow cannot."""
        plain = self._format() == Format(None) and not self._options.transforms
        return plain and self.hf.features is None and not internals.gives_arrow(self.hf)

    def _blocks(self, batch_size: int | None = None) -> Iterator[tuple[View, Ints]]:
        """Start a pass. The consumer counts the rows that it hands on, in `delivered[0]`."""
        current = self._begin()
        tables = current.tables()
        if batch_size is not None:
            done = current.start - current.start % batch_size
            tables = regroup(tables, round_up(BLOCK_ROWS, batch_size), done)
        forms = current.new_forms(batched=batch_size is not None)
        for view in current.own(self._views(tables, current.start, forms)):
            view.prepare(np.arange(view.length))
            yield view, current.delivered

    def _begin(self) -> StreamPass:
        share = None if self._options.sharded_in_worker else worker_share()
        self._pass, self._loaded = StreamPass(self.hf, self._loaded, share), None
        return self._pass

    def _views(self, tables: Iterable[pa.Table], row: int, forms: Forms) -> Iterator[View]:
        sources, format = forms.sources(tables, row, self.hf.features is None), self._format()
        return (open_view(source, format, self._options) for source in sources)

    def state_dict(self) -> dict[str, Any]:
        """Where the latest pass is. Unlike that of `datasets`, it is exact after `shuffle` too."""
        if self._loaded is None and self._pass is not None and self._pass.epoch == self.hf.epoch:
            return self._pass.state()
        if self._loaded is not None and self._loaded["epoch"] == self.hf.epoch:
            return copy.deepcopy(self._loaded)
        return {"epoch": self.hf.epoch, "rows": 0, "mark": [0, 0]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Start the next pass where `state_dict` was taken."""
        check_state(self.hf, state_dict)
        self._loaded = copy.deepcopy(state_dict)
        self.hf.set_epoch(state_dict["epoch"])

    def class_counts(self, column: str) -> dict[str | None, int]:
        """As for a `Dataset`. It reads the whole stream."""
        classes = self.class_names(column)
        totals: Counter[str | None] = Counter(dict.fromkeys(classes, 0))
        for source in self._sources():
            totals.update(labels.counts(source, column, classes))
        return dict(totals)


class _StreamColumn(Pickled, kind="stream column"):
    def __init__(self, stream: IterableDataset, name: str, fields: tuple[str, ...]) -> None:
        self.source, self.column_name, self._path = stream, name, fields

    def __getitem__(self, field: str) -> "_StreamColumn":
        if not isinstance(field, str):
            raise TypeError("a stream's column has no random access: iterate over it")
        return _StreamColumn(self.source, self.column_name, (*self._path, field))

    def __iter__(self) -> Iterator[Any]:
        stream, name = copy.copy(self.source), self.column_name
        if stream._is_left_to_datasets():
            cells = (row[name] for row in stream)
        else:
            cells = (v.cell(name, row) for v, _ in stream._blocks() for row in range(v.length))
        for cell in cells:
            yield stream._to_language({"": descend(cell, self._path)})[""]


def _name_in_datasets(format: Format) -> str | None:
    return None if format.type == "custom" else format.type  # its streams take no transform
