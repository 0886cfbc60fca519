"""Reading ahead and sending to a device. Without a GPU, a link to the CPU takes its place."""

import ctypes
import gc
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections import defaultdict

import media
import numpy as np
import pytest
import recipes
import torch
from augmented import FOLLOWERS, labelled
from comparing import leaves
from leftovers import none_left

from hfbridge import Dataset, Loader, RowError
from hfbridge import vision as v
from hfbridge.pytorch import devices, links

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


class Watched(links.Link):
    """It notes its blocks of memory and its copies."""

    def __init__(self, device):
        self.blocks, self.copies = [], []
        super().__init__(device)

    def allocator(self):
        blocks = self.blocks

        def allocate(size):
            blocks.append(weakref.ref(block := np.empty(size, "uint8")))
            return block

        return allocate

    def copy(self, source):
        self.copies.append((source.nbytes, threading.current_thread()))
        return super().copy(source)


class Late(links.Link):
    """As on a GPU, a copy holds on to nothing, and reads its source only when it is waited for."""

    def __init__(self, device):
        self.pending, self.all_memory = defaultdict(list), []  # the first by thread
        super().__init__(device)

    def allocator(self):
        return lambda size: self.all_memory.append(block := np.empty(size, "uint8")) or block

    def copy(self, source):
        target = torch.zeros_like(source)
        self.pending[threading.get_ident()].append((target, source.data_ptr()))
        return target

    def event(self):
        copies = self.pending.pop(threading.get_ident(), [])

        class Event:
            def query(self):
                return not copies

            def synchronize(self):
                time.sleep(0.002)  # the reader gets ahead
                while copies:
                    target, address = copies[0]
                    ctypes.memmove(target.data_ptr(), address, target.nbytes)
                    del copies[0]

        return Event()


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request, monkeypatch):
    monkeypatch.setitem(devices.LINKS, "cpu", Watched)
    return request.param


@pytest.fixture
def watched(monkeypatch):
    monkeypatch.setitem(devices.LINKS, "cpu", Watched)


def table(rows=2000):
    columns = {"x": np.arange(rows), "f": np.arange(rows, dtype="float32") / 2}
    return Dataset(columns | {"text": list(map(str, range(rows)))}).with_format("torch")


def photos(*recipe, count=48):
    """Sixteen of them make a batch that is large enough to cross by itself."""
    files = [media.encode(media.pixels(9, 9, 3, seed=n)) for n in range(count)]
    ds = Dataset(media.files(files)).with_format("torch")
    return ds.with_image_transforms(
        "x", [v.RandomResizedCrop(224, interpolation="nearest"), *recipe]
    )


def assert_same(found, expected):
    assert len(found) == len(expected)
    for ours, theirs in zip(leaves(found), leaves(expected), strict=True):
        if torch.is_tensor(theirs):
            torch.testing.assert_close(ours.cpu(), theirs, rtol=0, atol=0, equal_nan=True)
        else:
            assert ours == theirs


def recipe(**arguments):
    return Dataset(labelled()).with_format("torch").with_image_transforms("image", **arguments)


SMALL = [v.RandomResizedCrop(9), v.Normalize(0.5, 0.2)]
DATA = {
    "table": lambda: table(200),
    "stream": lambda: table(200).to_iterable_dataset().with_format("torch"),
    "ragged": lambda: Dataset({"x": [[n] * (n % 5) for n in range(50)]}).with_format("torch"),
    "padded": lambda: DATA["ragged"]().with_padding({"x": -1}, mask=True),
    "whole recipe": lambda: recipe(operations=recipes.built(recipes.WHOLE, v), labels="label"),
    "noise": lambda: recipe(operations=[*SMALL, v.RandomErasing(value="random")]),
    "views": lambda: recipe(views={"a": (2, SMALL)}),
    "followers": lambda: recipe(operations=SMALL, **FOLLOWERS),
    "unequal": lambda: recipe(operations=[v.ToFloat()]),
}
SETTINGS = [{}, {"num_threads": 2}, {"num_workers": 1}, {"rank": 1, "world_size": 3}]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("name", DATA)
@pytest.mark.slow
def test_the_batches_are_those_without_a_device(device, name, settings):
    def steps(**more):
        loader = Loader(DATA[name](), 2, True, 0, **settings, **more)
        return [[batch, loader.repeats, loader.state_dict()] for batch in loader]

    assert_same(steps(device=device), steps())


@pytest.mark.parametrize("threads", [0, 2])
@pytest.mark.parametrize(
    "make", [lambda: table().select_columns("x"), photos], ids=["small", "large"]
)
def test_copies_that_end_late_to_a_consumer_that_keeps_every_batch(make, threads, monkeypatch):
    monkeypatch.setitem(devices.LINKS, "cpu", Late)
    plain, sent = (
        Loader(make(), 16, True, 0, num_threads=threads, device=d) for d in (None, "cpu")
    )
    for _ in range(2):
        seen = [[batch["x"], batch["x"].clone()] for batch in sent]
        assert_same(seen, [[batch["x"]] * 2 for batch in plain])
    assert sent.stats()["copying"] > 0.002


def test_small_batches_cross_together_and_do_not_overlap(watched):
    batches = list(loader := Loader(table(), 10, device="cpu"))
    assert len(batches) == 200 and len(loader._mover._link.copies) < 100
    assert threading.main_thread() not in {thread for _, thread in loader._mover._link.copies}
    loss = (torch.ones(10, requires_grad=True) * batches[-1]["f"]).sum()
    for number, batch in enumerate(batches[:-1]):
        batch["x"].fill_(number), batch["f"].fill_(-number)
    loss.backward()  # it would object if a tensor that it saved seemed changed
    assert all((b["x"] == n).all() and (b["f"] == -n).all() for n, b in enumerate(batches[:-1]))


def test_images_cross_as_bytes_from_where_they_were_written(watched):
    loader = Loader(photos(v.Normalize(0.5, 0.2)), 16, device="cpu")
    assert [batch["x"].dtype for batch in loader] == [torch.float32] * 3
    sizes = [size for size, _ in loader._mover._link.copies if size > 1000]  # without the means
    assert sizes == [16 * 3 * 224**2] * 3


@pytest.mark.parametrize("name", ["whole recipe", "followers"])
def test_channels_last(device, name):
    found = list(Loader(DATA[name](), 4, seed=0, device=device, memory_format=torch.channels_last))
    assert all(batch["image"].is_contiguous(memory_format=torch.channels_last) for batch in found)
    assert_same(found, list(Loader(DATA[name](), 4, seed=0)))


def test_transform_runs_before_the_copy_and_device_transform_after():
    def where(batch):
        return batch | {
            "seen": [*batch.get("seen", []), (batch["x"].device.type, batch["x"].dtype)]
        }

    loader = Loader(
        photos(v.ToFloat(), count=2), 2, device="meta", transform=where, device_transform=where
    )
    assert next(iter(loader))["seen"] == [("cpu", torch.float32), ("meta", torch.float32)]


def test_a_transform_may_fill_one_buffer_again_and_again(device):
    buffer = torch.empty(4, dtype=torch.int64)
    loader = Loader(table(80), 4, device=device, transform=lambda b: buffer.copy_(b["x"]))
    assert torch.cat(list(loader)).tolist() == list(range(80))


def with_a_bad_row():
    files = [b"junk" if row == 70 else media.encode(media.pixels(2, 2)) for row in range(99)]
    return Dataset(media.files(files)).with_images("x", mode="L", size=(2, 2)).with_format("torch")


def test_an_error_belongs_to_its_batch(device):
    loader, seen = Loader(with_a_bad_row(), 3, device=device), []
    with pytest.raises(RowError, match="row 70"):
        seen.extend(loader)
    assert (len(seen), loader.state_dict()["position"]) == (23, 69)


@pytest.mark.filterwarnings("ignore:skipping bad rows")
def test_a_skipped_row_belongs_to_its_batch(device):
    loader = Loader(with_a_bad_row(), 3, device=device, on_error="skip")
    assert [(len(b["x"]), len(loader.skipped)) for b in loader] == [(3, 0)] * 23 + [(2, 1)] + [
        (3, 1)
    ] * 9


def test_its_memory_is_bounded_and_goes_with_the_loader(watched):
    loader = Loader(photos(count=160), 16, device="cpu")
    kept = [batch for _ in range(3) for batch in loader]
    blocks = loader._mover._link.blocks
    assert len(kept) == 30 and 0 < len(blocks) <= 8
    del loader
    gc.collect()
    assert all(block() is None for block in blocks)


def test_a_break_leaves_no_thread_and_the_loader_goes_on(device):
    loader = Loader(table(), 10, device=device)
    with none_left():
        next(iter(loader))
    (resumed := Loader(table(), 10, device=device)).load_state_dict(loader.state_dict())
    assert next(iter(resumed))["x"][0] == 10


def test_stats_tell_reading_from_copying(device):
    def slow(batch):
        time.sleep(0.02)
        return batch

    list(loader := Loader(table(30), 10, device=device, transform=slow))
    stats = loader.stats()
    assert stats["reading"] >= 0.03 and stats["reading"] + stats["copying"] == pytest.approx(
        stats["waiting"]
    )


SCRIPT = """
import signal, sys, time, hfbridge
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
batches = iter(hfbridge.Loader(hfbridge.Dataset({"x": range(10**5)}), 2, device="meta"))
next(batches)
try:
    print(flush=True)
    for _ in batches if sys.argv[1] == "interrupt" else ():
        time.sleep(0.01)
except KeyboardInterrupt:
    pass
"""


@pytest.mark.slow
@pytest.mark.parametrize("how", ["exit", "interrupt"])
def test_a_program_ends_cleanly_in_mid_pass(how):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SCRIPT, how], **pipes) as process:
        process.stdout.readline()
        if how == "interrupt":
            os.kill(process.pid, signal.SIGINT)
        assert (process.communicate(timeout=60)[1], process.returncode) == (b"", 0)


@needs_gpu
@pytest.mark.parametrize(
    "make", [table, lambda: photos(v.ToFloat(), count=320)], ids=["small", "large"]
)
def test_values_are_right_while_the_consumers_stream_is_busy(make):
    work, seen = torch.rand(4096, 4096, device="cuda"), []
    with torch.cuda.stream(torch.cuda.Stream()):
        for batch in Loader(make(), 16, True, 0, device="cuda"):
            for _ in range(4):
                work @ work
            seen.append(batch["x"].clone())  # it runs long after the batch was let go
    torch.cuda.synchronize()
    assert_same(seen, [batch["x"] for batch in Loader(make(), 16, True, 0)])
