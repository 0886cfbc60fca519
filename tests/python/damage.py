"""Saved datasets with one offset or index overwritten, for the tests of both languages."""

import glob
import os
import tempfile

import datasets
import media
import numpy as np
import pyarrow as pa
from datasets import Image, LargeList, List, Value

ROWS = 24


def _words(rng):
    return "".join(rng.choice(list("abcdef"), rng.integers(0, 30)))


def _numbers(rng, count=None):
    return rng.integers(100, size=rng.integers(5) if count is None else count).tolist()


KINDS = {
    "string": (Value("string"), _words),
    "large_binary": (Value("large_binary"), lambda rng: _words(rng).encode()),
    "nullable": (Value("string"), lambda rng: _words(rng) if rng.integers(3) else None),
    "ragged": (List(Value("int32")), _numbers),
    "large": (LargeList(Value("int64")), _numbers),
    "even": (List(Value("int16")), lambda rng: _numbers(rng, 3)),
    "array": (datasets.Array2D((2, 2), "int8"), lambda rng: [_numbers(rng, 2), _numbers(rng, 2)]),
    "texts": (List(Value("string")), lambda rng: [_words(rng) for _ in range(rng.integers(3))]),
    "struct": (
        {"ids": List(Value("int32")), "s": Value("string")},
        lambda rng: {"ids": _numbers(rng), "s": _words(rng)},
    ),
    "image": (Image(), lambda rng: media.stored(media.encode(media.pixels(2, 3, seed=rng)))),
}


def _offset_buffers(array):
    array = getattr(array, "storage", array)
    if pa.types.is_struct(array.type):
        return [b for n in range(array.type.num_fields) for b in _offset_buffers(array.field(n))]
    if pa.types.is_primitive(array.type) or not len(array):
        return []
    own = (array.buffers()[1], "<i8" if "large" in str(array.type)[:6] else "<i4", len(array) + 1)
    return [own, *(_offset_buffers(array.values) if array.type.num_fields else [])]


def _overwrite(path, choose, rng):
    """Put a wrong number in one of the buffers that `choose` gives."""
    data = bytearray(open(path, "rb").read())  # noqa: SIM115
    whole = pa.py_buffer(data)
    table = pa.ipc.open_stream(whole).read_all()
    buffers = choose(table)
    buffer, dtype, count = buffers[rng.integers(len(buffers))]
    numbers = np.frombuffer(data, dtype, count, buffer.address - whole.address)
    at, bits = rng.integers(count), 8 * numbers.itemsize
    flipped = int(numbers[at]) ^ 1 << int(rng.integers(bits - 1))
    numbers[at] = rng.choice([flipped, flipped, -1 - flipped, int(rng.integers(numbers.max() + 9))])
    with open(path, "wb") as file:
        file.write(data)
    return table


def damaged(seed, folder):
    """A damaged dataset and its values before, or None if the damage leaves a sound file."""
    rng, folder = np.random.default_rng(seed), tempfile.mkdtemp(dir=folder)
    feature, cell = list(KINDS.values())[seed % len(KINDS)]
    hf = media.column(feature, [cell(rng) for _ in range(ROWS)])
    hf.add_column("secret", ["SECRET"] * ROWS).save_to_disk(folder, num_shards=2)
    indices, start, stop = (
        os.path.join(folder, "indices.arrow"),
        *sorted(rng.choice(ROWS, 2, False)),
    )
    how = seed // len(KINDS) % 4

    def load():
        loaded = datasets.load_from_disk(folder)
        if how == 3:
            return loaded.select(range(start, stop))
        return loaded.shuffle(seed=0, indices_cache_file_name=indices) if how else loaded

    expected = [np.asarray(x).tolist() if hasattr(x, "mode") else x for x in load()[:]["x"]]
    if how == 2:
        table = _overwrite(indices, lambda t: [(t[0].chunk(0).buffers()[1], "<i8", ROWS)], rng)
        return (load(), expected) if table[0].to_numpy().max() >= ROWS else None
    path = sorted(glob.glob(os.path.join(folder, "data-*.arrow")))[rng.integers(2)]
    try:
        _overwrite(path, lambda table: _offset_buffers(table["x"].chunk(0)), rng).validate(
            full=True
        )
    except (pa.ArrowInvalid, pa.ArrowIndexError):
        return load(), expected
    return None
