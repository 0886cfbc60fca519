"""Text from data, made safe to print, and set in columns."""

import unicodedata
from collections.abc import Sequence


def one_line(text: str, limit: int | None = None) -> str:
    r"""Cut to `limit` characters, with line breaks and terminal controls spelled out.

    >>> one_line("a\nb\x1b[2J"), one_line("abcdef", 4)
    ('a\\nb\\x1b[2J', 'abc…')
    """
    head = text if limit is None else text[: limit + 1]
    shown = "".join(c if c.isprintable() or c in _HARMLESS else repr(c)[1:-1] for c in head)
    return shown if limit is None or len(shown) <= limit else shown[: limit - 1] + "…"


def printable(text: str) -> str:
    """`one_line` for each line of a message."""
    return "\n".join(map(one_line, text.split("\n")))


# Joiners and wide spaces are ordinary in Persian, Japanese and emoji, yet not "printable".
_HARMLESS = "\u00a0\u200c\u200d\u3000"


def aligned(rows: Sequence[Sequence[str]], indent: int = 2) -> str:
    """
    >>> print(aligned([["a", "b"], ["long", "c"]], indent=0))
    a     b
    long  c
    """
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(c + " " * (width - _width(c)) for c, width in zip(row, widths, strict=True))
        for row in cells
    )
    return "\n".join(" " * indent + line.rstrip() for line in lines)


def in_units(count: int) -> str:
    """
    >>> in_units(8192), in_units(2_500_000_000)
    ('8 KB', '2.5 GB')
    """
    if count >= 1e9:
        return f"{count / 1e9:,.1f} GB"
    return f"{count / 1e6:,.0f} MB" if count >= 1e6 else f"{count / 1e3:,.0f} KB"


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
