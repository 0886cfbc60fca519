"""Columns of audio."""

import io
import sys

import media
import numpy as np
import pytest
import soundfile
import torch
from cases import CASES
from datasets import Audio

from hfbridge import Dataset, RowError


def tone(rate, seconds=0.25, pitch=440):
    return 0.5 * np.sin(2 * np.pi * pitch * np.arange(int(rate * seconds)) / rate)


def encode(samples, rate, format="WAV", subtype=None):
    file = io.BytesIO()
    soundfile.write(file, np.transpose(samples), rate, subtype, format=format)
    return file.getvalue()


def clips(values, **feature):
    return Dataset(media.files(values, Audio(**feature)))


def test_ten_milliseconds_of_wav_need_no_torchcodec(monkeypatch):
    monkeypatch.setitem(sys.modules, "torchcodec", None)
    cell = clips([media.wav(range(160), 16000)])[0]["x"]
    assert cell["sampling_rate"] == 16000
    assert cell["array"].dtype == np.float32
    assert cell["array"].tolist() == [n / 32768 for n in range(160)]


@pytest.mark.parametrize(
    ("format", "subtype", "tolerance"),
    [
        ("WAV", "PCM_16", 1e-4),
        ("WAV", "PCM_24", 1e-6),
        ("WAV", "FLOAT", 1e-7),
        ("FLAC", None, 1e-4),
        ("OGG", "VORBIS", 0.05),
        ("OGG", "OPUS", 0.05),
        ("MP3", None, 0.05),
    ],
)
def test_each_format_from_bytes_and_from_a_path(format, subtype, tolerance, tmp_path):
    stereo = np.stack([tone(48000), tone(48000, pitch=660)])
    path = tmp_path / "clip"
    path.write_bytes(encode(stereo, 48000, format, subtype))
    values = [encode(stereo[0], 48000, format, subtype), {"bytes": None, "path": str(path)}]
    for cell, signal in zip(clips(values)[:]["x"], (stereo[0], stereo), strict=True):
        assert (cell["sampling_rate"], cell["array"].shape) == (48000, signal.shape)
        assert np.abs(cell["array"] - signal).mean() < tolerance


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_the_rate_of_the_feature_is_honoured(rate):
    stereo = encode([tone(16000), -tone(16000)], 16000)
    cell = clips([stereo], sampling_rate=rate)[0]["x"]
    assert (cell["sampling_rate"], cell["array"].dtype) == (rate, np.float32)
    expected = np.stack([tone(rate), -tone(rate)])
    np.testing.assert_allclose(cell["array"][:, 200:-200], expected[:, 200:-200], atol=1e-3)


@pytest.mark.skipif(
    not hasattr(Audio(), "num_channels"), reason="this datasets has no num_channels"
)
def test_the_channels_of_the_feature_are_honoured():
    values = [media.wav([[0, 8192], [16384, 8192]], 8000), media.wav([8192, 0], 8000)]
    mono, stereo = (clips(values, num_channels=n)[:]["x"] for n in (1, 2))
    assert [cell["array"].tolist() for cell in mono] == [[0.25, 0.25], [0.25, 0]]
    assert stereo[1]["array"].tolist() == [[0.25, 0], [0.25, 0]]
    with pytest.raises(RowError, match=r"row 0.*3 channels cannot be mixed into 2"):
        clips([media.wav([[1], [2], [3]], 8000)], num_channels=2)[0]


def test_a_clip_without_samples():
    assert clips([media.wav([], 8000)], sampling_rate=16000)[0]["x"]["array"].shape == (0,)


def test_undecoded_audio_is_its_file():
    data = media.wav([1], 8000)
    assert clips([data], decode=False)[0]["x"] == {"bytes": data, "path": None}


@pytest.mark.parametrize("data", [b"", b"not audio", media.wav([1, 2], 8000)[:20], None])
def test_a_bad_clip_is_named(data, tmp_path):
    name = str(tmp_path / "bad.wav")
    ds = clips([media.wav([1], 8000), {"bytes": data, "path": name}])
    with pytest.raises(RowError, match=r"column 'x', row 1 \(.*bad.wav\): the audio") as caught:
        ds[:]
    assert caught.value.file == name


def test_without_soundfile_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "soundfile", None)
    with pytest.raises(ImportError, match="pip install soundfile"):
        clips([media.wav([1], 8000)])[0]


@pytest.mark.parametrize("format", ["numpy", "torch"])
def test_padding_runs_along_time(format):
    ds = Dataset(CASES["audio_stereo"].build()).with_format(format)
    ds = ds.with_padding({"x": 0}, side="left", max_length=2, lengths=True, mask=True)
    batch = ds[:2]
    assert (batch["x"]["array"] * 32768).tolist() == [[[0, 1], [3, 4]], [[0, 32767], [0, -1]]]
    assert batch["x"]["sampling_rate"].tolist() == [8000, 16000]
    assert batch["x_length"].tolist() == [2, 1]
    assert batch["x_mask"].tolist() == [[True, True], [False, True]]
    kinds = {type(part) for part in (*batch["x"].values(), batch["x_length"])}
    assert kinds == {np.ndarray if format == "numpy" else torch.Tensor}
    row = ds[1]["x"]
    assert (row["array"].shape, type(row["sampling_rate"])) == ((2, 1), int)


def test_a_padded_null_clip_is_masked():
    ds = Dataset(CASES["audio_mono_null"].build()).with_padding({"x": 0}, lengths=True)
    batch = ds[:3]
    assert (batch["x"]["array"] * 32768).tolist() == [[0, 16384, -32768], [None] * 3, [1, 0, 0]]
    assert batch["x"]["sampling_rate"].tolist() == [8000, None, 16000]
    assert batch["x_length"].tolist() == [3, 0, 1]
    assert ds[1]["x"] is None
    with pytest.raises(RowError, match="row 1: it is null"):
        ds.with_format("torch")[:3]


def test_clips_of_different_channels_cannot_be_padded_together():
    ds = clips([media.wav([1], 8000), media.wav([[1], [2]], 8000)]).with_padding({"x": 0})
    with pytest.raises(ValueError, match=r"column 'x'.*differ in channels"):
        ds[:]
