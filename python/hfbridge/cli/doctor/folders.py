"""The folders that reading writes to."""

import os
import shutil
import tempfile
from pathlib import Path

import datasets

from ...media.budget import budget
from ...system import scratch
from .findings import Findings

_SMALL = 1 << 30


def check_folders(found: Findings) -> None:
    cache = Path(datasets.config.HF_DATASETS_CACHE).absolute()
    _check(found, "datasets cache", cache, "HF_DATASETS_CACHE", "load_dataset fails")
    slow = "images are decoded again on every read"
    folder = _check(found, "scratch folder", scratch.parent(), "HFBRIDGE_SCRATCH_DIR", slow)
    if not scratch.CAN_SHARE:
        found.fact("image store", "not in use", "it needs POSIX file locks")
    elif folder is not None:
        try:
            found.fact(
                "image store", _size(budget(folder)), "for all datasets and processes together"
            )
        except ValueError as error:
            found.problem(f"{error}.", "Unset it, or write the bytes out, as in 8000000000.")


def _check(found: Findings, name: str, path: Path, variable: str, effect: str) -> Path | None:
    """Returns the folder, or the one that it will be made in, if that can be written to."""
    cure = f"Set {variable} to a folder that you can write to, on a disk with room."
    nearest = next(folder for folder in (path, *path.parents) if os.path.exists(folder))
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(b"\0")
    except OSError as error:
        found.fact(name, "unwritable", path)
        found.problem(f"The {name} {path} is unwritable ({error.strerror}), so {effect}.", cure)
        return None
    free = shutil.disk_usage(nearest).free
    found.fact(name, f"{_size(free)} free", path)
    if free < _SMALL:
        found.warning(f"The {name} {path} has {_size(free)} free. Beyond that, {effect}.", cure)
    return nearest


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"
