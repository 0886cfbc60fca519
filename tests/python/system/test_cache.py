"""The cache's folder: its budget, its damage, the processes that share it, and its command."""

import errno
import logging
import multiprocessing
import os
import random
import shutil
import time

import pytest

from hfbridge import use_cache
from hfbridge.cli import main
from hfbridge.system import cache

SIZE = 2 * cache.BLOCK  # on the disk, of each entry


def content(number):
    return random.Random(number).randbytes(5000)


def epoch(numbers, label="numbers"):
    """Those that the cache did not have."""
    shelf, missed = cache.current().shelf(label), []
    for n in numbers:
        found = shelf.through(cache.key_of(n), lambda n=n: missed.append(n) or content(n))
        assert found == content(n)
    return missed


def entries(folder):
    return sorted(folder.glob("*/*/??/*"))


def new_run(monkeypatch, hours_later=0):
    cache.opened.cache_clear()
    if hours_later:
        monkeypatch.setattr(time, "time", lambda now=time.time: now() + hours_later * 3600)
        monkeypatch.setattr(cache, "_STALE", time.time() - 24 * 3600)


def test_an_epoch_larger_than_the_cache_keeps_a_fixed_part(lasting, monkeypatch, caplog):
    use_cache(lasting, 20 * SIZE)
    numbers = list(range(50))
    with caplog.at_level(logging.WARNING):
        assert epoch(numbers) == numbers
    assert caplog.text.count("keeps no more: it is full") == 1
    for seed in range(3):
        new_run(monkeypatch)
        random.Random(seed).shuffle(numbers)
        assert sorted(epoch(numbers)) == list(range(20, 50))
    assert len(entries(lasting)) == 20


def test_what_no_recent_run_has_used_makes_room(lasting, monkeypatch):
    use_cache(lasting, 20 * SIZE)
    epoch(range(20))
    for path in entries(lasting):
        os.utime(path, (time.time() - 48 * 3600,) * 2)
    assert epoch(range(5)) == []
    assert len(epoch(range(100, 130), "others")) == 30
    assert epoch(range(5)) == [] and epoch(range(100, 130), "others") == list(range(115, 130))


def test_a_lower_limit_shrinks_the_cache(lasting):
    epoch(range(20))
    use_cache(lasting, 5 * SIZE)
    epoch([20])
    assert len(entries(lasting)) == 5


DAMAGE = {
    "a changed byte": lambda data, other: data[:99] + bytes([data[99] ^ 1]) + data[100:],
    "cut short": lambda data, other: data[:-1],
    "empty": lambda data, other: b"",
    "zeros": lambda data, other: bytes(len(data)),
    "longer": lambda data, other: data + b"\0",
    "another version": lambda data, other: data[:7] + b"2" + data[8:],
    "another entry": lambda data, other: other,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_what_cannot_be_read_is_dropped(lasting, damage):
    epoch(range(2))
    path, other = entries(lasting)
    path.write_bytes(DAMAGE[damage](path.read_bytes(), other.read_bytes()))
    assert len(epoch(range(2))) == 1 and epoch(range(2)) == []


@pytest.mark.parametrize("usage", [b"", b"\xff" * 16, b"\x7f" * 16, bytes(99)])
def test_a_damaged_sum_is_counted_anew(lasting, usage):
    use_cache(lasting, 6 * SIZE)
    epoch(range(4))
    (lasting / "hfbridge-cache" / "usage").write_bytes(usage)
    epoch(range(10))
    assert len(entries(lasting)) == 6


def test_reads_go_on_when_the_folder_is_deleted(lasting):
    epoch(range(3))
    shutil.rmtree(lasting)
    assert epoch(range(3)) == [0, 1, 2] and epoch(range(3)) == []


def test_a_full_disk_costs_only_the_copy(lasting, monkeypatch, caplog):
    class Full:
        def __init__(self, path):
            self.file = open(path, "wb")  # noqa: SIM115

        def __enter__(self):
            return self

        def __exit__(self, *error):
            self.file.close()

        def write(self, data):
            self.file.write(data[:5])
            raise OSError(errno.ENOSPC, "No space left on device")

    def opening(path, mode, **options):
        return Full(path) if mode == "wb" else open(path, mode, **options)

    monkeypatch.setattr(cache, "open", opening, raising=False)
    assert epoch([1, 1]) == [1, 1]
    assert "No space left" in caplog.text and not any(p.is_file() for p in lasting.rglob("*"))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_processes_share_it_and_may_be_killed(lasting, monkeypatch):
    use_cache(lasting, 300 * SIZE)
    start = multiprocessing.get_context("fork").Process
    writers = [start(target=epoch, args=[range(0, 10**6, step)]) for step in (1, 1, 2)]
    for writer in writers:
        writer.start()
    while len(entries(lasting)) < 30:
        assert all(writer.is_alive() for writer in writers)
    for writer in writers:
        writer.kill()
        writer.join()
    (lasting / "hfbridge-cache" / "partial" / "left").write_bytes(b"by a killed process")
    new_run(monkeypatch, hours_later=2)
    assert len(epoch(range(400))) < 400
    assert len(entries(lasting)) == 300 and not list(lasting.glob("*/partial/*"))


def test_the_command_lists_and_clears(lasting, capsys):
    def run(*arguments):
        status = main(["cache", *arguments])
        printed = capsys.readouterr()
        return status, " ".join((printed.out + printed.err).split())

    assert run() == (0, f"0 KB held in {lasting}")
    epoch(range(3), "fetched from a/b"), epoch(range(2), "decoded image")
    (own := lasting / "notes.txt").write_text("not ours")
    status, text = run()
    assert status == 0 and text.startswith("41 KB held")
    assert "decoded image 2 16 KB" in text and "fetched from a/b 3 25 KB" in text
    assert run("--clear", "c/d")[0] == 1
    assert run("--clear", "a/b")[1].startswith("25 KB cleared") and len(entries(lasting)) == 2
    use_cache(None)
    assert run() == (1, "hfbridge cache: name the cache's folder, or set HFBRIDGE_CACHE_DIR")
    assert run(str(lasting / "absent"))[0] == 1
    assert run(str(lasting), "--clear")[0] == 0 and entries(lasting) == [] and own.exists()


def test_bad_settings_are_refused(lasting, monkeypatch):
    (file := lasting / "file").touch()
    for error, arguments in [
        (ValueError, (lasting, -1)),
        (TypeError, (lasting, "8GB")),
        (ValueError, ("",)),
        (FileExistsError, (file,)),
    ]:
        with pytest.raises(error):
            use_cache(*arguments)
    assert cache.current().root.parent == lasting
    monkeypatch.setenv("HFBRIDGE_CACHE_BYTES", "8GB")
    with pytest.raises(ValueError, match="HFBRIDGE_CACHE_BYTES='8GB' must be a whole number"):
        cache.current()
