"""Threads and worker processes: the same batches, clear failures, and nothing left behind."""

import contextlib
import gc
import multiprocessing
import os
import random
import shutil
import signal
import threading
import time
import tracemalloc
from itertools import islice

import loader_checks
import numpy as np
import pytest
import torch
from leftovers import none_left
from loader_checks import flat, jitter, listed, numbers
from PIL import Image

from hfbridge import Dataset, Loader, load_from_disk

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")
each_mode = pytest.mark.parametrize("mode", [{}, {"num_threads": 2}, {"num_workers": 2}], ids=str)
FORK = {"multiprocessing_context": "fork"}  # for transforms that share memory with their test


@pytest.fixture(autouse=True)
def leaves_nothing():
    with none_left():
        yield


@pytest.fixture
def pictures(tmp_path):
    images = [Image.new("RGB", (3, 2), (row, 0, 0)) for row in range(30)]
    Dataset({"x": range(30), "image": images}).save_to_disk(tmp_path / "pictures")
    return load_from_disk(tmp_path / "pictures").with_format("torch")


@pytest.mark.parametrize(
    "mode",
    [
        {"num_threads": 1},
        {"num_threads": 4, "prefetch": 1},
        {"num_workers": 1},
        {"num_workers": 3, "pin_memory": True},
        {"num_workers": 1, "multiprocessing_context": "spawn"},
    ],
    ids=str,
)
@pytest.mark.slow
def test_the_batches_do_not_depend_on_threads_or_workers(pictures, mode):
    def epoch(**mode):
        return list(Loader(pictures, 4, True, 5, random_transform=loader_checks.noisy, **mode))

    for found, expected in zip(epoch(**mode), epoch(), strict=True):
        assert all(torch.equal(found[name], expected[name]) for name in ("x", "image", "noise"))
        assert found["image"][:, 0, 0, 0].tolist() == found["x"].tolist()


@pytest.mark.parametrize("mode", [{"num_threads": 3}, {"num_workers": 3}], ids=str)
def test_slow_batches_stay_in_order_and_few_are_in_flight(mode):
    started = multiprocessing.Value("i", 0)

    def uneven(batch):
        with started.get_lock():
            started.value += 1
        time.sleep(0.02 if batch["x"][0] % 3 == 0 else 0)
        return batch

    for row, batch in enumerate(Loader(numbers(20), transform=uneven, prefetch=3, **mode, **FORK)):
        time.sleep(0.1 if row == 0 else 0)
        assert batch["x"].tolist() == [row]
        assert started.value <= row + 1 + 3


def test_workers_global_generators_differ_by_epoch_and_rank_and_follow_the_seed():
    def draws(rank=0):
        def draw(batch):
            return [random.random(), np.random.rand(), torch.rand(1).item()]

        settings = {"rank": rank, "world_size": 2, "transform": draw, "num_workers": 2}
        loader = Loader(numbers(4), seed=1, **settings)
        return flat([*loader, *loader])

    users = torch.get_rng_state()
    first = draws()
    assert first == draws()
    assert len({*first, *draws(rank=1)}) == 24
    assert torch.equal(torch.get_rng_state(), users)


@each_mode
def test_a_failing_transform_raises_the_users_error_in_its_turn(mode):
    loader, seen = Loader(numbers(40), 2, transform=loader_checks.refuse_seven, **mode), []
    # Nothing is left, although the traceback is still held.
    with none_left(), pytest.raises(loader_checks.Refusal) as raised:
        for batch in loader:
            seen += batch["x"].tolist()
    assert (str(raised.value), raised.value.value) == ("7 is unlucky", 7)
    assert (seen, loader.state_dict()["position"]) == (list(range(6)), 6)
    assert listed(islice(loader, 2)) == [[0, 1], [2, 3]]


@pytest.mark.parametrize("context", ["spawn", "forkserver"])
@pytest.mark.slow
def test_workers_that_are_not_forked_take_lambdas_and_closures(context):
    offset = 10
    ds = numbers(4).with_batch_transform(lambda batch: batch["x"] + offset)
    loader = Loader(
        ds, 2, transform=lambda x: np.negative(x), num_workers=1, multiprocessing_context=context
    )
    assert np.array_equal(list(loader), [[-10, -11], [-12, -13]])


def test_what_cannot_be_sent_back_from_a_worker_is_an_error_and_not_a_hang():
    def fail(batch):
        raise KeyError(threading.Lock())

    with pytest.raises(TypeError, match=r"cannot pickle '_thread.lock'"):
        list(Loader(numbers(2), transform=lambda batch: threading.Lock(), num_workers=1))
    with pytest.raises(KeyError, match="lock"):
        list(Loader(numbers(2), transform=fail, num_workers=1))


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (loader_checks.killed_at_seven, "killed by SIGKILL, with exit status -9|signal: Killed"),
        (loader_checks.exit_at_seven, "exit (status|code) 3"),
    ],
)
def test_a_dead_worker_raises_with_its_exit_status(transform, message):
    loader = Loader(numbers(40).with_format("torch"), 2, transform=transform, num_workers=2)
    with pytest.raises(RuntimeError, match=message):
        list(loader)
    loader.load_state_dict(loader.state_dict() | {"position": 8})
    assert flat(listed(loader)) == list(range(8, 40))


def test_tensors_arrive_in_shared_memory_and_are_pinned_off_the_consumers_thread(monkeypatch):
    large = Loader(numbers(1), transform=lambda _: torch.ones(1 << 20), num_workers=1, **FORK)
    assert [batch.is_shared() for batch in large] == [True]

    devices = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 3)
    monkeypatch.setattr(torch.cuda, "set_device", devices.append)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda _: (os.getpid(), threading.get_ident()))
    (batch,) = Loader(numbers(1).with_format("torch"), num_workers=1, pin_memory=True)
    process, thread = batch["x"]
    assert (process, devices) == (os.getpid(), [3]) and thread != threading.get_ident()


@pytest.mark.slow
def test_a_worker_that_cannot_see_the_files_says_so(pictures, tmp_path):
    shutil.rmtree(tmp_path / "pictures")
    with pytest.raises(FileNotFoundError, match=r"cannot see the dataset's file .*pictures"):
        list(Loader(pictures, num_workers=1, multiprocessing_context="spawn"))


@each_mode
@pytest.mark.parametrize("how", ["break", "error", "interrupt"])
def test_workers_stop_and_the_loader_is_reusable(mode, how):
    def make(**mode):
        return Loader(numbers(40), 4, True, 0, random_transform=jitter, **mode)

    loader = make(**mode)
    with none_left(), contextlib.suppress(KeyboardInterrupt, ZeroDivisionError):
        for _ in loader:
            if how == "break":
                break
            raise KeyboardInterrupt if how == "interrupt" else ZeroDivisionError
    assert listed(loader) == listed(make())


@each_mode
def test_ctrl_c_while_waiting_for_a_batch(mode):
    consumer, sent = os.getpid(), multiprocessing.Event()

    def interrupt(batch):
        if batch["x"][0] == 9 and not sent.is_set():
            sent.set()
            time.sleep(0.1)
            os.kill(consumer, signal.SIGINT)
            time.sleep(0.1)
        return batch

    loader = Loader(numbers(20), transform=interrupt, **mode, **FORK)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            list(loader)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert flat(listed(loader)) == list(range(20))


@pytest.mark.parametrize("mode", [{}, {"num_threads": 2}, {"num_workers": 1}], ids=str)
@pytest.mark.slow
def test_heap_and_open_files_are_flat_over_50_epochs(pictures, mode):
    def after(epochs):
        for _ in range(epochs):
            assert sum(len(batch["image"]) for batch in loader) == 4000
        gc.collect()
        return tracemalloc.get_traced_memory()[0], len(os.listdir("/dev/fd"))

    loader = Loader(pictures.with_format("numpy"), 2000, weights="x", num_samples=4000, **mode)
    tracemalloc.start()
    try:
        (heap, files), (later_heap, later_files) = after(5), after(50)
    finally:
        tracemalloc.stop()
    assert later_heap - heap < 100_000  # what the batches of one epoch take
    assert later_files <= files + 2
