"""This process's temporary folder: removed at exit, or by the next process after a kill."""

import contextlib
import fcntl
import multiprocessing.util
import os
import shutil
import tempfile
import threading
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
    for path in parent().glob(f"{_PREFIX}{os.getuid()}-*.scratch"):
        with contextlib.suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(path)
            finally:
                os.close(descriptor)


def parent() -> Path:
    return Path(os.environ.get("HFBRIDGE_SCRATCH_DIR") or tempfile.gettempdir()).absolute()


def _claim() -> Path:
    while True:
        path = tempfile.mkdtemp(".scratch", f"{_PREFIX}{os.getuid()}-", parent())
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
