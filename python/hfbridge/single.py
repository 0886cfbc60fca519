"""The format and options of one dataset or stream."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .batches import observation
from .errors import require_name
from .options import Format, Options
from .readers.padded import Padding
from .view import View
from .wrapper import Wrapper


class Single(Wrapper):
    """A dataset or a stream, as opposed to a dict of them."""

    _options = Options()

    def _own_format(self) -> Format:
        """The format that the wrapped object has now."""
        raise NotImplementedError

    def _put_format(self, format: Format) -> None:
        raise NotImplementedError

    def _singles(self) -> Mapping[str | None, "Single"]:
        return {None: self}

    def _format(self) -> Format:
        format = self._own_format()
        defaults = format.type is None and self._options.numpy_by_default
        return replace(format, type="numpy") if defaults else format

    @property
    def format(self) -> dict[str, Any]:
        format = self._format()
        return {
            "type": "julia" if self._reads_as_julia() else format.type,
            "format_kwargs": dict(format.kwargs),
            "columns": self.hf.column_names if format.columns is None else format.columns,
            "output_all_columns": format.output_all_columns,
        }

    def _configure(self, **changes: Any) -> None:
        self._options = replace(self._options, **changes)

    def _inherit(self, parent: "Single") -> None:
        self._options, format = parent._options, parent._own_format()
        kind_changed = self._hf_type is not parent._hf_type
        if format.type is not None and (kind_changed or self._own_format().type is None):
            known = self.hf.column_names or format.columns or ()
            columns = format.columns and [name for name in format.columns if name in known]
            self._put_format(replace(format, columns=columns))

    def _feature(self, column: str) -> Any:
        features = self.hf.info.features
        if features is None:
            raise ValueError(f"column {column!r} has no known feature: this stream declares none")
        require_name("column", column, features)
        return features[column]

    def _check_padding(self, padding: Mapping[str, Padding]) -> None:
        for column, each in padding.items() if self.hf.features is not None else ():
            self._feature(column)
            if taken := set(each.outputs(column)) & set(self.hf.column_names) - {column}:
                raise ValueError(f"padding {column!r} would hide the column {taken.pop()!r}")

    def _reads_as_julia(self) -> bool:
        return self._options.julia and self._format().type == "numpy"

    def _to_language(self, batch: Any) -> Any:
        if not self._reads_as_julia():
            return batch
        from .julia_support import to_julia

        return to_julia(batch)

    def _finish(self, batch: Any) -> Any:
        """From a formatted batch to what the user gets."""
        options = self._options
        if options.julia:
            batch = self._to_language(batch)
        if options.batch_transform is not None:
            batch = options.batch_transform(batch)
        return batch if options.jltransform is None else options.jltransform(batch)

    def _row(self, view: View, row: int) -> Any:
        options = self._options
        if options.batch_transform is None and options.jltransform is None:
            cells = view.row(row)
            if options.julia:
                return self._to_language(cells)
        else:
            cells = observation(self._finish(view.batch(np.array([row]))))
        if view.format.type != "torch":
            return cells
        from .torch_rows import lone_row

        return lone_row(cells, view, transformed=bool(options.transforms))
