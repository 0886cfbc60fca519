"""`with_matrix`."""

import pickle
import warnings

import datasets
import media
import numpy as np
import pytest
import torch
from sklearn.preprocessing import StandardScaler
from torch.utils.data import DataLoader

from hfbridge import Dataset, DatasetDict, Loader, RowError, concatenate_datasets

COLUMNS = ["fare", "age", "alone", "big", "same"]


def table(count=50, seed=0):
    """A dataset, and its `COLUMNS` with NaN for each null."""
    rng = np.random.default_rng(seed)
    columns = {
        "label": rng.integers(2, size=count),
        "age": np.ma.masked_array(
            rng.integers(90, size=count, dtype="uint8"), rng.random(count) < 0.2
        ),
        "name": ["a"] * count,
        "fare": rng.normal(30, 5, count).astype("float32"),
        "alone": rng.random(count) < 0.5,
        "big": 1e12 + rng.normal(size=count),
        "same": np.full(count, 0.1),
    }
    values = [np.ma.filled(columns[name].astype(float), np.nan) for name in COLUMNS]
    return Dataset(columns), np.stack(values, 1)


@pytest.mark.parametrize("format", ["numpy", "torch", "jax"])
@pytest.mark.parametrize("streamed", [False, True])
def test_columns_become_one_entry_in_their_place(format, streamed):
    ds, values = table()
    ds = (
        (ds.to_iterable_dataset(2) if streamed else ds)
        .with_matrix("x", COLUMNS)
        .with_format(format)
    )
    (batch,) = Loader(ds, 50)
    assert list(batch) == ["label", "x", "name"] and str(batch["x"].dtype).endswith("float32")
    np.testing.assert_array_equal(batch["x"], values.astype("float32"))
    np.testing.assert_array_equal(next(iter(ds))["x"], batch["x"][0])
    assert list(next(iter(ds.with_format(format, ["x"])))) == ["x"]


@pytest.mark.parametrize("streamed", [False, True])
def test_standardizing_is_that_of_scikit_learn(streamed, monkeypatch):
    monkeypatch.setattr("hfbridge.api.matrix._ROWS", 7)
    (train, values), (test, others) = table(), table(20, seed=1)
    train = concatenate_datasets([train.take(9), train.skip(9)]).select(range(49, 4, -1))
    train = (train.to_iterable_dataset() if streamed else train).with_matrix(
        "x", COLUMNS, True, fill=-9
    )
    scaler, statistics = StandardScaler().fit(values[5:]), train.matrix_statistics("x")
    np.testing.assert_allclose(statistics, [scaler.mean_, scaler.scale_], rtol=1e-4)
    for ds, stored in (
        (train, values[:4:-1]),
        (test.with_matrix("x", COLUMNS, statistics, -9), others),
    ):
        (batch,) = pickle.loads(pickle.dumps(ds)).iter(50)
        np.testing.assert_allclose(
            batch["x"], np.nan_to_num(scaler.transform(stored), nan=-9), atol=1e-3
        )


def test_splits_are_standardized_by_the_training_split():
    splits = DatasetDict(test=Dataset({"a": [5, 7]}), train=Dataset({"a": [1, 3]}))
    assert splits.with_matrix("x", "a", True)["test"]["x"].tolist() == [[3], [5]]
    with pytest.raises(ValueError, match="no split 'train'"):
        DatasetDict(a=splits["test"], b=splits["train"]).with_matrix("x", "a", True)


def test_it_follows_verbs_and_reaches_a_stock_dataloader():
    ds = Dataset({"a": [1, 2], "b": [3, 4], "c": [5, 6]}).with_matrix("a", ["b", "a"])
    ds = ds.with_matrix("y", ["c", "b"]).rename_column("b", "d").select([1, 0])
    (batch,) = DataLoader(ds.with_format("torch"), 2)
    assert {n: t.tolist() for n, t in batch.items()} == {
        "a": [[4, 2], [3, 1]],
        "y": [[6, 4], [5, 3]],
    }
    assert ds["d"][:].tolist() == [4, 3] and ds["a"].tolist() == [[4, 2], [3, 1]]
    with pytest.raises(ValueError, match="no column 'd'"):
        ds.remove_columns("d")[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["x", ["name"]], "column 'name' cannot be in a matrix"),
        (["x", ["nope"]], "no column 'nope'"),
        (["x", []], "a name and some columns"),
        (["label", ["age"]], "would hide the column 'label'"),
        (["x", ["age"], ([0], [0])], "every std above 0"),
        (["x", ["age"], ([0, 0], [1, 1])], "with 1 finite numbers"),
        (["x", ["age"], False, "mean"], "fill must be a number"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        table()[0].with_matrix(*arguments)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("large", [2**24 + 1, -(2**24) - 1, 2**60])
def test_integers_that_float32_would_merge_give_a_warning(streamed, large):
    def read(items, **settings):
        ds = Dataset({"price": [1e30] * 3, "shop": [1, 1, 1], "item": items})
        ds = ds.to_iterable_dataset() if streamed else ds
        return list(Loader(ds.with_matrix("x", ["price", "shop", "item"], **settings), 3))

    with pytest.warns(UserWarning, match="column 'item' has integers above 16,777,216"):
        read([0, None, large])
    with warnings.catch_warnings(action="error"):
        read([2**24, None, -(2**24)])
        read([0, None, large], standardize=True)


@pytest.mark.filterwarnings("error:.*rounds")
def test_an_integer_matrix_keeps_ids_exact():
    columns = {"user": [2**62 + 1, 5], "item": [None, 2**24 + 1], "new": [True, False]}
    ds = Dataset(columns | {"huge": np.uint64([1, 2**63]), "price": [0.5, 1]})
    ids = ds.with_matrix("x", list(columns), dtype=torch.int64, fill={"item": -(2**60) - 1})
    assert ids[:]["x"].tolist() == [[2**62 + 1, -(2**60) - 1, 1], [5, 2**24 + 1, 0]]
    assert ds.with_matrix("x", ["new"], dtype=np.uint8)[0]["x"].dtype == np.uint8
    assert ds.with_matrix("x", ["item"], dtype=float)[1]["x"].tolist() == [2**24 + 1]
    for names, dtype, message in [
        (["new", "item"], "int64", "column 'item', row 0: it is null"),
        (["new", "user"], "int32", "column 'user', row 0: it does not fit"),
        (["new", "huge"], "int64", "column 'huge', row 1: it does not fit"),
    ]:
        with pytest.raises(RowError, match=message):
            ds.with_matrix("x", names, dtype=dtype)[:]
    for names, options, message in [
        (["price"], {"dtype": "int64"}, "holds floats"),
        (["user"], {"dtype": "int64", "standardize": True}, "cannot be standardized"),
        (["item"], {"dtype": "uint8", "fill": -1}, "fill of column 'item'"),
        (["user"], {"dtype": "complex64"}, "dtype="),
        (["user"], {"fill": {"item": 0}}, "no matrix column 'item'"),
        (["user"], {"one_hot": ["user"]}, "not a ClassLabel"),
        (["user"], {"one_hot": True}, "needs a ClassLabel"),
    ]:
        with pytest.raises(ValueError, match=message):
            ds.with_matrix("x", names, **options)


@pytest.mark.parametrize("streams", [False, True])
def test_one_hot_columns_and_a_fill_for_each(streams):
    classes = datasets.ClassLabel(names=list("abc"))
    ds = Dataset({"a": [1.0, 3, None], "kind": [2, -1, None], "b": [None, 4, 8]})
    ds = ds.cast_column("kind", classes)
    ds, names = ds.to_iterable_dataset() if streams else ds, ["a", "kind", "b"]

    def rows(ds):
        return np.nan_to_num([row["x"] for row in pickle.loads(pickle.dumps(ds))], nan=99).tolist()

    scaled = ds.with_matrix("x", names, standardize=True, one_hot=True, fill=0)
    assert rows(scaled) == [[-1, 0, 0, 1, 0], [1, 0, 0, 0, -1], [0, 0, 0, 0, 1]]
    again = ds.with_matrix("x", names, scaled.matrix_statistics("x"), 0, one_hot=["kind"])
    assert rows(again) == rows(scaled)
    filled = ds.with_matrix("x", names, one_hot=["kind"], fill={"a": 7, "kind": 1})
    assert rows(filled) == [[1, 0, 0, 1, 99], [3, 0, 0, 0, 4], [7, 0, 1, 0, 8]]


def test_an_id_without_a_class_is_refused():
    hf = media.column(datasets.ClassLabel(names=["a", "b"]), [0, 2])
    with pytest.raises(RowError, match="row 1: there are 2 classes, and no id 2"):
        Dataset(hf).with_matrix("m", ["x"], one_hot=True)[:]


def test_a_one_hot_column_that_has_become_floats_is_refused():
    ds = Dataset({"c": ["a", "b"]}).class_encode_column("c").with_matrix("x", ["c"], one_hot=True)
    with pytest.raises(ValueError, match="'c' holds floats"):
        ds.cast_column("c", datasets.Value("float32"))[:]
