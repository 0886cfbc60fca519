"""The decode-once store."""

import errno
import gc
import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import datasets
import media
import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from torch.utils.data import DataLoader

from hfbridge import Dataset
from hfbridge.media import budget
from hfbridge.system import limits
from hfbridge.vision import Resize

COUNT, SIDE = 24, 64


EACH = SIDE * SIDE + 32  # bytes in the store
pytestmark = pytest.mark.usefixtures("kernels")


def column_of(ds):
    return ds._view().output("x").reader.column


class Album:
    """Image `n` is filled with `n`."""

    def __init__(self, folder):
        self.paths = [folder / f"{n}.png" for n in range(COUNT)]
        self.paint(0)
        self.ds = self.load()

    def load(self):
        return Dataset(media.files([{"bytes": None, "path": str(p)} for p in self.paths]))

    def paint(self, first):
        for n, path in enumerate(self.paths):
            path.write_bytes(media.encode(np.full((SIDE, SIDE), first + n, "uint8")))

    def stored_rows(self, ds=None):
        """The rows whose reads come from the store, and so show a change to it."""
        ds = self.ds if ds is None else ds
        if store := column_of(ds).store:
            for slot in store.slots[store.slots > 0]:
                store.bytes[slot + 32 : slot + EACH] += 100
        batch = np.asarray(ds[:]["x"]).reshape(-1, SIDE * SIDE)
        assert (batch % 100 == np.arange(COUNT)[:, None]).all()
        return np.flatnonzero(batch[:, 0] >= 100).tolist()


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """The budget is for all stores in one."""
    monkeypatch.setenv("HFBRIDGE_SCRATCH_DIR", str(tmp_path / "scratch"))


@pytest.fixture
def album(tmp_path):
    return Album(tmp_path)


def test_each_image_is_decoded_on_first_use_only(album):
    assert album.ds[[5, 3, 5]]["x"][:, 0, 0].tolist() == [5, 3, 5]
    album.ds[7]
    assert album.stored_rows() == [3, 5, 7]


def test_relatives_share_the_store(album):
    album.ds.select([9, 2]).with_format("torch")[:]
    assert album.stored_rows(album.ds.rename_column("x", "y").rename_column("y", "x")) == [2, 9]


def test_other_options_have_another_store(album):
    album.ds[:]
    album.paint(100)
    assert album.ds.with_images("x", mode="RGB")[0]["x"][0, 0].tolist() == [100] * 3


def test_slices_of_the_same_buffers_do_not_share_a_store():
    blobs = pa.array([media.encode(np.full((2, 2), n, "uint8")) for n in range(4)])
    paths = pa.array(["a.png"] * 4)
    halves = [
        pa.StructArray.from_arrays([blobs[at : at + 2], paths[at : at + 2]], ["bytes", "path"])
        for at in (0, 2)
    ]
    both = [Dataset(media.from_table(pa.table({"x": x}), {"x": datasets.Image()})) for x in halves]
    assert [ds[:]["x"][:, 0, 0].tolist() for ds in both] == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    ("start", "kernels"), [("fork", "off"), ("fork", "on"), ("spawn", "on")], indirect=["kernels"]
)
@pytest.mark.slow
def test_workers_and_their_parent_share_the_store(album, start):
    album.ds[:4]
    workers = {"num_workers": 2 if start == "fork" else 1, "multiprocessing_context": start}
    batches = DataLoader(album.ds, batch_size=2, sampler=range(20), **workers)
    assert [n for batch in batches for n in batch["x"][:, 0, 0].tolist()] == list(range(20))
    store = column_of(album.ds).store
    assert store.capacity - store.room() == 20 * EACH
    assert album.stored_rows() == list(range(20))


def read_at_random(ds, seed):
    for rows in np.random.default_rng(seed).integers(COUNT, size=(40, 3)):
        assert (ds[rows]["x"] == rows[:, None, None]).all()


def test_threads_and_processes_filling_the_store_at_once(album):
    album.ds[:0]
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=read_at_random, args=(album.ds, seed)) for seed in range(2)]
    for child in children:
        child.start()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(read_at_random, [album.ds] * 3, range(2, 5)))
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0, 0]
    assert album.stored_rows(album.load()) == list(range(COUNT))


@pytest.mark.parametrize("images", [0, 0.5, 5.5])
def test_past_the_budget_reads_decode_on_the_fly(album, monkeypatch, images):
    monkeypatch.setenv("HFBRIDGE_STORE_BYTES", str(int(images * EACH)))
    album.ds[10:13], album.ds[13:]
    assert album.stored_rows() == list(range(10, 10 + int(images)))


def test_a_budget_that_is_no_number(album, monkeypatch):
    monkeypatch.setenv("HFBRIDGE_STORE_BYTES", "4G")
    with pytest.raises(ValueError, match="HFBRIDGE_STORE_BYTES='4G'"):
        album.ds[0]


def test_the_store_can_be_turned_off_for_a_column(album):
    ds = album.ds.with_images("x", store=False)
    ds[:]
    assert album.stored_rows(ds) == []


def test_a_write_that_is_cut_short_stores_no_part_of_an_image(album):
    album.ds[:2]
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.getpagesize() + 6 * SIDE * SIDE, before[1]))
    try:
        assert album.ds[:]["x"][:, 0, 0].tolist() == list(range(COUNT))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert {0, 1} <= set(album.stored_rows()) <= set(range(5))


def test_a_disk_that_is_full_from_the_start(album, monkeypatch):
    def full(*args):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "pwrite", full)
    album.ds[:]
    assert album.stored_rows() == []


@pytest.mark.slow
def test_the_store_goes_with_the_last_dataset_over_the_column(album):
    album.ds[:]
    folder, relative = column_of(album.ds).collection.folder(), album.ds.shuffle(seed=0)
    del album.ds
    gc.collect()
    assert list(folder.glob("*.pixels"))
    del relative
    gc.collect()
    assert not folder.exists()


READER = """
import multiprocessing, os, sys
import hfbridge, media

def read():
    ds = hfbridge.Dataset(media.files([media.encode(media.pixels(2, 2))]))
    assert ds[0]["x"].shape == (2, 2)
    return ds

if sys.argv[1] == "wait":
    ds = read()
    print(flush=True)
    sys.stdin.read()
else:
    print(len(os.listdir(os.environ["HFBRIDGE_SCRATCH_DIR"])), flush=True)
    sys.stdin.readline()
    worker = multiprocessing.get_context("fork").Process(target=read)
    worker.start(), worker.join()
    print(len(os.listdir(os.environ["HFBRIDGE_SCRATCH_DIR"])))
    ds = read()
"""


@pytest.mark.parametrize("kernels", ["off"], indirect=True)
@pytest.mark.slow
def test_nothing_is_left_after_exit_and_the_next_process_clears_up_after_a_kill(tmp_path):
    (tmp_path := tmp_path / "scratch").mkdir()

    def start(role):
        return subprocess.Popen(
            [sys.executable, "-c", READER, role],
            cwd=Path(__file__).parents[1],
            env=os.environ | {"HFBRIDGE_SCRATCH_DIR": str(tmp_path)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    with start("wait") as first:
        first.stdout.readline()
        with start("next") as second:
            assert second.stdout.readline() == "1\n"  # a living owner's folder stays
            first.send_signal(signal.SIGKILL)
            first.wait()
            assert list(tmp_path.rglob("*.pixels"))
            assert second.communicate("\n")[0] == "0\n"
    assert second.returncode == 0
    assert not list(tmp_path.iterdir())


def test_without_a_usable_folder_images_still_read(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HFBRIDGE_SCRATCH_DIR", str(tmp_path / "file"))
    with pytest.warns(UserWarning, match="HFBRIDGE_SCRATCH_DIR"):
        album = Album(tmp_path)
        album.ds[:]
        assert album.stored_rows() == []


def test_one_copy_of_unequal_images_serves_every_subset_layout_and_transform():
    images = [media.pixels(8 + n, 16, 3) for n in range(6)]
    ds = Dataset(media.files(list(map(media.encode, images))))
    resized = ds.with_image_transforms("x", [Resize((4, 4))])
    for each in (ds.select(range(2, 4)), resized, ds.with_format("torch"), ds.shuffle(seed=0), ds):
        each[:]
    store = column_of(ds).store
    assert store.capacity - store.room() == sum(image.size + 32 for image in images)
    for found, image in zip(ds[:]["x"], images, strict=True):
        np.testing.assert_array_equal(found, image)


def test_a_new_load_sees_changed_files(album):
    album.ds[:]
    album.paint(50)
    album.paths[3].write_bytes(media.encode(np.full((2, 2), 53, "uint8")))
    assert [image.max() for image in album.load()[:]["x"]] == list(range(50, 50 + COUNT))


def test_a_new_load_sees_a_changed_arrow_file(tmp_path):
    loads = []
    for value in (1, 2):
        shutil.rmtree(tmp_path / "saved", ignore_errors=True)
        image = media.encode(np.full((2, 2), value, "uint8"), "BMP")
        media.files([image]).save_to_disk(tmp_path / "saved")
        loads.append(Dataset(datasets.load_from_disk(tmp_path / "saved")))
        assert loads[-1][0]["x"].tolist() == [[value] * 2] * 2


def test_a_deleted_folder(album, tmp_path):
    album.ds[:3]
    shutil.rmtree(tmp_path / "scratch")
    assert album.ds[:]["x"][:, 0, 0].tolist() == list(range(COUNT))
    album.ds = album.load()
    album.ds[:5]
    assert list((tmp_path / "scratch").rglob("*.pixels"))
    assert album.stored_rows() == list(range(5))


def test_all_stores_share_one_budget(album, tmp_path, monkeypatch):
    monkeypatch.setenv("HFBRIDGE_STORE_BYTES", str(30 * EACH))
    (tmp_path / "other").mkdir()
    other = Album(tmp_path / "other")
    other.ds[:1], album.ds[:], other.ds[:]
    assert other.stored_rows() == list(range(30 - COUNT))


def test_the_budget_leaves_room_on_the_disk_and_in_memory(tmp_path, monkeypatch):
    def of(free, folder=tmp_path):
        usage = shutil._ntuple_diskusage(100 << 30, 0, free << 30)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
        return budget.budget(folder) / 2**30

    monkeypatch.setattr(limits, "is_in_memory", lambda folder: folder.name == "tmpfs")
    monkeypatch.setattr(limits, "memory", lambda: 8 << 30)
    assert [of(80), of(40), of(2), of(80, tmp_path / "tmpfs")] == [16, 10, 0, 2]
    monkeypatch.setenv("HFBRIDGE_STORE_BYTES", str(1 << 40))
    assert [of(80), of(1), of(80, tmp_path / "tmpfs")] == [78, 0, 4]


RANK = """
import sys, hfbridge
ds = hfbridge.load_from_disk(sys.argv[1])
loader = hfbridge.Loader(ds, batch_size=4, shuffle=True, rank=int(sys.argv[2]), world_size=4)
for epoch in range(4):
    for batch in loader:
        assert (batch["x"] == batch["id"][:, None, None]).all()
    print(flush=True)
    sys.stdin.readline()
"""


@pytest.mark.parametrize("kernels", ["on"], indirect=True)
@pytest.mark.slow
def test_four_ranks_decode_each_image_once_in_all(tmp_path):
    files = [media.encode(np.full((SIDE, SIDE), n, "uint8")) for n in range(64)]
    media.files(files).add_column("id", range(64)).save_to_disk(saved := tmp_path / "saved")
    ds = Dataset(datasets.load_from_disk(saved))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    ranks = [
        subprocess.Popen([sys.executable, "-c", RANK, saved, str(n)], **pipes) for n in range(4)
    ]
    for _ in range(4):  # in step, as their gradients would keep them
        assert [rank.stdout.readline() for rank in ranks] == [b"\n"] * 4
        for rank in ranks:
            rank.stdin.write(b"\n")
    assert [rank.communicate()[0] + bytes([rank.returncode]) for rank in ranks] == [b"\0"] * 4
    store = column_of(ds).store
    assert store.capacity - store.room() == 64 * EACH  # every decoding takes room


@pytest.mark.parametrize(("mode", "format"), [("P", "PNG"), ("CMYK", "JPEG")])
def test_plain_and_transformed_reads_in_turn_stop_filling_it(mode, format):
    images = [Image.new("RGB", (20 + n, 20), "red").convert(mode) for n in range(4)]
    plain = Dataset(media.files([media.encode(image, format) for image in images]))
    resized, rooms = plain.with_image_transforms("x", [Resize(8)]), []
    for _ in range(3):
        np.testing.assert_array_equal(plain[1]["x"], plain.hf[1]["x"])
        assert plain[:] and resized[:]["x"][1][0, 0].tolist() == [255, 0, 0]
        rooms.append(column_of(plain).store.room())
    assert len(set(rooms)) == 1


@pytest.mark.slow
def test_the_stores_of_options_that_are_no_longer_used_go(album, tmp_path):
    kept = album.ds.with_images("x", size=(SIDE, SIDE))
    kept[:]
    for side in range(8, 30):
        album.ds.with_images("x", size=(side, side))[:]
    gc.collect()
    assert len(list(tmp_path.rglob("*.pixels"))) == 5  # the latest four, and the one in use
    assert len(album.stored_rows(kept)) == COUNT
