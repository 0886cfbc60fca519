"""This process's temporary folder: removed at exit, or by the next process after a kill."""

import contextlib
import fcntl
import multiprocessing.util
import os
import shutil
import tempfile
import threading
import time
import zlib
from pathlib import Path

_PREFIX = "hfbridge-"
_lock = threading.Lock()
_folder: Path | None = None


def folder() -> Path:
    """The folder, made on first use. Forked children share their parent's."""
    global _folder
    with _lock:
        if _folder is None:
            parent().mkdir(parents=True, exist_ok=True)
            sweep()
            _folder = _claim()
            # Unlike `atexit`, this runs in a forked worker too, and only in its own process.
            multiprocessing.util.Finalize(None, shutil.rmtree, (_folder, True), exitpriority=-1)
        return _folder


def sweep() -> None:
    """Remove the folders whose owners are dead. The kernel drops a lock with its last holder."""
    host, boot = _machine()
    for path in parent().glob(f"{_PREFIX}{os.getuid()}-*-*-*.scratch"):
        with contextlib.suppress(OSError):
            # On a shared disk, a lock that another kernel holds may not show here.
            _, _, its_host, its_boot, _ = path.name.split("-", 4)
            before_boot = its_host == host and path.stat().st_mtime < time.time() - _uptime()
            if its_boot != boot and not before_boot:
                continue
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(path)
            finally:
                os.close(descriptor)


def _machine() -> tuple[str, str]:
    """Short names for this host and its running kernel, which the host's containers share."""
    host = boot = os.uname().nodename
    with contextlib.suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    return f"{zlib.crc32(host.encode()):08x}", f"{zlib.crc32(boot.encode()):08x}"


def _uptime() -> float:
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


def parent() -> Path:
    return Path(os.environ.get("HFBRIDGE_SCRATCH_DIR") or tempfile.gettempdir()).absolute()


def _claim() -> Path:
    while True:
        path = tempfile.mkdtemp(
            ".scratch", f"{_PREFIX}{os.getuid()}-{'-'.join(_machine())}-", parent()
        )
        # Another process's sweep can take the folder before we lock it.
        with contextlib.suppress(FileNotFoundError):
            descriptor = os.open(path, os.O_RDONLY)  # stays open, and locked, for life
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            if os.path.exists(path):
                return Path(path)
            os.close(descriptor)


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)
with contextlib.suppress(OSError):
    sweep()
