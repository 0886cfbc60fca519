"""With the cache, a second run fetches and decodes nothing, and gives the same values."""

import io
import pickle
from dataclasses import dataclass

import corpus
import datasets
import media
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from test_hub import at_urls, images, photos, streamed
from test_hub_limits import FORMATS, repository, rows

from hfbridge import Dataset, Loader, load_dataset, use_cache, vision
from hfbridge.media.audio.codec import AudioCodec
from hfbridge.media.cached import DecodedCache
from hfbridge.media.codec import Codec, Decoded
from hfbridge.media.images import native
from hfbridge.media.images.codec import ImageCodec
from hfbridge.media.images.task import ImageTask
from hfbridge.remote import cached
from hfbridge.remote import hub as hubs
from hfbridge.system import cache

pytestmark = pytest.mark.usefixtures("lasting")


def data_requests(hub):
    return [request for request in hub.fetched() if request.size]


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.slow
def test_a_second_run_fetches_no_data(hub, kind, monkeypatch):
    monkeypatch.setattr(cached, "_BLOCK_BYTES", 200)
    repository(hub, kind)
    for is_first in True, False:
        hub.reset()
        assert rows(streamed("text")) == list(range(100))
        assert bool(data_requests(hub)) == is_first


@pytest.mark.parametrize("kind", ["parquet", "arrow"])
def test_other_ranks_and_orders_find_the_same_groups(hub, kind):
    repository(hub, kind, [40, 55, 25])
    assert rows(streamed("text"), split_by="shard") == list(range(120))
    hub.reset()
    options = {"shuffle": True, "split_by": "shard", "world_size": 3, "num_threads": 2}
    found = [x for rank in range(3) for x in rows(streamed("text"), rank=rank, **options)]
    assert sorted(found) == list(range(120)) and data_requests(hub) == []


@pytest.mark.parametrize("kind", ["parquet", "jsonl"])
@pytest.mark.parametrize("place", ["name", "branch", "web"])
def test_only_a_changed_file_is_fetched_again(hub, kind, place, monkeypatch):
    folder, builder = repository(hub, kind, [5, 5]), kind.replace("jsonl", "json")
    files = "hf://datasets/org/text/*"
    if place == "web":
        monkeypatch.setattr(datasets.config, "HF_ENDPOINT", "http://127.0.0.1:1")
        files = [f"{hub.url}/datasets/org/text/resolve/main/train-00{n}.{kind}" for n in (0, 1)]

    def read():
        if place == "name":
            return rows(streamed("text"))
        return rows(load_dataset(builder, data_files=files, split="train", streaming=True))

    assert read() == list(range(10))
    corpus.write(folder, kind, [5], first=7 * 7)  # as many tokens, and so about as many bytes
    hub.reset()
    hub.commits = 1
    assert read() == [*range(49, 54), *range(5, 10)]
    # To see that a file of the web is there, fsspec asks for all of it, and then hangs up.
    assert {request.path for request in hub.fetched() if request.is_range} == {f"train-000.{kind}"}


@pytest.mark.parametrize("place", ["folder", "urls", "web"])
def test_image_files_are_fetched_once_and_again_when_they_change(hub, place, monkeypatch):
    monkeypatch.setattr(hubs, "_BRANCH_SECONDS", 0)
    monkeypatch.setenv("HFBRIDGE_STORE_BYTES", "0")
    ds, wanted = at_urls(hub, 4)
    if place == "web":
        monkeypatch.setattr(datasets.config, "HF_ENDPOINT", "http://127.0.0.1:1")

    def read():
        return images(Loader(streamed("photos") if place == "folder" else ds, 3))

    assert read() == wanted and len(data_requests(hub)) == 4
    assert read() == wanted and len(data_requests(hub)) == 4
    wanted, hub.commits = photos(hub, count=4, height=lambda n: 9), 1
    assert read() == wanted


def test_the_cache_opens_no_repository_without_its_token(hub):
    repository(hub, name="private-a")
    assert rows(stream := streamed("private-a", token="token-private-a")) == list(range(100))
    with pytest.raises(FileNotFoundError):
        rows(streamed("private-a", token="wrong"))
    held = b"".join(p.read_bytes() for p in cache.current().root.rglob("*") if p.is_file())
    assert b"token-private-a" not in held and b"hfbridge-cache" not in pickle.dumps(stream)


def test_a_stream_larger_than_the_cache_fetches_only_the_rest(hub, lasting):
    (folder := hub.root / "org" / "text").mkdir(parents=True)
    for n in range(8):
        table = pa.table({"x": [n], "text": [np.random.default_rng(n).bytes(50_000)]})
        pq.write_table(table, folder / f"{n}.parquet", write_statistics=False)
    stream = streamed("text")
    use_cache(lasting / "small", 250_000)
    fetched = []
    for _ in range(3):
        hub.reset()
        assert rows(stream) == list(range(8))
        fetched.append({request.path for request in hub.fetched() if request.size > 50_000})
    assert len(fetched[0]) == 8 and len(fetched[1]) == 4 and fetched[1] == fetched[2]


def pictures():
    """Some for the kernels, and some that only Pillow decodes."""
    rgb = [media.pixels(48, 40, 3, seed=n) for n in range(4)]
    palette = io.BytesIO()
    Image.fromarray(rgb[3]).quantize(16).save(palette, "PNG")
    made = [media.encode(a, kind) for a, kind in zip(rgb, ["JPEG", "PNG", "BMP"], strict=False)]
    return [*made, palette.getvalue(), made[0]]


@pytest.fixture
def decodes(monkeypatch):
    """Has an item for each image or clip that is decoded in this process."""
    made = []
    for codec in ImageCodec, AudioCodec:

        def decode(self, *arguments, theirs=codec.decode):
            made.append(self)
            return theirs(self, *arguments)

        monkeypatch.setattr(codec, "decode", decode)

    def run_kernels(self, outs, theirs=ImageTask.run_kernels):
        jobs = self.jobs
        made.extend(jobs[(jobs["is_file"] == 1) & (jobs["status"] == native.TO_DO)])
        theirs(self, outs)

    monkeypatch.setattr(ImageTask, "run_kernels", run_kernels)
    return made


def resized(image):
    return image.convert("RGB").resize((38, 44), Image.Resampling.BILINEAR)


WAYS = {
    "plain": (lambda ds: ds, lambda image: image),
    "resized": (lambda ds: ds.with_images("x", mode="RGB", size=(44, 38)), resized),
    "transformed": (
        lambda ds: ds.with_image_transforms("x", [vision.CenterCrop(20)]),
        lambda image: image.convert("RGB").crop((10, 14, 30, 34)),
    ),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", ["dataset", "stream", "paths"])
@pytest.mark.slow
def test_a_second_run_decodes_no_image(way, kind, kernels, decodes, tmp_path, monkeypatch):
    ours, theirs = WAYS[way]
    cells = files = pictures()
    wanted = [np.asarray(theirs(Image.open(io.BytesIO(file)))).tolist() for file in files]
    for run in range(2):
        monkeypatch.setenv("HFBRIDGE_SCRATCH_DIR", str(tmp_path / str(run)))  # with another store
        if kind == "paths":
            cells = [str(tmp_path / f"{run}-{n}") for n in range(len(files))]
            for path, file in zip(cells, files, strict=True):
                (tmp_path / path).write_bytes(file)
        ds = Dataset({"x": cells}).cast_column("x", datasets.Image())
        ds = ours(ds.to_iterable_dataset() if kind == "stream" else ds)
        for _ in range(2):
            assert images(Loader(ds, 3, num_threads=2 * run), "x") == wanted
            assert bool(decodes) == (run == 0)
        decodes.clear()


@pytest.mark.slow
def test_ways_of_decoding_are_kept_apart(kernels):
    stream = Dataset(media.files(pictures())).to_iterable_dataset()
    ways = [ours for ours, _ in WAYS.values()]
    ways += [
        lambda ds, options=options: ds.with_images("x", size=(44, 38), mode="RGB", **options)
        for options in ({"resample": "nearest"}, {"crop": True})
    ]
    found = [images(Loader(way(stream), 5), "x") for way in ways * 2]
    use_cache(None)
    assert found == [images(Loader(way(stream), 5), "x") for way in ways] * 2


@pytest.mark.parametrize("mapped", [1, 1 << 30])
def test_a_batch_is_the_callers_own_and_a_bad_row_stays_bad(mapped, monkeypatch):
    monkeypatch.setattr(cache, "_MAPPED", mapped)
    good, jpeg = pictures()[2], pictures()[0]
    short = jpeg[: len(jpeg) * 3 // 4] + b"\xff\xd9"
    stream = Dataset(media.files([good, b"no image", good, short])).to_iterable_dataset()
    wanted = np.asarray(Image.open(io.BytesIO(good))).tolist()
    for _ in range(3):
        loader = Loader(stream, 4, on_error="skip")
        with pytest.warns(UserWarning) as warned:
            [batch] = loader
        assert any("ends before its last pixels" in str(each.message) for each in warned)
        assert [error.row for error in loader.skipped] == [1] and batch["x"][0].tolist() == wanted
        batch["x"][0][...] = 0
        assert batch["x"][1].tolist() == wanted


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("context", ["fork", "forkserver"])
def test_workers_fill_the_cache_of_their_parent(context, decodes, lasting):
    stream = Dataset(media.files(pictures())).to_iterable_dataset()
    for folder in "first", "second":  # the server that forks them has begun before the second
        use_cache(lasting / folder)
        found = images(Loader(stream, 2, num_workers=1, multiprocessing_context=context), "x")
        assert images(Loader(stream, 2), "x") == found and decodes == []


@pytest.mark.parametrize("is_stream", [False, True])
def test_a_second_run_resamples_no_clip(is_stream, decodes):
    def clips(rate, order):
        files = [media.wav(np.arange(n, n + 800) % 99, 8000) for n in (0, 1)][::order]
        ds = Dataset(media.files(files, datasets.Audio(sampling_rate=rate)))
        found = ds.to_iterable_dataset() if is_stream else ds
        cells = [row["x"] for row in found][::order]
        assert all(cell["array"].flags.writeable for cell in cells)
        return [(cell["array"].tolist(), cell["sampling_rate"]) for cell in cells]

    first = [clips(rate, 1) for rate in (16_000, 4_000)]
    assert len(decodes) == 4 and [len(each[0][0]) for each in first] == [1600, 400]
    assert [clips(rate, -1) for rate in (16_000, 4_000)] == first and len(decodes) == 4


@dataclass(frozen=True)
class Numbers(Codec):
    option: object = None
    noun = "text"


@pytest.mark.parametrize(
    "array", [np.float16([[1, 2, 3]]).T, np.zeros((0, 2), ">i4"), np.array(True)]
)
def test_the_cache_keeps_the_arrays_of_any_codec(array):
    DecodedCache.of(Numbers(1)).put(key := DecodedCache.key(b"file"), Decoded(array, 7, "flaw"))
    found, *rest = DecodedCache.of(Numbers(1)).get(key)
    np.testing.assert_array_equal(found, array, strict=True)
    assert rest == [7, "flaw"] and DecodedCache.of(Numbers(2)).get(key) is None


def test_a_codec_that_another_run_could_not_recognize_is_not_kept():
    assert DecodedCache.of(Numbers(lambda: 0)) is None
    assert DecodedCache.of(ImageCodec(store=False)) is None


def test_a_codec_whose_code_has_changed_gets_no_old_arrays():
    def cache_of(number):
        names = {"__name__": "notebook", "Numbers": Numbers}
        exec(f"class Mine(Numbers):\n def decode(self, data): return {number}", names)
        return DecodedCache.of(names["Mine"]())

    cache_of(1).put(key := DecodedCache.key(b"file"), Decoded(np.ones(1)))
    assert cache_of(1).get(key) is not None and cache_of(2).get(key) is None
