"""Splits a segment into text cells with Arrow, and checks that its quotes leave Arrow no doubt."""

import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .records import Dialect


def split(data: bytes, dialect: Dialect, quoted: bool, width: int) -> list[pa.ChunkedArray] | None:
    """The columns, or None if a row has another width."""
    keys = list(map(str, range(width)))
    read = pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=keys)
    parse = pyarrow.csv.ParseOptions(
        delimiter=dialect.sep, quote_char=quoted and dialect.quotechar, newlines_in_values=quoted
    )
    convert = pyarrow.csv.ConvertOptions(check_utf8=False, null_values=[""])
    convert.column_types, convert.strings_can_be_null = dict.fromkeys(keys, pa.string()), True
    try:
        return pyarrow.csv.read_csv(pa.BufferReader(data), read, parse, convert).columns
    except pa.ArrowInvalid:
        return None


def has_blank_row(columns: list[pa.ChunkedArray]) -> bool:
    """Whether some row holds nothing but spaces. The first column mostly settles it."""
    blank = None
    for column in columns:
        here = pc.utf8_is_space(column).fill_null(True)
        blank = here if blank is None else pc.and_(blank, here)
        if not pc.any(blank).as_py():
            return False
    return True


def rest_of_row(data: bytes, dialect: Dialect, ahead: Iterator[str]) -> bytes | None:
    """The lines that finish a cell which `data` ends in, if any. None if the quotes are amiss."""
    paired, open_at_end = _pair(data, dialect)
    if not open_at_end if paired else _matches_grammar(data, dialect):
        return b""
    quote, rest = dialect.quotechar.encode(), b""
    for line in map(str.encode, itertools.islice(ahead, 1000)):
        rest += line
        if line.count(quote) % 2:
            return rest if _matches_grammar((quote if paired else data) + rest, dialect) else None
    return None


def _pair(data: bytes, dialect: Dialect) -> tuple[bool, bool]:
    """Whether quotes open and close cells by turns, and whether the last is left open.

    This is several times quicker than the grammar, but does not allow for 5" in a bare cell.
    """
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes == ord(dialect.quotechar))
    may_adjoin = np.zeros(256, bool)
    may_adjoin[list(f"{dialect.sep}{dialect.quotechar}\r\n".encode())] = True
    outside = np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])
    return bool(may_adjoin[codes.take(outside, mode="clip")].all()), len(quotes) % 2 == 1


def _matches_grammar(data: bytes, dialect: Dialect) -> bool:
    sep, quote = (f"\\x{ord(char):02x}" for char in (dialect.sep, dialect.quotechar))
    end = rf"{sep}\r\n"
    cell = f"(?:{quote}(?:[^{quote}]|{quote}{quote})*{quote}|[^{quote}{end}][^{end}]*)?"
    whole = rf"\A{cell}(?:[{end}]{cell})*\z"
    return pc.match_substring_regex(pa.array([data], pa.large_binary()), whole)[0].as_py()
