"""Telling whether the files under a dataset are still those that it opened."""

import os
from collections.abc import Mapping
from typing import NamedTuple

import datasets

from ..support.terminal import one_line


class Identity(NamedTuple):
    inode: int
    size: int
    modified: int


Opened = Mapping[str, Identity | None]  # by path; None for a file that is gone


def identity(path: str) -> Identity | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return Identity(status.st_ino, status.st_size, status.st_mtime_ns)


def identify(hf: datasets.Dataset) -> dict[str, Identity | None]:
    return {file["filename"]: identity(file["filename"]) for file in hf.cache_files}


def check_unchanged(opened: Opened, *, may_be_replaced: bool) -> None:
    """Raise if a file has changed since it was opened.

    `may_be_replaced` allows a new file under the old name: a process that has mapped the old one
    goes on reading it.
    """
    for path, then in opened.items():
        now = identity(path)
        if then and now and now != then and not (may_be_replaced and now.inode != then.inode):
            raise OSError(
                f"{one_line(path)} has changed since this dataset opened it; load it again"
            )
