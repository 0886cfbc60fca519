"""Splitting lines into cells, one record at a time. Slow, but it knows each record's line."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, NamedTuple, Self

# The limit is the whole process's, and its default of 128 KiB rejects a long document in a cell.
csv.field_size_limit(max(csv.field_size_limit(), 1 << 28))


@dataclass(frozen=True)
class Dialect:
    """The fields are named as the arguments of `load_dataset`."""

    sep: str = ","
    quotechar: str = '"'
    quoting: int = csv.QUOTE_MINIMAL
    doublequote: bool = True
    escapechar: str | None = None
    skipinitialspace: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        return cls(**{f.name: options[f.name] for f in fields(cls) if f.name in options})

    def reader(self, lines: Iterator[str]) -> Iterator[list[str]]:
        arguments = asdict(self)
        return csv.reader(lines, delimiter=arguments.pop("sep"), strict=True, **arguments)

    def split_leniently(self, line: str) -> list[str]:
        """The cells of a line with a stray quote. Quotes that enclose no whole cell are text."""
        sep, quote = re.escape(self.sep), re.escape(self.quotechar)
        lead = " *" if self.skipinitialspace else ""
        cell = f"{lead}(?:{quote}((?:[^{quote}]|{quote}{quote})*+){quote} *|([^{sep}]*)){sep}"
        found = re.findall(cell, line.rstrip("\r\n") + self.sep)
        return [
            bare or quoted.replace(self.quotechar * 2, self.quotechar) for quoted, bare in found
        ]


class Record(NamedTuple):
    line: int
    cells: list[str]
    last_line: int
    stray_quote: bool

    @property
    def filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))


def records(
    text: str, line: int, dialect: Dialect, more: Callable[[], str] | None = str
) -> Iterator[Record]:
    """The records of `text`, which starts at `line`.

    `more` gives lines to finish the last record. With None, an unfinished one is left out.
    """
    lines = io.StringIO(text, newline="").readlines()
    start = position = 0

    def feed() -> Iterator[str]:
        nonlocal position
        while position < len(lines) or (more and (extra := more())):
            if position == len(lines):
                lines.append(extra)
            position += 1
            yield lines[position - 1]

    reader = dialect.reader(feed())
    while start < len(lines):
        try:
            cells, stray = next(reader), False
        except csv.Error:
            if more is None and position == len(lines) and start > 0:
                return
            cells, stray = dialect.split_leniently(lines[start]), True
            position = start + 1
            reader = dialect.reader(feed())
        yield Record(line + start, cells, line + position - 1, stray)
        start = position
