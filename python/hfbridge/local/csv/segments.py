"""A CSV file as segments of text cells. Arrow splits the regular segments, and Python the rest."""

import codecs
import collections
import csv
import io
import itertools
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ..messages import QUIET, FileError, Location, Reporter, brief
from ..text import SEGMENT_BYTES, Text
from . import arrow, pandas
from .layout import Layout, Options, find_layout, skipper
from .records import Record, records


@dataclass
class Segment:
    cells: pa.Table  # strings, or the numbers that were asked for; an empty cell is null
    location: Callable[[int], Location]  # of a row
    size: int
    file: str
    sep: str


def segments(
    path: str, options: Options, numbers: Mapping[str, pa.DataType], report: Reporter
) -> Iterator[Segment]:
    """The columns in `numbers` come converted where that is both quick and safe."""
    with Text(path, options, report) as text:
        if pandas.is_needed(options):
            for cells, locations, sep in pandas.tables(text, options, report):
                yield Segment(cells, locations.__getitem__, cells.nbytes, text.name, sep)
            return
        layout = find_layout(text, options, report)
        while text.line < layout.first_line and text.lines(1):
            pass
        if layout.names:
            splitter = _Splitter(text, layout, options, report, _footer(path, options))
            if numbers:
                splitter.types = [numbers.get(name, pa.string()) for name in layout.names]
            yield from splitter.segments()


def _footer(path: str, options: Options) -> float:
    """The first line that `skipfooter` leaves out."""
    if not (count := options.get("skipfooter")):
        return math.inf
    with Text(path, options, QUIET) as text:
        chunks = iter(lambda: text.lines(1 << 20), "")
        lines = itertools.chain.from_iterable(io.StringIO(chunk, newline="") for chunk in chunks)
        last = collections.deque((n for n, line in enumerate(lines, 1) if line.strip()), count)
    return last[0] if last else math.inf


class _Splitter:
    def __init__(
        self, text: Text, layout: Layout, options: Options, report: Reporter, end: float
    ) -> None:
        self.text, self.dialect, self.names = text, layout.dialect, layout.names
        self.width = max(layout.width, len(self.names))
        self.options, self.end, self.report = options, end, report
        self.types: list[pa.DataType] = []
        self.skipped = skipper(options)
        self.keep_empty = not options.get("skip_blank_lines", True)
        self.wanted = options.get("nrows", sys.maxsize)
        self.columns = self._selected(options.get("usecols"))

    def _selected(self, usecols: Any) -> list[str]:
        if usecols is None or callable(usecols):
            return list(filter(usecols, self.names))
        known = {*self.names, *range(len(self.names))}
        asked = [each.strip() if isinstance(each, str) else each for each in usecols]
        if unknown := [each for each in asked if each not in known]:
            raise FileError(f"{self.text.name} has no column {unknown[0]!r}: {brief(self.names)}")
        return [name for index, name in enumerate(self.names) if {name, index} & {*asked}]

    def segments(self) -> Iterator[Segment]:
        size = min(
            max(SEGMENT_BYTES, self.width << 12), 16 * SEGMENT_BYTES
        )  # each column has a cost per segment
        while True:
            line = self.text.line
            if self.wanted <= 0 or line >= self.end or not (data := self.text.encoded_lines(size)):
                return
            segment = self._quickly(data, line) or self._carefully(data.decode(), line)
            if len(self.columns) < len(self.names):
                segment.cells = segment.cells.select(self.columns)
            if len(segment.cells) > self.wanted:
                segment.cells = segment.cells.slice(0, self.wanted)
            self.wanted -= len(segment.cells)
            if len(segment.cells):
                yield segment

    def _quickly(self, data: bytes, line: int) -> Segment | None:
        """None unless every row is whole and regular: Arrow would swallow a stray quote's rows."""
        dialect, skiprows = self.dialect, self.options.get("skiprows", 0)
        if (
            dialect.skipinitialspace
            or dialect.escapechar
            or not (dialect.doublequote and (dialect.sep + dialect.quotechar).isascii())
            or callable(skiprows)
            or (not isinstance(skiprows, int) and max(skiprows, default=-1) + 1 >= line)
            or self.text.line >= self.end
            or self.keep_empty
            or data.startswith(codecs.BOM_UTF8)  # Arrow would drop it
        ):
            return None
        quoted = dialect.quoting != csv.QUOTE_NONE and dialect.quotechar.encode() in data
        rest = arrow.rest_of_row(data, dialect, self.text.peek) if quoted else b""
        if rest is None or (cells := self._split(data := data + rest, quoted)) is None:
            return None
        if len(self.names) == 1 and not rest and len(cells) < self.text.line - line:
            return None  # a blank line may be a gap here, and is worth a word
        if rest:
            self.text.encoded_lines(len(rest))

        def lines_of_rows() -> Iterator[int]:
            for row in self._rows(records(data.decode(), line, dialect), QUIET):
                yield row.line

        coming, lines = lines_of_rows(), list[int]()

        def location(row: int) -> Location:
            lines.extend(itertools.islice(coming, max(row + 1 - len(lines), 0)))
            return Location(self.text.name, lines[row])

        return Segment(cells, location, len(data), self.text.name, dialect.sep)

    def _split(self, data: bytes, quoted: bool) -> pa.Table | None:
        texts, named, columns = [pa.string()] * self.width, len(self.names), None
        if self.types and not arrow.may_hold_codes(data, self.dialect):
            columns = arrow.split(data, self.dialect, quoted, self.types + texts[named:])
        if columns is None:
            self.types = []  # the next segment would most likely fail too
            columns = arrow.split(data, self.dialect, quoted, texts)
        if columns is None or arrow.has_blank_row(columns):
            return None
        if any(column.null_count < len(column) for column in columns[named:]):
            return None
        return pa.table(columns[:named], names=self.names)

    def _carefully(self, chunk: str, line: int) -> Segment:
        # Only looked at: a quote that never closes leaves the lines after it to Arrow.
        beyond = self.text.lines_ahead()
        found = list(records(chunk, line, self.dialect, beyond))
        while self.text.line <= found[-1].last_line and self.text.lines(1):
            pass
        rows = list(itertools.islice(self._rows(iter(found), self.report), self.wanted))
        columns = zip(*(row.cells for row in rows), strict=True) if rows else [()] * len(self.names)
        arrays = [pa.array([cell or None for cell in cells], pa.string()) for cells in columns]
        locations = [Location(self.text.name, row.line) for row in rows]
        table = pa.table(arrays, names=self.names)
        return Segment(table, locations.__getitem__, len(chunk), self.text.name, self.dialect.sep)

    def _rows(self, found: Iterator[Record], report: Reporter) -> Iterator[Record]:
        """The records that are rows of the table, each with one cell per column."""
        named, said = len(self.names), set[str]()

        def once(topic: str, row: Record, text: str) -> None:
            if topic not in said:
                said.add(topic)
                report.warn(Location(self.text.name, row.line), text, topic)

        for row in found:
            cells = row.cells
            if row.line >= self.end or self.skipped(row.line):
                continue
            if not "".join(cells).strip():
                # A lone "" is how a table of one column spells a gap.
                if self.keep_empty or (named == 1 and cells == [""]):
                    yield row._replace(cells=[""] * named)
                elif (len(cells) > 1 or named == 1) and "empty" not in said:
                    said.add("empty")
                    advice = "left out unless skip_blank_lines=False"
                    report.note(
                        self.text.name, f"empty rows (from line {row.line}; {advice})", "empty"
                    )
                continue
            if len(cells) == 1 and cells[0].strip() == "```" and named > 1:
                continue  # closes a code fence, whose opening was taken for a title
            if row.stray_quote:
                advice = "pass quoting=3 if quotes are plain text in this file, or escapechar="
                once("quote", row, f"a quote encloses no whole cell, and was kept; {advice}")
            if len(cells) != named:
                count = f"has {len(cells)} cells for {named} columns"
                if "".join(cells[named:]).strip() and "usecols" not in self.options:
                    if (policy := self.options.get("on_bad_lines", "error")) == "error":
                        raise FileError(self._too_wide(row, count))
                    if policy == "warn":
                        once("wide", row, f"{count}; such rows were left out")
                    continue
                if len(cells) < named and not self.names[len(cells)].startswith("Unnamed: "):
                    gaps = f"so {self.names[len(cells)]!r} and any later column got a gap"
                    advice = f"pass skiprows=[{row.line - 1}] if it is not a row"
                    once("short", row, f"{count}, {gaps}; {advice}")
                row = row._replace(cells=(cells + [""] * named)[:named])
            yield row

    def _too_wide(self, row: Record, count: str) -> str:
        return (
            f"{Location(self.text.name, row.line)}: {count}: {brief(row.cells)}. "
            f"Quote cells that hold {self.dialect.sep!r}, or pass sep=, skiprows= (for a title), "
            "column_names= or on_bad_lines='skip'"
        )
