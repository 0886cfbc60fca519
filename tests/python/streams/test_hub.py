"""Reading from a Hub, which is a server of our own on this machine."""

import json
from collections import Counter
from pathlib import Path

import corpus
import datasets
import media
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import running
from corpus import flat, xs
from PIL import Image
from versions import IS_DATASETS_4

import hfbridge
from hfbridge import Dataset, Loader, RowError, load_dataset, vision


def streamed(name, **options):
    return load_dataset(f"org/{name}", split="train", streaming=True, **options)


def photos(hub, name="photos", count=24, height=lambda n: 8):
    """The pixels of each, as Pillow reads them."""
    paths = [hub.root / "org" / name / f"class{n // 12}" / f"{n:03}.jpg" for n in range(count)]
    for n, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(media.encode(media.pixels(height(n), 6, 3, seed=n), "JPEG", quality=95))
    return [np.asarray(Image.open(path)).tolist() for path in paths]


def at_urls(hub, count=24, name="photos", **options):
    wanted = photos(hub, name, count, **options)
    urls = [
        f"{hub.url}/datasets/org/{name}/resolve/main/class{n // 12}/{n:03}.jpg"
        for n in range(count)
    ]
    return Dataset({"image": urls}).cast_column("image", datasets.Image()), wanted


def images(batches, column="image"):
    return [image.tolist() for batch in batches for image in batch[column]]


READS = {
    "rows": lambda stream: [row["image"].tolist() for row in stream],
    "batches": lambda stream: images(stream.iter(5)),
    "a loader": lambda stream: images(Loader(stream, 5, num_threads=2)),
    "transformed": lambda s: images(
        Loader(s.with_image_transforms("image", [vision.CenterCrop((8, 6))]), 5)
    ),
    "as PIL images": lambda s: [np.asarray(row["image"]).tolist() for row in s.with_format(None)],
    "after take": lambda stream: images(stream.take(24).iter(5)),
    "renamed": lambda stream: images(stream.take(24).rename_column("image", "a").iter(5), "a"),
    "without labels": lambda stream: images(stream.take(24).remove_columns("label").iter(5)),
    "filtered": lambda stream: images(stream.filter(lambda row: row["image"].size).iter(5)),
}


@pytest.mark.parametrize("read", READS)
@pytest.mark.slow
def test_an_image_folder_takes_one_request_a_file_and_several_at_once(hub, read):
    wanted, stream = photos(hub), streamed("photos")
    hub.reset()
    hub.delay = 0.03
    assert READS[read](stream) == wanted
    assert set(Counter(request.path for request in hub.fetched(".jpg")).values()) == {1}
    assert hub.most_busy > 2 or (read == "filtered" and IS_DATASETS_4)  # which decodes for a filter


@pytest.mark.parametrize("split", [{}, {"split_by": "shard", "steps_per_epoch": 3}], ids=str)
def test_a_rank_downloads_only_its_own_images(hub, split):
    photos(hub)
    assert len(images(Loader(streamed("photos"), 4, rank=1, world_size=2, **split))) == 12
    assert len(hub.fetched(".jpg")) == 12


def test_a_read_of_urls_downloads_what_it_reads(hub):
    ds, wanted = at_urls(hub, height=lambda n: 8 + (n == 23))
    assert ds[0]["image"].tolist() == wanted[0] and len(hub.fetched()) == 1
    assert ds.with_format("torch")[1:4]["image"].shape == (3, 3, 8, 6) and len(hub.fetched()) == 4
    assert isinstance(ds[22:]["image"], list)
    for _ in range(2):
        assert images(Loader(ds, 5)) == wanted and len(hub.fetched()) == 24


def private(hub, name, kind, first):
    """A stream of one private repository."""
    folder = hub.root / "org" / name
    if kind in ("parquet", "jsonl", "arrow"):
        corpus.write(folder, kind, [4, 4], first=first)
    elif kind == "images":
        photos(hub, name, 13)
    else:
        folder.mkdir(parents=True)
        for file in ("a.wav", "b.wav"):
            (folder / file).write_bytes(media.wav([first], 8000))
    return streamed(name, token=f"token-{name}")


@pytest.mark.parametrize("kind", ["parquet", "jsonl", "arrow", "images", "audio"])
@pytest.mark.parametrize("join", [hfbridge.concatenate_datasets, hfbridge.interleave_datasets])
@pytest.mark.slow
def test_each_request_carries_the_token_of_its_own_repository(hub, kind, join):
    joined = join([private(hub, f"private-{n}", kind, 100 * n) for n in (1, 2)])
    hub.reset()
    counts = {len(list(each)) for each in (joined, joined.with_format(None), joined.map(dict))}
    # Spawning is slow, and only workers that decode media fetch anything.
    context = "spawn" if kind in ("images", "audio") and "concat" in join.__name__ else "fork"
    batches = Loader(joined, 4, num_workers=1, multiprocessing_context=context)
    assert counts == {sum(len(next(iter(batch.values()))) for batch in batches)}
    assert {(request.repo, request.token) for request in hub.log} == {
        (f"org/private-{n}", f"token-private-{n}") for n in (1, 2)
    }


def test_a_token_does_not_follow_a_link_to_another_repository(hub):
    ds, wanted = at_urls(hub, 2)
    (folder := hub.root / "org" / "private-links").mkdir()
    pq.write_table(ds.hf.data.table, folder / "train.parquet")
    assert images(streamed("private-links", token="token-private-links").iter(2)) == wanted
    assert {request.token for request in hub.fetched(".jpg")} == {None}


@pytest.mark.parametrize("fault", ["drop", "cut", 503, 429])
@pytest.mark.parametrize("web", [False, True])
@pytest.mark.slow
def test_a_network_fault_is_retried_and_then_raised_as_itself(hub, fault, web, monkeypatch):
    monkeypatch.setattr(datasets.config, "STREAMING_READ_MAX_RETRIES", 3)
    # A request that the case before this one gave up on may still be under way.
    ds, wanted = at_urls(hub, 3, name := f"photos-{fault}-{web}")
    if web:  # then it is any server
        monkeypatch.setattr(datasets.config, "HF_ENDPOINT", "http://127.0.0.1:1")
    ds = ds.with_images("image", store=False)
    hub.fault = lambda request: fault if hub.log.count(request) < 3 else None
    assert images(Loader(ds, 3)) == wanted
    assert [request.repo for request in hub.fetched()].count(f"org/{name}") == 9
    hub.fault = lambda request: fault
    loader = Loader(ds, 3, on_error="skip")
    with pytest.raises(Exception, match=None if fault in ("drop", "cut") else str(fault)) as raised:
        list(loader)
    assert not isinstance(raised.value, RowError) and loader.skipped == []


@pytest.mark.filterwarnings("ignore:skipping bad rows")
@pytest.mark.parametrize("feature", [datasets.Image(), datasets.Audio()])
def test_a_missing_file_is_a_bad_row_and_a_refusal_is_not(hub, feature):
    ds = at_urls(hub, 1)[0].cast_column("image", feature)
    hub.fault = lambda request: 404
    loader = Loader(ds, on_error="skip")
    assert list(loader) == [] and len(loader.skipped) == 1
    hub.fault = lambda request: 403
    with pytest.raises(Exception, match="403") as raised:
        list(loader)
    assert not isinstance(raised.value, RowError)


@pytest.mark.parametrize("streaming", [False, True])
def test_a_mistyped_data_files_is_not_a_missing_dataset(hub, streaming):
    corpus.write(hub.root / "org" / "text")
    with pytest.raises(FileNotFoundError, match=r"trian\.parquet") as raised:
        load_dataset("org/text", data_files="trian.parquet", streaming=streaming)
    assert not isinstance(raised.value, datasets.exceptions.DatasetNotFoundError)
    with pytest.raises(datasets.exceptions.DatasetNotFoundError, match="org/txet"):
        load_dataset("org/txet", streaming=streaming)


@pytest.mark.parametrize("kind", ["parquet", "arrow"])
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.slow
def test_each_rank_fetches_about_its_share(hub, kind, shuffle):
    (folder := hub.root / "org" / "text").mkdir(parents=True)
    rng, first = np.random.default_rng(0), 0
    for number, size in enumerate([1500, 100, 900]):
        table = pa.table(
            {
                "x": range(first, first := first + size),
                "text": [rng.bytes(2000) for _ in range(size)],
            }
        )
        if kind == "parquet":
            pq.write_table(
                table, folder / f"{number}.parquet", row_group_size=50, write_statistics=False
            )
        else:
            with pa.ipc.new_stream(folder / f"{number}.arrow", table.schema) as writer:
                writer.write_table(table, max_chunksize=50)
    stream, seen = streamed("text"), []
    len(Loader(stream, 25, split_by="shard"))  # small batches of Arrow are counted by reading them
    for rank in range(4):
        hub.reset()
        seen += flat(xs(Loader(stream, 25, shuffle, rank=rank, world_size=4, split_by="shard")))
        share = sum(path.stat().st_size for path in folder.iterdir()) / 4
        assert 0.9 < sum(request.size for request in hub.fetched()) / share < 1.3
    assert sorted(seen) == list(range(2500))


def test_only_the_wanted_columns_are_fetched_and_counts_are_kept(hub):
    (folder := hub.root / "org" / "text").mkdir(parents=True)
    table = pa.table(
        {"x": range(100), "text": [np.random.bytes(2000) for _ in range(100)], "y": range(100)}
    )
    pq.write_table(table, folder / "train.parquet")
    stream = streamed("text", columns=["y", "x"])
    hub.reset()
    assert flat(xs(Loader(stream, 50, split_by="shard"), "y")) == list(range(100))
    assert sum(request.size for request in hub.fetched()) < 20_000
    hub.reset()
    assert len(Loader(stream, 50, split_by="shard")) == 2 and hub.log == []


@pytest.mark.slow
def test_a_run_that_is_killed_resumes_with_the_batches_of_a_whole_one(hub, tmp_path):
    corpus.write(hub.root / "org" / "text", sizes=[150, 30, 220])
    hub.delay = 0.002
    hub.fault = lambda r: (
        ["drop", "cut"][len(hub.log) % 2]
        if r in hub.fetched(".parquet") and len(hub.log) % 7 == 0 and r.size < 1500
        else None
    )

    def train(*arguments):
        script = Path(__file__).with_name("resuming_ranks.py")
        running.torchrun(tmp_path / "logs", script, tmp_path, *arguments, env=hub.environment())

    with pytest.raises(AssertionError, match="SIGKILL"):
        train("kill")
    train()
    for rank in (0, 1):
        for kind, runs in json.loads((tmp_path / f"batches-{rank}.json").read_text()).items():
            assert runs["killed"] + runs["resumed"] == runs["whole"], kind
            assert len(runs["killed"]) == 7 and len(runs["resumed"]) > 7
