"""Temporary folders that go with their last user, or after a kill with the next process.

They lie in one private folder for each user and running kernel. Whoever uses a folder holds a
shared lock on it, which the kernel drops with the process. So a folder that can be locked for
oneself has no user. Another machine's locks may not show on a shared disk, so its folders are left.

Windows has no such locks. A process there has only a folder of its own, which a kill leaves behind.
"""

import contextlib
import multiprocessing.util
import os
import secrets
import shutil
import tempfile
import time
import weakref
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

try:
    import fcntl
except ImportError:
    CAN_SHARE = False
else:
    CAN_SHARE = True


class Claim:
    """A use of the folder of this name. Forked children share it."""

    def __init__(self, name: str) -> None:
        self.path = root() / name
        _sweep_once(parent())
        while True:
            # Until it is locked, its last user or a sweep may remove it.
            with contextlib.suppress(FileNotFoundError):
                _make_private(self.path.parent)
                self.path.mkdir(exist_ok=True)
                self._descriptor = os.open(self.path, os.O_RDONLY)
                fcntl.flock(self._descriptor, fcntl.LOCK_SH)
                if self.is_there():
                    break
                os.close(self._descriptor)
        # Unlike `atexit`, this runs in a forked worker too, and only in its own process.
        multiprocessing.util.Finalize(
            self, _release, (self._descriptor, self.path), exitpriority=-1
        )

    def is_there(self) -> bool:
        """False once something, such as a cleaner of /tmp, has deleted the folder."""
        with contextlib.suppress(FileNotFoundError):
            return os.path.samestat(os.fstat(self._descriptor), self.path.stat())
        return False


class _Unshared:
    def __init__(self, name: str) -> None:
        parent().mkdir(parents=True, exist_ok=True)
        self.path = Path(tempfile.mkdtemp(prefix=f"hfbridge-{name}", dir=parent()))
        multiprocessing.util.Finalize(self, shutil.rmtree, (self.path, True), exitpriority=-1)

    def is_there(self) -> bool:
        return self.path.exists()


_own: list[Claim | _Unshared] = []


def folder() -> Path:
    """This process's own folder, made on first use."""
    if not _own or not _own[-1].is_there():
        _own.append((Claim if CAN_SHARE else _Unshared)(secrets.token_hex(8)))
    return _own[-1].path


def parent() -> Path:
    return Path(os.environ.get("HFBRIDGE_SCRATCH_DIR") or tempfile.gettempdir()).absolute()


def root() -> Path:
    return parent() / f"hfbridge-{os.getuid()}-{'-'.join(_machine())}"


def _make_private(path: Path) -> None:
    path.mkdir(0o700, parents=True, exist_ok=True)
    if not _is_private(path):  # its name can be guessed
        raise PermissionError(f"{path} is not a folder of this user's alone")


def _is_private(path: Path) -> bool:
    status = path.lstat()
    return status.st_uid == os.getuid() and not status.st_mode & 0o022 and not path.is_symlink()


@contextlib.contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """A lock belongs to one opening of the folder, so this excludes threads and forks alike."""
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        try:
            yield
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # a fork may keep it open
    finally:
        os.close(descriptor)


def use(user: object, file: int, path: Path) -> None:
    """Close the file with its user, and remove it unless another process uses it too.

    What a worker has written stays for the next epoch's workers, until its folder goes.
    """
    fcntl.flock(file, fcntl.LOCK_SH)
    remover = None if multiprocessing.parent_process() else os.getpid()
    weakref.finalize(user, _leave, file, path, remover).atexit = False


def _leave(file: int, path: Path, remover: int | None) -> None:
    with contextlib.suppress(OSError):
        if remover == os.getpid() and os.path.samestat(os.fstat(file), path.stat()):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()
    os.close(file)


def _release(descriptor: int, path: Path) -> None:
    os.close(descriptor)
    _remove_unused([path])


def _remove_unused(folders: list[Path]) -> None:
    for path in folders:
        with contextlib.suppress(OSError), locked(path, wait=False):
            shutil.rmtree(path)
            path.parent.rmdir()  # fails unless that was its last


def sweep() -> None:
    """Remove the folders whose users are dead."""
    host, _ = _machine()
    booted = time.time() - time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))
    with contextlib.suppress(OSError):
        for path in parent().glob(f"hfbridge-{os.getuid()}-*-*"):
            _, _, its_host, its_boot = path.name.split("-", 3)
            before_boot = its_host == host and path.lstat().st_mtime < booted
            if (its_boot == _machine()[1] or before_boot) and _is_private(path):
                _remove_unused(list(path.iterdir()))


@cache
def _sweep_once(_: Path) -> None:
    sweep()


@cache
def _machine() -> tuple[str, str]:
    """Short names for this host and its running kernel, which the host's containers share."""
    host = boot = os.uname().nodename
    with contextlib.suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    return f"{zlib.crc32(host.encode()):08x}", f"{zlib.crc32(boot.encode()):08x}"
