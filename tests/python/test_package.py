"""The package as a whole: what importing it does, and its names."""

import ast
import collections
import os
import re
import subprocess
import sys
from pathlib import Path

import datasets
import pytest

import hfbridge
from hfbridge.system import scratch

IMPORT = """
import csv, os, sys, warnings
import datasets, PIL.Image

def outside():
    classes = datasets.Audio, datasets.Image, datasets.Dataset, datasets.IterableDataset
    own = [dict(vars(each)) for each in classes]
    limits = csv.field_size_limit(), PIL.Image.MAX_IMAGE_PIXELS
    return own, limits, list(sys.meta_path), dict(os.environ), list(warnings.filters)

before = outside()
import hfbridge, hfbridge.compat, hfbridge.local.load, hfbridge.vision
assert outside() == before
"""


@pytest.mark.slow
def test_importing_changes_nothing_outside(tmp_path):
    (unused := tmp_path / scratch.root().name / "unused").mkdir(parents=True)
    unused.parent.chmod(0o700)
    environment = os.environ | {"HFBRIDGE_SCRATCH_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", IMPORT], env=environment, check=True)
    assert unused.exists()


def test_a_patch_of_datasets_outlives_our_calls(monkeypatch):
    def mine(self, value, token_per_repo_id=None):
        return "mine"

    ds = hfbridge.Dataset({"x": [1]}).map(dict)
    monkeypatch.setattr(datasets.Audio, "decode_example", mine)
    list(ds.map(dict).to_iterable_dataset().map(dict))
    assert datasets.Audio.decode_example is mine


def test_nothing_reads_the_call_stack():
    frames = re.compile(r"_getframe|currentframe|f_back|f_locals|inspect\.stack|_stack\(sys")
    files = Path(hfbridge.__file__).parent.rglob("*.py")
    assert [file.name for file in files if frames.search(file.read_text("utf-8"))] == []


@pytest.mark.slow
def test_a_class_name_has_one_meaning():
    """compat's classes have the names of those in `datasets`, as ours do."""
    files = [f for f in Path(hfbridge.__file__).parent.rglob("*.py") if f.parent.name != "compat"]
    nodes = [node for file in files for node in ast.parse(file.read_text("utf-8")).body]
    counts = collections.Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    counts.subtract({*hfbridge.audio.__all__} & {*hfbridge.vision.__all__})  # as users know them
    assert [name for name, count in counts.items() if count > 1 and name[0] != "_"] == []
