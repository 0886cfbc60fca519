"""Audio cells while `datasets` works for us, as in `map`: from samples to a file, and back."""

import importlib
import io
import os
import warnings
from collections.abc import Mapping
from functools import cache
from typing import Any

import datasets
import numpy as np
from numpy.typing import ArrayLike
from xxhash import xxh3_128_digest

from ...remote.files import read_file
from ...support.arrays import Array
from ...support.checks import require
from ...support.terminal import one_line
from ...upstream.corrections import corrected
from .codec import AudioCodec, as_clip
from .decoders import as_floats


def _wav(samples: ArrayLike, rate: float | None) -> bytes:
    """Of floats, so that no sample is rounded or clipped."""
    if isinstance(samples, np.ndarray) and samples.dtype.hasobject:  # channels, as Arrow gives them
        samples = list(samples)
    samples = _scaled(np.asarray(samples))
    if samples.ndim not in (1, 2) or (samples.ndim == 2 and not 0 < len(samples) <= 64):
        raise ValueError(
            f"audio must be (frames,) or (channels, frames), with at most 64 channels, and this "
            f"is {samples.shape}"
        )
    if rate is None or rate < 1 or rate != int(rate):
        raise ValueError(f"an audio array needs a whole, positive sampling_rate, not {rate!r}")
    file = io.BytesIO()
    require("soundfile", "audio").write(file, samples.T, int(rate), "FLOAT", format="WAV")
    data = bytearray(file.getbuffer())
    if (peak := data.find(b"PEAK", 0, 128)) >= 0:  # it holds the time of writing
        data[peak + 12 : peak + 16] = bytes(4)
    return bytes(data)


def _scaled(samples: Array) -> Array:
    """64 bits are those of Python's integers, which do not tell how many the recording had."""
    if samples.dtype.kind in "iu" and samples.itemsize == 8:
        if samples.size and (samples.min() < -1 or samples.max() > 1):
            raise ValueError(
                f"the scale of audio in {samples.dtype} is not known: give floats from -1 to 1, or "
                "an array in the dtype of the recording, such as int16"
            )
        return samples.astype(np.float32)
    return as_floats(samples)


class Clip(dict[str, Any]):
    """A decoded cell that knows its file, so that a `map` which leaves it alone keeps that."""

    def __init__(self, samples: Any = (), stored: Any = None, feature: Any = None) -> None:
        super().__init__(samples)
        self.stored, self.feature = stored, feature
        self._digest = stored and self._digest_now()

    def _digest_now(self) -> tuple[object, ...]:
        array = np.ascontiguousarray(self.get("array"))
        return array.shape, self.get("sampling_rate"), xxh3_128_digest(array.tobytes())

    def is_unchanged(self) -> bool:
        return self.stored is not None and self._digest_now() == self._digest


def encode(feature: datasets.Audio, value: object) -> dict[str, object]:
    """What an `Audio` column stores for a path, a file's bytes, or samples and their rate."""
    if isinstance(value, str | os.PathLike):
        return {"bytes": None, "path": value if isinstance(value, str) else os.path.abspath(value)}
    if isinstance(value, bytes | bytearray):
        return {"bytes": value, "path": None}
    if not isinstance(value, Mapping):
        raise TypeError(
            'audio is a path, the bytes of a file, or {"array": ..., "sampling_rate": ...}, not '
            f"{type(value).__name__}"
        )
    if isinstance(value, Clip) and _decodes_alike(feature, value.feature) and value.is_unchanged():
        return value.stored
    if value.get("array") is not None:
        return {"bytes": _wav(value["array"], value.get("sampling_rate")), "path": None}
    data, path = value.get("bytes"), value.get("path")
    if data is None and path is None:
        raise ValueError(f"audio needs an 'array', 'bytes' or a 'path', and this has {list(value)}")
    return {"bytes": data, "path": path}


def _decodes_alike(target: datasets.Audio, origin: datasets.Audio | None) -> bool:
    """Whether `target` does to a file all that `origin` has done to it."""
    names = "sampling_rate", "num_channels"
    return all(getattr(origin, name, None) in (None, getattr(target, name)) for name in names)


def with_stored_clips(feature: datasets.Audio, value: object) -> object:
    """A cell or a column of this `Audio`, with the file in place of each clip that is unchanged."""
    if isinstance(value, list):
        return [with_stored_clips(feature, cell) for cell in value]
    return encode(feature, value) if isinstance(value, Clip) else value


@cache
def _has_torchcodec() -> bool:
    try:
        importlib.import_module("torchcodec.decoders")
    except (ImportError, OSError, RuntimeError):  # the last two where FFmpeg is missing
        return False
    return True


def _encode_example(feature: datasets.Audio, value: object) -> dict[str, object]:
    """torchcodec would round an array to 16 bits, and clip it."""
    has_array = isinstance(value, Mapping) and value.get("array") is not None
    return (encode if has_array or not _has_torchcodec() else _their_encode)(feature, value)


def _decode_example(
    feature: datasets.Audio, value: object, token_per_repo_id: object = None
) -> object:
    if _has_torchcodec():
        return _their_decode(feature, value, token_per_repo_id)
    if not isinstance(value, dict) or value.get("array") is not None:  # an earlier stage has
        return value
    path, data = value.get("path"), value.get("bytes")
    data = read_file(path if data is None else data)
    try:
        decoded = AudioCodec.of(feature).decode(data)
    except ValueError as error:
        name = f" {one_line(path)}" if path else ""
        raise ValueError(f"the audio{name} cannot be decoded: {error}") from error
    if decoded.flaw is not None:
        warnings.warn(f"{one_line(path or 'a clip')}: {decoded.flaw}", stacklevel=2)
    return Clip(as_clip(decoded), value, feature)


# Without torchcodec, `datasets` would refuse even to store a path.
_their_encode, _their_decode = datasets.Audio.encode_example, datasets.Audio.decode_example
corrected.add(datasets.Audio, "encode_example", _encode_example)
corrected.add(datasets.Audio, "decode_example", _decode_example)
