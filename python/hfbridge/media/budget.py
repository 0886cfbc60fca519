"""How much room the stores of this user and machine may take, all together."""

import os
import shutil
from functools import cache
from pathlib import Path

from ..system import limits

_MOST_BY_DEFAULT = 16 << 30
_MOST_LEFT_FREE = 2 << 30


def budget(folder: Path, used: int = 0) -> int:
    """In bytes, of which the stores have `used` some. A tenth of the disk, or 2 GiB, stays free."""
    disk = shutil.disk_usage(folder)
    room = max(disk.free - min(disk.total // 10, _MOST_LEFT_FREE), 0) + used
    if setting := os.environ.get("HFBRIDGE_STORE_BYTES"):
        if not setting.isdigit():
            raise ValueError(f"HFBRIDGE_STORE_BYTES={setting!r} must be a whole number of bytes")
        wanted = int(setting)
    else:
        wanted = min((disk.free + used) // 4, _MOST_BY_DEFAULT)
    if memory := _memory_behind(folder):
        # Such files count against a container's limit, and cannot be dropped as a cache can.
        wanted = min(wanted, memory // (2 if setting else 4))
    return min(wanted, room)


@cache
def _memory_behind(folder: Path) -> int:
    return limits.memory() if limits.is_in_memory(folder) else 0
