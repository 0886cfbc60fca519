"""`batch_budget`, `bucket_by` and `batch_sampler`."""

import io
import json
import pickle
import random
from collections import Counter
from itertools import islice

import numpy as np
import PIL.Image
import pytest
import soundfile
import torch
from torch.utils.data import BatchSampler, DistributedSampler, RandomSampler

import hfbridge
from hfbridge import Dataset, Loader, RowError, audio, vision

LENGTHS = np.random.default_rng(0).lognormal(2.5, 0.8, 300).clip(0, 90).astype(int).tolist()
TASKS = random.Random(0).choices(["a", "b", "c", None], [8, 4, 1, 1], k=300)
ROWS = Dataset({"x": range(300), "ids": [[1] * n for n in LENGTHS], "task": TASKS})
STREAM = ROWS.to_iterable_dataset(4)
BUDGET = {"group_by_length": "ids", "batch_budget": 120}
RULES = {
    "budget": BUDGET,
    "budget and size": BUDGET | {"batch_size": 6},
    "buckets": {"bucket_by": "task", "batch_size": 7},
    "buckets by length": {"bucket_by": "task", "group_by_length": "ids", "batch_size": 7},
    "both": BUDGET | {"bucket_by": "task"},
}
SHUFFLED = {"shuffle": True, "buffer_size": 70}
CASES = {
    f"{rule}, {kind}": (source, options | SHUFFLED)
    for rule, options in RULES.items()
    for kind, source in (("dataset", ROWS), ("stream", STREAM))
} | {
    "in order": (ROWS, RULES["both"]),
    "stream in order": (STREAM, BUDGET | {"buffer_size": 70}),
    "stream by length": (STREAM, {"group_by_length": "ids", "batch_size": 8} | SHUFFLED),
    "sampler": (ROWS, {"batch_sampler": BatchSampler(RandomSampler(ROWS), 11, False)}),
}


def xs(batches):
    return [batch["x"].tolist() for batch in batches]


def noisy(batch, random):
    return {"x": batch["x"] + random.random()}


@pytest.mark.parametrize("case", CASES)
def test_every_row_comes_once_in_batches_that_keep_the_rule(case):
    source, options = CASES[case]
    loader = Loader(source, seed=1, **options)
    epochs = [xs(loader) for _ in range(3)]
    for batches in epochs:
        assert sorted(x for batch in batches for x in batch) == list(range(300))
        assert source is STREAM or len(batches) == len(loader)
        for batch in batches:
            assert len(batch) * max(LENGTHS[x] for x in batch) <= options.get("batch_budget", 1e9)
            assert 0 < len(batch) <= options.get("batch_size", 300)
            assert "bucket_by" not in options or len({TASKS[x] for x in batch}) == 1
    first, second = ({frozenset(batch) for batch in batches} for batches in epochs[:2])
    assert (first == second) == ("in order" in case)


@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_ranks_deal_out_the_same_batches_and_resume_on_any_number(case, drop_last):
    source, options = CASES[case]

    def ranks_of(count):
        more = {"seed": 1, "drop_last": drop_last, "random_transform": noisy, "world_size": count}
        loaders = [Loader(source, **options, **more, rank=rank) for rank in range(count)]
        for loader in loaders:
            loader.set_epoch(1)
        return loaders

    def dealt(loaders):
        found, steps = [], 0
        for step in zip(*loaders, strict=True):
            assert all(r.repeats in (0, len(b["x"])) for r, b in zip(loaders, step, strict=True))
            found += xs(b for r, b in zip(loaders, step, strict=True) if not r.repeats)
            steps += 1
        return found, steps

    def usable(batches, count):
        return batches[: len(batches) - drop_last * (len(batches) % count)]

    whole = xs(ranks_of(1)[0])
    found, steps = dealt(loaders := ranks_of(4))
    assert found == usable(whole, 4) and (source is STREAM or steps == len(loaders[0]))
    stopped = ranks_of(2)[1]
    for step, _ in enumerate(islice(stopped, len(whole) // 2), 1):
        if step % 3 == 1 or step == len(whole) // 2:
            for loader in (loaders := ranks_of(3)):
                loader.load_state_dict(json.loads(json.dumps(stopped.state_dict())))
            assert dealt(loaders)[0] == usable(whole[2 * step :], 3)


@pytest.mark.parametrize("case", ["both, dataset", "both, stream", "sampler"])
@pytest.mark.slow
def test_threads_workers_devices_pickles_and_skipping(case):
    source, options = CASES[case]
    wanted = xs(Loader(source, seed=1, **options))
    for more in ({"num_threads": 2}, {"num_workers": 1}, {"device": "cpu"}):
        assert xs(Loader(source, seed=1, **options, **more)) == wanted
    loader = pickle.loads(pickle.dumps(Loader(source, seed=1, **options)))
    next(iter(loader))
    assert pickle.loads(pickle.dumps(loader)).state_dict() == loader.state_dict()
    assert xs(loader._pass(5)) == wanted[5:]


def test_batches_written_out():
    """tests/julia/loader/test_loader.jl has the same. Saved states depend on them."""
    lists = [[1] * n for n in (1, 9, 2, 8, 3, 3, 12, 1)]
    ds = Dataset({"x": range(8), "ids": lists, "task": list("abaabbba")})
    budget = {"group_by_length": "ids", "batch_budget": 18}
    for source in (ds, ds.to_iterable_dataset()):
        assert xs(Loader(source, **budget)) == [[4, 5, 2, 0, 7], [1, 3], [6]]
        assert xs(Loader(source, 3, bucket_by="task")) == [[0, 2, 3], [1, 4, 5], [6], [7]]
        assert xs(Loader(source, 3, bucket_by="task", drop_last=True)) == [[0, 2, 3], [1, 4, 5]]
    assert xs(Loader(ds, shuffle=True, seed=1, **budget)) == [[1, 3], [6], [4, 5, 2, 7, 0]]
    assert xs(Loader(ds, batch_sampler=iter([[7, 0], range(1, 4), (-1,)]))) == [
        [7, 0],
        [1, 2, 3],
        [7],
    ]


@pytest.mark.parametrize("kind", ["dataset", "stream"])
def test_real_tokens_fill_the_budget(kind):
    lengths = np.random.default_rng(0).lognormal(5, 1, 20_000).clip(1, 4096).astype(int)
    ds = Dataset({"length": lengths})
    source = ds if kind == "dataset" else ds.to_iterable_dataset()
    batches = list(Loader(source, None, True, group_by_length="length", batch_budget=16384))
    assert lengths.sum() / (len(batches) * 16384) > 0.85


@pytest.mark.parametrize("padding", [{"multiple_of": 16}, {"max_length": 20}, {"length": 50}])
def test_the_budget_counts_the_padded_width(padding):
    padded = ROWS.with_padding({"ids": 0}, **padding)
    sizes = [batch["ids"].size for batch in Loader(padded, group_by_length="ids", batch_budget=100)]
    assert max(sizes) <= 100 and np.mean(sizes) > 80


def test_drawn_rows_give_as_many_batches_in_every_epoch():
    weights = [length <= 40 for length in LENGTHS]
    loader = Loader(ROWS, weights=weights, group_by_length="ids", batch_budget=40)
    epochs = [xs(loader) for _ in range(6)]
    assert {len(batches) for batches in epochs} == {len(loader)} and epochs[0] != epochs[1]


def test_a_mixture_resumes_and_keeps_its_weights():
    def make(weight=3):
        mixed = hfbridge.mix({"a": ROWS, "b": STREAM}, {"a": weight, "b": 1})
        return Loader(mixed, bucket_by="source", buffer_size=100, **BUDGET)

    batches = list(islice(make(), 150))
    counts = Counter(source for batch in batches for source in batch["source"])
    assert 2.5 < counts["a"] / counts["b"] < 3.5
    list(islice(stopped := make(), 100))
    (resumed := make()).load_state_dict(stopped.state_dict())
    assert xs(islice(resumed, 50)) == xs(batches[100:])
    with pytest.raises(ValueError, match="mixtures is"):
        make(2).load_state_dict(stopped.state_dict())
    resumed.set_epoch(1)
    with pytest.raises(ValueError, match="only one epoch"):
        next(iter(resumed))


def test_a_sampler_that_cannot_be_repeated_is_noticed():
    def make():
        sampler = RandomSampler(ROWS, generator=torch.Generator().manual_seed(0))
        return Loader(ROWS, seed=0, batch_sampler=BatchSampler(sampler, 10, False))

    draws, loader = torch.get_rng_state(), make()
    xs(loader), next(iter(loader))
    assert torch.equal(torch.get_rng_state(), draws)
    with pytest.raises(ValueError, match="had other batches"):
        make().load_state_dict(loader.state_dict())


@pytest.mark.parametrize("buffer", [[0, 0], np.zeros(2, int), torch.zeros(2, dtype=int)])
def test_a_generator_may_refill_one_batch(buffer):
    def batches():
        for first in (0, 2, 4):
            buffer[0], buffer[1] = first, first + 1
            yield buffer

    assert xs(Loader(ROWS, batch_sampler=batches())) == [[0, 1], [2, 3], [4, 5]]


def encoded(write):
    write(file := io.BytesIO())
    return {"bytes": file.getvalue(), "path": None}


@pytest.mark.parametrize("kind", ["dataset", "stream"])
def test_images_of_one_size_after_their_recipe(kind):
    sizes = [(20, 30), (30, 20), (21, 33), (25, 25), (40, 21), (20, 30)]
    files = [encoded(lambda f, s=s: PIL.Image.new("RGB", s[::-1]).save(f, "png")) for s in sizes]
    ds = Dataset({"x": range(8), "image": [*files, {"bytes": b"junk", "path": None}, None]})
    ds = ds.cast_column("image", hfbridge.Image())
    ds = ds if kind == "dataset" else ds.to_iterable_dataset()
    recipe = [vision.AspectBuckets([(8, 12), (12, 8), (10, 10)]), vision.RandomHorizontalFlip()]
    ready = ds.with_image_transforms("image", recipe, output="pixels")
    with pytest.warns(UserWarning, match="skipping"):
        batches = list(loader := Loader(ready, 4, bucket_by="image", on_error="skip"))
    assert xs(batches) == [[0, 2, 5], [1, 4], [3]] and len(loader.skipped) == 2
    assert [b["pixels"].shape for b in batches] == [(3, 8, 12, 3), (2, 12, 8, 3), (1, 10, 10, 3)]
    assert xs(Loader(ds.take(6), 4, bucket_by="image")) == [[0, 5], [1], [2], [3], [4]]
    by_pixels = Loader(
        ready.take(6), bucket_by="pixels", group_by_length="pixels", batch_budget=200
    )
    assert xs(by_pixels) == [[0, 2], [1, 4], [3], [5]]
    turned = ds.with_image_transforms("image", [vision.RandomApply([vision.Resize((9, 9))])])
    with pytest.raises(ValueError, match="a random size"):
        list(Loader(turned, 4, bucket_by="image"))


@pytest.mark.parametrize("kind", ["dataset", "stream"])
def test_seconds_of_audio_come_from_headers(kind, monkeypatch):
    clips = [(1, 8000), (3, 4000), (1, 4000), (0.5, 16000), (2.5, 8000)]
    files = [
        encoded(lambda f, s=s, r=r: soundfile.write(f, np.zeros(int(s * r)), r, format="wav"))
        for s, r in clips
    ]
    ds = Dataset({"x": range(6), "audio": [*files, None]}).cast_column("audio", hfbridge.Audio())
    ds = (ds if kind == "dataset" else ds.to_iterable_dataset()).with_format("numpy", ["x"])
    monkeypatch.setattr("hfbridge.media.audio.codec.AudioCodec.decode", None)
    assert xs(Loader(ds, group_by_length="audio", batch_budget=6.5)) == [[0, 2, 3, 5], [1, 4]]
    assert sorted(map(sorted, xs(Loader(ds, 2, group_by_length="audio")))) == [
        [0, 2],
        [1, 4],
        [3, 5],
    ]


@pytest.mark.parametrize("kind", ["dataset", "stream"])
@pytest.mark.parametrize(
    ("operation", "padding", "shape"),
    [
        (audio.Pad(2), None, (2, 16000)),
        (audio.RandomCrop(0.5), None, (8, 4000)),
        (audio.Resample(1000), {"length": 2000}, (2, 2000)),
        (audio.LogMel(), {"max_length": 300}, (4, 80, 100)),
        (audio.LogMel(), {"max_length": 50}, (8, 80, 50)),
    ],
)
def test_a_budget_counts_the_seconds_that_a_recipe_gives(kind, operation, padding, shape):
    file = encoded(lambda f: soundfile.write(f, np.zeros(8000), 8000, format="wav"))
    ds = Dataset({"audio": [file] * 8}).cast_column("audio", hfbridge.Audio())
    ds = ds if kind == "dataset" else ds.to_iterable_dataset()
    ds = ds.with_audio_transforms("audio", [operation], output="x")
    ds = ds.with_padding({"audio": 0}, **padding) if padding else ds
    assert {b["x"].shape for b in Loader(ds, group_by_length="x", batch_budget=4)} == {shape}


@pytest.mark.parametrize("source", [ROWS, STREAM])
def test_a_row_over_the_budget_is_named(source):
    row = next(row for row, length in enumerate(LENGTHS) if length > 80)
    message = f"column 'ids', row {row}: its length is {LENGTHS[row]}, which alone exceeds"
    with pytest.raises(RowError, match=message):
        list(Loader(source, group_by_length="ids", batch_budget=80, buffer_size=50))


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (ROWS, {"batch_budget": 9}, "needs group_by_length"),
        (ROWS, BUDGET | {"batch_budget": 0}, "must be a positive number"),
        (ROWS, {"bucket_by": "ids"}, "single values or of images"),
        (ROWS, {"bucket_by": "tusk"}, "no column 'tusk'"),
        (STREAM, {"bucket_by": "tusk"}, "no column 'tusk'"),
        (Dataset({"ids": [1.0, np.nan]}), BUDGET, "row 1: its length is nan"),
        (STREAM, BUDGET | {"split_by": "shard"}, "every rank must see all rows"),
        (STREAM, {"batch_sampler": [[0]]}, "need a Dataset"),
        (ROWS, {"batch_sampler": [[0]], "batch_size": 1}, "takes no batch_size"),
        (ROWS, {"batch_sampler": [[0]], "bucket_by": "task"}, "takes no bucket_by"),
        (ROWS, {"batch_sampler": 3}, "must give lists of rows"),
        (ROWS, {"batch_sampler": [0, 1]}, "batch 0 of batch_sampler: it is 0"),
        (ROWS, {"batch_sampler": [[0], []]}, "batch 1 of batch_sampler: it is"),
        (ROWS, {"batch_sampler": [[0], [300]]}, "batch 1 of batch_sampler: .*300"),
        (
            ROWS,
            {"batch_sampler": BatchSampler(DistributedSampler(ROWS, 2, 0), 2, False)}
            | {"rank": 0, "world_size": 2},
            "one rank's share already",
        ),
    ],
)
def test_what_is_refused(source, options, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        list(Loader(source, **options))


def test_no_rows():
    for source in (ROWS.select([]), STREAM.take(0)):
        assert list(Loader(source, shuffle=True, **RULES["both"])) == []
