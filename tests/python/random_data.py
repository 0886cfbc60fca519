"""Seeded random datasets: a random schema, then a random chain of verbs."""

import os
import random
import tempfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import datasets
import media
import numpy as np
import pyarrow as pa
from datasets import Array2D, ClassLabel, Image, LargeList, List, Value

INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")


def random_dataset(seed, folder) -> datasets.Dataset:
    """One to three columns and at least one row. Any files go under `folder`."""
    rng = random.Random(seed)
    columns = {f"c{n}": _column(rng, rng.randint(0, 3)) for n in range(rng.randint(1, 3))}
    features = datasets.Features({name: feature for name, (feature, _) in columns.items()})

    def fresh():
        count = rng.randint(1, 40)
        table = pa.table(
            {
                name: media.column(feature, [draw() for _ in range(count)]).data.column(0)
                for name, (feature, draw) in columns.items()
            }
        )
        if rng.random() < 0.5:
            return media.from_table(table, features)
        path = os.path.join(tempfile.mkdtemp(dir=folder), "data.arrow")
        with pa.ipc.new_stream(path, features.arrow_schema) as writer:
            writer.write_table(table, max_chunksize=rng.randint(1, 12))
        return datasets.Dataset.from_file(path)

    dataset = fresh()
    for _ in range(rng.randint(0, 4)):
        dataset = _apply_verb(rng, dataset, fresh)
    return dataset


def _apply_verb(rng, dataset, fresh):
    count, verb = len(dataset), rng.choice(["shuffle", "slice", "select", "filter", "concatenate"])
    if verb == "shuffle":
        return dataset.shuffle(seed=rng.randrange(1000), keep_in_memory=rng.random() < 0.5)
    if verb == "slice":
        start = rng.randrange(count)
        return dataset.select(range(start, rng.randint(start + 1, count)))
    if verb == "select":
        return dataset.select(rng.choices(range(count), k=rng.randint(1, count + 3)))
    if verb == "filter":
        kept = set(rng.sample(range(count), rng.randint(1, count)))
        return dataset.filter(lambda _, row: row in kept, with_indices=True)
    return datasets.concatenate_datasets(rng.sample([dataset, fresh()], 2))


def _column(rng, depth):
    """A feature, and a function that draws one stored value of it."""
    feature, draw = rng.choice([_list, _list, _struct])(rng, depth - 1) if depth else _leaf(rng)
    nulls = rng.choice([0, 0, 0, 0.03, 0.3])
    return feature, lambda: None if rng.random() < nulls else draw()


def _list(rng, depth):
    inner, draw = _column(rng, depth)
    length, odd = rng.randint(1, 3), rng.choice([0, 0.05, 1])
    if rng.random() < 0.25:
        return List(inner, length=length), lambda: [draw() for _ in range(length)]
    return (
        rng.choice([List, LargeList])(inner),
        lambda: [draw() for _ in range(rng.randint(0, 4) if rng.random() < odd else length)],
    )


def _struct(rng, depth):
    fields = {name: _column(rng, rng.randint(0, depth)) for name in "ba"[: rng.randint(1, 2)]}
    return (
        {name: feature for name, (feature, _) in fields.items()},
        lambda: {name: draw() for name, (_, draw) in fields.items()},
    )


def _leaf(rng):
    integer, real = rng.choice(INTEGERS), rng.choice(["float16", "float32", "float64"])
    limits, text = np.iinfo(integer), rng.choice(media.TEXT_KINDS)
    channels, odd = rng.choice([(), (3,), (4,)]), rng.choice([0, 0.1])

    def image():
        shape = (3 if rng.random() < odd else 2, 5, *channels)
        return media.stored(media.encode(media.pixels(*shape, seed=rng.randrange(1000))))

    def span():
        return timedelta(milliseconds=rng.randint(-(10**12), 10**12))

    return rng.choice(
        [
            *[(Value(integer), lambda: rng.randint(limits.min, limits.max))] * 4,
            *[(Value(real), lambda: float(np.array(rng.gauss(0, 100), real)))] * 3,
            *[(Value("bool"), lambda: rng.random() < 0.5)] * 2,
            (Value(text.format("string")), lambda: "".join(rng.choices("aé日\0", k=_size(rng)))),
            (Value(text.format("binary")), lambda: rng.randbytes(_size(rng))),
            (Value("date32"), lambda: date.fromordinal(rng.randint(1, 900_000))),
            (Value("timestamp[ms]"), lambda: datetime(1970, 1, 1) + span()),
            (Value("duration[us]"), span),
            (Value("time32[s]"), lambda: time(rng.randrange(24), rng.randrange(60))),
            (Value("decimal128(9, 2)"), lambda: Decimal(rng.randint(-9999, 9999)) / 100),
            (ClassLabel(names=["a", "b", "c"]), lambda: rng.randint(-1, 2)),
            (Array2D((2, 3), "int16"), lambda: [rng.sample(range(99), 3) for _ in range(2)]),
            (Image(), image),
        ]
    )


def _size(rng):
    return rng.choice([0, 1, 4, 12, 13, 40])
