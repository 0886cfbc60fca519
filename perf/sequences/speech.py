"""Whisper's input, and short crops of long recordings."""

import importlib.util
import io
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import soundfile
import soxr
from harness import Results, afresh
from inputs import Array, Input

from hfbridge import Dataset, Loader
from hfbridge.audio import LogMel, Mono, RandomCrop

from .timing import per_item

RATE, BATCH = 16000, 8
# `datasets` decodes with torchcodec alone. Without it, its users call soundfile by hand.
_HAS_TORCHCODEC = importlib.util.find_spec("torchcodec") is not None
USUAL = "datasets" if _HAS_TORCHCODEC else "datasets, with soundfile by hand"


def _recordings(folder: Path, count: int, seconds: int, rate: int, format: str) -> Input:
    """Harmonics that come and go, in noise. As FLAC they shrink about as much as speech."""
    random, time, files = np.random.default_rng(0), np.arange(seconds * rate) / rate, []
    for _ in range(count):
        pitch = 2 * np.pi * random.uniform(90, 250) * time
        voice = sum(np.sin(n * pitch) / n for n in range(1, 5)) * np.sin(9 * time) ** 2
        samples = 0.15 * voice + random.normal(0, 0.003, len(time))
        soundfile.write(file := io.BytesIO(), samples, rate, format=format)
        files.append({"bytes": file.getvalue(), "path": None})
    hf = datasets.Dataset(pa.table({"audio": files}), fingerprint=format)
    hf.cast_column("audio", datasets.Audio(RATE)).save_to_disk(folder)
    return Input("audio", str(folder), folder)


def _usual_clips(data: Input, crops: bool = False) -> Iterator[Array]:
    hf, random = data.load(), np.random.default_rng(0)
    hf = hf if _HAS_TORCHCODEC else hf.cast_column("audio", datasets.Audio(decode=False))

    def read(cell: Any) -> Array:
        if _HAS_TORCHCODEC and not crops:
            return cell["array"]
        if _HAS_TORCHCODEC:
            start = random.integers(int(cell.metadata.duration_seconds * RATE) - RATE) / RATE
            return cell.get_samples_played_in_range(start, start + 1).data[0].numpy()
        with soundfile.SoundFile(io.BytesIO(cell["bytes"])) as file:
            if crops:
                file.seek(random.integers(file.frames - RATE))
            samples = file.read(RATE if crops else -1, "float32")
        return samples if file.samplerate == RATE else soxr.resample(samples, file.samplerate, RATE)

    return (read(row["audio"]) for row in hf)


def _loader(recipe: list[Any], hf: datasets.Dataset, store: bool = True) -> Loader:
    return Loader(Dataset(hf).with_audio_transforms("audio", recipe, store=store), BATCH, seed=0)


def _whisper(results: Results, data: Input, format: str) -> dict[str, float]:
    from transformers import WhisperFeatureExtractor

    extractor = WhisperFeatureExtractor()
    extract = partial(extractor, sampling_rate=RATE, return_tensors="np")
    recipe = [Mono(), LogMel.from_processor(extractor)]
    ours = np.concatenate([batch["audio"] for batch in _loader(recipe, data.load())])
    samples = [cell["array"] for cell in Dataset(data.load())["audio"]]
    difference = abs(ours - extract(samples)["input_features"]).max()
    results.at_most(
        f"Whisper's input from {format}s: largest difference", float(difference), 1e-4, ""
    )
    if abs(np.array(samples) - list(_usual_clips(data))).max() > 0.01:
        raise SystemExit(f"the samples of {format}s are not those of datasets")
    later = _loader(recipe, data.load())
    list(later)
    contestants = {
        USUAL: lambda: map(extract, _usual_clips(data)),
        "first epoch": afresh(data, partial(_loader, recipe)).open,
        "later epochs": lambda: later,
    }
    times = per_item(contestants, len(ours), rounds=5)
    results.column("Whisper's input from a clip of 7 s, in CPU time", format, times)
    return times


def _crops(results: Results, data: Input, count: int) -> None:
    sought, stored = (_loader([RandomCrop(1)], data.load(), store) for store in (False, True))
    wholes = list(_usual_clips(data))
    for loader in (sought, stored):
        crops = np.concatenate([batch["audio"] for batch in loader])
        if not all(c.tobytes() in w.tobytes() for c, w in zip(crops, wholes, strict=True)):
            raise SystemExit("a crop is no part of its recording")
    contestants = {
        USUAL: lambda: _usual_clips(data, crops=True),
        "store off": lambda: sought,
        "from the store": lambda: stored,
    }
    times = per_item(contestants, count, rounds=21)
    results.column("One second of a FLAC of 120 s, in CPU time", "time", times)
    for way, limit in (("store off", 1), ("from the store", 0.1)):
        results.at_most(f"A crop, {way}: time over a range read", times[way] / times[USUAL], limit)


def speech(results: Results, source: str, command: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        flac = _whisper(results, _recordings(root / "flac", 32, 7, RATE, "FLAC"), "FLAC")
        mp3 = _whisper(results, _recordings(root / "mp3", 32, 7, 48000, "MP3"), "MP3")
        results.at_least(
            "Whisper's input, first epoch of FLACs", flac[USUAL] / flac["first epoch"], 6
        )
        results.at_least(
            "Whisper's input, later epochs of MP3s", mp3[USUAL] / mp3["later epochs"], 10
        )
        job, usual = "Whisper's input from an MP3, in CPU time", {USUAL: mp3[USUAL]}
        results.headline(job, usual, mp3["first epoch"], mp3["later epochs"])
        _crops(results, _recordings(root / "long", 16, 120, RATE, "FLAC"), 16)
