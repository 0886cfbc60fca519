"""Every usual file is decoded to its end, whatever its header says."""

import io
import shutil
import struct
import subprocess
import sys

import media
import numpy as np
import pytest
import soundfile
from datasets import Audio, Features
from sounds import by_ffmpeg, by_libsndfile, clips, voice

from hfbridge import Dataset, RowError
from hfbridge.media.audio import cells
from hfbridge.media.audio.codec import AudioCodec

pytestmark = pytest.mark.filterwarnings("error:.*damaged packet")
MONO, STEREO = voice(48000, 0.5), voice(48000, 0.5, channels=2)
LOSSLESS = """wav/pcm_s16le wav/pcm_s24le wav/pcm_f32le flac/flac ogg/flac mp4/alac caf/pcm_s16be
    aiff/pcm_s16be au/pcm_s16be matroska/pcm_s32le matroska/pcm_f64le"""


def samples_of(data, **feature):
    return clips([data], **feature)[0]["x"]["array"]


@pytest.mark.parametrize("pipe", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize("signal", [MONO, STEREO], ids=["mono", "stereo"])
@pytest.mark.parametrize("kind", LOSSLESS.split())
@pytest.mark.slow
def test_a_lossless_file_gives_its_samples(kind, signal, pipe):
    cell = clips([by_ffmpeg(signal, 48000, *kind.split("/"), pipe)])[0]["x"]
    assert cell["sampling_rate"] == 48000 and cell["array"].flags.writeable
    np.testing.assert_array_equal(cell["array"], signal, strict=True)


@pytest.mark.parametrize("pipe", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize(
    "kind", ["mp3/libmp3lame", "wav/libmp3lame", "mp4/aac", "adts/aac", "webm/libopus", "ac3/ac3"]
)
def test_a_lossy_file_gives_its_sound(kind, pipe):
    found = samples_of(by_ffmpeg(STEREO, 48000, *kind.split("/"), pipe))
    assert len(found) == 2 and 0 <= found.shape[1] - 24000 < 2500  # the encoder's padding
    assert abs(np.fft.rfft(found[1, :24000])).argmax() == 110
    assert found[:, 3000:24000].std() == pytest.approx(STEREO.std(), rel=0.08)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
def test_the_counts_of_the_ffmpeg_program(tmp_path):
    kinds = ["wav", "flac", "mp3 -q:a 2", "ogg -c:a libvorbis", "ogg -c:a libopus", "adts", "webm"]
    kinds.append("mp4 -movflags frag_keyframe+empty_moov")
    (tmp_path / "in.flac").write_bytes(by_libsndfile(voice(48000, 2.5, channels=2), 48000))
    outputs = {
        f"{n}-{seeks}": f"-f {k} -seekable {seeks}"
        for n, k in enumerate(kinds)
        for seeks in (0, -1)
    }

    def ffmpeg(*words):
        subprocess.run(f"ffmpeg -v error {' '.join(words)}".split(), cwd=tmp_path, check=True)

    ffmpeg("-i in.flac", *(f"{options} {name}" for name, options in outputs.items()))
    raw = (f"-map {n} -ac 1 -f u8 {name}.raw" for n, name in enumerate(outputs))
    ffmpeg(*(f"-i {name}" for name in outputs), *raw)
    found = {name: samples_of((tmp_path / name).read_bytes()).shape[1] for name in outputs}
    assert found == {name: (tmp_path / f"{name}.raw").stat().st_size for name in outputs}


def test_whatever_libsndfile_writes_without_loss_reads_as_it_does_there():
    formats, compared = soundfile.available_formats().keys() - {"RAW", "SD2", "MP3", "OGG"}, 0
    for format in formats:
        for subtype in soundfile.available_subtypes(format):
            try:
                data = by_libsndfile(MONO[:700], 8000, format, subtype)
                expected = soundfile.read(io.BytesIO(data), dtype="float32")[0]
            except soundfile.LibsndfileError:
                continue
            assert np.array_equal(AudioCodec(None, None).decode(data).array, expected), format
            compared += 1
    assert compared > 100


@pytest.mark.parametrize("rate", [8000, 16000, 48000])
def test_an_opus_file_has_the_rate_at_which_it_was_recorded(rate):
    cell = clips([by_libsndfile(voice(rate, 0.5), rate, "OGG", "OPUS")])[0]["x"]
    assert (cell["sampling_rate"], cell["array"].shape) == (rate, (rate // 2,))


WELL_FORMED = {
    "opus at 16 kHz": lambda: by_libsndfile(voice(16000, 1.5), 16000, "OGG", "OPUS"),
    "opus of 6 channels": lambda: by_libsndfile(voice(48000, 0.1, 6), 48000, "OGG", "OPUS"),
    "opus from a pipe": lambda: by_ffmpeg(STEREO, 48000, "ogg", "libopus", pipe=True),
    "late opus": lambda: by_ffmpeg(voice(48000, 1.5), 48000, "ogg", "libopus", start=96000),
    "mp3 at 8 kHz": lambda: by_libsndfile(MONO, 8000, "MP3"),
    "mp3 with tags": lambda: by_ffmpeg(STEREO, 44100, "mp3", "libmp3lame") + b"TAG" + bytes(125),
    "mp3 from a pipe": lambda: by_ffmpeg(MONO, 48000, "mp3", "libmp3lame", pipe=True),
}


@pytest.mark.parametrize("kind", WELL_FORMED)
def test_a_well_formed_lossy_file_has_the_samples_of_soundfile(kind):
    expected = soundfile.read(io.BytesIO(data := WELL_FORMED[kind]()), dtype="float32")[0]
    np.testing.assert_array_equal(samples_of(data), expected.T, strict=True)


def test_an_mp3_is_read_past_a_wrong_length():
    burst = np.float32(np.hstack([voice(16000, 0.3) * 2, np.zeros(43200)]))
    data = by_libsndfile(burst, 16000, "MP3")
    count = data.index(b"Xing") + 8
    understated = data[:count] + (9).to_bytes(4) + data[count + 4 :]
    for each in (understated, data[data.index(data[:2], count) :]):
        assert len(soundfile.read(io.BytesIO(each))[0]) < 40000
        assert len(samples_of(each)) >= 47000


def test_an_opus_file_that_is_cut_off_or_damaged_keeps_its_other_pages():
    data = by_libsndfile(voice(16000, 4.5), 16000, "OGG", "OPUS")
    middle = len(data) // 2
    for each in (data[:-50], data[:middle] + bytes(9) + data[middle + 9 :]):
        assert 54000 < len(samples_of(each)) < 72000


@pytest.mark.parametrize("kind", [("OGG", "VORBIS"), ("OGG", "OPUS"), ("FLAC",)], ids=str)
def test_joined_files_are_one_clip_in_the_form_of_the_first(kind):
    first, second = by_libsndfile(MONO, 48000, *kind), by_libsndfile(STEREO, 24000, *kind)
    parts = samples_of(first), samples_of(second, sampling_rate=48000, num_channels=1)
    assert list(map(len, parts)) == [24000, 48000]
    np.testing.assert_array_equal(samples_of(first + second + first), np.hstack([*parts, parts[0]]))


def test_mp3s_that_are_joined_or_follow_junk():
    data = by_ffmpeg(MONO, 48000, "mp3", "libmp3lame")
    assert 48000 <= len(samples_of(data * 2)) < 52000
    assert 24000 <= len(samples_of(bytes(100) + data[data.index(b"\xff\xfb") :])) < 28000


def test_a_wav_whose_length_was_never_filled_in():
    data = bytearray(media.wav([1, 2, 3] * 100, 8000))
    data[4:8], data[40:44] = struct.pack("<I", 36), bytes(4)
    assert (samples_of(bytes(data)) * 32768).tolist() == [1, 2, 3] * 100
    tagged = data[:44] + b"LIST\4\0\0\0INFO"  # this one is empty indeed
    tagged[4:8] = struct.pack("<I", len(tagged) - 8)
    assert samples_of(bytes(tagged)).shape == (0,)


def test_damage_is_told_of():
    data = bytearray(by_ffmpeg(MONO, 48000, "flac", "flac", pipe=True))
    with pytest.warns(UserWarning, match="column 'x', row 0: 1 damaged packet"):
        found = samples_of(bytes(data[:-3000]))
    np.testing.assert_array_equal(found, MONO[: len(found)])
    with pytest.raises(RowError, match="row 0: the audio cannot be decoded"):
        samples_of(by_libsndfile(MONO, 48000)[:-3000])
    with pytest.raises(RowError, match="holds no sound"):
        samples_of(media.encode(media.pixels(4, 4)))


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.wav").write_bytes(media.wav([1] * 100, 8000))
    with pytest.raises(RowError, match="cannot be decoded"):
        samples_of(b"ffconcat version 1.0\nfile other.wav\n")


def test_only_lossy_files_need_ffmpeg(monkeypatch):
    data = by_ffmpeg(MONO, 48000, "mp4", "aac")
    monkeypatch.setitem(sys.modules, "av", None)
    assert len(samples_of(by_libsndfile(MONO, 48000))) == 24000
    with pytest.raises(ImportError, match="pip install av"):
        samples_of(data)


@pytest.mark.parametrize("rate", [None, 16000, 22050])
def test_a_probe_tells_the_shape(rate):
    files = [by_libsndfile(STEREO[:, :n], 44100) for n in (1, 441, 999, 1001)]
    for data in (*files, by_ffmpeg(MONO, 48000, "mp3", "libmp3lame", pipe=True)):
        codec = AudioCodec(rate, None)
        assert codec.probe(io.BytesIO(data)).shape == codec.decode(data).array.shape


def stored(array):
    cell = {"array": array, "sampling_rate": 8000}
    return Dataset.from_dict({"x": [cell]}, Features(x=Audio()))[0]["x"]["array"].tolist()


@pytest.mark.parametrize("has_torchcodec", [False, True])
def test_integers_are_scaled_and_floats_are_kept(has_torchcodec, monkeypatch):
    monkeypatch.setattr(cells, "_has_torchcodec", lambda: has_torchcodec)
    assert stored(np.int16([16384, -32768])) == stored(np.int32([1 << 30, -(1 << 31)])) == [0.5, -1]
    assert stored(np.uint8([192, 0])) == stored(np.int8([64, -128])) == [0.5, -1]
    assert stored(np.float32([1.5, 2**-30])) == [1.5, 2**-30] and stored([0, 1]) == [0, 1]
    with pytest.raises(ValueError, match="scale of audio in int64 is not known"):
        stored([16384, 0])
