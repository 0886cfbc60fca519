"""The optional kernels of `hfbridge-native`, with the structs of its hfbridge.h."""

import ctypes
import importlib
import multiprocessing
import os
import warnings
from functools import cache

import numpy as np
from PIL import Image

from ...support.arrays import Array, Ints
from ..store import RECORD

INTERFACE = 2
TO_DO, DONE, DECLINED = range(3)

JOB = np.dtype(
    [
        *((name, "i8") for name in ("status", "data", "size", "is_file")),
        *((name, "3i8") for name in ("base", "out")),
        *((name, "i8") for name in ("keep_at", "slot")),
        ("record", RECORD),
    ]
)
_SETTINGS = "jobs ops op_count data data_size channels base_filter planar scales store portable"
BATCH = np.dtype([(name, "i8") for name in [*_SETTINGS.split(), "down_first", "draft"]])

_HOW_TO_GET = "Run `hfbridge install-kernels`, or in Julia `HuggingFaceDatasets.install_kernels()`"
_SLOW_SECONDS = 2.0
_seconds_without = 0.0


def setting() -> str:
    """`HFBRIDGE_KERNELS` is "off" for Pillow alone, and "portable" for no vector code."""
    value = os.environ.get("HFBRIDGE_KERNELS") or "on"
    if value not in ("on", "off", "portable"):
        raise ValueError(f"HFBRIDGE_KERNELS={value!r} must be on, off or portable")
    return value


def library() -> ctypes.CDLL | None:
    """The kernels, or None. Their functions run without the GIL."""
    return None if setting() == "off" else _load()[0]


def summary() -> tuple[str, str]:
    """Whether the kernels are in use, and then with which code, or else why not."""
    if kernels := library():
        vectors = kernels.hfb_has_vectors() and setting() != "portable"
        return "in use", "with AVX2" if vectors else "without vector code"
    if setting() == "off":
        return "not in use", "HFBRIDGE_KERNELS is off"
    return "not in use", f"{_load()[1]}, so Pillow reads images, more slowly. {_HOW_TO_GET}"


def reload() -> str | None:
    """Look for the kernels again. This gives the reason if they still cannot be used."""
    importlib.invalidate_caches()
    _load.cache_clear()
    return _load()[1]


def note_slow_way(seconds: float) -> None:
    """Count the time that Pillow takes for want of the kernels, and say so once it adds up."""
    global _seconds_without
    if setting() == "off" or (reason := _load()[1]) is None:
        return
    before, _seconds_without = _seconds_without, _seconds_without + seconds
    # Workers start anew in each epoch, so only the very first speaks.
    process = multiprocessing.current_process()
    speaks = not process.daemon or process.name.endswith("-1")
    if speaks and before < _SLOW_SECONDS <= _seconds_without:
        warnings.warn(
            f"JPEGs and PNGs are read several times faster with the image kernels, but {reason}. "
            f"{_HOW_TO_GET}. HFBRIDGE_KERNELS=off keeps Pillow, without this notice",
            stacklevel=2,
        )


@cache
def _load() -> tuple[ctypes.CDLL | None, str | None]:
    try:
        from hfbridge_native import LIBRARY

        kernels = ctypes.CDLL(LIBRARY)
    except ImportError:
        return None, "hfbridge-native is not installed"
    except OSError as error:
        return None, f"hfbridge-native cannot be loaded ({error})"
    if kernels.hfb_interface() != INTERFACE:
        return None, "hfbridge-native is of another release"
    pointer, number = ctypes.c_void_p, ctypes.c_int64
    kernels.hfb_shapes.argtypes = [pointer, pointer, number, pointer]
    kernels.hfb_run.argtypes, kernels.hfb_run.restype = [pointer, pointer, number, number], number
    kernels.hfb_share.argtypes = [pointer, pointer, pointer, number, number]
    return kernels, None


@cache
def resizes_down_first() -> bool:
    """Whether this Pillow does so where far more rows go than columns. It rounds otherwise."""
    image = Image.fromarray((np.arange(900) ** 2 % 251).astype(np.uint8).reshape(60, 15))
    return image.resize((11, 20)) != image.resize((11, 60)).resize((11, 20))


def address(array: Array) -> int:
    return array.ctypes.data


def shapes(addresses: Ints, sizes: Ints) -> Ints:
    """The height, width and channels of the file at each address. Zeros, if it is for Pillow."""
    found = np.zeros((len(sizes), 3), np.int64)
    if kernels := library():
        addresses, sizes = np.ascontiguousarray(addresses), np.ascontiguousarray(sizes)
        kernels.hfb_shapes(address(addresses), address(sizes), len(sizes), address(found))
    return found
