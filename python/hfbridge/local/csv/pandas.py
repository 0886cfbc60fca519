"""Splits a file with pandas, for arguments such as `comment=` that only pandas implements."""

from collections.abc import Iterator
from dataclasses import asdict, fields

import pyarrow as pa

from ..messages import FileError, Location, Reporter
from ..options import FileOptions
from ..text import TextFile
from .layout import find_layout
from .records import Dialect

_ITS_OWN = {"comment", "dialect", "index_col", "lineterminator"}
_SHARED = {"header", "names", "usecols", "skiprows", "nrows", "skip_blank_lines", "on_bad_lines"}
_PASSED = _ITS_OWN | _SHARED | {field.name for field in fields(Dialect)}


def is_needed(options: FileOptions) -> bool:
    given = options.keys()
    long_sep = len(options.get("sep", ",")) > 1
    return long_sep or bool(_ITS_OWN & given) or {"names", "usecols"} <= given


def tables(
    text: TextFile, options: FileOptions, report: Reporter
) -> Iterator[tuple[pa.Table, list[Location], str]]:
    """Cells, the location of each row, and the separator."""
    import pandas

    if options.get("skipfooter"):
        raise FileError(f"{text.name}: skipfooter does not work with the other arguments given")
    arguments = {name: value for name, value in options.items() if name in _PASSED}
    sep = options.get("sep", ",")
    if len(sep) > 1:
        arguments["engine"] = "c" if sep == r"\s+" else "python"
    elif not {"dialect", "lineterminator"} & options.keys():
        layout = find_layout(text, options, report)
        arguments = asdict(layout.dialect) | arguments
        if isinstance(options.get("skiprows"), int):
            del arguments["skiprows"]  # the search for the layout has skipped them
        elif layout.titles and "skiprows" not in options:
            arguments["skiprows"] = layout.titles[-1].last_line
    arguments |= {"dtype": str, "keep_default_na": False, "na_values": [""], "chunksize": 10_000}
    try:
        frames = pandas.read_csv(text, **arguments)
    except pandas.errors.EmptyDataError:
        return
    done = 0
    for frame in frames:
        if "index_col" not in options and not isinstance(frame.index, pandas.RangeIndex):
            raise FileError(
                f"{text.name}: its rows have more cells than its header; pass index_col="
            )
        table = pa.Table.from_pandas(frame.rename(columns=lambda name: str(name).strip()))
        cells = pa.table([column.cast(pa.string()) for column in table.columns], table.column_names)
        if len(cells):
            locations = [Location(text.name, done + row + 1, "row") for row in range(len(cells))]
            yield cells, locations, str(arguments.get("sep", sep))
        done += len(cells)
