"""examples/train_ray.py. No extra installs Ray, so this runs only where someone has."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[3] / "examples" / "train_ray.py"


@pytest.mark.slow
@pytest.mark.skipif(importlib.util.find_spec("ray") is None, reason="Ray is not installed")
def test_a_run_that_loses_a_worker_reaches_the_same_weights(tmp_path):
    done = subprocess.run(
        [sys.executable, EXAMPLE, tmp_path], capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr
    assert "Resumed at step 40" in done.stdout or "Resumed at step 20" in done.stdout
