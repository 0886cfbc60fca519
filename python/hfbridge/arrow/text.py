"""Strings and bytes, and JSON stored as strings."""

import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from ..errors import CellError
from ..support.arrays import Ints
from .base import Description, Extents, Reader
from .bounds import Offsets, Views, outer_bounds
from .memory import Span
from .offsets import STRINGS, VIEWS


class Text(Reader):
    def __init__(self, arrays: Sequence[pa.Array], kind: pa.DataType) -> None:
        self.utf8 = kind in STRINGS
        self.bounds: Offsets | Views
        if kind in VIEWS:
            views = Views(arrays)
            self.span, self.bounds = views.span, views
        else:
            self.span = Span([array.buffers()[2] for array in arrays])
            self.bounds = Offsets(arrays, self.span.starts)

    def take(self, positions: Ints) -> list[Any]:
        views = self.span.slices(*self.bounds(positions))
        try:
            return [str(view, "utf-8") for view in views] if self.utf8 else list(map(bytes, views))
        except UnicodeDecodeError as error:
            position = int(positions[views.index(memoryview(error.object))])
            raise CellError(f"the string is not UTF-8 ({error.reason})", None, position) from None

    def extents(self, starts: Ints, stops: Ints) -> Extents:
        if isinstance(self.bounds, Views):
            return []
        first, last = outer_bounds(self.bounds, starts, stops)
        return [(first + self.span.address, last - first)]

    def describe(self) -> Description:
        bounds = self.bounds.describe()
        return {"kind": "text", "bounds": bounds, "address": self.span.address, "utf8": self.utf8}


class Documents(Text):
    """`Json`, parsed here because the parser of `datasets` changes the last digits of floats."""

    describe = Reader.describe

    def take(self, positions: Ints) -> list[Any]:
        try:
            return list(map(json.loads, super().take(positions)))
        except json.JSONDecodeError as error:
            raise CellError(f"it is not JSON: {error}") from None
