"""Splitting a segment with Arrow, and the checks that it will do so as a careful reader would."""

import io
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .cells import EXACT
from .records import Dialect


def split(
    data: bytes, dialect: Dialect, quoted: bool, types: Sequence[pa.DataType]
) -> list[pa.ChunkedArray] | None:
    """The columns, or None if a row has another width or a cell another type."""
    keys = list(map(str, range(len(types))))
    read = pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=keys)
    parse = pyarrow.csv.ParseOptions(
        delimiter=dialect.sep, quote_char=quoted and dialect.quotechar, newlines_in_values=quoted
    )
    convert = pyarrow.csv.ConvertOptions(check_utf8=False, null_values=[""])
    convert.column_types, convert.strings_can_be_null = dict(zip(keys, types, strict=True)), True
    try:
        table = pyarrow.csv.read_csv(pa.BufferReader(data), read, parse, convert)
    except pa.ArrowInvalid:
        return None
    columns = table.columns
    floats = (c for c, type in zip(columns, types, strict=True) if pa.types.is_floating(type))
    return columns if all(_is_exact(chunk) for c in floats for chunk in c.chunks) else None


def _is_exact(floats: pa.Array) -> bool:
    """False for NaN, which is a gap to us, and for what may have been a longer integer."""
    values = np.frombuffer(floats.buffers()[1], np.float64, len(floats), floats.offset * 8)
    return bool(np.abs(values).max(initial=0) < EXACT)


def may_hold_codes(data: bytes, dialect: Dialect) -> bool:
    """Whether a cell may start as 007, 0x1F or +49 do, which Arrow would take for numbers."""
    codes = np.frombuffer(data, np.uint8)
    starts = np.ones(len(codes), bool)
    before = codes[:-1]
    starts[1:] = (before <= 32) | (before == ord(dialect.sep)) | (before == ord(dialect.quotechar))
    if b"+" in data and (starts & (codes == ord("+"))).any():
        return True
    goes_on = (codes[1:] - np.uint8(ord("0")) < 10) | (codes[1:] | 32 == ord("x"))
    return bool((starts[:-1] & (before == ord("0")) & goes_on).any())


def has_blank_row(columns: list[pa.ChunkedArray]) -> bool:
    """Whether some row holds nothing but spaces. The first column mostly settles it."""
    blank = None
    for column in columns:
        text = pa.types.is_string(column.type)
        here = pc.utf8_is_space(column).fill_null(True) if text else column.is_null()
        blank = here if blank is None else pc.and_(blank, here)
        if not pc.any(blank).as_py():
            return False
    return True


def rest_of_row(data: bytes, dialect: Dialect, peek: Callable[[int], str]) -> bytes | None:
    """The lines that finish a cell which `data` ends in, if any. None if the quotes are amiss."""
    quote = dialect.quotechar
    paired, open_at_end = _pair(data, dialect)
    if paired and not open_at_end:
        return b""
    if not paired and _matches_grammar(data, dialect):
        return b""
    for size in (1 << 11, 1 << 17):
        rest, quotes = "", 1
        for line in io.StringIO(peek(size), newline=""):
            rest, quotes = rest + line, quotes + line.count(quote)
            if quotes % 2 == 0:
                whole = (quote + rest).encode() if paired else data + rest.encode()
                return rest.encode() if _matches_grammar(whole, dialect) else None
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
