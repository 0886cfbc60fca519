"""Media that a stream's function does not change stay as they were stored."""

import io

import datasets
import numpy as np
import pytest
import soundfile
from PIL import Image, ImageOps

from hfbridge import Dataset, Loader, concatenate_datasets, mix
from hfbridge.streams.tables import StreamTables


def jpeg(seed):
    pixels, file = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8), io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG")
    return file.getvalue()


FILES = [jpeg(seed) for seed in range(9)]


def photos(files=FILES, **settings):
    cells = [{"bytes": file, "path": None} for file in files]
    features = datasets.Features(image=datasets.Image(**settings), y=datasets.Value("int64"))
    hf = datasets.Dataset.from_dict({"image": cells, "y": list(range(len(files)))}, features)
    return Dataset(hf).to_iterable_dataset()


def stored(stream, column="image"):
    return [c["bytes"] for t in StreamTables(stream.hf).tables() for c in t[column].to_pylist()]


def pixels(rows):
    return [np.asarray(row["image"]).tolist() for row in rows]


@pytest.fixture
def decodes(monkeypatch):
    calls, decode = [], datasets.Image.decode_example
    monkeypatch.setattr(
        datasets.Image, "decode_example", lambda *a, **k: calls.append(1) or decode(*a, **k)
    )
    return calls


def relabel(row):
    row["y"] = row["y"] + 1
    return row


UNREAD = {
    "map": lambda s: s.map(lambda row: {"y": row["y"] + 1}),
    "in place": lambda s: s.map(relabel, remove_columns="y"),
    "batched": lambda s: s.map(lambda b: {"z": b["y"]}, batched=True, batch_size=4),
    "filter": lambda s: s.filter(lambda row: row["y"] >= 0),
    "input columns": lambda s: s.filter(lambda y: y >= 0, input_columns="y"),
    "with features": lambda s: s.map(relabel, features=s.features).map(relabel),
    "a chain": lambda s: s.filter(lambda row: True).map(relabel).take(20).add_column("z", range(9)),
    "cast": lambda s: s.map(relabel).cast(s.features).filter(lambda row: True),
    "renamed": lambda s: s.map(relabel).rename_column("image", "a").rename_column("a", "image"),
    "joined": lambda s: concatenate_datasets([s.take(4), s.skip(4).filter(lambda row: True)]),
    "torch": lambda s: s.with_format("torch").map(relabel).with_format("numpy"),
    "torch, batched": lambda s: (
        s.with_format("torch").map(relabel, batched=True).with_format("numpy")
    ),
    "numpy": lambda s: s.with_format("numpy").filter(lambda row: True).map(relabel),
}


@pytest.mark.parametrize("mode", [None, "L"])
@pytest.mark.parametrize("name", UNREAD)
@pytest.mark.slow
def test_a_cell_that_is_not_read_is_not_decoded(name, mode, decodes):
    stream = UNREAD[name](photos(mode=mode))
    assert stored(stream) == FILES and not decodes
    assert pixels(stream) == pixels(photos(mode=mode).hf)


READ = {
    "its size": lambda row: {"y": row["image"].width},
    "unpacked": lambda row: {**row, "y": 0},
    "copied": lambda row: row.copy(),
    "by get": lambda row: row | {"y": row.get("image").height},
    "by items": lambda row: {name: value for name, value in row.items()},
}


@pytest.mark.parametrize("name", READ)
def test_a_cell_that_is_only_read_keeps_its_file(name, decodes):
    assert stored(photos().map(READ[name])) == FILES and len(decodes) == len(FILES)


def in_place(row):
    row["image"].putpixel((0, 0), 0)
    return {}


def some(row):
    if row["y"] % 4 == 3:
        row["image"] = ImageOps.invert(row.pop("image").convert("RGB"))
    return row


CHANGED = {
    "replaced": lambda s: s.map(lambda row: {"image": ImageOps.mirror(row["image"])}),
    "in place": lambda s: s.map(in_place),
    "as an input column": lambda s: s.map(
        lambda image: in_place({"image": image}), input_columns="image"
    ),
    "only some": lambda s: s.map(some),
    "only some, twice": lambda s: s.map(some).map(
        lambda b: {"image": b["image"][::-1]}, batched=True, batch_size=5
    ),
    "chosen": lambda s: s.map(relabel).filter(lambda row: np.mean(row["image"]) > 126),
    "shuffled": lambda s: (
        s.map(some).filter(lambda row: row["image"].width).shuffle(0, buffer_size=4)
    ),
}


@pytest.mark.filterwarnings("ignore:batches of column")
@pytest.mark.parametrize("mode", [None, "L"])
@pytest.mark.parametrize("name", CHANGED)
def test_a_changed_cell_has_the_pixels_of_datasets(name, mode, monkeypatch):
    monkeypatch.setattr("datasets.config.SLEEP_TIME_ON_THREADS_SHUTDOWN", 0, raising=False)
    stream = CHANGED[name](photos(mode=mode))
    wanted = pixels(stream.hf)
    assert pixels(stream) == wanted
    assert [image.tolist() for batch in Loader(stream, 1) for image in batch["image"]] == wanted


def test_a_later_feature_does_not_undo_an_earlier_mode():
    stream = photos(mode="L").map(relabel).cast(photos(mode="RGB").features)
    assert pixels(stream) == pixels(
        {"image": row["image"].convert("RGB")} for row in photos(mode="L").hf
    )


@pytest.mark.parametrize("format", ["torch", "numpy"])
def test_a_function_under_a_format_sees_arrays(format):
    def darken(row):
        if row["y"] == 5:
            row["image"] = row["image"] // 2
        return row

    plain = [np.asarray(row["image"]) for row in photos().with_format(format)]
    found = next(photos().with_format(format).map(darken).iter(9))["image"]
    assert np.array_equal(found, [image // (1 + (n == 5)) for n, image in enumerate(plain)])


@pytest.mark.parametrize(
    "mode",
    [{}, {"num_threads": 2}, pytest.param({"num_workers": 1}, marks=pytest.mark.slow)],
    ids=str,
)
def test_a_bad_file_is_skipped_after_a_map(mode):
    stream = photos([*FILES[:3], b"no image", FILES[4]]).filter(lambda row: True).map(relabel)
    with pytest.warns(UserWarning, match="skipping bad rows"):
        assert next(iter(Loader(stream, 5, on_error="skip", **mode)))["y"].tolist() == [1, 2, 3, 5]


def test_lists_of_images_and_nulls_stay_too(decodes):
    cells = [[{"bytes": file, "path": None} for file in FILES[:n]] or None for n in (0, 2, 1)]
    features = datasets.Features(pages=datasets.List(datasets.Image()), y=datasets.Value("int64"))
    hf = datasets.Dataset.from_dict({"pages": cells, "y": [0, 1, 2]}, features)
    stream = Dataset(hf).to_iterable_dataset()
    found, wanted = (next(each.iter(3))["pages"] for each in (stream.map(relabel), stream))
    assert repr(found) == repr(wanted) and not decodes


def first_inverted(row):
    if row["y"] == 2:
        row["turns"][0]["image"] = ImageOps.invert(row["turns"][0]["image"])
    return row


@pytest.mark.parametrize("format", [None, "numpy", "torch"])
def test_images_in_structs_stay_images(format, decodes):
    turn = {"text": datasets.Value("string"), "image": datasets.Image()}
    features = datasets.Features(turns=datasets.List(turn), y=datasets.Value("int64"))
    turns = [
        [{"text": "a", "image": {"bytes": f, "path": None}} for f in FILES[:n]] for n in range(4)
    ]
    hf = datasets.Dataset.from_dict({"turns": turns, "y": [0, 1, 2, 3]}, features)
    stream = Dataset(hf).to_iterable_dataset()

    def values(rows):
        return [[(turn["text"], *pixels([turn])) for turn in row["turns"]] for row in rows]

    unread = stream.with_format(format).filter(lambda row: True).map(relabel).with_format("numpy")
    found = [cell for t in StreamTables(unread.hf).tables() for cell in t["turns"].to_pylist()]
    assert found == turns and not decodes
    assert values(unread) == values(hf)
    assert values(stream.map(first_inverted)) == values(map(first_inverted, hf)) != values(hf)
    made = photos().map(lambda row: {"turns": [{"text": "a", "image": row["image"].rotate(9)}]})
    assert values(made) == values(made.hf)


def test_audio_is_still_resampled_after_a_map():
    soundfile.write(file := io.BytesIO(), np.zeros(800), 8000, format="WAV")
    rows = Dataset({"audio": [{"bytes": file.getvalue(), "path": "a.wav"}] * 2, "y": [0, 1]})
    stream = rows.cast_column("audio", datasets.Audio(16000)).to_iterable_dataset().map(relabel)
    assert stored(stream, "audio") == [file.getvalue()] * 2
    assert [row["audio"]["array"].shape for row in stream] == [(1600,)] * 2


@pytest.mark.filterwarnings("ignore:batches of column")
@pytest.mark.slow
def test_mapped_sources_of_a_mixture_keep_their_own_modes():
    mixture = mix({"grey": photos(mode="L").map(relabel), "colour": photos().map(relabel)})
    batch = next(mixture.iter(6))
    shapes = {
        (name, image.shape) for name, image in zip(batch["source"], batch["image"], strict=True)
    }
    assert shapes == {("grey", (6, 8)), ("colour", (6, 8, 3))}


@pytest.mark.filterwarnings("ignore:batches of column")
@pytest.mark.parametrize("mode", [None, "L"])
def test_a_function_after_a_mixture_of_mapped_sources_sees_images(mode, decodes):
    mixture = mix({"a": photos(mode=mode).map(relabel), "b": photos()})

    def wanted(row):
        is_mapped = row["source"] == "a"
        image = Image.open(io.BytesIO(FILES[row["y"] - is_mapped]))
        return np.asarray(image.convert(mode if is_mapped else None)).tolist()

    same = mixture.map(lambda row: {"z": 0})
    if mode is None:
        assert set(stored(same.take(6))) <= set(FILES) and not decodes
    for stream in (
        mixture,
        same,
        same.with_format(None),
        mixture.filter(lambda row: row["image"].size == (8, 6)),
        mixture.with_format("numpy").filter(lambda row: row["image"].shape[0] == 6),
        mixture.map(lambda b: {"z": [i.width for i in b["image"]]}, batched=True, batch_size=4),
        mixture.select_columns(["image", "y", "source"]),
    ):
        rows = list(stream.take(6))
        assert len(rows) == 6 and pixels(rows) == list(map(wanted, rows))
    options = {"split_by": "shard", "steps_per_epoch": 3, "collate_fn": list, "num_threads": 2}
    rows = [row for batch in Loader(same, 2, **options) for row in batch]
    assert len(rows) == 6 and pixels(rows) == list(map(wanted, rows))


def test_a_popped_cell_is_decoded():
    stream = photos().select_columns("image").map(lambda row: {"y": row.popitem()[1].width})
    assert next(stream.iter(2))["y"].tolist() == [8, 8]
