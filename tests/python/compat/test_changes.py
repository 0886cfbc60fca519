"""A program changes a dataset, or `datasets` itself, while it runs. `datasets` is the reference."""

import functools
import pickle
import subprocess
import sys
from unittest import mock

import datasets
import datasets.distributed
import numpy as np
import pytest
from comparing import canonical
from PIL import Image
from torch.utils.data import DataLoader

from hfbridge import compat

CHANGES = {
    "type": lambda ds: ds.set_format("torch"),
    "no format": lambda ds: ds.reset_format(),
    "columns": lambda ds: ds.set_format("numpy", ["y"]),
    "dtype": lambda ds: ds.set_format("numpy", dtype=np.float64),
    "transform": lambda ds: ds.set_transform(lambda batch: {"z": batch["x"]}),
    "image mode": lambda ds: setattr(ds.info.features["image"], "mode", "RGB"),
}


def table(module, rows=150):
    images = [Image.new("L", (1, 1), n % 3) for n in range(rows)]
    return module.Dataset.from_dict({"x": range(rows), "y": [0.5] * rows, "image": images})


def plain(value):
    if isinstance(value, dict):
        return {name: plain(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(plain, value))
    return value.tobytes() if isinstance(value, Image.Image) else (type(value), canonical(value))


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("size", [None, 20])
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.slow
def test_a_change_in_mid_loop_takes_effect_where_it_does_in_datasets(change, size, shuffled, eager):
    def loop(module, takeover):
        ds, seen = table(module), []
        ds = (ds.shuffle(seed=0) if shuffled else ds).with_format("numpy")
        if module is compat:
            ds._current_reads()
            ds._wait = np.inf if takeover else 0
        for number, item in enumerate(ds.iter(size) if size else ds, 1):
            seen.append(plain(item))
            if number == takeover:
                ds._wait = 0
            if number == 3:
                CHANGES[change](ds)
            if number == 6:
                ds.set_format("numpy", ["x"])
        return seen

    expected = loop(datasets, None)
    for takeover in (0, 1, 3, 4):
        assert loop(compat, takeover) == expected


@pytest.mark.parametrize("autospec", [None, True])
@pytest.mark.parametrize("owner", ["Dataset", "IterableDataset", "DatasetDict"])
@pytest.mark.parametrize("module", [datasets, compat])
def test_a_mocked_method_is_called(module, owner, autospec):
    ds = table(compat, 2)
    splits = compat.DatasetDict(a=ds)
    ours = {"Dataset": ds, "IterableDataset": ds.to_iterable_dataset(), "DatasetDict": splits}[
        owner
    ]
    with mock.patch.object(getattr(module, owner), "shuffle", autospec=autospec) as shuffle:
        assert ours.shuffle(seed=1) is shuffle.return_value
    shuffle.assert_called_once_with(*([ours] if autospec else []), seed=1)
    assert type(ours.shuffle(seed=1)) is type(ours)


def test_a_patched_constructor_or_function_is_called_and_its_result_is_ours(monkeypatch):
    def nine(*args):
        return datasets.Dataset.from_dict({"x": [9]})

    monkeypatch.setattr(datasets.Dataset, "from_list", classmethod(nine))
    monkeypatch.setattr(datasets.Dataset, "from_csv", staticmethod(nine))
    monkeypatch.setattr(datasets, "load_dataset", functools.partial(nine, 1))
    monkeypatch.setattr(datasets.distributed, "split_dataset_by_node", nine)
    makers = [compat.Dataset.from_list, compat.Dataset.from_csv, compat.load_dataset]
    for make in (*makers, compat.distributed.split_dataset_by_node):
        assert type(ds := make("nothing")) is compat.Dataset and ds[:] == {"x": [9]}


def test_our_function_may_replace_that_of_datasets(monkeypatch):
    monkeypatch.setattr(datasets, "concatenate_datasets", compat.concatenate_datasets)
    monkeypatch.setattr(datasets.Dataset, "take", compat.Dataset.take)
    ds = table(datasets, 2)
    assert len(compat.concatenate_datasets([ds, ds]).take(3)) == 3
    assert type(ds.take(1)) is compat.Dataset


def test_a_method_pickles():
    assert pickle.loads(pickle.dumps(compat.Dataset.take)) is compat.Dataset.take
    assert len(pickle.loads(pickle.dumps(table(compat, 3).take))(2)) == 2


@pytest.mark.slow
def test_a_patch_that_was_there_on_import_can_be_undone():
    code = """
import datasets
from unittest import mock
with mock.patch("datasets.load_dataset"), mock.patch("datasets.Dataset.take") as take:
    from hfbridge import compat
ds = compat.Dataset.from_dict({"x": [1, 2]}).take(1)
assert type(ds) is compat.Dataset and not isinstance(compat.load_dataset, mock.Mock)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def doubling(method):
    @functools.wraps(method)
    def patched(*args, **kwargs):
        return {name: 2 * value for name, value in method(*args, **kwargs).items()}

    return patched


def patch_method(owner, name, change=doubling):
    return lambda patch: patch.setattr(owner, name, change(getattr(owner, name)))


NUMPY = datasets.formatting.NumpyFormatter


class Doubling(NUMPY):
    format_row, format_batch = doubling(NUMPY.format_row), doubling(NUMPY.format_batch)


PATCHES = {
    "__getitem__": patch_method(datasets.Dataset, "__getitem__"),
    "_getitem": patch_method(datasets.Dataset, "_getitem"),
    "__getitems__": patch_method(
        datasets.Dataset, "__getitems__", lambda f: lambda *a: f(*a)[::-1]
    ),
    "__iter__": patch_method(datasets.Dataset, "__iter__", lambda f: lambda ds: iter([{"x": 7}])),
    "iter": patch_method(datasets.Dataset, "iter", lambda f: lambda ds, *a: f(ds, 5)),
    "decoding": patch_method(
        datasets.Image, "decode_example", lambda f: lambda *a, **k: f(*a, **k).convert("RGB")
    ),
    "a formatter's method": patch_method(NUMPY, "format_batch"),
    "the formatter": lambda p: p.setitem(datasets.formatting._FORMAT_TYPES, "numpy", Doubling),
}


@pytest.mark.parametrize("patch", PATCHES)
@pytest.mark.slow
def test_reads_follow_a_patch_for_as_long_as_it_lasts(patch, eager):
    def reads(ds):
        loaded = next(iter(DataLoader(ds, 20)))
        return plain([ds[1], ds[:20], list(ds), list(ds.iter(20)), loaded])

    ours, theirs = (table(module, 40).with_format("numpy") for module in (compat, datasets))
    assert reads(ours) == (before := reads(theirs))
    with pytest.MonkeyPatch.context() as monkeypatch:
        PATCHES[patch](monkeypatch)
        assert reads(ours) == reads(theirs) != before
    assert reads(ours) == before and ours._reads.ours
