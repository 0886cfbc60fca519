"""A JSON or JSON Lines file as segments of records."""

import functools
import json
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

from ...support.cached import cached_property
from ..messages import FileError, Location, Reporter, brief, listed
from ..options import FileOptions
from ..text import SEGMENT_BYTES, TextFile, count_lines

_BETWEEN = re.compile(r"[\s,\ufeff]*")
_decode = json.JSONDecoder(strict=False).raw_decode

Parsed: TypeAlias = "dict[str, Parsed] | list[Parsed] | str | float | None"
Record = tuple[Location, dict[str, Parsed]]


@dataclass
class JsonSegment:
    parse: Callable[[], list[Record]]
    size: int
    file: str
    lines: bytes = b""  # the source, where it is JSON Lines

    @cached_property
    def records(self) -> list[Record]:
        return self.parse()


def segments(
    path: str, options: FileOptions, lone_name: str, report: Reporter
) -> Generator[JsonSegment, None, None]:
    """`lone_name` is the column for the items of an array that are not objects."""
    with TextFile(path, options, report) as text:
        head = text.read(SEGMENT_BYTES)
        if options.get("field") is None and _is_lines(head):
            line, data = 1, head.encode() + text.lines(1)
            while True:
                if not data.isspace():
                    parse = functools.partial(_parse, data, Location(text.name, line), lone_name)
                    yield JsonSegment(parse, len(data), text.name, data)
                line = text.line
                if not (data := text.lines(SEGMENT_BYTES)):
                    return
        source = _JsonValues(head, Location(text.name, 1), text.read)
        batch, start = [], 0
        for record in _document(source, options, lone_name, report):
            batch.append(record)
            if source.offset - start > SEGMENT_BYTES or len(batch) >= 20_000:
                yield JsonSegment(batch.copy, source.offset - start, text.name)
                batch, start = [], source.offset
        if batch:
            yield JsonSegment(batch.copy, source.offset - start, text.name)


def _is_lines(head: str) -> bool:
    """Whether the first line is a whole object, and more follows."""
    first = re.match(r"\s*(\{[^\r\n]*\})[ \t,]*[\r\n]\s*\S", head)
    try:
        return first is not None and bool(_decode(first[1]))
    except ValueError:
        return False


def _parse(lines: bytes, start: Location, lone_name: str) -> list[Record]:
    return list(_records(_JsonValues(lines.decode(), start, lambda size: ""), lone_name))


class _JsonValues:
    """Reads JSON values one after another, so that a long array is never in memory whole."""

    def __init__(self, text: str, start: Location, more: Callable[[int], str]) -> None:
        self._text, self._more, self._at, self._dropped = text, more, 0, 0
        self.file, self._line = start.file, start.number

    @property
    def offset(self) -> int:
        return self._dropped + self._at

    @property
    def location(self) -> Location:
        return Location(self.file, self._line)

    def advance(self, count: int) -> None:
        self._line += count_lines(self._text[self._at : self._at + count].encode())
        self._at += count

    def _refill(self) -> bool:
        more = self._more(max(SEGMENT_BYTES, len(self._text) - self._at))
        self._text, self._dropped, self._at = self._text[self._at :] + more, self.offset, 0
        return bool(more)

    def next_char(self) -> str:
        """The first character of the next value, or none at the end."""
        while True:
            end = _BETWEEN.match(self._text, self._at).end()  # type: ignore[union-attr]
            if end < len(self._text):
                if end > self._at:
                    self.advance(end - self._at)
                return self._text[end]
            if not self._refill():
                return ""

    def value(self) -> Parsed:
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                at = error.pos - self._at
                cut_off = len(self._text) - error.pos < 16 or error.msg.startswith("Unterminated")
                if cut_off and self._refill():
                    continue
                raise self._invalid(at, error.msg) from None
            size = end - self._at
            # A number at the end of what has been read may go on.
            if len(self._text) - end > 2 or not self._refill():
                self.advance(size)
                return value

    def _invalid(self, at: int, reason: str) -> FileError:
        start = self._line
        line = start + count_lines(self._text[self._at : self._at + at].encode())
        near = brief(self._text[self._at + max(at - 25, 0) : self._at + at + 25])
        within = f" in the value that starts on line {start}" if line > start else ""
        reason = reason.removesuffix(" at").removesuffix(" starting")
        return FileError(
            f"{Location(self.file, line)} is not valid JSON{within}: {reason}, near {near}"
        )


def _records(source: _JsonValues, lone_name: str) -> Iterator[Record]:
    """Objects, and the items of arrays."""
    arrays = 0
    while char := source.next_char():
        location = source.location
        if char != "[":
            if not isinstance(value := source.value(), dict):
                raise FileError(f"{location}: a row must be a JSON object, not {brief(value)}")
            yield location, value
            continue
        source.advance(1)
        arrays += 1
        while (char := source.next_char()) != "]":
            if not char:
                raise FileError(f"{location}: the array that starts here is not closed")
            where, item = source.location, source.value()
            if arrays > 1 and not isinstance(item, dict):
                raise FileError(f"{location}: a row must be a JSON object, not an array")
            yield where, _as_row(item, lone_name)
        source.advance(1)


def _as_row(item: Parsed, lone_name: str) -> dict[str, Parsed]:
    return item if isinstance(item, dict) else {} if item is None else {lone_name: item}


def _document(
    source: _JsonValues, options: FileOptions, lone_name: str, report: Reporter
) -> Iterator[Record]:
    field, file = options.get("field"), source.file
    if source.next_char() != "{":
        if field is not None and source.next_char():
            raise FileError(f"{file} is not a JSON object, so it has no field={field!r}")
        yield from _records(source, lone_name)
        return
    location, document = source.location, cast("dict[str, Parsed]", source.value())
    alone = not source.next_char()
    if alone and "field" not in options and not re.search(r"\.(jsonl|ndjson)\b[^/]*$", file):
        field = _find_field(document, file, report)
    if field is None:
        yield location, document
        yield from _records(source, lone_name)
    elif not alone:
        raise FileError(f"{source.location}: field= needs a file that is one JSON object")
    elif field not in document:
        raise FileError(f"{file} has no field={field!r}; its fields are {listed(document)}")
    else:
        for number, item in enumerate(_items(document[field], file, field), 1):
            yield Location(file, number, f"{field!r} item"), _as_row(item, lone_name)


def _find_field(document: dict[str, Parsed], file: str, report: Reporter) -> str | None:
    """An object that holds rows and more could as well be one row itself."""
    fields = [
        name
        for name, value in document.items()
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value)
    ]
    if len(fields) == len(document) == 1:
        report.note(file, f"field={fields[0]!r}")
        return fields[0]
    if fields or (document and all(isinstance(v, list | dict) for v in document.values())):
        advice = f"pass field={fields[0]!r} if the rows are there, else" if fields else "pass"
        report.warn(file, f"is one object and was read as one row; {advice} field=None to confirm")
    return None


def _items(value: Parsed, file: str, field: str) -> Iterable[Parsed]:
    """A field holds rows, or columns as lists or as objects keyed by row."""
    if isinstance(value, list):
        return value
    named: dict[str, Any] = value if isinstance(value, dict) else {field: None}
    columns = list(named.values())
    if all(isinstance(column, dict) for column in columns):
        keys = dict.fromkeys(key for column in columns for key in column)
        return ({name: column.get(key) for name, column in named.items()} for key in keys)
    if all(isinstance(column, list) and len(column) == len(columns[0] or ()) for column in columns):
        return (dict(zip(named, row, strict=True)) for row in zip(*columns, strict=True))
    raise FileError(f"{file}: field={field!r} holds neither rows nor columns of one length")
