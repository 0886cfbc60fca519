"""JSON and JSON Lines files as typed tables. Arrow parses what fits, and Python the rest."""

import copy
import functools
from collections.abc import Generator, Mapping
from typing import Any

import datasets
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ...support.checks import BAD_VALUE, first_failure
from ...upstream.internals import cast_array_to_feature
from ..messages import QUIET, FileError, MisfitError, Reporter, brief
from . import segments
from .segments import Segment
from .shapes import Shape, encoder


class JsonParser:
    def __init__(self, options: Mapping[str, Any], features: datasets.Features | None) -> None:
        self._options, self._declared = options, features
        self._use_json = options.get("on_mixed_types", True) is not None
        self._shape = Shape()
        self._features = features or datasets.Features()

    def segments(self, path: str, report: Reporter) -> Generator[Segment, None, None]:
        names = list(self._declared or ())
        return segments.segments(
            path, self._options, names[0] if len(names) == 1 else "text", report
        )

    def scan(self, segment: Segment) -> None:
        if self._declared or (self._features and self._quickly(segment) is not None):
            return
        for location, record in segment.records:
            self._shape.add(record, location, root=True)
        self.features(QUIET)

    def features(self, report: Reporter) -> datasets.Features:
        """The features, from what has been scanned."""
        if not self._declared:
            shapes = self._shape.fields.items()
            found = {name: shape.feature(name, self._use_json, report) for name, shape in shapes}
            self._features = datasets.Features(found)
        return self._features

    def table(self, segment: Segment, report: Reporter) -> pa.Table:
        table = self._quickly(segment)
        if table is not None:
            return table
        if not self._declared:
            self._check_fit(segment)
        locations, rows = zip(*segment.records, strict=True) if segment.records else ((), ())
        for location, row in segment.records:
            if not row.keys() <= self._features.keys():
                name = next(name for name in row if name not in self._features)
                raise FileError(f"{location}: field {name!r} is not in features=")
        arrays = []
        for name, feature in self._features.items():
            values, convert = [row.get(name) for row in rows], functools.partial(to_array, feature)
            try:
                arrays.append(convert(values))
            except BAD_VALUE as error:
                index = first_failure(convert, values)
                raise FileError(
                    f"{locations[index]}: {brief(values[index])} in field {name!r} cannot be "
                    f"stored as {brief(feature)}: {str(error).partition(chr(10))[0]}"
                ) from None
        return pa.Table.from_arrays(arrays, schema=self._features.arrow_schema)

    def _check_fit(self, segment: Segment) -> None:
        # On a copy, so that a stream finds the same misfit on its next pass.
        shape, known = copy.deepcopy(self._shape), self._features
        for location, record in segment.records:
            if not shape.add(record, location, root=True):
                continue
            for name, value in record.items():
                now = shape.fields[name].feature(name, self._use_json, QUIET)
                if name not in known or now != known[name]:
                    held = brief(known[name]) if name in known else "absent"
                    raise MisfitError(
                        f"{location}: field {name!r} is {held} in the rows before, but holds "
                        f"{brief(value)}"
                    )

    def _quickly(self, segment: Segment) -> pa.Table | None:
        """With the types given, Arrow rewrites no string and rejects what does not fit."""
        data = segment.lines.lstrip()
        # Some versions of Arrow crash on a line that is not an object.
        if not data.startswith(b"{") or b"\nnull" in data or not _is_plain(self._features):
            return None
        schema = self._features.arrow_schema
        read = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        parse = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
        try:
            table = pyarrow.json.read_json(pa.BufferReader(data), read, parse)
            table.validate(full=True)
        except pa.ArrowException:
            return None
        chunks = (chunk for column in table.columns for chunk in column.chunks)
        return table if self._declared or not any(map(_may_have_rounded, chunks)) else None


def _is_plain(feature: Any) -> bool:
    if isinstance(feature, dict):
        return all(map(_is_plain, feature.values()))
    if isinstance(feature, datasets.List):
        return feature.length == -1 and _is_plain(feature.feature)
    plain = ("null", "bool", "int", "uint", "float32", "float64", "string", "large_string")
    return isinstance(feature, datasets.Value) and feature.dtype.startswith(plain)


def _may_have_rounded(array: pa.Array) -> bool:
    """Whether a float is so large that it may have been an integer with more digits."""
    if pa.types.is_struct(array.type):
        return any(map(_may_have_rounded, array.flatten()))
    if pa.types.is_list(array.type):
        return _may_have_rounded(array.flatten())
    return pa.types.is_floating(array.type) and (pc.max(pc.abs(array)).as_py() or 0) >= 2**53


def to_array(feature: Any, values: list[Any]) -> pa.Array:
    type = datasets.Features({"": feature}).arrow_schema.field(0).type
    values = list(map(encoder(feature), values))
    storage = _storage(feature)
    if storage is None:
        return cast_array_to_feature(pa.array(values), feature)
    return pa.array(values, storage).cast(type)


def _storage(feature: Any) -> pa.DataType | None:
    """The type to build a feature's values as, where no guess and no cast by `datasets` is due."""
    if isinstance(feature, datasets.Json):
        return pa.string()
    if isinstance(feature, dict):
        fields = {key: _storage(each) for key, each in feature.items()}
        return None if any(type is None for type in fields.values()) else pa.struct(fields)
    if isinstance(feature, datasets.List):
        item = _storage(feature.feature)
        return None if item is None else pa.list_(item)
    return feature.pa_type if _is_plain(feature) else None
