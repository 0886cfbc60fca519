"""Splits lines into cells with the csv module. Slower than Arrow, but it knows each row's line."""

import csv
import importlib.util
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, NamedTuple, Self

# The default limit of 128 KiB rejects a long document in a cell. It belongs to the module, so we
# raise it in an instance of our own, and the program's `csv` stays as it is.
_spec = importlib.util.find_spec("_csv")
assert _spec and _spec.loader
_spec.loader.exec_module(_csv := importlib.util.module_from_spec(_spec))
_csv.field_size_limit(1 << 28)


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
    def of(cls, options: Mapping[str, object]) -> Self:
        given: dict[str, Any] = {f.name: options[f.name] for f in fields(cls) if f.name in options}
        return cls(**given)

    def reader(self, lines: Iterator[str]) -> Iterator[list[str]]:
        arguments = asdict(self)
        return _csv.reader(lines, delimiter=arguments.pop("sep"), strict=True, **arguments)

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
    text: str, line: int, dialect: Dialect, beyond: Iterable[str] | None = ()
) -> Iterator[Record]:
    """The records that start in `text`, which starts at `line`.

    The last may end in the lines `beyond`. With None, an unfinished one is left out.
    """
    lines, more = io.StringIO(text, newline="").readlines(), iter(beyond or ())
    start = fed = 0
    count = len(lines)

    def feed() -> Iterator[str]:
        nonlocal fed
        while fed < len(lines) or (extra := next(more, "")):
            if fed == len(lines):
                lines.append(extra)
            fed += 1
            yield lines[fed - 1]

    reader = dialect.reader(feed())
    while start < count:
        try:
            cells, stray = next(reader), False
        except _csv.Error:
            if beyond is None and fed == count and start > 0:
                return
            cells, stray = dialect.split_leniently(lines[start]), True
            fed = start + 1
            reader = dialect.reader(feed())
        yield Record(line + start, cells, line + fed - 1, stray)
        start = fed
