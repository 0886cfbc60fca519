import os

import pytest

from hfbridge.system import scratch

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
    (folder := tmp_path / f"hfbridge-{os.getuid()}-{host}-{boot}").mkdir(0o700)
    (folder / "unused").mkdir()
    os.utime(folder, modified)
    monkeypatch.setenv("HFBRIDGE_SCRATCH_DIR", str(tmp_path))
    scratch.sweep()
    assert folder.exists() != swept


def test_a_folder_that_others_can_write_to_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("HFBRIDGE_SCRATCH_DIR", str(tmp_path))
    scratch.root().mkdir()
    scratch.root().chmod(0o777)
    with pytest.raises(PermissionError, match="this user's alone"):
        scratch.Claim("images")
