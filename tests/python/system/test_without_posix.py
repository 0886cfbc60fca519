import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_importing_reading_and_loading_need_no_posix_name(tmp_path):
    script = Path(__file__).with_name("without_posix.py")
    environment = os.environ | {"HFBRIDGE_SCRATCH_DIR": str(tmp_path / "scratch")}
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    assert Path(done.stdout.splitlines()[-1]).parent == tmp_path / "scratch"
    assert not any((tmp_path / "scratch").iterdir())
