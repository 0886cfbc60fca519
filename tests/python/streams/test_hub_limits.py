"""Keeping to the Hub's limits, and getting through its outages."""

import errno
import gzip
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import corpus
import datasets
import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from corpus import flat, xs
from hub import Hub
from test_hub import at_urls, images, photos, streamed

import hfbridge
from hfbridge import Dataset, Loader, RowError, load_dataset
from hfbridge.remote import retries, windows

FORMATS = ["parquet", "arrow", "jsonl", "csv", "jsonl.gz"]


@pytest.fixture(autouse=True)
def no_wait_is_left(monkeypatch):
    monkeypatch.setattr(retries, "_closed_until", {})


def repository(hub, kind="parquet", sizes=(40, 60), name="text"):
    folder = hub.root / "org" / name
    corpus.write(folder, kind if kind in ("parquet", "arrow") else "jsonl", sizes)
    for path in list(folder.glob("*.jsonl")) if kind in ("csv", "jsonl.gz") else ():
        if kind == "csv":
            Dataset.from_json(str(path)).select_columns("x").to_csv(path.with_suffix(".csv"))
        else:
            path.with_suffix(".jsonl.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    return folder


def rows(stream, **options):
    return flat(xs(Loader(stream, 10, **options)))


@pytest.mark.parametrize("kind", ["parquet", "arrow"])
@pytest.mark.parametrize("split_by", ["row", "shard"])
def test_requests_follow_bytes_and_not_groups(hub, kind, split_by):
    repository(hub, kind, [400, 400])
    stream = streamed("text")
    len(Loader(stream, 10, split_by="shard"))
    hub.reset()
    assert rows(stream, split_by=split_by) == list(range(800))
    assert len(hub.fetched()) <= 5  # of 80 groups


@pytest.mark.parametrize("columns", [None, ["x"]])
@pytest.mark.parametrize("options", [{}, {"split_by": "shard"}, {"shuffle": True}], ids=str)
def test_windows_fetch_each_byte_once(hub, monkeypatch, options, columns):
    monkeypatch.setattr(windows, "WINDOW_BYTES", 200_000)
    (folder := hub.root / "org" / "text").mkdir(parents=True)
    table = pa.table({"x": range(1000), "text": [np.random.bytes(2000) for _ in range(1000)]})
    pq.write_table(table, path := folder / "a.parquet", row_group_size=10, write_statistics=False)
    stream = streamed("text", columns=columns)
    hub.reset()
    assert sorted(rows(stream, **options)) == list(range(1000))
    assert 10 <= len(hub.fetched()) <= 15
    assert sum(request.size for request in hub.fetched()) <= path.stat().st_size


@pytest.mark.parametrize("kind", ["parquet", "arrow"])
def test_a_redirect_is_kept_until_it_expires_and_gets_no_token(hub, kind):
    repository(hub, kind, [400, 400], "private-a")
    stream = streamed("private-a", token="token-private-a")
    hub.reset()
    hub.redirects = True
    loader = Loader(stream, 10, shuffle=True, split_by="shard")
    for signature, resolved in ("a", range(2, 3)), ("a", range(1)), ("b", range(2, 12)):
        hub.signature = signature
        assert sorted(flat(xs(loader))) == list(range(800))
        assert sum(request.verb == "resolve" for request in hub.log) in resolved
        assert {request.token for request in hub.fetched()} == {None}
        hub.log.clear()


@pytest.mark.parametrize("kind", ["parquet", "arrow"])
def test_ranks_of_one_machine_count_each_file_once(hub, kind):
    folder = repository(hub, kind, [5] * 20)
    stream = streamed("text")

    def steps(rank):
        return len(Loader(stream, 5, split_by="shard", rank=rank, world_size=4))

    hub.reset()
    hub.redirects, hub.delay = True, 0.005
    with ThreadPoolExecutor(4) as ranks:
        assert list(ranks.map(steps, range(4))) == [5] * 4
    assert sum(request.verb == "resolve" for request in hub.log) == 20

    corpus.write(folder, kind, [25])  # a commit that changes one file
    hub.commits += 1
    stream = streamed("text")
    hub.log.clear()
    assert steps(0) == 6 and {request.path for request in hub.fetched()} == {f"train-000.{kind}"}


def test_a_count_goes_on_after_a_failure_and_distrusts_a_damaged_journal(
    hub, monkeypatch, tmp_path
):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path)
    repository(hub, sizes=[7] * 6)
    stream = streamed("text")
    hub.fault = lambda request: 403 if request.path == "train-004.parquet" else None
    with pytest.raises(OSError, match="403"):
        Loader(stream, 1, split_by="shard")
    [journal] = (path for path in (tmp_path / "hfbridge").glob("counts-*") if not path.suffix)
    journal.write_bytes(journal.read_bytes().replace(b"[7]", b"[8]", 1)[:-3])
    time.sleep(0.05)
    hub.reset()
    assert len(Loader(stream, 1, split_by="shard")) == 42
    assert {request.path[8] for request in hub.fetched()} == set("0345")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["parquet", "jsonl", "images"])
def test_a_rate_limit_is_waited_out_and_logged(hub, kind, caplog):
    wanted = photos(hub, "text") if kind == "images" else repository(hub, kind, [2] * 12)
    stream = streamed("text")
    hub.reset()
    hub.limit = {"parquet": 16, "jsonl": 8, "images": 16}[kind], 1
    if kind == "images":
        assert images(Loader(stream, 5, on_error="skip")) == wanted
    else:
        assert rows(stream) == list(range(24))
    assert hub.refused <= {"parquet": 3, "jsonl": 0, "images": 8}[kind]  # those under way
    assert "allows no more requests for now; waiting 1 s" in caplog.text


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        (lambda: {"RateLimit": '"resolvers";r=0;t=55'}, 55),
        (lambda: {"RateLimit": '"resolvers";r=9;t=55'}, 0),
        (lambda: {"Retry-After": "7"}, 7),
        (lambda: {"Retry-After": formatdate(time.time() + 90, usegmt=True)}, 90),
        (lambda: {"Retry-After": "soon"}, 0),
    ],
)
def test_the_headers_that_name_a_wait(headers, seconds):
    assert retries.heed("server", headers()) == bool(seconds)
    left = retries._closed_until.get("server", time.monotonic()) - time.monotonic()
    assert left == pytest.approx(seconds, abs=5)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("fault", [500, 503, "cut"])
@pytest.mark.slow
def test_every_format_is_retried_alike(hub, kind, fault, monkeypatch):
    monkeypatch.setattr(datasets.config, "STREAMING_READ_MAX_RETRIES", 9)
    repository(hub, kind, [30])
    stream = streamed("text")
    hub.reset()
    hub.fault = lambda request: fault if 0 < len(hub.fetched()) <= 8 else None
    assert rows(stream) == list(range(30))
    hub.reset()
    hub.fault = lambda request: fault if request.verb == "resolve" else None
    with pytest.raises(Exception, match="peer closed" if fault == "cut" else str(fault)):
        rows(stream)
    assert len(hub.fetched()) == 9


def settle(hub):
    """Wait until what reads ahead has asked for all that it will."""
    count = -1
    while count != (count := len(hub.log)):
        time.sleep(0.3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "threads", "how"),
    [
        ("parquet", 0, "hangs"),
        ("parquet", 2, "limits"),
        ("jsonl", 0, "fails"),
        ("jsonl", 2, "hangs"),
        ("urls", 0, "limits"),
        ("urls", 2, "fails"),
    ],
)
def test_break_does_not_wait_for_an_outage(hub, kind, threads, how, monkeypatch):
    monkeypatch.setattr(datasets.config, "STREAMING_READ_RETRY_INTERVAL", 5)
    if kind == "urls":
        data, size = at_urls(hub, 120)[0], 1
    else:
        corpus.write(hub.root / "org" / "text", kind, [1000] * 24, group=1000)
        data, size = streamed("text"), 1000
    before, reached, over = set(threading.enumerate()), threading.Event(), threading.Event()

    def outage(request):
        reached.set()
        over.wait(20 * (how == "hangs"))
        return (429, {"Retry-After": 20}) if how == "limits" else 503

    for number, _ in enumerate(Loader(data, size, num_threads=threads)):
        if number == 2:
            settle(hub)
            hub.fault = outage
        if number == 3:  # taking this batch has let it ask for more
            assert reached.wait(10)
            began = time.monotonic()
            break
    for thread in set(threading.enumerate()) - before:
        if thread.name.startswith("hfbridge-loader"):
            thread.join(10)
    assert time.monotonic() - began < 10  # of 20 or more
    over.set()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
@pytest.mark.parametrize("kind", ["parquet", "images"])
def test_ctrl_c_ends_the_program_in_an_outage(hub, kind):
    photos(hub, "text") if kind == "images" else repository(hub, kind, [10] * 6)
    program = """
import signal, datasets, hfbridge
signal.signal(signal.SIGINT, signal.default_int_handler)
datasets.config.USE_PARQUET_EXPORT = False
stream = hfbridge.load_dataset("org/text", split="train", streaming=True)
loader = hfbridge.Loader(stream, 4, shuffle=True, split_by="shard", num_threads=2)
print(flush=True)
input()
list(loader)
"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program], text=True, **pipes) as child:
        try:
            child.stdout.readline()
            hub.reset()
            hub.fault = lambda request: (503, {"Retry-After": 100})
            print(file=child.stdin, flush=True)
            assert "waiting 100 s" in child.stderr.readline()
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=30)[1].endswith("KeyboardInterrupt\n")
        finally:
            child.kill()


@pytest.mark.parametrize("format", ["numpy", None])
@pytest.mark.parametrize(
    ("status", "code"),
    [(402, "EgressLimitReached"), (404, "RepoNotFound"), (404, "RevisionNotFound")],
)
def test_a_refusal_of_the_account_or_repository_is_no_bad_row(hub, status, code, format):
    ds = at_urls(hub, 2)[0].with_format(format)
    hub.fault = lambda request: (status, {"X-Error-Code": code})
    with pytest.raises(OSError) as raised:
        list(Loader(ds, 2, on_error="skip"))
    assert not isinstance(raised.value, RowError)


@pytest.mark.filterwarnings("ignore:skipping bad rows")
@pytest.mark.parametrize(
    ("error", "is_bad_row"),
    [
        (FileNotFoundError("The specified key does not exist."), True),
        (FileNotFoundError("The specified bucket does not exist"), False),
        (PermissionError("Forbidden"), False),
        (OSError(errno.EBUSY, "Please reduce your request rate."), False),
        (RuntimeError("Unable to locate credentials"), False),
    ],
)
def test_of_a_buckets_errors_only_a_missing_file_is_a_bad_row(error, is_bad_row):
    class Bucket(fsspec.AbstractFileSystem):
        def _open(self, *args, **options):
            raise error

    fsspec.register_implementation("bucket", Bucket, clobber=True)
    ds = Dataset({"image": ["bucket://b/a.png"]}).cast_column("image", datasets.Image())
    loader = Loader(ds, on_error="skip")
    if is_bad_row:
        assert list(loader) == [] and len(loader.skipped) == 1
    else:
        with pytest.raises(type(error)):
            list(loader)


@pytest.mark.parametrize("name", ["my cat.jpg", "café.jpg", "a%3Ab.jpg?signed=x%3Ay"])
def test_a_url_of_the_web_may_be_quoted_or_not(hub, name, monkeypatch):
    wanted, folder = photos(hub, count=1), hub.root / "org" / "photos"
    (folder / "class0" / "000.jpg").rename(folder / name.replace("%3A", ":").partition("?")[0])
    monkeypatch.setattr(datasets.config, "HF_ENDPOINT", "http://127.0.0.1:1")
    ds = Dataset({"image": [f"{hub.url}/datasets/org/photos/resolve/main/{name}"]})
    assert images(ds.cast_column("image", datasets.Image()).iter(1)) == wanted


@pytest.mark.parametrize("kind", ["parquet", "jsonl", "images"])
@pytest.mark.slow
def test_a_token_goes_only_to_its_own_endpoint(hub, kind, tmp_path):
    with Hub(tmp_path / "other") as other:
        photos(other, "private-b") if kind == "images" else repository(
            other, kind, name="private-b"
        )
        builder = {"jsonl": "json", "images": "imagefolder"}.get(kind, kind)
        stream = load_dataset(
            builder,
            data_files="hf://datasets/org/private-b/**",
            split="train",
            streaming=True,
            token="token-private-b",
            storage_options={"hf": {"endpoint": other.url}},
        )
        repository(hub, "jsonl")
        streamed("text")  # a later load changes what `datasets` opens files with
        hub.reset()
        assert len(list(stream)) == (24 if kind == "images" else 100) and hub.log == []
        if kind == "parquet":
            repository(hub, name="private-b")
            joined = hfbridge.concatenate_datasets(
                [stream, streamed("private-b", token="token-private-b")]
            )
            with pytest.raises(ValueError, match="two endpoints"):
                list(joined)
    other.server_close()


def test_a_new_load_uses_its_own_token_and_the_files_of_today(hub):
    folder = repository(hub, "jsonl", [5])
    options = {"data_files": "hf://datasets/org/text/*", "split": "train", "streaming": True}
    assert rows(load_dataset("json", token="old", **options)) == list(range(5))
    corpus.write(folder, "jsonl", [9])
    hub.reset()
    assert rows(load_dataset("json", token="new", **options)) == list(range(9))
    assert {request.token for request in hub.log} == {"new"}
