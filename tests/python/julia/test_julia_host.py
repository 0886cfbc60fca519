"""Python as the host of Julia. Each script runs in a process of its own: Julia cannot be unloaded,
and the other tests fork."""

import subprocess
import sys
from pathlib import Path

import pytest
from datasets import Dataset as Plain

from hfbridge import Dataset

SCRIPTS = Path(__file__).parent / "scripts"


@pytest.mark.parametrize("script", sorted(SCRIPTS.glob("*.py")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_script(script, monkeypatch):
    monkeypatch.setenv("PYTHON_JULIACALL_OPTIMIZE", "0")  # the code runs once
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert done.stdout.endswith("done\n")


@pytest.mark.slow
def test_without_juliacall_the_error_says_what_to_install():
    code = """
import sys
sys.modules["juliacall"] = None
from hfbridge import Dataset
ds = Dataset({"x": [1]})
for use in (lambda: ds.with_format("julia"), lambda: ds.with_jltransform("identity"), ds.to_julia):
    try:
        use()
    except ImportError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.count("pip install juliacall") == 3, done.stderr


def test_a_python_function_is_no_julia_transform():
    with pytest.raises(TypeError, match="with_batch_transform"):
        Dataset(Plain.from_dict({"x": [1]})).with_jltransform(lambda batch: batch)
