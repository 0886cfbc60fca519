import os

import pytest

from hfbridge.system import limits


@pytest.fixture
def group(tmp_path, monkeypatch):
    """Write the files of the root control group, for both versions of their layout."""
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)

    def write(files):
        for folder in ("", "cpu", "cpu,cpuacct", "memory"):
            (tmp_path / folder).mkdir(exist_ok=True)
            for name, text in files.items():
                (tmp_path / folder / name).write_text(text)

    return write


@pytest.mark.skipif(not os.path.exists("/proc/self/cgroup"), reason="no control groups")
def test_a_containers_limits(group):
    group({"cpu.max": "max 100000", "memory.max": "max", "cpu.cfs_quota_us": "-1"})
    assert limits.cores() == len(os.sched_getaffinity(0))
    assert limits.memory() == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    group({"cpu.max": "50000 100000", "memory.max": "4096"})
    assert (limits.cores(), limits.memory()) == (1, 4096)
    group({"cpu.max": "", "cpu.cfs_quota_us": "150000", "cpu.cfs_period_us": "100000"})
    group({"memory.max": "", "memory.limit_in_bytes": "8192"})
    assert (limits.cores(), limits.memory()) == (1, 8192)


@pytest.mark.parametrize(
    ("variables", "allowed", "share"),
    [
        ({}, 32, 32),
        ({"LOCAL_WORLD_SIZE": "4", "SLURM_STEP_TASKS_PER_NODE": "1"}, 32, 8),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "4"}, 32, 8),
        ({"MPI_LOCALNRANKS": "4"}, 8, 8),  # bound to its own cores
        ({"SLURM_STEP_TASKS_PER_NODE": "4(x2),3", "SLURM_CPUS_ON_NODE": "16"}, 16, 4),
        ({"SLURM_STEP_TASKS_PER_NODE": "4", "SLURM_CPUS_ON_NODE": "16"}, 4, 4),
        ({"SLURM_NTASKS_PER_NODE": "4", "SLURM_CPUS_ON_NODE": "16"}, 16, 16),  # without srun
    ],
)
def test_the_ranks_of_a_machine_share_its_cores(variables, allowed, share, group, monkeypatch):
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(os, "cpu_count", lambda: 32)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(allowed), raising=False)
    monkeypatch.setattr(limits, "_noted_ranks", 1)
    assert limits.cores_of_rank.__wrapped__() == share
