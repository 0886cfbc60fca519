"""The format and options of one dataset or stream."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import datasets
import numpy as np
from PIL import Image

from ..display.samples import sample_grid
from ..errors import require_name
from ..julia import host
from ..pipeline.batches import row_of
from ..pipeline.collate import Padding
from ..pipeline.options import Format, Options
from ..pipeline.source import Source
from ..pipeline.view import View
from ..pipeline.windows import Window
from ..pytorch import torch_rows
from ..pytorch.runtime import in_worker
from ..steps import Phase, Step
from ..streams.packing import Packing
from ..support.arrays import Ints
from ..support.checks import check_int
from ..upstream.internals import FeatureType, get_format_type_from_alias
from . import labels
from .windows import inherited_windows


class SplitBase:
    """A dataset or a stream, as opposed to a dict of them."""

    hf: Any
    _options = Options()

    def _own_format(self) -> Format:
        """The format that the wrapped object has now."""
        raise NotImplementedError

    def _put_format(self, format: Format) -> None:
        raise NotImplementedError

    def _sources(self) -> Iterable[Source]:
        """All of its rows."""
        raise NotImplementedError

    def _packed(self, packing: Packing) -> "SplitBase":
        raise NotImplementedError

    def _for_compat(self) -> datasets.Dataset | datasets.IterableDataset:
        """The wrapped object, unless it would read without something that was set here."""
        options, names = self._options, self.hf.column_names
        stepped = options.pipeline.columns
        has_steps = stepped and (names is None or not stepped.isdisjoint(names))
        # Of a stream's format, `datasets` keeps only the name.
        format = options.stream_format or Format(None)
        has_details = format.columns is not None or any(
            value is not None for value in format.kwargs.values()
        )
        if has_steps or has_details or options.transforms:
            raise ValueError(
                "compat cannot keep this dataset's padding, matrices or transforms, nor the "
                "arguments of a stream's format. To take its rows without them, pass its `.hf`"
            )
        return self.hf

    def _splits(self) -> Mapping[str | None, "SplitBase"]:
        return {None: self}

    def _format(self) -> Format:
        format = self._own_format()
        defaults = format.type is None and self._options.numpy_by_default
        return replace(format, type="numpy") if defaults else format

    @property
    def format(self) -> dict[str, Any]:
        """The present format, with the keys that `datasets` gives it."""
        format = self._format()
        return {
            "type": "julia" if self._reads_as_julia() else format.type,
            "format_kwargs": dict(format.kwargs),
            "columns": self.hf.column_names if format.columns is None else format.columns,
            "output_all_columns": format.output_all_columns,
        }

    @property
    def features(self) -> datasets.Features:
        """A copy of the features, whose `int2str` takes the numpy and torch ids that we give."""
        features = self.hf.features
        for column, feature in (features or {}).items():
            labels.accept_any_id(column, feature)
        return features

    def preview(self, rows: int = 6, samples: int = 8, seed: int = 0) -> Image.Image:
        """A PIL image with a line of augmented `samples` for each of some rows.

        Masks and boxes are drawn in. The rows are from all over a dataset, or a stream's start.
        """
        if (source := next(iter(self._sources()), None)) is None or not source.length:
            raise ValueError("there are no rows to preview")
        count = min(check_int("rows", rows, 1), source.length)
        view = View(source, Format("numpy"), Options(pipeline=self._options.pipeline))
        spread = np.linspace(0, source.length - 1, count).astype(np.int64)
        return sample_grid(
            view, spread, check_int("samples", samples, 1), check_int("seed", seed, 0)
        )

    def _configure(self, **changes: Any) -> None:
        self._options = replace(self._options, **changes)

    def _set_step(self, column: str, phase: Phase, step: Step | None) -> None:
        self._configure(pipeline=self._options.pipeline.with_step(column, phase, step))

    def _set_format(
        self,
        name: str | None,
        columns: Iterable[str] | None,
        everything: bool,
        kwargs: dict[str, object],
    ) -> None:
        if columns is not None:
            columns = self._options.pipeline.columns_of(
                [columns] if isinstance(columns, str) else list(columns)
            )
        if julia := name == "julia":
            host.package()
        name = "numpy" if julia else get_format_type_from_alias(name)
        # Without dtype=None, callbacks would see float64 rounded to float32.
        kwargs = {"dtype": None} | kwargs if name == "numpy" else kwargs
        self._put_format(Format(name, columns, everything, kwargs))
        self._configure(numpy_by_default=False, julia=julia)

    def _inherit(self, parent: "SplitBase", renamed: Mapping[str, str]) -> None:
        format, own = parent._own_format(), self._own_format()
        self._options = parent._options
        if renamed:
            self._configure(pipeline=self._options.pipeline.renamed(renamed))
        if any(self._options.pipeline.steps(Window)):
            pipeline = inherited_windows(self._options.pipeline, parent.hf, self.hf, renamed)
            self._configure(pipeline=pipeline)
        if format.columns is not None:
            columns = [renamed.get(name, name) for name in format.columns]
            if (names := self.hf.column_names) is not None:
                # As in `datasets`, a new column is shown and a hidden one stays hidden.
                before = {renamed.get(name, name) for name in parent.hf.column_names or names}
                hidden = before.difference(columns)
                columns = [name for name in names if name not in hidden]
            format = replace(format, columns=columns)
        if format != own:
            self._put_format(format)
        elif self._options.stream_format is not None:
            self._configure(stream_format=format)

    def _check_columns(self, format: Format) -> None:
        if format.columns and (names := self.hf.column_names) is not None:
            known = dict.fromkeys(names)
            for name in format.columns:
                require_name("column", name, known)

    def _feature(self, column: str) -> FeatureType:
        features = self.hf.info.features
        if features is None:
            raise ValueError(f"column {column!r} has no known feature: this stream declares none")
        require_name("column", column, features)
        return features[column]

    def _check_padding(self, padding: Mapping[str, Padding]) -> None:
        for column in padding if self.hf.features is not None else ():
            self._feature(column)
            self._check_outputs(column, "padding")

    def _check_outputs(self, name: str, what: str = "the result of") -> None:
        """No output of this entry may take the name of a column, or of another's output."""
        pipeline = self._options.pipeline
        entry = pipeline.entry(name)
        columns = [column for column in self.hf.column_names or () if column not in entry.columns]
        others = {n for column in columns for e in pipeline.reading(column) for n in e.outputs}
        if taken := set(entry.outputs) & {*columns, *others}:
            raise ValueError(f"{what} {name!r} would hide the column {taken.pop()!r}")

    def _reads_as_julia(self) -> bool:
        return self._options.julia and self._format().type == "numpy"

    def _to_language(self, batch: Any) -> Any:
        return host.to_julia(batch) if self._reads_as_julia() else batch

    def _finish(self, batch: Any) -> Any:
        """From a formatted batch to what the user gets."""
        options = self._options
        if options.julia:
            batch = self._to_language(batch)
        if options.batch_transform is not None:
            batch = options.batch_transform(batch)
        return batch if options.jltransform is None else options.jltransform(batch)

    def _handed_over(self, view: View, rows: Ints) -> Any:
        """A finished batch, which a DataLoader's worker may go on to send as it is."""
        batch = self._finish(view.batch(rows))
        sent = view.format.type == "torch" and in_worker()
        return torch_rows().with_shared_cells(batch) if sent else batch

    def _rows_of(self, batch: Any, view: View, count: int, collate_fn: object = None) -> list[Any]:
        """A finished batch as a list of rows, on its way to `collate_fn` if that is known."""
        options = self._options
        if not view.format.native and not options.transforms and hasattr(batch, "keys"):
            cells = zip(*(batch[name] for name in batch), strict=True)  # as in `datasets`
            return [dict(zip(batch, row, strict=True)) for row in cells]
        if "torch" in sys.modules and view.format.native and not options.julia:
            if options.transforms and count:
                row_of(batch, 0, count)  # refuses a result that has no rows
            return torch_rows().rows_of(batch, count, collate_fn)
        return [row_of(batch, index, count) for index in range(count)]

    def _row(self, view: View, row: int) -> Any:
        options = self._options
        if options.batch_transform is None and options.jltransform is None:
            cells = view.row(row)
            if options.julia:
                return self._to_language(cells)
        else:
            cells = row_of(self._finish(view.batch(np.array([row]))))
        if view.format.type != "torch":
            return cells
        return torch_rows().lone_row(cells, view, transformed=bool(options.transforms))
