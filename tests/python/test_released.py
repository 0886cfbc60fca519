"""What the released version offered and stored, as golden/v1 recorded it, still works."""

import importlib
import json
import shutil
import subprocess
import sys

import datasets
import pytest
import released
from packaging.version import Version
from released import V1, xs

import hfbridge


def recorded(name):
    return json.loads((V1 / name).read_text())


PICKLES = recorded("pickles.json")
WRITTEN_BY = Version(PICKLES.pop("datasets"))
older_datasets = pytest.mark.skipif(
    Version(datasets.__version__) < WRITTEN_BY, reason="an older `datasets` than the one recorded"
)


@pytest.mark.parametrize(("name", "saved"), recorded("loaders.json").items())
def test_loader_states_resume(name, saved):
    loader = released.LOADERS[name]()
    loader.load_state_dict(saved["state"])
    assert loader.state_dict() == saved["state"]
    assert xs(loader) == saved["rest"]
    assert xs(loader) == saved["next epoch"]


@older_datasets
@pytest.mark.parametrize(("name", "saved"), recorded("streams.json").items())
def test_stream_states_resume(name, saved):
    stream = released.STREAMS[name]()
    stream.load_state_dict(saved["state"])
    assert xs(stream) == saved["rest"]


@older_datasets
@pytest.mark.parametrize("name", PICKLES)
def test_pickles_open(name, tmp_path):
    shutil.copytree(V1 / "files", tmp_path, dirs_exist_ok=True)
    opened = released.load(V1 / "pickles" / f"{name}.pickle", tmp_path)
    assert released.values_of(opened) == PICKLES[name]


@pytest.mark.parametrize(("name", "arguments"), recorded("python_names.json").items())
def test_names_keep_their_arguments(name, arguments):
    now = released.public_names()[name]
    by_position = [each for each in arguments if each[1].startswith("POSITIONAL")]
    assert now[: len(by_position)] == by_position
    assert [each for each in arguments if each not in now] == []
    added = [each for each in now if each not in arguments and not each[1].startswith("VAR")]
    assert all(default is not None for _, _, default in added)


@pytest.mark.parametrize(
    "path",
    [
        "column.Column",
        "dataset.Dataset",
        "errors.RowError",
        "loader.loader.Loader",
        "loading.concatenate_datasets",
        "loading.interleave_datasets",
        "loading.load_dataset",
        "loading.load_from_disk",
        "splits.DatasetDict",
        "splits.IterableDatasetDict",
        "stream.IterableDataset",
    ],
)
def test_the_modules_that_held_the_public_names(path):
    module, _, name = path.rpartition(".")
    assert getattr(importlib.import_module(f"hfbridge.{module}"), name) is getattr(hfbridge, name)


def test_distributed_is_ours_even_after_that_of_datasets():
    code = "import datasets.distributed; from hfbridge import distributed as d; print(d.__name__)"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"hfbridge.distributed\n"


def test_an_old_module_is_an_attribute_of_the_package():
    assert hfbridge.splits.DatasetDict is hfbridge.DatasetDict
