"""Every way of making and changing a column of audio works without torchcodec."""

import io
import tarfile

import datasets
import media
import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from datasets import Audio, Features, List

import hfbridge
from hfbridge import Dataset, DatasetDict, IterableDataset, Loader, load_dataset
from hfbridge.media.audio import cells

RATE = 8000
INTEGERS = [[0, 16384, -32768], [8192], [4096, 4096, -4096, 0]]
SAMPLES = [[n / 32768 for n in clip] for clip in INTEGERS]
FILES = [media.wav(clip, RATE) for clip in INTEGERS]
FEATURES = Features(audio=Audio())
ORIGINAL = datasets.Audio.decode_example


@pytest.fixture(autouse=True)
def no_torchcodec(monkeypatch):
    monkeypatch.setattr(cells, "_has_torchcodec", lambda: False)
    yield
    assert datasets.Audio.decode_example is ORIGINAL


def samples(rows, name="audio", rate=RATE):
    cells = [row[name] for row in rows]
    assert {cell["sampling_rate"] for cell in cells} == {rate}
    assert {str(cell["array"].dtype).removeprefix("torch.") for cell in cells} == {"float32"}
    return [cell["array"].tolist() for cell in cells]


def clips():
    files = [{"bytes": data, "path": f"{n}.wav"} for n, data in enumerate(FILES)]
    return Dataset.from_dict(
        {"audio": files, "n": [0, 1, 2]}, Features(audio=Audio(), n=datasets.Value("int64"))
    )


def files_of(ds):
    return [row["audio"] for row in ds.cast_column("audio", Audio(decode=False))]


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("layout", ["classes", "metadata", "tar"])
@pytest.mark.parametrize("named", [True, False], ids=["builder", "folder"])
@pytest.mark.slow
def test_folders_and_tars(tmp_path, layout, streaming, named):
    folder = tmp_path / "data"
    folder.mkdir()
    if layout == "tar":
        with tarfile.open(folder / "train.tar", "w") as tar:
            for n, data in enumerate(FILES):
                (entry := tarfile.TarInfo(f"{n}.wav")).size = len(data)
                tar.addfile(entry, io.BytesIO(data))
    else:
        for n, data in enumerate(FILES):
            (path := folder / (f"{n}.wav" if layout == "metadata" else f"c{n}/a.wav")).parent.mkdir(
                exist_ok=True
            )
            path.write_bytes(data)
    if layout == "metadata":
        (folder / "metadata.csv").write_text("file_name,text\n0.wav,a\n1.wav,b\n2.wav,c\n")
    builder = "webdataset" if layout == "tar" else "audiofolder"
    source = dict(path=builder, data_dir=str(folder)) if named else dict(path=folder)
    ds = load_dataset(**source, split="train", streaming=streaming)
    assert sorted(samples(ds, "wav" if layout == "tar" else "audio")) == sorted(SAMPLES)


MAKERS = {
    "from_dict": lambda cells: Dataset.from_dict({"audio": cells}, FEATURES),
    "from_list": lambda cells: Dataset.from_list([{"audio": c} for c in cells], FEATURES),
    "from_pandas": lambda cells: Dataset.from_pandas(pd.DataFrame({"audio": cells}), FEATURES),
    "from_generator": lambda cells: Dataset.from_generator(
        lambda: ({"audio": c} for c in cells), FEATURES
    ),
    "a stream": lambda cells: IterableDataset.from_generator(
        lambda: ({"audio": c} for c in cells), FEATURES
    ),
    "cast_column": lambda cells: Dataset({"audio": cells}).cast_column("audio", Audio()),
    "add_column": lambda cells: Dataset({"n": [0, 1]}).add_column("audio", cells, feature=Audio()),
    "add_item": lambda cells: Dataset.from_dict({"audio": cells[:1]}, FEATURES).add_item(
        {"audio": cells[1]}
    ),
    "map": lambda cells: Dataset({"n": [0, 1]}).map(
        lambda row: {"audio": cells[row["n"]]}, remove_columns="n", features=FEATURES
    ),
}


@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.parametrize("convert", [np.array, torch.tensor, list], ids=["numpy", "torch", "list"])
@pytest.mark.parametrize("channels", [1, 2])
def test_arrays_are_stored_exactly(maker, convert, channels):
    arrays = [np.float32([0.1, -3.5, 1e-9]).tolist(), np.float32([0.7, 0.2, 0.3, 0.4]).tolist()]
    arrays = [[array, array[::-1]] for array in arrays] if channels == 2 else arrays
    ds = MAKERS[maker]([{"array": convert(array), "sampling_rate": RATE} for array in arrays])
    assert samples(ds) == arrays


def test_what_is_stored_is_a_plain_wav_file_that_is_the_same_each_time(monkeypatch):
    ds = MAKERS["from_dict"]([{"array": np.float32([0.25, -1]), "sampling_rate": 44100}])
    (file,) = files_of(ds)
    found, rate = soundfile.read(io.BytesIO(file["bytes"]))
    assert (found.tolist(), rate) == ([0.25, -1], 44100)
    assert file["bytes"].partition(b"PEAK")[2][8:12] in (b"", bytes(4))  # its timestamp


def test_paths_and_bytes(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(FILES[0])
    cells = [str(path), path, FILES[0], {"path": str(path)}]
    assert samples(MAKERS["from_dict"](cells)) == [SAMPLES[0]] * 4


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ({"array": np.zeros(4)}, "needs a whole, positive sampling_rate"),
        ({"array": np.zeros((800, 2)), "sampling_rate": RATE}, r"\(channels, frames\)"),
        ({"samples": [0.0]}, "needs an 'array'"),
        (np.zeros(4), "audio is a path"),
    ],
)
def test_a_bad_cell_is_refused(cell, message):
    with pytest.raises((ValueError, TypeError), match=message):
        MAKERS["from_dict"]([cell])


def in_place(row):
    row["frames"] = len(row["audio"]["array"])
    return row


def louder(row):
    if row["n"] != 1:
        row["audio"]["array"] *= 2
    return row


KINDS = {
    "dataset": lambda ds: ds,
    "stream": lambda ds: ds.to_iterable_dataset(),
    "splits": lambda ds: DatasetDict(a=ds),
}


def rows_of(result):
    return result["a"] if isinstance(result, dict) else result


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("format", ["default", None, "numpy", "torch"])
@pytest.mark.slow
def test_map_and_filter_see_samples(kind, format):
    ds = KINDS[kind](clips())
    ds = ds if format == "default" else ds.with_format(format)
    for function, batched in [
        (in_place, False),
        (lambda row: {"frames": len(row["audio"]["array"])}, False),
        (lambda batch: {"frames": [len(c["array"]) for c in batch["audio"]]}, True),
    ]:
        mapped = rows_of(ds.map(function, batched=batched))
        assert [int(row["frames"]) for row in mapped] == [3, 1, 4] and samples(mapped) == SAMPLES
    assert samples(rows_of(ds.filter(lambda row: len(row["audio"]["array"]) > 1))) == SAMPLES[::2]
    doubled = [[2 * x for x in SAMPLES[0]], SAMPLES[1], [2 * x for x in SAMPLES[2]]]
    assert samples(rows_of(ds.map(louder))) == doubled


@pytest.mark.parametrize("options", [{}, {"num_proc": 2}, {"batched": True}], ids=str)
@pytest.mark.slow
def test_a_clip_that_map_only_looks_at_keeps_its_file(options):
    resampled = clips().cast_column("audio", Audio(sampling_rate=16000))
    for ds in (resampled, DatasetDict(a=resampled)):
        mapped = rows_of(ds.map(lambda row: {"n": row["audio"] and row["n"]}, **options))
        assert mapped.features == resampled.features and files_of(mapped) == files_of(clips())


STREAM_VERBS = {
    "shuffle": lambda s: s.shuffle(seed=0, buffer_size=2),
    "take and skip": lambda s: hfbridge.concatenate_datasets([s.take(1), s.skip(1)]),
    "interleave": lambda s: hfbridge.interleave_datasets(
        [s.take(1), s.skip(1)], stopping_strategy="all_exhausted_without_replacement"
    ),
    "rename": lambda s: s.take(3).rename_column("audio", "a").rename_column("a", "audio"),
    "remove": lambda s: s.filter(bool).remove_columns("n"),
    "select": lambda s: s.map(dict).select_columns("audio"),
    "add_column": lambda s: s.add_column("m", [1, 2, 3]),
    "map with features": lambda s: s.map(dict, features=s.features),
    "join after map": lambda s: hfbridge.concatenate_datasets([s.map(dict).take(1), s.skip(1)]),
    "decode": lambda s: s.decode(num_threads=2),
}


@pytest.mark.parametrize("verb", STREAM_VERBS)
def test_verbs_of_streams(verb):
    stream = STREAM_VERBS[verb](clips().to_iterable_dataset(3))
    assert sorted(samples(stream)) == sorted(samples(stream.with_format(None))) == sorted(SAMPLES)
    (batch,) = Loader(stream.with_padding({"audio": 0}, lengths=True), 3)
    assert sorted(batch["audio_length"]) == [1, 3, 4]


def test_a_stream_resamples_after_a_filter_and_in_batches():
    stream = clips().to_iterable_dataset().filter(bool)
    resampled = stream.cast_column("audio", Audio(sampling_rate=2 * RATE))
    assert list(map(len, samples(resampled, rate=2 * RATE))) == [6, 2, 8]
    (batch,) = stream.batch(3)
    assert [cell["array"].tolist() for cell in batch["audio"]] == SAMPLES


def test_plain_rows_transforms_and_lists_of_clips():
    assert samples(clips().with_format(None)) == samples(clips().with_transform(dict)) == SAMPLES
    assert samples(clips().with_format("torch", ["n"], output_all_columns=True)) == SAMPLES
    cells = [{"array": np.array(array), "sampling_rate": RATE} for array in SAMPLES]
    ds = Dataset.from_dict({"clips": [cells]}, Features(clips=List(Audio())))
    (row,) = ds.map(lambda row: {"n": len(row["clips"][0]["array"])})
    assert [cell["array"].tolist() for cell in row["clips"]] == SAMPLES and row["n"] == 3


def test_a_bad_file_in_a_callback_is_named():
    ds = MAKERS["from_dict"]([{"bytes": b"junk", "path": "broken.wav"}])
    with pytest.raises(ValueError, match=r"broken\.wav cannot be decoded"):
        ds.map(in_place)
