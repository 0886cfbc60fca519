"""Arrow files that change under an open dataset."""

import os
import pickle
import shutil

import pytest
from PIL import Image

import hfbridge
from hfbridge import Dataset, Loader


@pytest.fixture
def old_and_new(tmp_path):
    for name, labels in {"old": range(4), "new": range(100, 104)}.items():
        images = [Image.new("L", (2, 2), label) for label in labels]
        Dataset({"image": images, "label": labels}).save_to_disk(tmp_path / name)
    return [next((tmp_path / name).glob("*.arrow")) for name in ("old", "new")]


def pairs(batch):
    return batch["label"].tolist(), batch["image"][:, 0, 0].tolist()


@pytest.mark.parametrize(
    "derive",
    [
        lambda ds: ds,
        Dataset,
        lambda ds: ds.select([3, 0]).with_format("torch"),
        lambda ds: hfbridge.concatenate_datasets([Dataset({"label": [9]}), ds]),
    ],
)
def test_a_replaced_file_is_not_sent_in_place_of_the_open_one(old_and_new, derive):
    old, new = old_and_new
    ds = hfbridge.load_from_disk(old.parent)
    os.replace(new, old)
    assert pairs(next(iter(Loader(ds, 4)))) == ([0, 1, 2, 3],) * 2
    with pytest.raises(OSError, match=f"{old} has changed"):
        pickle.dumps(derive(ds))


def test_a_pickle_from_before_gets_the_new_labels_with_the_new_pixels(old_and_new):
    old, new = old_and_new
    ds = hfbridge.load_from_disk(old.parent)
    ds[:]
    pickled = pickle.dumps(ds)
    os.replace(new, old)
    assert pairs(pickle.loads(pickled)[:]) == ([100, 101, 102, 103],) * 2


def test_a_file_that_is_written_over_stops_the_next_pass(old_and_new):
    old, new = old_and_new
    os.utime(old, (0, 0))
    loader = Loader(hfbridge.load_from_disk(old.parent), 4)
    list(loader)
    shutil.copyfile(new, old)
    with pytest.raises(OSError, match=f"{old} has changed"):
        list(loader)
