"""Where the table is in a CSV file and how it is written, worked out from the first lines."""

import itertools
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace

from ..messages import Location, Reporter, brief
from ..options import FileOptions
from ..text import TextFile
from .records import Dialect, Record, records

_SAMPLE_BYTES = 1 << 16
_SAMPLE_RECORDS = 200
_MOST_TITLE_ROWS = 50
_SEPARATORS = ",\t;|"
_NUMBER = re.compile(r"\s*[+-]?(\d[\d.,]*|\.\d+)([eE][+-]?\d+)?\s*")


@dataclass
class CsvLayout:
    dialect: Dialect
    titles: list[Record] = field(default_factory=list)
    header: Record | None = None
    body: list[Record] = field(default_factory=list)
    first_line: int = 1  # of the data
    names: list[str] = field(default_factory=list)

    @property
    def width(self) -> int:
        """The number of cells in most rows, which a trailing separator makes one too many."""
        return _usual([len(record.cells) for record in self.body], len(self.names))

    def merit(self) -> tuple[float, bool, int, float]:
        """How well the dialect explains the sample. Zero for a single column."""
        named, agree = len(self.names), 0.0
        for record in self.body:
            if not any(cell.strip() for cell in record.cells[named:]):
                whole = len(record.cells) >= named and not record.stray_quote
                agree += 1 if whole else 0.5 if len(record.cells) > 1 else 0.25
        share = (agree + 0.1) / (len(self.body) + 0.1)
        # Skipping a title can make any separator fit, so a fit without one counts for more.
        flawless = share == 1 and not any(record.filled for record in self.titles)
        return (round(share, 1) + 0.01, flawless, named, share) if named > 1 else (0, False, 0, 0)


def skipper(options: FileOptions) -> Callable[[int], bool]:
    """Whether `skiprows` leaves out a line. It counts from 0, and lines count from 1."""
    rows = options.get("skiprows", 0)
    if callable(rows):
        return lambda line: rows(line - 1)
    skipped = range(rows) if isinstance(rows, int) else set(rows)
    return lambda line: line - 1 in skipped


def find_layout(text: TextFile, options: FileOptions, report: Reporter) -> CsvLayout:
    if isinstance(rows := options.get("skiprows"), int):
        for _ in range(rows):
            text.readline()
    size = _SAMPLE_BYTES
    while (data := text.peek(size)).count(b"\n") + data.count(b"\r") < 8 and size < 1 << 22:
        size *= 4  # the rows are very long, or few
    sample, cut = data.decode(), len(data) >= size
    tabs_first = re.search(r"\.(tsv|tab)\b[^/]*$", text.name, re.IGNORECASE)
    separators = sorted(_SEPARATORS, key=lambda sep: bool(tabs_first) and sep != "\t")
    default = separators[0]
    if "sep" in options:
        separators = [options["sep"]]
    elif declared := re.match(r'"?sep=(.)"?[,;]*[\r\n]', sample):
        separators = [declared[1]]
    else:
        separators = [sep for sep in separators if sep in sample or sep == default]
    layouts = [_read(sample, cut, text.line, sep, options) for sep in separators]
    best, *others = sorted(layouts, key=CsvLayout.merit, reverse=True)
    if others and others[0].merit() == best.merit() and best.merit()[0] > 1:
        advice = f"could be split at {others[0].dialect.sep!r} too; pass sep= to choose"
        report.warn(text.name, f"was split at {best.dialect.sep!r}, but {advice}")
    _report(best, Dialect.of({"sep": default, **options}), text.name, options, report)
    return best


def _read(sample: str, cut: bool, line: int, sep: str, options: FileOptions) -> CsvLayout:
    """The layout if `sep` is the separator."""
    skipped = skipper(options)

    def parse(dialect: Dialect) -> list[Record]:
        found = records(sample, line, dialect, None if cut else ())
        kept = (record for record in found if not skipped(record.line))
        return list(itertools.islice(kept, _SAMPLE_RECORDS + (options.get("header") or 0)))

    guessed: dict[str, object] = {"sep": sep}
    if re.match(rf"'[^']*'({re.escape(sep)} ?'[^']*')+[\r\n]", sample):
        guessed["quotechar"] = "'"
    rows = parse(dialect := Dialect.of({**guessed, **options}))
    if sep + " " in sample and _spaced(rows):
        dialect = Dialect.of({**asdict(dialect), "skipinitialspace": True, **options})
        rows = parse(dialect)
    if "escapechar" not in options and "\\" + dialect.quotechar in sample:
        escaped = replace(dialect, escapechar="\\")
        other = parse(escaped)
        if sum(r.stray_quote for r in other) < sum(r.stray_quote for r in rows):
            dialect, rows = escaped, other
    return _locate(CsvLayout(dialect, first_line=line), rows, options)


def _spaced(rows: list[Record]) -> bool:
    """Whether a space follows the separator as a habit, rather than in one column's values."""
    rests = [record.cells[1:] for record in rows if record.filled > 1]
    spaced = sum(2 * sum(c[:1] == " " for c in rest) > sum(map(bool, rest)) for rest in rests)
    return spaced * 3 > len(rests) * 2


def _locate(layout: CsvLayout, rows: list[Record], options: FileOptions) -> CsvLayout:
    """Divide the rows into titles, header and data."""
    header = options.get("header", None if "names" in options else 0)
    told = "header" in options or isinstance(options.get("skiprows"), int)
    if not told and header is not None:
        count = _count_titles(rows)
        layout.titles, rows = rows[:count], rows[count:]
    rows = [record for record in rows if record.filled or (told and len(record.cells) > 1)]
    if header is not None and len(rows) > header:
        layout.header, rows = rows[header], rows[header + 1 :]
        layout.first_line = layout.header.last_line + 1
        layout.names = _unique(layout.header.cells)
    elif header is not None:
        rows = []
    layout.body = [record for record in rows if record.filled]
    if "names" in options:
        layout.names = _unique(list(map(str, options["names"])))
    elif header is None and rows:
        layout.names = [str(index) for index in range(max(len(rows[0].cells), layout.width))]
    return layout


def _count_titles(rows: list[Record]) -> int:
    """How many rows stand above the header."""
    width = _usual([len(record.cells) for record in rows[::-1] if record.filled], 1)
    usual = _usual([r.filled for r in rows[::-1] if r.filled and len(r.cells) == width], 1)
    certain = 0
    for index, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        first = row.cells[0] if row.cells else ""
        remark = re.match(r"#|```|sep=", first) and (row.filled < usual or len(row.cells) != width)
        if not row.filled or remark or (row.filled == 1 and re.fullmatch("sep=.?|# .*: .*", first)):
            certain += certain == index
            continue
        set_apart = index + 1 < len(rows) and not rows[index + 1].filled and row.filled < usual
        short = len(row.cells) < width and _numeric_columns(rows[-12:])
        if row.filled * 2 <= usual or set_apart or short:
            continue
        return index if _follows_titles(rows, index, width) else certain
    return certain


def _follows_titles(rows: list[Record], index: int, width: int) -> bool:
    """Whether a full row below sparse ones is the header, rather than the first row of data."""
    cells, below = rows[index].cells, [record for record in rows[index + 1 :] if record.filled]
    named = [cell for cell in cells if cell.strip()]
    if not index or not below or len(set(named)) < len(named) or _is_data(cells, below):
        return False
    numeric = _numeric_columns(below)
    regular = all(len(record.cells) == width for record in below[:-1]) and len(cells) == width
    above = rows[index - 1]
    padded = not above.filled or (len(above.cells) == width and not above.cells[-1].strip())
    return bool(numeric) or (regular and (width > 2 or padded))


def _numeric_columns(rows: list[Record]) -> list[int]:
    columns = itertools.zip_longest(*(record.cells for record in rows[:12]), fillvalue="")
    return [
        index
        for index, cells in enumerate(columns)
        if sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) * 2 > sum(map(bool, cells))
    ]


def _is_data(cells: list[str], below: list[Record]) -> bool:
    """Whether a row has numbers where the rows below do. Years or 0, 1, 2 can be names, though."""
    above = [cells[i] for i in _numeric_columns(below) if i < len(cells) and cells[i].strip()]
    if not above or not all(map(_NUMBER.fullmatch, above)):
        return False
    if len(above) < 2 or not all(cell.strip().isdecimal() for cell in above):
        return True
    numbers = list(map(int, above))
    counting = numbers == list(range(len(numbers)))
    years = numbers == sorted(set(numbers)) and numbers[0] >= 1800 and numbers[-1] <= 2200
    return not (counting or years)


def _usual(values: list[int], default: int) -> int:
    return Counter(values).most_common(1)[0][0] if values else default


def _unique(cells: list[str]) -> list[str]:
    """Column names, with blank and repeated ones completed as `datasets` does."""
    given = [cell.strip() or f"Unnamed: {index}" for index, cell in enumerate(cells)]
    taken, names = set(given), dict[str, None]()
    for name in given:
        if name in names:
            name = next(new for n in itertools.count(1) if (new := f"{name}.{n}") not in taken)
            taken.add(name)
        names[name] = None
    return list(names)


def _report(
    layout: CsvLayout, expected: Dialect, name: str, options: FileOptions, report: Reporter
) -> None:
    for argument, value in asdict(layout.dialect).items():
        if value != getattr(expected, argument):
            report.note(name, f"{argument}={value!r}")
    header = layout.header
    if header is None:
        return
    if title := next((record for record in layout.titles if record.filled), None):
        shown = brief(layout.dialect.sep.join(title.cells).strip(layout.dialect.sep))
        skip = f"skiprows={header.line - 1}"
        report.note(name, f"{skip} (above the header: {shown})", topic=skip)
    if len(layout.names) == 1 and "sep" not in options:
        words = [record._replace(cells=record.cells[0].split()) for record in layout.body]
        count = len(layout.names[0].split())
        if count > 1 and all(len(r.cells) == count for r in words) and _numeric_columns(words):
            report.warn(name, r"was read as one column; pass sep=r'\s+' if spaces separate several")
    if "header" not in options and _is_data(header.cells, layout.body):
        advice = "pass header=None or column_names=[...] to keep it as a row, else header=0"
        text = f"was taken as the header, but looks like data: {brief(header.cells)}; {advice}"
        report.warn(Location(name, header.line), text, topic="headerless")
