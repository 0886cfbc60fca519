"""What earlier releases offered and stored, as golden/ recorded it, still works."""

import functools
import importlib
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import datasets
import numpy as np
import pytest
import released
from comparing import with_our_names
from packaging.version import Version
from released import V1, V1_1, xs

import hfbridge


def recorded(file):
    """The entries of this file of each release."""
    return [
        pytest.param(release, name, entry, id=f"{release.name}-{name}")
        for release in (V1, V1_1)
        for name, entry in json.loads((release / file).read_text()).items()
        if name != "datasets"
    ]


WRITTEN_BY = Version(json.loads((V1_1 / "pickles.json").read_text())["datasets"])
older_datasets = pytest.mark.skipif(
    Version(datasets.__version__) < WRITTEN_BY, reason="an older `datasets` than the one recorded"
)

LASTING_MODULES = ("hfbridge.pickling", "hfbridge.compat", "hfbridge.errors")
# Old pickles put these functions inside objects of `datasets`, where they stay.
LEFT_INSIDE = {"hfbridge.api.labels.int2str", "hfbridge.upstream.internals._cast_converted"}
public_names = functools.cache(released.public_names)


@pytest.fixture
def folder(tmp_path):
    """With the files that pickles refer to."""
    for release in (V1, V1_1):
        shutil.copytree(release / "files", tmp_path, dirs_exist_ok=True)
    return tmp_path


@pytest.mark.parametrize(("release", "name", "saved"), recorded("loaders.json"))
@pytest.mark.slow
def test_loader_states_resume(release, name, saved):
    loader = (released.LOADERS | released.ADDED_LOADERS)[name]()
    loader.load_state_dict(saved["state"])
    assert loader.state_dict() == saved["state"]
    assert xs(loader) == saved["rest"]
    assert xs(loader) == saved["next epoch"]


@older_datasets
@pytest.mark.parametrize(("release", "name", "saved"), recorded("streams.json"))
def test_stream_states_resume(release, name, saved):
    stream = (released.STREAMS | released.ADDED_STREAMS)[name]()
    stream.load_state_dict(saved["state"])
    assert xs(stream) == saved["rest"]


def same_json(found, expected):
    """As text, in which NaN equals itself and True is not 1."""
    return json.dumps(found, sort_keys=True) == json.dumps(expected, sort_keys=True)


@older_datasets
@pytest.mark.parametrize(("release", "name", "values"), recorded("pickles.json"))
def test_pickles_open(release, name, values, folder):
    opened = released.load(release / "pickles" / f"{name}.pickle", folder)
    assert same_json(released.values_of(opened), values)


@older_datasets
@pytest.mark.filterwarnings("ignore:skipping bad rows")
@pytest.mark.parametrize(("release", "name", "values"), recorded("pickled_loaders.json"))
@pytest.mark.slow
def test_pickled_loaders_open(release, name, values, folder):
    opened = released.load(release / "pickled_loaders" / f"{name}.pickle", folder)
    assert same_json(released.values_of(opened), values)


@older_datasets
@pytest.mark.filterwarnings("ignore:skipping bad rows")
@pytest.mark.parametrize("kind", ["pickles", "pickled_loaders"])
@pytest.mark.parametrize("release", [V1, V1_1], ids=["v1", "v1.1"])
@pytest.mark.slow
def test_what_was_opened_pickles_again_as_plain_data(release, kind, folder):
    for name, values in json.loads((release / f"{kind}.json").read_text()).items():
        if name != "datasets":
            old = released.load(release / kind / f"{name}.pickle", folder)
            new, names = with_our_names(pickle.dumps(old))
            assert all(each.rpartition(".")[0] in LASTING_MODULES for each in names - LEFT_INSIDE)
            assert same_json(released.values_of(new), values), name


@pytest.mark.parametrize(("release", "name", "arguments"), recorded("python_names.json"))
def test_names_keep_their_arguments(release, name, arguments):
    required = {each[0] for each in arguments if each[2] is None}  # they may gain a default
    now = [[n, kind, None if n in required else d] for n, kind, d in public_names()[name]]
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


@pytest.mark.slow
def test_distributed_is_ours_even_after_that_of_datasets():
    code = "import datasets.distributed; from hfbridge import distributed as d; print(d.__name__)"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"hfbridge.distributed\n"


def test_an_old_module_is_an_attribute_of_the_package():
    assert hfbridge.splits.DatasetDict is hfbridge.DatasetDict


def test_a_recipe_that_padded_after_floats_keeps_its_values():
    """It is [ToFloat(), RandomCrop(3, padding=1, fill=51)], on one white pixel."""
    path = Path(__file__).parents[1] / "golden" / "v1.1" / "padded_after_floats.pickle"
    expected = np.pad([[1.0]], 1, constant_values=0.2)
    np.testing.assert_allclose(pickle.loads(path.read_bytes())[0]["x"][..., 0], expected, atol=1e-6)
