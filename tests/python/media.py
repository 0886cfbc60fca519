"""Small image and audio files for tests, and columns that hold them."""

import io
import struct
import wave
import zlib

import datasets
import numpy as np
import pyarrow as pa
from PIL import Image


def _has_views():
    try:
        datasets.Features.from_arrow_schema(pa.schema({"x": pa.binary_view()}))
    except ValueError:  # early releases of `datasets` 4
        return False
    return True


TEXT_KINDS = ["{}", "large_{}", "{}_view" if _has_views() else "{}"]  # of "string" and "binary"


def pixels(*shape, seed=0, dtype="uint8"):
    top = 2 if dtype == "bool" else np.iinfo(dtype).max + 1
    return np.random.default_rng(seed).integers(0, top, shape).astype(dtype)


def encode(image, format="PNG", **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(
        file, format, **options
    )
    return file.getvalue()


def png_chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def wav(samples, rate):
    """16-bit PCM from integers of shape (frames,) or (channels, frames)."""
    samples, file = np.atleast_2d(np.array(samples, "<i2")), io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((len(samples), 2, rate, 0, "NONE", ""))
        writer.writeframes(samples.T.tobytes())
    return file.getvalue()


def stored(value):
    """Bytes become an embedded file, at any depth."""
    if isinstance(value, bytes):
        return {"bytes": value, "path": None}
    if isinstance(value, list):
        return list(map(stored, value))
    if isinstance(value, dict) and "path" not in value:
        return {name: stored(inner) for name, inner in value.items()}
    return value


def from_table(table, features):
    """`from_dict` would re-encode the cells, and needs torchcodec for audio."""
    info = datasets.DatasetInfo(features=datasets.Features(features))
    return datasets.Dataset(
        table, info, fingerprint=datasets.fingerprint.generate_random_fingerprint()
    )


def _storage(kind):
    """Arrow makes no nested extension arrays from Python values."""
    if isinstance(kind, pa.BaseExtensionType):
        return kind.storage_type
    if pa.types.is_struct(kind):
        return pa.struct({field.name: _storage(field.type) for field in kind})
    if pa.types.is_large_list(kind):
        return pa.large_list(_storage(kind.value_type))
    if pa.types.is_nested(kind):
        return pa.list_(_storage(kind.value_type), getattr(kind, "list_size", -1))
    return kind


def column(feature, values):
    """A dataset whose column "x" stores exactly these values."""
    kind = datasets.Features({"x": feature}).arrow_schema.field("x").type
    array = pa.array(values, _storage(kind)).cast(kind)
    return from_table(pa.table({"x": array}), {"x": feature})


def files(values, feature=None):
    """A column of images, or of `feature`, from the bytes of each file."""
    return column(datasets.Image() if feature is None else feature, stored(values))
