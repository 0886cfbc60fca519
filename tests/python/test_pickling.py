"""Our objects pickle as versioned plain data, and name none of our modules."""

import pickle

import datasets
import numpy as np
import pyarrow as pa
import pytest
import torch
from comparing import with_our_names

import hfbridge
from hfbridge import compat, pickling
from hfbridge.julia import by_reference, verbs
from hfbridge.julia.host import JuliaTransform
from hfbridge.pytorch.devices import Mover

REBUILD = {"hfbridge.pickling.rebuild"}


def through_rebuild(value):
    result, names = with_our_names(pickle.dumps(value))
    assert names == REBUILD and type(result) is type(value)
    return result


def test_dicts_of_splits():
    for kind in (hfbridge.DatasetDict, hfbridge.IterableDatasetDict):
        assert through_rebuild(kind()).hf == {}


def test_the_types_of_compat_go_by_their_public_names():
    ds = compat.Dataset.from_dict({"x": [1]})
    streams = compat.IterableDatasetDict(a=ds.to_iterable_dataset())
    (splits, streams), names = with_our_names(pickle.dumps([compat.DatasetDict(a=ds), streams]))
    kinds = ("Dataset", "DatasetDict", "IterableDataset", "IterableDatasetDict")
    assert names == {f"hfbridge.compat.{kind}" for kind in kinds}
    assert list(splits["a"]) == list(streams["a"]) == [{"x": 1}]


def test_a_class_label_still_takes_numpys_ids():
    label = hfbridge.Dataset({"y": ["b", "a"]}).class_encode_column("y").features["y"]
    assert through_rebuild(label).int2str(values=np.array([1, -1])) == ["b", None]


@pytest.mark.parametrize("cells", [[1, None], [[0.5, None], [None, 2.0]]])
def test_a_masked_array(cells):
    column = hfbridge.Dataset({"x": cells})[:]["x"]
    back = through_rebuild(column)
    assert back.tolist() == cells and back.dtype == column.dtype and back.flags.writeable
    assert np.concatenate([back, back]).tolist() == cells * 2


def test_a_mover():
    mover = Mover("meta", arrays_too=True, memory_format=torch.channels_last)
    mover.link()
    (moved,) = (mover := through_rebuild(mover)).moved(mover.with_tensors([np.ones((1, 2, 3, 4))]))
    assert moved.is_meta and moved.is_contiguous(memory_format=torch.channels_last)


def test_a_julia_transform_that_is_still_text():
    assert through_rebuild(JuliaTransform("identity"))._recipe == "identity"


def is_odd(view, first, index, count):
    return view.batch(np.arange(first, first + count))["x"] % 2 == 1


def doubled(view, first, index, count):
    return {"x": (pa.array(2 * view.batch(np.arange(first, first + count))["x"]), 0)}


def test_a_stream_with_callbacks_as_julia_makes_them():
    stream = datasets.Dataset.from_dict({"x": range(5), "y": range(5)}).to_iterable_dataset()
    for verb, callback in ((verbs.filter_with, is_odd), (verbs.map_with, doubled)):
        stream = verb(stream, verbs.Call(stream.features, None, callback, False, False, ["x"]))
    for _ in range(2):  # before it is read, and after
        rows = list(through_rebuild(stream).with_format(None))
        assert rows == list(stream.with_format(None)) == [{"x": 2, "y": 1}, {"x": 6, "y": 3}]


def test_a_table_that_is_sent_as_a_file():
    ds, names = with_our_names(by_reference.dumps(datasets.Dataset.from_dict({"x": [1, 2]}))[0])
    assert names == REBUILD and ds[:] == {"x": [1, 2]} and not ds.cache_files


class Counting(hfbridge.Loader):
    def __init__(self, *args):
        super().__init__(*args)
        self.notes = {"owner": self}


def test_a_subclass_keeps_its_type_and_its_own_attributes():
    loader = pickle.loads(pickle.dumps(Counting(hfbridge.Dataset({"x": [1, 2]}), 2)))
    assert type(loader) is Counting and loader.notes["owner"] is loader
    assert [batch["x"].tolist() for batch in loader] == [[1, 2]]


def test_the_pickle_of_a_later_release_is_refused(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(pickling, "VERSION", 3)
        data = pickle.dumps(hfbridge.Dataset({"x": [1]}))
    with pytest.raises(ValueError, match=r"version 3.*up to version 2"):
        pickle.loads(data)
    with pytest.raises(ValueError, match="'hologram', which needs a later release"):
        pickling.rebuild("hologram")
