"""`hfbridge cache`: list what the cache holds, or clear it."""

import os
import time

from ..support.terminal import aligned, in_units
from ..system import cache


def show_cache(folder: str | None, clear: str | None) -> None:
    """`clear` chooses the shelves that have this text in their labels."""
    if not (folder := folder or os.environ.get(cache.FOLDER)):
        raise ValueError(f"name the cache's folder, or set {cache.FOLDER}")
    current = cache.opened(folder, os.environ.get(cache.BYTES, ""))
    if not current.root.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {folder}")
    shelves = sorted(current.shelves(), key=lambda shelf: shelf.label)
    if clear is not None:
        shelves = [shelf for shelf in shelves if clear in shelf.label]
        if clear and not shelves:
            raise ValueError(f"nothing in the cache is named like {clear!r}")
    rows, total = [["what", "entries", "size", "last used"]], 0
    for shelf in shelves:
        if entries := list(shelf.entries()):
            total += (size := sum(entry.size for entry in entries))
            day = time.strftime("%Y-%m-%d", time.localtime(max(entries).used_at))
            rows.append([shelf.label, f"{len(entries):,}", in_units(size), day])
    if clear is not None and shelves:
        current.clear(shelves)
    verb = "held" if clear is None else "cleared"
    print(f"{in_units(total)} {verb} in {current.root.parent}")
    if total:
        print(aligned(rows))
