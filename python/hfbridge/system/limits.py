"""How much of the machine this process may use. A container may allow less than the machine has."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")


def _groups(controller: str) -> Iterator[Path]:
    """Our control group and those above it, in either version of their layout."""
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controller in controllers.split(",") or not controllers:
                group = Path(name.lstrip("/"))
                yield from (CGROUPS / controllers / each for each in (group, *group.parents))


def _numbers(group: Path, *files: str) -> list[int]:
    """Nothing, where a file is missing or sets no limit."""
    with contextlib.suppress(OSError, ValueError):
        found = [int(word) for file in files for word in (group / file).read_text().split()]
        return found if min(found) >= 0 else []
    return []


def cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    count = len(affinity(0)) if affinity else os.cpu_count() or 1
    for group in _groups("cpu"):
        quota = _numbers(group, "cpu.max") or _numbers(
            group, "cpu.cfs_quota_us", "cpu.cfs_period_us"
        )
        count = min(count, max(quota[0] // quota[1], 1)) if quota else count
    return count


def memory() -> int:
    """In bytes."""
    found = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in _groups("memory"):
        found += _numbers(group, "memory.max") + _numbers(group, "memory.limit_in_bytes")
    return min(found)


def is_in_memory(folder: Path) -> bool:
    """Whether files there take memory, as on tmpfs."""
    with contextlib.suppress(OSError):
        mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
        kinds = {Path(point): kind for _, point, kind, *_ in mounts}
        folder = folder.resolve()
        holders = (kinds[at] for at in (folder, *folder.parents) if at in kinds)
        return next(holders, None) in ("tmpfs", "ramfs")
    return False
