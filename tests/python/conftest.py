"""Tests use no network, and leave nothing in the user's caches."""

import atexit
import gc
import multiprocessing
import os
import shutil
import tempfile

import pytest
from hub import Hub

collect_ignore_glob = ["*_ranks.py", "*/without_posix.py"]  # scripts that tests run

_home = tempfile.mkdtemp(prefix="hfbridge-tests-")
_owner = os.getpid()
atexit.register(lambda: os.getpid() == _owner and shutil.rmtree(_home, ignore_errors=True))
_hub = Hub(_home)  # libraries read its address when they are imported
os.environ.update(_hub.environment())
os.environ.update(HF_HOME=_home, HF_HUB_OFFLINE="1", HF_DATASETS_DISABLE_PROGRESS_BARS="1")
os.environ["HFBRIDGE_SCRATCH_DIR"] = _home  # stores are shared, and other programs must not count
for name in (
    "HF_TOKEN",
    "HF_DATASETS_CACHE",
    "HF_HUB_CACHE",
    "HFBRIDGE_CACHE_BYTES",
    "HFBRIDGE_CACHE_DIR",
    "HFBRIDGE_STORE_BYTES",
    "HFBRIDGE_THREADS",
):
    os.environ.pop(name, None)
# A user's script has imported these before its server forks. From 3.14, that is how workers start.
multiprocessing.set_forkserver_preload(["hfbridge", "torch"])


def pytest_collection_finish():
    gc.freeze()  # accelerate collects for every Trainer, and would walk all that has been imported


@pytest.fixture(params=["on", "portable", "off"])
def kernels(request, monkeypatch):
    """Each way of reading images: with vector code, with the kernels but without it, and Pillow."""
    from hfbridge.media.images import native  # only once the environment is set

    monkeypatch.setenv("HFBRIDGE_KERNELS", request.param)
    if request.param != "off" and native.library() is None:
        stop = pytest.fail if os.environ.get("HFBRIDGE_REQUIRE_KERNELS") else pytest.skip
        stop(native.summary()[1])
    return request.param


@pytest.fixture
def eager(monkeypatch):
    """`compat` builds its readers at the first read, as it does in any long run."""
    from hfbridge.compat import faster_reads

    monkeypatch.setattr(faster_reads, "PATIENCE", 0)
    monkeypatch.setattr(faster_reads.FasterReads, "_wait", 0)


@pytest.fixture
def lasting(tmp_path):
    """The folder of a cache that is turned on."""
    import hfbridge

    hfbridge.use_cache(folder := tmp_path / "cache")
    yield folder
    hfbridge.use_cache(None)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A Hub on this machine, whose repositories are the folders in `hub.root / "org"`."""
    import datasets
    import huggingface_hub

    monkeypatch.setenv("HF_HUB_OFFLINE", "0")  # for spawned workers
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)  # it asks another host
    monkeypatch.setattr(datasets.config, "STREAMING_READ_RETRY_INTERVAL", 0.01)
    huggingface_hub.HfFileSystem.clear_instance_cache()
    _hub.root = tmp_path / "hub"
    _hub.reset()
    with _hub:
        yield _hub
