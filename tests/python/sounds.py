"""Sounds for tests: signals, their files, and columns of those."""

import io

import av
import media
import numpy as np
import soundfile
from datasets import Audio

from hfbridge import Dataset


def voice(rate, seconds, channels=1, seed=0):
    """A tone in noise that 16 bits hold exactly: `(frames,)` or `(channels, frames)`."""
    time = np.arange(round(rate * seconds)) / rate
    noise = np.random.default_rng(seed).normal(0, 0.02, (channels, len(time)))
    samples = np.round((0.3 * np.sin(2 * np.pi * 220 * time) + noise) * 32768) / 32768
    return np.float32(samples[0] if channels == 1 else samples)


def by_libsndfile(samples, rate, format="FLAC", subtype=None):
    soundfile.write(file := io.BytesIO(), np.transpose(samples), rate, subtype, format=format)
    return file.getvalue()


class _Pipe:
    def __init__(self):
        self.write = (file := io.BytesIO()).write
        self.getvalue = file.getvalue


def by_ffmpeg(samples, rate, format, codec, pipe=False, start=0):
    """In a `pipe` the encoder cannot go back to fill in the length."""
    file, samples = _Pipe() if pipe else io.BytesIO(), np.atleast_2d(samples)
    layout = ["mono", "stereo"][len(samples) - 1]
    options = {"movflags": "frag_keyframe+empty_moov"} if pipe and format == "mp4" else {}
    with av.open(file, "w", format, options=options) as container:
        stream = container.add_stream(codec, rate, layout=layout)
        container.start_encoding()
        frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
        frame.rate, frame.pts = rate, start
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def clips(files, **feature):
    return Dataset(media.files(files, Audio(**feature)))
