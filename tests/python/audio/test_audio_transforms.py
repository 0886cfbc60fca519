"""`with_audio_transforms`, against numpy, soxr and Whisper's own extractor."""

import pickle
import threading

import numpy as np
import pytest
import soxr
import torch
from sounds import by_ffmpeg, by_libsndfile, clips, voice

from hfbridge import DatasetDict, Loader, RowError, vision
from hfbridge.audio import LogMel, Mono, Pad, RandomCrop, Resample
from hfbridge.media.audio.codec import AudioCodec

RATE = 8000
RAMP = np.float32(np.arange(20000) / 32768)  # a sample tells its own place


def flacs(signals, rate=RATE, **feature):
    return clips([by_libsndfile(signal, rate) for signal in signals], **feature)


def batch_of(ds, recipe, **options):
    return next(iter(Loader(ds.with_audio_transforms("x", recipe, **options), 64, seed=0)))["x"]


@pytest.fixture
def decodes(monkeypatch):
    """The thread of each whole decode."""
    calls, decode = [], AudioCodec.decode
    monkeypatch.setattr(
        AudioCodec,
        "decode",
        lambda *args: calls.append(threading.current_thread()) or decode(*args),
    )
    return calls


@pytest.fixture(scope="module")
def transformers():
    return pytest.importorskip("transformers")


def test_mixing_resampling_and_padding():
    stereo = voice(44100, 0.3, channels=2)
    ds = clips([by_libsndfile(stereo, 44100), by_libsndfile(RAMP[:100], 16000)])
    found = batch_of(ds, [Mono(), Resample(16000), Pad(0.5, value=2)])
    expected = np.full((2, 8000), 2, np.float32)
    expected[0, :4800], expected[1, :100] = soxr.resample(stereo.mean(0), 44100, 16000), RAMP[:100]
    np.testing.assert_array_equal(found, expected, strict=True)
    assert [len(each) for each in batch_of(ds, [Resample(16000), Mono()])] == [4800, 100]
    late = batch_of(ds.take(1), [Pad(0.5), Resample(8000)])
    expected = soxr.resample(np.pad(stereo, ((0, 0), (0, 8820))).T, 44100, 8000).T
    np.testing.assert_array_equal(late, [expected])


def test_a_crop_starts_anywhere_and_its_draws_are_fixed():
    found = batch_of(flacs([RAMP[:803]] * 64), [RandomCrop(0.1)]) * 32768
    assert (np.diff(found) == 1).all() and set(found[:, 0]) == {0, 1, 2, 3}
    starts = batch_of(flacs([RAMP] * 4), [RandomCrop(1)])[:, 0] * 32768
    assert starts.tolist() == [7024, 130, 1674, 11130]
    short = flacs([RAMP[:3]])
    assert (batch_of(short, [RandomCrop(5 / RATE)]) * 32768).tolist() == [[0, 1, 2, 0, 0]]
    assert (batch_of(short, [RandomCrop(1, pad=False)])[0] * 32768).tolist() == [0, 1, 2]


@pytest.mark.parametrize("rate", [None, 16000, 11025, 48000])
@pytest.mark.parametrize("format", ["FLAC", "WAV", "path"])
def test_without_the_store_a_crop_seeks_to_the_same_samples(format, rate, decodes, tmp_path):
    signals = [voice(44100, seconds, channels=2) for seconds in (0.05, 0.1, 0.104, 0.11, 0.6)]
    files = [by_libsndfile(each, 44100, format.replace("path", "FLAC")) for each in signals]
    if format == "path":
        for number, data in enumerate(files):
            (path := tmp_path / str(number)).write_bytes(data)
            files[number] = {"bytes": None, "path": str(path)}
    ds, recipe = clips(files * 2, sampling_rate=rate), [RandomCrop(0.1)]
    sought = batch_of(ds, recipe, store=False)
    assert not decodes
    np.testing.assert_allclose(sought, batch_of(ds, recipe), rtol=0, atol=2e-6 if rate else 0)


def test_a_crop_seeks_when_the_store_is_full_but_not_in_a_lossy_file(decodes, monkeypatch):
    monkeypatch.setenv("HFBRIDGE_STORE_BYTES", "20000")
    found = batch_of(flacs([RAMP[1:]] * 3), [RandomCrop(0.1)])
    assert not decodes and (np.diff(found) == 2**-15).all()
    ds = clips([by_ffmpeg(voice(16000, 1), 16000, "mp3", "libmp3lame", pipe=True)])
    whole, part = ds[0]["x"]["array"], batch_of(ds, [RandomCrop(0.5)], store=False)[0]
    assert part.tobytes() in whole.tobytes()


def test_resampled_clips_are_stored_and_a_batch_is_the_callers_own(decodes, monkeypatch):
    monkeypatch.setenv("HFBRIDGE_THREADS", "2")
    resamplings, resample = [], soxr.resample
    monkeypatch.setattr(soxr, "resample", lambda *args: resamplings.append(1) or resample(*args))
    ds = flacs([voice(RATE, 0.1, seed=seed) for seed in range(4)])
    ds = ds.with_audio_transforms("x", [Mono(), Resample(16000)])
    first = np.array(ds[:]["x"])
    for each in ds[:]["x"]:
        each[:] = 0
    np.testing.assert_array_equal(ds[:]["x"], first)
    assert len(decodes) == len(resamplings) == 4
    assert threading.current_thread() not in decodes


@pytest.mark.parametrize("recipe", [None, [Resample(RATE), Mono(), RandomCrop(1, pad=False)]])
def test_padding_decodes_a_clip_once_for_a_batch(recipe, decodes, monkeypatch):
    monkeypatch.setenv("HFBRIDGE_STORE_BYTES", "0")
    ds = clips([by_ffmpeg(RAMP[:n], RATE, "flac", "flac", pipe=True) for n in range(20, 52)])
    ds = ds.with_audio_transforms("x", recipe).with_padding({"x": 0}, lengths=True, mask=True)
    loader = Loader(ds, 2, num_threads=4)
    for _ in range(2):
        assert np.hstack([batch["x_length"] for batch in loader]).tolist() == list(range(20, 52))
    assert len(decodes) == 64


@pytest.mark.parametrize("format", ["numpy", "torch"])
def test_results_are_padded_along_time(format):
    ds = flacs([np.stack([RAMP[:n], -RAMP[:n]]) for n in (2, 9)]).with_format(format)
    ds = ds.with_audio_transforms("x", [RandomCrop(3 / RATE, pad=False)], output="y")
    batch = (ds := ds.with_padding({"x": 1}, side="left", lengths=True, mask=True))[:]
    assert list(batch) == ["y", "y_length", "y_mask"] and batch["y"].shape == (2, 2, 3)
    assert (batch["y"][0] * 32768).tolist() == [[32768, 0, 1], [32768, 0, -1]]
    assert batch["y_mask"].tolist() == [[False, True, True], [True] * 3]
    assert ds[0]["y"].shape == (2, 2) and list(ds["y_length"]) == [2, 3]
    assert ds[[]]["y"].shape == (0, 2, 0)
    if format == "torch":
        assert torch.utils.data.default_collate([ds[0], ds[1]])["y"][0].equal(batch["y"][0])
    with pytest.raises(ValueError, match="cannot be padded too"):
        flacs([RAMP]).with_audio_transforms("x", [Pad(9)]).with_padding({"x": 0}, mask=True)


def test_a_stereo_clip_never_passes_for_two():
    mono, stereo = voice(RATE, 0.1), voice(RATE, 0.1, channels=2)
    assert batch_of(flacs([stereo]), [Pad(0.1)]).shape == (1, 2, 800)
    with pytest.raises(RowError, match=r"row 0.*put Mono\(\) before LogMel"):
        batch_of(flacs([stereo]), [LogMel()])
    with pytest.raises(RowError, match=r"row 1.*2 channel.*the first clip 1 at 8,000 Hz"):
        flacs([mono, stereo]).with_audio_transforms("x", [Pad(1)])[1]
    two_rates = clips([by_libsndfile(mono, RATE), by_libsndfile(mono, 16000)])
    for ds in (two_rates, two_rates.to_iterable_dataset(2)):
        with pytest.raises(RowError, match=r"row 1.*Resample"):
            list(ds.with_audio_transforms("x", []))


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"feature_size": 128, "chunk_length": 2, "n_fft": 511}])
def test_the_features_of_whisper(transformers, settings):
    extractor = transformers.WhisperFeatureExtractor(**settings)
    end = extractor.n_samples
    long = voice(16000, end / 16000)
    signals = [long[:n] for n in (0, 1, 150, 16001, end - 450, end - 201, end - 1, end)]
    signals += [np.zeros(900, np.float32), long[:5000] * 1e-4, np.pad(long[:3000], 3000)]
    signals.append(np.float32(0.5 * np.sin(np.arange(16000) * 0.3)))
    ds = clips([by_libsndfile(each, 16000, "WAV", "FLOAT") for each in signals])
    expected = extractor(signals, sampling_rate=16000, return_tensors="np")["input_features"]
    found = batch_of(ds, [LogMel.from_processor(extractor)])
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4, strict=True)


@pytest.mark.slow
def test_other_extractors_are_refused(transformers):
    whisper = transformers.WhisperFeatureExtractor
    (own_filters := whisper()).mel_filters *= 2
    for extractor, message in [
        (transformers.Wav2Vec2FeatureExtractor(), "this is a Wav2Vec2FeatureExtractor"),
        (whisper(dither=0.1), "dither"),
        (whisper(padding_value=1.0), "padding_value"),
        (whisper(padding_side="left"), "padding_side"),
        (own_filters, "mel_filters"),
    ]:
        with pytest.raises(ValueError, match=message):
            LogMel.from_processor(extractor)


def test_log_mel_resamples_and_transforms_no_padding(monkeypatch):
    frames, rfft = [], np.fft.rfft
    monkeypatch.setattr(np.fft, "rfft", lambda x, **kw: frames.append(len(x)) or rfft(x, **kw))
    ds = flacs([voice(RATE, 1)])
    found = batch_of(ds, [LogMel(seconds=30)])
    assert found.shape == (1, 80, 3000) and sum(frames) == 102
    np.testing.assert_array_equal(batch_of(ds, [Resample(16000), Pad(30), LogMel()]), found)
    assert sum(frames) == 204 and batch_of(ds, [LogMel()])[0].shape == (80, 100)


@pytest.mark.filterwarnings("error:.*cut to")
def test_cutting_a_clip_short_is_told_of_once():
    ds = flacs([RAMP[:100], RAMP, RAMP])
    for last in (Pad(1), LogMel(seconds=1)):
        with pytest.warns(UserWarning, match=r"row [12]: the clip has 2.50 s") as caught:
            batch_of(ds, [last])
        assert len(caught) == 1
    np.testing.assert_array_equal(batch_of(ds, [Pad(1, truncate=True)])[1], RAMP[:RATE])


def cropped(ds):
    return ds.with_audio_transforms("x", [Mono(), Resample(RATE), RandomCrop(0.05), LogMel(RATE)])


def rows_of(*batches):
    return np.concatenate([np.asarray(batch["x"]) for batch in batches])


def resumed(ds):
    first = next(iter(loader := Loader(ds, 4, seed=3)))
    (later := Loader(ds, 4, seed=3)).load_state_dict(loader.state_dict())
    return [first, *later]


def on_ranks(ds):
    ranks = [Loader(ds, 2, seed=3, rank=rank, world_size=2) for rank in range(2)]
    return [batch for step in zip(*ranks, strict=True) for batch in step]


WAYS = {
    "threads": lambda ds: Loader(ds, 4, seed=3, num_threads=2),
    "workers": lambda ds: Loader(ds, 4, seed=3, num_workers=2),
    "device": lambda ds: Loader(ds.with_format("torch"), 4, seed=3, device="cpu"),
    "pickled": lambda ds: Loader(pickle.loads(pickle.dumps(ds)), 4, seed=3),
    "renamed": lambda ds: Loader(ds.rename_column("x", "y").rename_column("y", "x"), 4, seed=3),
    "resumed": resumed,
    "ranks": on_ranks,
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.slow
def test_every_way_of_loading_gives_the_same(way, streams):
    ds = flacs([voice(16000, 0.2, channels=1 + n % 2, seed=n) for n in range(12)], 16000)
    expected = rows_of(*Loader(cropped(ds), 4, seed=3))
    assert not np.array_equal(expected, rows_of(*Loader(cropped(ds), 4, seed=4)))
    found = rows_of(*WAYS[way](cropped(ds.to_iterable_dataset() if streams else ds)))
    # A stream has no store, so it resamples the crop alone, which rounds otherwise.
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * streams)


def test_bad_rows_are_named_and_skipped():
    good = by_libsndfile(RAMP, RATE)
    ds = clips([b"junk", good, None, good]).with_audio_transforms("x", [RandomCrop(1)])
    with pytest.raises(RowError, match="row 2: it is null"):
        ds[1:]
    loader = Loader(ds, 4, seed=0, on_error="skip")
    with pytest.warns(UserWarning, match="skipping"):
        (batch,) = loader
    assert sorted(error.row for error in loader.skipped) == [0, 2]
    np.testing.assert_array_equal(batch["x"], batch_of(clips([good] * 4), [RandomCrop(1)])[1::2])


def test_splits_and_bad_arguments():
    ds = flacs([RAMP]).add_column("n", [1])
    splits = DatasetDict(a=ds, b=ds).with_audio_transforms("x", {"a": [Pad(3)], "b": None})
    assert splits["a"][0]["x"].shape == (24000,) and splits["b"][0]["x"]["sampling_rate"] == RATE
    for make, message in [
        (lambda: ds.with_audio_transforms("n", []), "not an Audio"),
        (lambda: ds.with_audio_transforms("x", [], output="n"), "would hide the column 'n'"),
        (lambda: ds.with_audio_transforms("x", [vision.RandomCrop(1)]), "hfbridge.audio"),
        (lambda: ds.with_audio_transforms("x", [LogMel(), Pad(1)]), "must be the last"),
        (lambda: RandomCrop(0), "seconds=0"),
        (lambda: Resample(16000.5), "sampling_rate"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            make()
