"""Whether a block's quotes are in order, so that Arrow splits it as a careful reader would."""

import io
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .csv_records import Dialect


def rest_of_row(data: bytes, dialect: Dialect, peek: Callable[[int], str]) -> bytes | None:
    """The lines that finish a cell which `data` ends in, if any. None if the quotes are amiss."""
    quote = dialect.quotechar
    paired, open_at_end = _pair(data, dialect)
    if paired and not open_at_end:
        return b""
    if not paired and _matches_grammar(data, dialect):
        return b""
    rest, quotes = "", 1
    for line in io.StringIO(peek(1 << 16), newline=""):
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
