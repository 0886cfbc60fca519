"""`with_windows`, against a plain loop over the rows."""

import pickle

import datasets
import media
import numpy as np
import pytest
import torch

from hfbridge import Dataset, DatasetDict, Loader, RowError, concatenate_datasets, vision
from hfbridge.distributed import split_dataset_by_node

SERIES = np.repeat([7, 2, 9, 4], [30, 1, 4, 25])
COUNT = len(SERIES)
RANDOM = np.random.default_rng(0)
COLUMNS = {
    "number": RANDOM.random(COUNT, "float32"),
    "array": RANDOM.integers(99, size=(COUNT, 2, 3)),
    "wide": RANDOM.random((COUNT, 500)),
    "flag": RANDOM.random(COUNT) < 0.5,
    "null": np.ma.masked_array(np.arange(COUNT), np.arange(COUNT) % 29 == 0),
    "time": np.arange(COUNT).astype("datetime64[s]"),
}
TABLE = Dataset({"row": np.arange(COUNT), "series": SERIES, **COLUMNS})


def chunked(ds, size=7):
    parts = (ds.select(range(at, min(at + size, len(ds)))) for at in range(0, len(ds), size))
    return concatenate_datasets(list(parts))


LAYOUTS = {
    "plain": lambda: TABLE,
    "chunks": lambda: chunked(TABLE),
    "sorted": lambda: chunked(TABLE.shuffle(seed=0).flatten_indices()).sort("row"),
}


def expected(row, offsets):
    """The rows of a window, and which are real."""
    own = np.flatnonzero(SERIES[row] == SERIES).tolist()
    around = [row + offset for offset in offsets]
    return [min(max(n, own[0]), own[-1]) for n in around], [n in own for n in around]


def check(batch, offsets, names=COLUMNS):
    for index, row in enumerate(batch["row"].tolist()):
        rows, real = expected(row, offsets)
        for name in names:
            assert batch[name][index].tolist() == COLUMNS[name][rows].tolist(), name
            assert (
                batch[f"{name}_mask"][index].tolist() == real
                if f"{name}_mask" in batch
                else all(real)
            )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("edges", ["repeat", "drop"])
@pytest.mark.parametrize("offsets", [range(-2, 2), range(1, 4), [3, -5, 3], [0]], ids=str)
@pytest.mark.slow
def test_against_a_plain_loop(layout, edges, offsets):
    ds = LAYOUTS[layout]().with_windows(dict.fromkeys(COLUMNS, offsets), "series", edges)
    kept = [row for row in range(COUNT) if edges == "repeat" or all(expected(row, offsets)[1])]
    assert ds[:]["row"].tolist() == kept and ("flag_mask" in ds[0]) == (edges == "repeat")
    for rows in (slice(None), [9, 3], [0], []):
        check(batch := ds[rows], offsets)
        assert batch["array"].shape[1:] == (len(offsets), 2, 3) and batch["number"].flags.writeable
    assert ds[9]["number"].tolist() == ds["number"][:][9].tolist()


VERBS = {
    "shuffle": lambda ds: ds.shuffle(seed=0),
    "a run": lambda ds: ds.select(range(10, 20)),
    "a few": lambda ds: ds.select([40, 3]),
    "none": lambda ds: ds.select([]),
    "take and skip": lambda ds: ds.skip(3).take(9),
    "shard": lambda ds: ds.shard(3, 1),
    "split": lambda ds: ds.train_test_split(0.2, shuffle=False)["test"],
    "filter": lambda ds: ds.filter(lambda row: row["row"] % 3 == 0),
    "sort": lambda ds: ds.sort("number"),
    "columns": lambda ds: (
        ds.remove_columns(["series", "wide"]).rename_column("null", "n").rename_column("n", "null")
    ),
    "pickle": lambda ds: pickle.loads(pickle.dumps(ds.skip(5))),
}


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize(("layout", "edges"), [("chunks", "repeat"), ("sorted", "drop")])
def test_later_verbs_choose_among_the_windows(verb, layout, edges):
    ds = LAYOUTS[layout]().with_windows(
        {"number": range(-2, 2), "null": range(-2, 2)}, "series", edges
    )
    batch = VERBS[verb](ds)[:]
    assert (len(batch["row"]) > 0) == (verb != "none")
    check(batch, range(-2, 2), ["number", "null"])


@pytest.mark.parametrize(
    "verb",
    [
        lambda ds: ds.map(lambda row: {"number": 0.0}),
        lambda ds: ds.shuffle(seed=0).flatten_indices(),
        lambda ds: ds.to_iterable_dataset(),
        lambda ds: concatenate_datasets([ds, ds]),
    ],
)
def test_verbs_that_write_the_rows_anew_are_refused(verb):
    ds = TABLE.select_columns(["row", "number"]).with_windows({"number": [-1, 0]})
    with pytest.raises(ValueError, match="Call with_windows after it"):
        verb(ds)
    assert len(ds.remove_columns("number").map(lambda row: {"number": 0.5})[0]) == 2


def resumed(ds, **options):
    first = next(iter(loader := Loader(ds, 8, **options)))
    (later := Loader(ds, 8, **options)).load_state_dict(loader.state_dict())
    return [first, *later]


WAYS = {
    "threads": lambda ds, **o: Loader(ds, 8, num_threads=2, **o),
    "workers": lambda ds, **o: Loader(ds, 8, num_workers=1, **o),
    "device": lambda ds, **o: Loader(ds.with_format("torch"), 8, device="cpu", **o),
    "ranks": lambda ds, **o: [b for n in (0, 1) for b in Loader(ds, 6, rank=n, world_size=2, **o)],
    "resumed": resumed,
    "DataLoader": lambda ds, **o: torch.utils.data.DataLoader(ds.with_format("torch"), 8, True),
    "columns": lambda ds, **o: Loader(ds.with_format("numpy", ["row", "number"]), 8, **o),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_loading(way, tmp_path):
    TABLE.select_columns(["row", "series", "number"]).save_to_disk(tmp_path, num_shards=3)
    ds = Dataset(datasets.load_from_disk(tmp_path)).with_windows({"number": range(-3, 1)}, "series")
    batches = list(WAYS[way](ds, shuffle=True, seed=0))
    assert sorted(row for batch in batches for row in batch["row"].tolist()) == list(range(COUNT))
    for batch in batches:
        check(batch, range(-3, 1), ["number"])


def test_windows_of_a_matrix_in_splits_and_within_two_columns():
    ds = Dataset({"a": [1, 2, 3, 4], "b": [5, 6, 7, 8], "shop": list("xxxy"), "item": [0, 0, 1, 1]})
    splits = DatasetDict(train=ds, test=ds.take(1)).with_matrix("m", ["a", "b"])
    splits = splits.with_windows({"m": [0, 1]}, within=["shop", "item"])
    assert splits["train"][:]["m"][:, 1].tolist() == [[2, 6], [2, 6], [3, 7], [4, 8]]
    assert splits["test"]["m_mask"][0].tolist() == [True, False]


def frames(bad=None):
    pixels = media.pixels(6, 4, 5, 3)
    files = [media.encode(p)[: 40 if n == bad else None] for n, p in enumerate(pixels)]
    return pixels, Dataset(media.files(files)).add_column("episode", [0, 0, 0, 0, 1, 1])


@pytest.mark.parametrize("format", ["numpy", "torch"])
def test_images_share_one_draw_in_a_window(format):
    pixels, ds = frames()
    ds = ds.with_windows({"x": [-1, 0]}, within="episode").with_format(format)
    stacks = pixels[[[0, 0], [0, 1], [1, 2], [2, 3], [4, 4], [4, 5]]]

    def channels_last(batch):
        return np.moveaxis(batch["x"].numpy(), 2, -1) if format == "torch" else batch["x"]

    np.testing.assert_array_equal(channels_last(ds[:]), stacks)
    (batch,) = Loader(ds.with_image_transforms("x", [vision.RandomHorizontalFlip()]), 6, seed=0)
    same, flipped = (
        (channels_last(batch) == s).all((1, 2, 3, 4)) for s in (stacks, stacks[:, :, :, ::-1])
    )
    assert (same ^ flipped).all() and same.any() and flipped.any()
    assert batch["x_mask"][:, 0].tolist() == [False, True, True, True, False, True]


def test_a_bad_cell_spoils_the_windows_that_hold_it():
    ds = frames(bad=1)[1].with_images("x", mode="RGB", size=(4, 5))
    loader = Loader(ds.with_windows({"x": [-1, 0]}, within="episode"), 6, on_error="skip")
    with pytest.warns(UserWarning, match="skipping"):
        assert [len(batch["x"]) for batch in loader] == [4]
    assert [error.row for error in loader.skipped] == [1, 2]


def test_series_are_found_across_pieces(monkeypatch):
    monkeypatch.setattr("hfbridge.api.windows._PIECE", 1)
    check(TABLE.with_windows({"flag": [-1, 1]}, "series")[:], [-1, 1], ["flag"])


def test_refusals():
    ds = Dataset({"x": [1, 2, 3], "s": list("aba"), "n": [0, None, 0], "l": [[1], [2, 3], []]})
    window = {"x": [0]}
    with pytest.raises(RowError, match="column 'n', row 1: it is null"):
        ds.with_windows(window, "n")
    with pytest.raises(RowError, match="column 'f', row 2: it is null or NaN"):
        ds.add_column("f", [0.5, 0.5, np.nan]).with_windows(window, "f")
    for make, message in [
        (lambda: ds.with_windows(window, "s"), r"s = 'a' are not.*row 2.*sort\(\['s', 'time'\]\)"),
        (lambda: ds.with_windows(window, "l"), "one plain value"),
        (lambda: ds.with_windows({"s": [0]}), "numbers, arrays or images"),
        (lambda: ds.with_windows({"x": 3}), "give offsets"),
        (lambda: ds.with_windows({"y": [0]}), "no column 'y'"),
        (lambda: ds.with_windows(window, edges="wrap"), "edges="),
        (lambda: ds.with_windows({"x": [3]}, edges="drop"), "no row is left"),
        (lambda: ds.with_windows({"l": [0]})[0], "differ in shape"),
        (lambda: ds.with_windows({"l": [0]}).with_padding({"l": 0}), "both padded"),
        (lambda: ds.with_padding({"l": 0}).with_windows({"l": [0]}), "both padded"),
        (lambda: ds.with_windows(window).with_matrix("m", ["x"]), "after with_matrix"),
        (lambda: ds.with_matrix("m", ["x"]).with_windows(window), "in the matrix 'm'"),
        (lambda: ds.rename_column("n", "x_mask").with_windows(window), "would hide"),
        (lambda: ds.select([0, 1, 0]).with_windows(window), "repeats some"),
        (lambda: ds.to_iterable_dataset().with_windows(window), "random access"),
        (
            lambda: frames()[1].with_image_transforms("x", [], params=True).with_windows(window),
            "recipe alone",
        ),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            make()


def test_the_part_of_a_node_keeps_its_windows_whole():
    ds = Dataset({"x": range(4)}).with_windows({"x": [-1, 0]})
    assert split_dataset_by_node(ds, 1, 2)[:]["x"].tolist() == [[1, 2], [2, 3]]
