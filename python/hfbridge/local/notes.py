"""What a load has to say: findings, doubts and errors."""

import logging
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from datasets.exceptions import DatasetGenerationError

_SHOWN = 5


class FileError(DatasetGenerationError, ValueError):
    """A file cannot be read. `datasets` lets this base class through, also from its workers."""


class MisfitError(FileError):
    """A value does not fit the type that was worked out from the rows before it."""


class Place(NamedTuple):
    file: str
    number: int
    unit: str = "line"

    def __str__(self) -> str:
        return f"{self.file}, {self.unit} {self.number}"


class Note(NamedTuple):
    """A doubt is a warning, and a finding is a line of the log. A topic is told once."""

    subject: str | Place
    text: str
    doubt: bool = True
    topic: str = ""


Say = Callable[[Note], None]


def tell(notes: Iterable[Note]) -> None:
    """Say each thing once, however many files or lines it holds for."""
    topics: dict[str, dict[str, Note]] = {}
    for note in notes:
        topics.setdefault(note.topic or note.text, {}).setdefault(str(note.subject), note)
    findings: dict[str, list[str]] = {}
    for subjects in topics.values():
        subject, note = next(iter(subjects.items()))
        if len(subjects) > 1:
            subject += f" (and {len(subjects) - 1} more)"
        if note.doubt:
            warnings.warn(f"{subject}: {note.text}", stacklevel=_caller())
        else:
            findings.setdefault(subject, []).append(note.text)
    for subject, texts in findings.items():
        logging.getLogger("hfbridge").warning("%s: detected %s", subject, ", ".join(texts))


def _caller() -> int:
    """The level of the user's code on the stack, for the caller of this function."""
    for level, (frame, _) in enumerate(traceback.walk_stack(sys._getframe(1)), 1):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in ("hfbridge", "datasets"):
            return level
    return 1


def brief(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 70 else text[:67] + "..."


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
    return ", ".join(map(repr, names[:_SHOWN])) + more


# What Arrow, and the features of `datasets`, raise for a value that they cannot convert.
BAD_VALUE = (ValueError, TypeError, OverflowError, NotImplementedError)


def first_failure(convert: Callable[[Any], Any], values: Any) -> int:
    """The index of the first of `values` that `convert` rejects, given that one is."""
    low, high = 0, len(values)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            convert(values[low:middle])
            low = middle
        except BAD_VALUE:
            high = middle
    return low
