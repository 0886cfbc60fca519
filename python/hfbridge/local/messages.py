"""The notes, warnings and errors about local files."""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import datasets
from datasets.exceptions import DatasetGenerationError

from ..support.terminal import one_line, printable

_SHOWN = 5
# Python 3.11 cannot name the user's line in a warning.
_LIBRARIES = os.path.dirname(os.path.dirname(__file__)), os.path.dirname(datasets.__file__)
_AT_THE_USERS_LINE: dict[str, Any] = (
    {"skip_file_prefixes": _LIBRARIES} if sys.version_info >= (3, 12) else {}
)


class FileError(DatasetGenerationError, ValueError):
    """A file cannot be read. `datasets` lets this base class through, also from its workers."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class MisfitError(FileError):
    """A value does not fit the type that was worked out from the rows before it."""


class Location(NamedTuple):
    file: str
    number: int
    unit: str = "line"

    def __str__(self) -> str:
        return f"{self.file}, {self.unit} {self.number}"


class Message(NamedTuple):
    subject: str | Location
    text: str
    is_warning: bool
    topic: str  # messages of one topic are shown as one


class Reporter(NamedTuple):
    """A note says what was detected, in the log. A warning says what could be meant otherwise."""

    take: Callable[[Message], object] = lambda message: None

    def note(self, subject: str | Location, text: str, topic: str = "") -> None:
        self.take(Message(subject, text, False, topic or text))

    def warn(self, subject: str | Location, text: str, topic: str = "") -> None:
        self.take(Message(subject, text, True, topic or text))


QUIET = Reporter()


def show(messages: Iterable[Message]) -> None:
    """Say each thing once, however many files or lines it holds for."""
    topics: dict[str, dict[str, Message]] = {}
    for message in messages:
        topics.setdefault(message.topic, {}).setdefault(str(message.subject), message)
    notes: dict[str, list[str]] = {}
    for subjects in topics.values():
        subject, message = next(iter(subjects.items()))
        if len(subjects) > 1:
            subject += f" (and {len(subjects) - 1} more)"
        if message.is_warning:
            warnings.warn(
                one_line(f"{subject}: {message.text}"), stacklevel=2, **_AT_THE_USERS_LINE
            )
        else:
            notes.setdefault(subject, []).append(message.text)
    for subject, texts in notes.items():
        logging.getLogger("hfbridge").warning(one_line(f"{subject}: detected {', '.join(texts)}"))


def brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 70 else text[:67] + "..."


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
    return ", ".join(map(repr, names[:_SHOWN])) + more
