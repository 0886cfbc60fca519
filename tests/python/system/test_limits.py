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
