"""The errors that name a culprit."""

from collections.abc import Collection, Hashable
from itertools import islice
from typing import Any

from .support.terminal import printable


class Declined(Exception):
    """A fast path is not sure of these values, and leaves them to the library that it speeds up."""


class RowError(ValueError):
    """A cell could not be read. `column`, `row` and `file` say which, where known."""

    # The message comes first because torch rebuilds a worker's error from its text alone.
    def __init__(
        self,
        message: str,
        column: str | None = None,
        row: int | None = None,
        file: str | None = None,
    ) -> None:
        super().__init__(printable(message))
        self.column, self.row, self.file = column, row, file


class CellError(Exception):
    """Raised by readers, which know why a cell is bad but not its row. Becomes a `RowError`."""

    def __init__(
        self,
        reason: str,
        file: str | None = None,
        position: int | None = None,
        column: str | None = None,
    ) -> None:
        """`column` is for a reader of several."""
        super().__init__(reason)
        self.file, self.position, self.column = file, position, column


class PastTheEnd(ValueError):
    """A pass was to begin at a row that its stream does not have."""


class UnknownNameError(KeyError, ValueError):
    """No such column or split. `datasets` raises either base class for it, by verb."""

    def __str__(self) -> str:
        return str(self.args[0])


def require_name(kind: str, name: object, known: Collection[Any]) -> None:
    if not isinstance(name, Hashable) or name not in known:
        listed = ", ".join(map(repr, islice(known, 20))) + (", ..." if len(known) > 20 else "")
        kinds = "matrices" if kind == "matrix" else f"{kind}s"
        raise UnknownNameError(f"no {kind} {name!r}; the {kinds} are {listed or 'none'}")
