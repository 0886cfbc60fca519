"""JSON and JSON Lines files as typed tables. Arrow parses what fits, and Python the rest."""

import copy
import functools
from collections.abc import Generator, Sequence

import datasets
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ...pickling import Pickled
from ...support.checks import BAD_VALUE, first_failure
from ...upstream.internals import cast_array_to_feature
from ..messages import QUIET, FileError, MisfitError, Reporter, brief
from ..options import FileOptions
from . import segments
from .segments import JsonSegment
from .shapes import Shape, encoder


class JsonParser(Pickled, kind="json parser"):
    def __init__(self, options: FileOptions, features: datasets.Features | None) -> None:
        self._options, self._declared = options, features
        self._use_json = options.get("on_mixed_types", True) is not None
        self._shape = Shape()
        self._features = features or datasets.Features()

    def segments(self, path: str, report: Reporter) -> Generator[JsonSegment, None, None]:
        lone_name = min(self._declared) if self._declared and len(self._declared) == 1 else "text"
        return segments.segments(path, self._options, lone_name, report)

    def scan(self, segment: JsonSegment) -> None:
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

    def table(self, segment: JsonSegment, report: Reporter) -> pa.Table:
        if (table := self._quickly(segment)) is not None:
            return table
        if not self._declared:
            self._check_fit(segment)
        for location, row in segment.records:
            if not row.keys() <= self._features.keys():
                name = next(name for name in row if name not in self._features)
                raise FileError(f"{location}: field {name!r} is not in features=")
        arrays = []
        for name, feature in self._features.items():
            values = [row.get(name) for _, row in segment.records]
            convert = functools.partial(to_array, feature)
            try:
                arrays.append(convert(values))
            except BAD_VALUE as error:
                index = first_failure(convert, values)
                raise FileError(
                    f"{segment.records[index][0]}: {brief(values[index])} in field {name!r} cannot "
                    f"be stored as {brief(feature)}: {str(error).partition(chr(10))[0]}"
                ) from None
        return pa.Table.from_arrays(arrays, schema=self._features.arrow_schema)

    def _check_fit(self, segment: JsonSegment) -> None:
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

    def _quickly(self, segment: JsonSegment) -> pa.Table | None:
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


def _is_plain(feature: object) -> bool:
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


def to_array(feature: object, values: Sequence[object]) -> pa.Array:
    type = datasets.Features({"": feature}).arrow_schema.field(0).type
    values = list(map(encoder(feature), values))
    if (storage := _storage(feature)) is None:
        return cast_array_to_feature(pa.array(values), feature)
    return pa.array(values, storage).cast(type)


def _storage(feature: object) -> pa.DataType | None:
    """The type to build a feature's values as, where no guess and no cast by `datasets` is due."""
    if isinstance(feature, datasets.Json):
        return pa.string()
    if isinstance(feature, dict):
        fields = {key: _storage(each) for key, each in feature.items()}
        return None if any(type is None for type in fields.values()) else pa.struct(fields)
    if isinstance(feature, datasets.List):
        item = _storage(feature.feature)
        return None if item is None else pa.list_(item)
    return feature.pa_type if isinstance(feature, datasets.Value) and _is_plain(feature) else None
