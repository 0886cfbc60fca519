"""Progress bars, on a real terminal and in a real pipe."""

import contextlib
import os
import pty
import termios
from concurrent.futures import ThreadPoolExecutor

import datasets
import media
import numpy as np
import pytest

from hfbridge import Dataset, RowError
from hfbridge.support import progress

LONG = 70_000


@pytest.fixture(autouse=True)
def bars_at_once(monkeypatch):
    monkeypatch.setattr(progress, "DELAY", 0)
    module = datasets.utils.are_progress_bars_disabled.__globals__
    monkeypatch.setitem(module, "HF_DATASETS_DISABLE_PROGRESS_BARS", None)
    monkeypatch.setitem(module, "_hf_datasets_progress_bars_disabled", False)


def shown_by(work, terminal=True):
    """What `work` writes to stderr, and its result."""
    reading, writing = pty.openpty() if terminal else os.pipe()
    if terminal:
        termios.tcsetwinsize(writing, (24, 80))

    def drain():
        text = b""
        with contextlib.suppress(OSError):  # a terminal's way to say that it has closed
            while piece := os.read(reading, 4096):
                text += piece
        os.close(reading)
        return text.decode()

    with ThreadPoolExecutor(1) as pool:
        text = pool.submit(drain)
        with open(writing, "w", encoding="utf-8") as stderr, contextlib.redirect_stderr(stderr):
            result = work()
    return text.result(), result


def images(count=600, side=2):
    return [media.encode(np.full((side, side), n % 256, "uint8")) for n in range(count)]


def test_a_long_read_shows_a_bar_per_column_and_gives_the_same_batch():
    numbers = np.arange(LONG)
    columns = {"n": numbers, "text": list(map(str, numbers)), "pairs": np.c_[numbers, numbers]}
    columns["holes"] = np.ma.masked_where(numbers % 7 == 6, numbers)
    columns["ids"] = [[1]] * (LONG - 1) + [[1, 2]]
    ds = Dataset(columns).with_padding({"ids": 0})
    text, batch = shown_by(lambda: ds[:])
    assert all(f"Reading {name}" in text for name in ("n", "text", "pairs", "holes"))
    assert "/70000" in text
    assert "\n" not in text  # the bar leaves no line behind
    assert batch["text"] == columns["text"]
    assert batch["ids"].shape == (LONG, 2)
    for name in ("n", "pairs", "holes"):
        assert batch[name].tolist() == columns[name].tolist()


@pytest.mark.parametrize("side", [2, 120])
def test_scanning_and_decoding_images_show_bars(side):
    ds = Dataset(media.files(images(side=side)))
    text, batch = shown_by(lambda: ds[:])
    assert "Reading image sizes" in text
    assert "Decoding images" in text
    assert batch["x"][:, 0, 0].tolist() == [n % 256 for n in range(600)]
    assert shown_by(lambda: ds[:])[0] == ""  # now they are in the store


def test_decoding_audio_shows_a_bar():
    ds = Dataset(media.files([media.wav([1], 8000)] * 600, datasets.Audio()))
    assert "Decoding audio" in shown_by(lambda: ds[:])[0]


def test_silent_in_a_pipe_and_when_switched_off():
    assert shown_by(lambda: Dataset(media.files(images()))[:], terminal=False)[0] == ""
    datasets.disable_progress_bars()
    assert shown_by(lambda: Dataset(media.files(images()))[:])[0] == ""


def test_silent_for_ordinary_batches_and_for_quick_work(monkeypatch):
    ds = Dataset(media.files(images())).with_images("x", mode="L", size=(2, 2))
    assert shown_by(lambda: list(ds.iter(512)))[0] == ""
    monkeypatch.setattr(progress, "DELAY", 3600)
    assert shown_by(lambda: Dataset(media.files(images()))[:])[0] == ""


def test_bars_work_again_after_an_error():
    with pytest.raises(RowError, match="row 600"):
        shown_by(lambda: Dataset(media.files([*images(), b"junk"]))[:])
    assert "Decoding images" in shown_by(lambda: Dataset(media.files(images()))[:])[0]
