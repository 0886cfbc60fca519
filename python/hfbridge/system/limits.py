"""How much of the machine this process may use. A container may allow less than the machine has."""

import contextlib
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
_RANKS_OF_BINDING_LAUNCHERS = (
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "MV2_COMM_WORLD_LOCAL_SIZE",
    "SLURM_STEP_TASKS_PER_NODE",  # only under srun; a batch script runs alone
)
_noted_ranks = 1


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
    return _within_quota(len(affinity(0)) if affinity else os.cpu_count() or 1)


def note_local_ranks(count: int) -> None:
    """For a launcher that leaves their number in no variable, as Lightning's does."""
    global _noted_ranks
    _noted_ranks = count
    cores_of_rank.cache_clear()


@cache
def cores_of_rank() -> int:
    """Our share, if several ranks of a job run on this machine."""
    if ranks := _first_number("LOCAL_WORLD_SIZE"):  # torchrun, accelerate and Ray
        return cores() // ranks
    ranks = _first_number(*_RANKS_OF_BINDING_LAUNCHERS) or 1
    if _noted_ranks > ranks:
        return cores() // _noted_ranks
    # SLURM and MPI may have bound each rank to cores of its own, so divide those of the whole job.
    job = _first_number("SLURM_CPUS_ON_NODE") or os.cpu_count() or 1
    return cores() if ranks == 1 else min(cores(), _within_quota(job) // ranks)


def _first_number(*variables: str) -> int:
    """SLURM writes "4(x2),3" for three machines. The first has the most."""
    found = (re.match(r"\d+", os.environ.get(name, "")) for name in variables)
    return next((int(match[0]) for match in found if match), 0)


def _within_quota(count: int) -> int:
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
