"""CSV and TSV files as typed tables."""

import functools
import re
from collections.abc import Callable, Generator

import datasets
import pyarrow as pa

from ...pickling import Fields, Pickled
from ...support.checks import BAD_VALUE, first_failure
from ...upstream.internals import cast_array_to_feature
from ..messages import FileError, MisfitError, Reporter, brief, listed
from ..options import FileOptions
from . import segments
from .cells import CellForm, Notation
from .segments import CsvSegment
from .types import NAMED, NUMBER_TYPES, Kind, Tally, decide

_TOTAL = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|average|mean", re.IGNORECASE)
_CELLS_AT_ONCE = 1 << 16  # enough to hide the cost of a call, few enough to stay in the CPU's cache


class CsvParser(Pickled, kind="csv parser"):
    def __init__(self, options: FileOptions, features: datasets.Features | None) -> None:
        self._options, self._declared, self._notation = options, features, Notation(options)
        self._tallies: dict[str, Tally] = {}
        self._comma_separated = False
        self._kinds: dict[str, Kind] = {}
        self._schema = features.arrow_schema if features else pa.schema([])

    def _fields(self) -> Fields:
        kinds = {name: kind.name for name, kind in self._kinds.items()}
        given = {"options": self._options, "features": self._declared}
        return given | {"schema": self._schema, "kinds": kinds}

    def _restore(self, fields: Fields) -> None:
        CsvParser.__init__(self, fields["options"], fields["features"])
        self._schema = fields["schema"]
        self._kinds = {name: Kind[kind] for name, kind in fields["kinds"].items()}

    def segments(self, path: str, report: Reporter) -> Generator[CsvSegment, None, None]:
        last = None
        for last in segments.segments(path, self._options, report):
            yield last
        if last and not {"skipfooter", "skiprows", "nrows"} & self._options.keys():
            _warn_total(last, report)

    def scan(self, segment: CsvSegment) -> None:
        if self._declared:
            return
        names = segment.cells.column_names
        if self._tallies and self._tallies.keys().isdisjoint(names):
            raise FileError(
                f"{segment.file} has the columns {listed(names)}, but the files before it "
                f"have {listed(self._tallies)}; pass data_files= to pick files that belong together"
            )
        self._comma_separated |= segment.sep == ","
        for name, cells in self._columns(segment).items():
            tally = self._tallies.setdefault(name, Tally(segment.file))
            if self._converter(segment, name):
                before = cells.type if tally.converted is None else tally.converted
                both = [pa.schema({name: cells.type}), pa.schema({name: before})]
                tally.converted = pa.unify_schemas(both, promote_options="permissive").types[0]
                continue
            for form, (count, row) in self._notation.forms(cells).items():
                tally.counts[form] = tally.counts.get(form, 0) + count
                if form in NAMED and form not in tally.examples:
                    tally.examples[form] = segment.location(row), cells[row].as_py().strip()
            if tally.counts.keys() <= Kind.UNSIGNED.value and not tally.beyond_uint64:
                try:
                    self._notation.numbers(cells, pa.uint64())
                except ValueError:
                    tally.beyond_uint64 = True

    def features(self, report: Reporter) -> datasets.Features:
        """The features, from what has been scanned."""
        if self._declared:
            return self._declared
        if not self._tallies:  # restored from a pickle
            return datasets.Features.from_arrow_schema(self._schema)
        self._kinds = decide(self._tallies, self._options, self._comma_separated, report)
        types = {name: _type(kind) for name, kind in self._kinds.items()}
        for name, tally in self._tallies.items():
            if tally.converted is not None:
                types[name] = tally.converted
                del self._kinds[name]
        for name in reversed(list(types)[1:]):
            if not name.startswith("Unnamed: ") or self._kinds.get(name) is not Kind.EMPTY:
                break
            del types[name]
            report.note(self._tallies[name].file, "a trailing separator")
        self._schema = pa.schema(types)
        return datasets.Features.from_arrow_schema(self._schema)

    def table(self, segment: CsvSegment, report: Reporter) -> pa.Table:
        columns, file, rows = self._columns(segment), segment.file, len(segment.cells)
        if self._declared:
            return self._as_declared(segment, columns)
        known = set(self._schema.names)
        for name in columns.keys() - known:
            if not name.startswith("Unnamed: ") or columns[name].null_count < rows:
                raise MisfitError(f"{file}: column {name!r} has values, unlike in the rows before")
        if missing := [name for name in self._schema.names if name not in columns]:
            report.warn(file, f"has no column {listed(missing)}, so its rows have gaps there")
        groups: dict[Kind, list[str]] = {}
        for name in columns:
            if name in known and name in self._kinds and pa.types.is_string(columns[name].type):
                groups.setdefault(self._kinds[name], []).append(name)
        for kind, names in groups.items():
            # A table of pixels has many short columns, which are converted together.
            step = max(_CELLS_AT_ONCE // rows, 1) if kind in NUMBER_TYPES else 1
            for start in range(0, len(names), step):
                columns |= self._convert(
                    segment, kind, {n: columns[n] for n in names[start : start + step]}
                )
        arrays = [columns[f.name] if f.name in columns else pa.nulls(rows) for f in self._schema]
        try:
            return pa.Table.from_arrays(arrays, schema=self._schema)
        except BAD_VALUE as error:
            raise MisfitError(f"{file}: a converter's results change their type: {error}") from None

    def _converter(self, segment: CsvSegment, name: str) -> Callable[[str], object] | None:
        if not (converters := self._options.get("converters")):
            return None
        return converters.get(name) or converters.get(segment.cells.column_names.index(name))

    def _columns(self, segment: CsvSegment) -> dict[str, pa.Array]:
        columns = {}
        for name, chunks in zip(segment.cells.column_names, segment.cells.columns, strict=True):
            cells = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
            if convert := self._converter(segment, name):
                columns[name] = pa.array([convert(cell or "") for cell in cells.to_pylist()])
            else:
                columns[name] = self._notation.without_gaps(name, cells)
        return columns

    def _convert(
        self, segment: CsvSegment, kind: Kind, group: dict[str, pa.Array]
    ) -> dict[str, pa.Array]:
        names, rows = list(group), len(segment.cells)
        cells = pa.concat_arrays(list(group.values())) if len(group) > 1 else group[names[0]]
        try:
            values = self._as_kind(kind, cells)
        except BAD_VALUE:
            index = first_failure(functools.partial(self._as_kind, kind), cells)
            held = _type(kind) if kind not in (Kind.EMPTY, Kind.GAP_WORDS) else "empty"
            raise MisfitError(
                f"{segment.location(index % rows)}: column {names[index // rows]!r} is {held} in "
                f"the rows before, but holds {brief(cells[index].as_py())}"
            ) from None
        return {name: values.slice(index * rows, rows) for index, name in enumerate(names)}

    def _as_kind(self, kind: Kind, cells: pa.Array) -> pa.Array:
        if kind in NUMBER_TYPES:
            return self._notation.numbers(cells, NUMBER_TYPES[kind], kind.value)
        if kind is Kind.BOOL:
            return self._notation.booleans(cells)
        if kind is not Kind.TEXT and not self._notation.forms(cells).keys() <= kind.value:
            raise ValueError("not a gap")
        if kind is not Kind.TEXT:
            return pa.nulls(len(cells))
        return self._notation.text(cells).cast(_type(kind))

    def _as_declared(self, segment: CsvSegment, columns: dict[str, pa.Array]) -> pa.Table:
        arrays = []
        for name, feature in (self._declared or {}).items():
            if (cells := columns.get(name.strip())) is None:
                raise FileError(
                    f"{segment.file} has no column {name!r}, which features= names; its columns "
                    f"are {listed(columns)}"
                )
            convert = functools.partial(self._as_feature, feature, segment.sep)
            try:
                arrays.append(convert(cells))
            except BAD_VALUE:
                row = first_failure(convert, cells)
                raise FileError(
                    f"{segment.location(row)}: {brief(cells[row].as_py())} in column {name!r} is "
                    f"not {brief(feature)}, as features= has it"
                ) from None
        return pa.Table.from_arrays(arrays, schema=self._schema)

    def _as_feature(self, feature: object, sep: str, cells: pa.Array) -> pa.Array:
        if isinstance(feature, datasets.Value) and pa.types.is_string(cells.type):
            type = feature.pa_type
            if pa.types.is_integer(type):
                return self._notation.numbers(cells, type)
            if pa.types.is_floating(type):
                return self._as_floats(cells, sep).cast(type)
            if pa.types.is_boolean(type):
                try:
                    return self._notation.booleans(cells)
                except ValueError:
                    pass  # Arrow also takes 0 and 1
            elif pa.types.is_string(type) or pa.types.is_large_string(type):
                cells = self._notation.text(cells)
        return cast_array_to_feature(cells, feature)

    def _as_floats(self, cells: pa.Array, sep: str) -> pa.Array:
        try:
            return self._notation.numbers(cells, pa.float64())
        except ValueError:
            if sep == "," or "decimal" in self._options:
                raise
            if CellForm.COMMA not in self._notation.forms(cells):
                raise
            return self._as_kind(Kind.COMMA_FLOAT, cells)


@functools.cache
def _type(kind: Kind) -> pa.DataType:
    """As `datasets` has it: a column without values is float, and pandas picks the string type."""
    if kind is Kind.TEXT:
        import pandas

        return pa.array(pandas.Series([""])).type
    return pa.bool_() if kind is Kind.BOOL else NUMBER_TYPES.get(kind, pa.float64())


def _warn_total(segment: CsvSegment, report: Reporter) -> None:
    """A row of totals need not change any type, and would then pass for data."""
    row = len(segment.cells) - 1
    cells = {k: str(v) for k, v in segment.cells.slice(row).to_pylist()[0].items() if v is not None}
    name, first = next(iter(cells.items()), ("", ""))
    if _TOTAL.fullmatch(first.strip(" :")) and len(cells) > 1:
        once = segment.cells[name].to_pylist().count(first) == 1
        if once and any(re.fullmatch(r"[\d\s.,-]+", cell) for cell in cells.values()):
            text = f"{first!r} in column {name!r} looks like a row of totals, and was kept"
            report.warn(
                segment.location(row), f"{text}; pass skipfooter=1 to leave it out", topic="total"
            )
