"""Plain text in columns."""

import unicodedata
from collections.abc import Sequence

from ..words import one_line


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


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
