"""The folders that reading writes to."""

import os
import shutil
import tempfile
from pathlib import Path

import datasets

from ...media.budget import budget
from ...support.terminal import in_units
from ...system import cache, scratch
from .findings import Findings

_SMALL = 1 << 30
_WRITE_BYTES = "Unset it, or write the bytes out, as in 8000000000."


def check_folders(found: Findings) -> None:
    loaded = Path(datasets.config.HF_DATASETS_CACHE).absolute()
    _check(found, "datasets cache", loaded, "HF_DATASETS_CACHE", "load_dataset fails")
    try:
        if lasting := cache.current():
            _check(found, "hfbridge cache", lasting.root.parent, cache.FOLDER, "it keeps no more")
    except ValueError as error:
        found.problem(f"{error}.", _WRITE_BYTES)
    slow = "images are decoded again on every read"
    folder = _check(found, "scratch folder", scratch.parent(), "HFBRIDGE_SCRATCH_DIR", slow)
    if not scratch.CAN_SHARE:
        found.fact("image store", "not in use", "it needs POSIX file locks")
    elif folder is not None:
        try:
            found.fact(
                "image store", in_units(budget(folder)), "for all datasets and processes together"
            )
        except ValueError as error:
            found.problem(f"{error}.", _WRITE_BYTES)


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
    found.fact(name, f"{in_units(free)} free", path)
    if free < _SMALL:
        found.warning(f"The {name} {path} has {in_units(free)} free. Beyond that, {effect}.", cure)
    return nearest
