"""A CSV file as segments of text cells. Arrow splits the regular segments, and Python the rest."""

import codecs
import collections
import csv
import functools
import io
import itertools
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from ..messages import QUIET, FileError, Location, Reporter, brief
from ..options import FileOptions
from ..text import SEGMENT_BYTES, TextFile
from . import arrow, pandas
from .layout import CsvLayout, find_layout, skipper
from .records import Record, records


@dataclass
class CsvSegment:
    cells: pa.Table  # of strings; an empty cell is null
    location: Callable[[int], Location]  # of a row
    size: int
    file: str
    sep: str


def segments(path: str, options: FileOptions, report: Reporter) -> Iterator[CsvSegment]:
    with TextFile(path, options, report) as text:
        if pandas.is_needed(options):
            for cells, locations, sep in pandas.tables(text, options, report):
                yield CsvSegment(cells, locations.__getitem__, cells.nbytes, text.name, sep)
            return
        layout = find_layout(text, options, report)
        while text.line < layout.first_line and text.lines(1):
            pass
        if layout.names:
            yield from _Splitter(text, layout, options, report, _footer(path, options)).segments()


def _footer(path: str, options: FileOptions) -> float:
    """The first line that `skipfooter` leaves out."""
    if not (count := options.get("skipfooter")):
        return math.inf
    with TextFile(path, options, QUIET) as text:
        chunks = iter(lambda: text.lines(SEGMENT_BYTES).decode(), "")
        lines = (line for chunk in chunks for line in io.StringIO(chunk, newline=""))
        last = collections.deque((n for n, line in enumerate(lines, 1) if line.strip()), count)
    return last[0] if last else math.inf


class _Splitter:
    def __init__(
        self, text: TextFile, layout: CsvLayout, options: FileOptions, report: Reporter, end: float
    ) -> None:
        self.text, self.dialect, self.names = text, layout.dialect, layout.names
        self.width = max(layout.width, len(self.names))
        self.options, self.end, self.report = options, end, report
        self.skipped = skipper(options)
        self.keep_empty = not options.get("skip_blank_lines", True)
        self.wanted = options.get("nrows", sys.maxsize)
        self.columns = self._selected()

    def _selected(self) -> list[str]:
        if (usecols := self.options.get("usecols")) is None or callable(usecols):
            return list(filter(usecols, self.names))
        known = {*self.names, *range(len(self.names))}
        asked = [each.strip() if isinstance(each, str) else each for each in usecols]
        if unknown := [each for each in asked if each not in known]:
            raise FileError(f"{self.text.name} has no column {unknown[0]!r}: {brief(self.names)}")
        return [name for index, name in enumerate(self.names) if {name, index} & {*asked}]

    def segments(self) -> Iterator[CsvSegment]:
        # Each column has a cost per segment, so wide tables get larger ones.
        size = min(max(SEGMENT_BYTES, self.width << 12), 16 * SEGMENT_BYTES)
        while True:
            line = self.text.line
            if self.wanted <= 0 or line >= self.end or not (data := self.text.lines(size)):
                return
            segment = self._quickly(data, line) or self._carefully(data.decode(), line)
            segment.cells = segment.cells.select(self.columns)[: self.wanted]
            self.wanted -= len(segment.cells)
            if len(segment.cells):
                yield segment

    def _quickly(self, data: bytes, line: int) -> CsvSegment | None:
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
        rest = arrow.rest_of_row(data, dialect, self.text.lines_ahead()) if quoted else b""
        if rest is None or (cells := self._split(data := data + rest, quoted)) is None:
            return None
        if len(self.names) == 1 and not rest and len(cells) < self.text.line - line:
            return None  # a blank line may be a gap here, and is worth a word
        if rest:
            self.text.lines(len(rest))

        @functools.cache
        def lines() -> list[int]:  # only a message needs them
            return [row.line for row in self._rows(records(data.decode(), line, dialect), QUIET)]

        def location(row: int) -> Location:
            return Location(self.text.name, lines()[row])

        return CsvSegment(cells, location, len(data), self.text.name, dialect.sep)

    def _split(self, data: bytes, quoted: bool) -> pa.Table | None:
        columns, named = arrow.split(data, self.dialect, quoted, self.width), len(self.names)
        if columns is None or arrow.has_blank_row(columns):
            return None
        if any(column.null_count < len(column) for column in columns[named:]):
            return None
        return pa.table(columns[:named], names=self.names)

    def _carefully(self, chunk: str, line: int) -> CsvSegment:
        # The lines ahead are not consumed, so Arrow still gets those after an unclosed quote.
        found = list(records(chunk, line, self.dialect, self.text.lines_ahead()))
        while self.text.line <= found[-1].last_line and self.text.lines(1):
            pass
        rows = list(itertools.islice(self._rows(iter(found), self.report), self.wanted))
        columns = zip(*(row.cells for row in rows), strict=True) if rows else [()] * len(self.names)
        arrays = [pa.array([cell or None for cell in cells], pa.string()) for cells in columns]
        locations = [Location(self.text.name, row.line) for row in rows]
        table = pa.table(arrays, names=self.names)
        return CsvSegment(
            table, locations.__getitem__, len(chunk), self.text.name, self.dialect.sep
        )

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
