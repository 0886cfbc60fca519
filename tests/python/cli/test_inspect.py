import gzip
import os
import re
import subprocess
import sys
from pathlib import Path

import datasets
import media
import numpy as np
import pytest
from datasets import ClassLabel
from PIL import Image

from hfbridge.cli import main, sheet


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def report(capsys):
    """The lines of a report, with each gap between columns as one bar."""

    def run(*arguments):
        capsys.readouterr()
        status = main(["inspect", "--seconds", "0.2", *arguments])
        out, err = capsys.readouterr()
        assert (status, err) == (0, "")
        return [re.sub("  +", "|", line.strip()) for line in out.splitlines()]

    return run


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)


def save_labelled(files, ids, names=("cat", "dog")):
    labels = media.column(ClassLabel(names=list(names)), ids).rename_column("x", "label")
    datasets.concatenate_datasets([media.files(files), labels], axis=1).save_to_disk("saved")


def test_a_saved_dataset(report):
    png = media.encode(media.pixels(4, 6, 3))
    save_labelled([png, png, b"junk", png, png], [1, 1, 0, -1, None])
    lines = report("saved")
    assert lines[0] == "saved: 1 split, 5 rows"
    assert "x|Image|uint8 (N, 4, 6, 3)|UInt8 (3, 6, 4, N)|0|yes" in lines
    assert "label|ClassLabel(2)|masked int64 (N,)|Int64|Missing (N,)|1|yes" in lines
    assert {"0|cat|1|20.0%", "1|dog|2|40.0%", "-|(unlabelled)|2|40.0%"} <= set(lines)
    assert any(re.fullmatch(r"later reads\|[\d,.]+ rows/s", line) for line in lines)
    assert lines[-2] == "1 bad cell in the 5 rows read"
    assert lines[-1].startswith("column 'x', row 2 ")


def test_saved_splits_ignore_their_format(report):
    rows = datasets.Dataset.from_dict({"a": [1, 2], "b": [0.5, 1]}).with_format("pandas", ["a"])
    datasets.DatasetDict(train=rows, test=rows.take(1)).save_to_disk("saved")
    assert {"train: 2 rows", "test: 1 row"} <= set(report("saved"))
    lines = report("saved", "--split", "test")
    assert "train: 2 rows" not in lines
    assert "b|float64|float64 (N,)|Float64 (N,)|0|yes" in lines


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a[1].csv", "n,m\n1,2\n3,4\n"),
        ("a.TSV", "n\tm\n1\t2\n3\t4\n"),
        ("a.json", '[{"n": 1}, {"n": 3}]'),
        ("a.jsonl.gz", gzip.compress(b'{"n": 1}\n{"n": 3}\n')),
        ("a.parquet", None),
    ],
    ids=lambda value: "",
)
def test_single_files(report, name, content):
    if content is None:
        datasets.Dataset.from_dict({"n": [1, 3]}).to_parquet(name)
    else:
        write(name, content)
    assert {"train: 2 rows", "n|int64|int64 (N,)|Int64 (N,)|0|yes"} <= set(report(name))


def test_a_config_of_a_folder(report):
    write("data/one.csv", "a\n1\n")
    write("data/two.csv", "b\n1\n2\n")
    configs = "".join(f"- config_name: {n}\n  data_files: {n}.csv\n" for n in ("one", "two"))
    write("data/README.md", f"---\nconfigs:\n{configs}---\n")
    assert "train: 2 rows" in report("data", "--config", "two")


def test_a_folder_of_unequal_images(report, kernels):
    write("photos/cat/a.png", media.encode(media.pixels(4, 6)))
    write("photos/dog/b.png", media.encode(media.pixels(5, 6)))
    lines = report("photos")
    assert "image|Image|list of array (?, ?[, C])|Vector of Array ([C,] ?, ?)|0|yes" in lines
    assert lines[1].startswith("image kernels: " + ("not in use" if kernels == "off" else "in use"))


def test_nothing_readable_still_gives_a_report(report):
    save_labelled([b"junk"] * 7, [9] * 7)
    lines = report("saved")
    assert "first read|not measured: every batch held a bad cell" in lines
    assert any("cannot be counted" in line for line in lines)
    assert lines[-1] == "and 2 more"


def test_a_column_without_its_decoder_leaves_the_others(report, monkeypatch):
    monkeypatch.setitem(sys.modules, "soundfile", None)
    clips = media.files([None, media.wav([0], 8000)], datasets.Audio())
    clips.add_column("n", [1, 2]).save_to_disk("saved")
    lines = report("saved")
    assert any(line.startswith("x: cannot be read: this needs soundfile") for line in lines)
    assert re.fullmatch(r"first read\|[\d,.]+ rows/s", lines[-2])


def test_many_classes_show_both_ends_and_no_terminal_controls(report):
    ids = [id for id in range(30) for _ in range(id)]
    media.column(ClassLabel(names=[f"\x1b{n}" for n in range(30)]), ids).save_to_disk("saved")
    listed = [line.split("|")[:3] for line in report("saved") if "x1b" in line]
    assert listed == [
        [f"{n}", f"\\x1b{n}", f"{n}"] for n in [*range(29, 19, -1), *range(9, -1, -1)]
    ]


def tile(picture, place):
    """The pixels of a tile, and of the label under it."""
    x = sheet.GAP + place % sheet.ACROSS * (sheet.SIDE + sheet.GAP)
    y = sheet.TOP + place // sheet.ACROSS * (sheet.SIDE + sheet.CAPTION + sheet.GAP)
    strip = picture[y:, x : x + sheet.SIDE]
    return strip[: sheet.SIDE], strip[sheet.SIDE + 2 : sheet.SIDE + 3 + sheet.LINE]


def test_the_sheet_has_upright_images_from_the_whole_split_with_their_labels(report):
    images = [media.pixels(4, 4, 3, seed=row) for row in range(95)]
    files = [media.encode(image) for image in images]
    files[2], files[4] = b"junk", None
    save_labelled(files, [0] * 50 + [1] * 45)
    lines = report("saved", "--sheet", "out.png")
    assert lines[1] == "wrote out.png: 48 of 95 rows of train, column 'x', labelled by 'label'"
    picture = np.asarray(Image.open("out.png"))
    for place in (0, 3, 9, 47):
        assert np.array_equal(
            tile(picture, place)[0], images[2 * place].repeat(28, 0).repeat(28, 1)
        )
    cat, same_cat, dog = (tile(picture, place)[1] for place in (0, 9, 47))
    assert np.array_equal(cat, same_cat)
    assert not np.array_equal(cat, dog)


def test_the_sheet_draws_a_waveform_over_a_spectrogram(report):
    time = np.arange(16000) / 16000
    low_then_high = np.where(time < 0.5, 0.1 * np.sin(time * 1200), 0.9 * np.sin(time * 30000))
    files = [media.wav(n, 16000) for n in (low_then_high * 32767, [], [5])]
    media.files([*files, None, b"junk"], datasets.Audio()).save_to_disk("saved")
    report("saved", "--sheet", "out.png")
    picture = np.asarray(Image.open("out.png").convert("L"))
    tile = picture[sheet.TOP :, sheet.GAP :][: sheet.SIDE, : sheet.SIDE]
    waveform, spectrogram = np.split(tile, [sheet.SIDE * 2 // 5])
    assert (waveform[:, 20] < 255).sum() < 8 and (waveform[:, 90] < 255).sum() > 36
    assert spectrogram[:, 20].argmax() > 55 and spectrogram[:, 90].argmax() < 15
    lone_sample = picture[sheet.TOP + sheet.SIDE - 5, 3 * sheet.GAP + 2 * sheet.SIDE + 5]
    assert lone_sample < 200  # a spectrogram, and not the grey of a failure


def test_the_sheet_takes_a_column_of_lists_and_text_labels(report):
    pixels = media.pixels(4, 4, 3)
    album = media.files([[media.encode(pixels)]], datasets.List(datasets.Image()))
    both = [media.files([b"junk"]), album.rename_column("x", "album")]
    hf = datasets.concatenate_datasets(both, axis=1)
    hf.add_column("id", [1]).add_column("caption", ["a"]).save_to_disk("saved")
    assert report("saved", "--sheet", "o.png", "--column", "album")[1].endswith("by 'caption'")
    assert np.array_equal(tile(np.asarray(Image.open("o.png")), 0)[0][::28, ::28], pixels)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gone.csv", "no such file or folder: gone.csv"),
        ("csv", "no such file or folder"),
        ("nobody/nothing", "nobody/nothing"),
        ("hollow", "hollow"),
        ("notes.txt", "must end in one of .csv"),
        ("empty.csv", "the file is empty"),
        ("ragged.csv", "ragged.csv, line 3"),
        ("junk.parquet", "cannot read junk.parquet"),
        ("good.csv --split test", "no split 'test'; the splits are 'train'"),
        ("good.csv --config a", "no configurations"),
        ("good.csv --sheet a.png", "needs a column of images"),
        ("good.csv --sheet good.csv", "must end in .png"),
        ("good.csv --column a", "--sheet"),
        ("photos --sheet a.png --column a", "no image column 'a'"),
        ("photos --sheet gone/a.png", "cannot write gone/a.png"),
    ],
)
def test_bad_input_gives_one_line(arguments, message, capfd):
    os.mkdir("hollow")
    write("photos/a.png", media.encode(media.pixels(2, 2)))
    write("ragged.csv", "a,b\n1,2\n1,2,3,4\n")
    write("empty.csv", "")
    for name in ("good.csv", "notes.txt", "junk.parquet"):
        write(name, "a\n1\n")
    assert main(["inspect", *arguments.split()]) == 1
    out, err = capfd.readouterr()
    assert out == ""
    assert message in err
    assert err.count("\n") == 1


@pytest.mark.parametrize("arguments", ["", "inspect", "inspect a --seconds nan", "mend"])
def test_bad_arguments_give_one_line(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments.split())
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.slow
def test_a_failure_in_a_real_process_has_no_logs_or_progress_bars():
    write("ragged.csv", "a,b\n1,2\n1,2,3,4\n")
    environment = {k: v for k, v in os.environ.items() if "PROGRESS_BARS" not in k}
    command = [sys.executable, "-m", "hfbridge", "inspect", "ragged.csv"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
    assert done.returncode == 1
    assert re.fullmatch(r"hfbridge inspect: cannot read ragged.csv: .*\n", done.stderr)
