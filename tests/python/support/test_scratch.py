import os

import pytest

from hfbridge.support import scratch

HOST, BOOT = scratch._machine()


@pytest.mark.parametrize(
    ("host", "boot", "modified", "swept"),
    [
        (HOST, BOOT, None, True),
        ("container", BOOT, None, True),
        ("elsewhere", "other", (0, 0), False),
        (HOST, "other", None, False),  # a host of the same name
        (HOST, "other", (0, 0), True),  # this host, before it restarted
    ],
)
def test_a_folder_is_swept_only_where_its_lock_would_show(
    tmp_path, monkeypatch, host, boot, modified, swept
):
    (folder := tmp_path / f"hfbridge-{os.getuid()}-{host}-{boot}-a-b.scratch").mkdir()
    os.utime(folder, modified)
    monkeypatch.setenv("HFBRIDGE_SCRATCH_DIR", str(tmp_path))
    scratch.sweep()
    assert folder.exists() != swept
