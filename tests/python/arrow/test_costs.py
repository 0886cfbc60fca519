"""A read costs what it reads. These count calls and bytes; times are in perf/."""

import cProfile
import ctypes
import multiprocessing
import threading
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest

import hfbridge
from hfbridge import Dataset, Loader
from hfbridge.arrow import paging
from hfbridge.pipeline import view


def calls(work):
    with cProfile.Profile() as profile:
        work()
    return sum(entry.callcount for entry in profile.getstats())


def test_the_first_read_names_the_columns_a_fixed_number_of_times(monkeypatch):
    ds = Dataset(pa.table({f"c{n}": [0.5] for n in range(300)}))
    listed = []

    class Counting:
        def __getattr__(self, name):
            listed.append(name)
            return getattr(table, name)

    source = ds._view().source
    table, source.stored = source.stored, Counting()
    assert ds[0]["c299"] == 0.5
    assert listed.count("column_names") == 1


@pytest.mark.parametrize("cell", [lambda n: n, lambda n: [n] * (n % 3), lambda n: n % 7 or None])
def test_a_small_select_does_no_work_for_each_chunk(cell):
    def cost(rows):
        table = pa.Table.from_batches(pa.table({"x": list(map(cell, range(rows)))}).to_batches(10))
        small = Dataset(table, fingerprint="chunks").select([rows - 1, 5, 77, 5])
        count = calls(lambda: small[0])
        found = small[:]["x"]
        found = [c.tolist() for c in found] if isinstance(found, list) else found.tolist()
        assert found == [cell(row) for row in (rows - 1, 5, 77, 5)]
        return count

    assert cost(20_000) < 1.5 * cost(200)


@pytest.mark.parametrize("null", [False, True])
def test_a_padded_batch_peaks_near_its_size(null):
    ds = Dataset({"ids": [[1] * 5000, *[[2]] * 200, None if null else []]}).with_padding({"ids": 0})
    ds[:1]
    tracemalloc.start()
    batch = ds[:]["ids"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert batch.shape == (202, 5000) and peak < 1.2 * batch.nbytes


def test_a_fork_during_another_threads_first_read(monkeypatch):
    busy, other = Dataset({"slow": [1]}), Dataset({"x": np.arange(3)})
    inside, leave, build = threading.Event(), threading.Event(), view.View._build

    def slowly(self, entry):
        if entry.name == "slow":
            inside.set()
            leave.wait()
        return build(self, entry)

    monkeypatch.setattr(view.View, "_build", slowly)
    (thread := threading.Thread(target=lambda: busy[:])).start()
    inside.wait()
    (child := multiprocessing.get_context("fork").Process(target=lambda: other[:])).start()
    child.join(20)
    child.kill()
    leave.set()
    thread.join()
    assert child.exitcode == 0


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_shuffled_read_advises_the_kernel_only_of_rows_that_are_on_disk(
    tmp_path, monkeypatch, on_disk
):
    rows = {
        "wide": np.arange(2000)[:, None].repeat(1024, 1),
        "ids": [[n] * (n % 5) for n in range(2000)],
    }
    Dataset(rows | {"text": [f"row {n}" for n in range(2000)]}).save_to_disk(tmp_path)
    ds, advised = hfbridge.load_from_disk(tmp_path), []

    def madvise(address, size, advice):
        advised.append((address, ctypes.string_at(address, size)))

    monkeypatch.setattr(paging, "_system", lambda: (madvise, lambda: on_disk * len(advised)))
    batch = next(iter(Loader(ds, 128, shuffle=True, seed=0)))
    pages = b"".join(
        data
        for _, data in sorted(
            {a + at: d[at : at + 4096] for a, d in advised for at in range(0, len(d), 4096)}.items()
        )
    )
    found = [
        wide.tobytes() in pages and text.encode() in pages
        for wide, text in zip(batch["wide"], batch["text"], strict=True)
    ]
    assert all(found) == on_disk and len(pages) < (2 * 256 if on_disk else 2 * 16) * 8192
