"""Running a program on a batch of images.

A task has a job for each image, as hfbridge.h defines them. Running gives the jobs to the kernels,
from Python's pool or from a thread of Julia. Pillow does those that are left, which without the
kernels is all.
"""

import contextlib
import ctypes
import math
import warnings
from collections.abc import Callable
from functools import partial
from time import perf_counter

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from PIL import Image

from ...support import progress
from ...support.arrays import Array, Ints
from .. import pool
from . import native, pillow
from .finishing import Scaling
from .native import DECLINED, DONE, address
from .program import Code

Blaming = Callable[[int], contextlib.AbstractContextManager[object]]  # of an image's failure
_PIECE_BYTES = 1 << 19  # of pixels for a thread to take at a time: enough to hide a call's cost
_HIGH_BYTE = (
    "an image of 16 bits keeps only its high byte in this recipe. It keeps every level in one "
    "that ends in ToFloat or Normalize, and has no function and no change of colour"
)


class ImageTask:
    """Set what the images become with `aim`, then `run`. A subclass knows where they are."""

    _store, _filter = -1, 0  # the store's file, and the filter that resizes a decoded file
    _always_threads = _drafts = False

    def __init__(self, jobs: Array, blaming: Blaming) -> None:
        self.jobs, self.blaming = jobs, blaming

    def _decoded(self, index: int) -> Array:
        raise NotImplementedError

    @property
    def has_deep(self) -> bool:
        """Whether some image has 16 bits for a value."""
        return bool((self.jobs["record"]["dtype"] == b"H").any())

    def aim(
        self,
        shapes: ArrayLike,
        dtype: DTypeLike,
        planar: bool,
        code: Code | None = None,
        scaling: Scaling | None = None,
    ) -> None:
        """Results are of `shapes`, as (height, width, channels). With no `code` they must be so."""
        jobs, program = self.jobs, (0, 0, 0, 0, 0)
        self.dtype, self.planar, self._code = np.dtype(dtype), planar, code
        self._scales = None if scaling is None else np.array(scaling).T.copy()
        jobs["out"] = shapes
        if code is None:
            is_unlike = (jobs["base"] != jobs["out"]).any(1) | (self.dtype != np.uint8)
            jobs["status"][is_unlike] = DECLINED
        else:
            ops, data, channels = code
            program = address(ops), ops.shape[1], address(data), len(data), channels
        self._settings = np.zeros((), native.BATCH)
        self._settings[()] = (
            address(jobs),
            *program,
            self._filter,
            planar,
            0 if self._scales is None else address(self._scales),
            self._store,
            native.setting() == "portable",
            native.resizes_down_first(),
            self._drafts,
        )

    def arrays(self, code: Code, shapes: Ints) -> list[Array]:
        """The bytes of each image after `code`."""
        self.aim(shapes, np.uint8, False, code)
        self.run(addresses_in(arrays := [np.empty(shape, np.uint8) for shape in shapes.tolist()]))
        return arrays

    def replaced(self, arrays: list[Array], times: int = 1) -> "ArrayTask":
        return ArrayTask(arrays, times, self.blaming)

    def call(self) -> tuple[int, int, int]:
        """For Julia: the addresses of `hfb_run`, or 0, and of its settings, and `_piece`."""
        kernels = native.library()
        function = kernels and ctypes.cast(kernels.hfb_run, ctypes.c_void_p).value
        return function or 0, address(self._settings), self._piece()

    def _piece(self) -> int:
        """How many images a thread takes at a time."""
        jobs = self.jobs
        total = int((jobs["base"].prod(1) + jobs["size"] * jobs["is_file"]).sum())
        return max(_PIECE_BYTES * len(jobs) // max(total, 1), 1)

    def run(self, outs: Ints) -> dict[int, Array]:
        """Write each image to its address. Those whose address is 0 are returned instead."""
        self.run_kernels(outs)
        results: dict[int, Array] = {}
        if not (rest := (self.jobs["status"] != DONE).nonzero()[0].tolist()):
            return results

        def work(start: int, stop: int) -> None:
            for index in rest[start:stop]:
                with self.blaming(index):
                    pixels = self._decoded(index)
                    if out := int(outs[index]):
                        self._write(index, pixels, out)
                    else:
                        results[index] = np.require(pixels, requirements="O")

        # Threads fight over the GIL, and lose, where an image takes only microseconds.
        small = 0 < self.jobs["out"][rest].prod(1).max() < 64 * 64 * 3
        began = perf_counter()
        pool.run(work, len(rest), len(rest) + 1 if small and not self._always_threads else 1)
        native.note_slow_way(perf_counter() - began)
        return results

    def run_kernels(self, outs: Ints | None) -> None:
        """With no `outs`, they only fill the store."""
        if not (kernels := native.library()) or not (count := len(self.jobs)):
            return
        settings, targets = address(self._settings), None if outs is None else address(outs)
        if count == 1:
            kernels.hfb_run(settings, targets, 0, 1)
            return
        piece = self._piece()

        def spread(start: int, stop: int) -> None:
            # The threads share out the pieces in C, so each takes the GIL once for a batch.
            taken = ctypes.c_int64(start)
            work = partial(kernels.hfb_share, settings, targets, ctypes.byref(taken), stop, piece)
            pool.together(work, -(-(stop - start) // piece), partial(setattr, taken, "value", stop))

        progress.in_pieces(count, "Decoding images", spread)

    def _write(self, index: int, pixels: Array, out: int) -> None:
        shape = height, width, channels = tuple(self.jobs["out"][index].tolist())
        dtype = self.dtype
        if self._code is not None:
            pixels = self._transformed(pixels, self._code, index, channels)
            dtype = pixels.dtype
        if (found := np.atleast_3d(pixels)).shape != shape or found.dtype != dtype:
            expected = f"{dtype}{shape[: 2 + (channels > 1)]}"
            raise ValueError(
                f"it is {pixels.dtype}{pixels.shape}, but the column's images were {expected}"
            )
        if self.planar:
            found = found.transpose(2, 0, 1)
        target = array_at(out, found.shape, self.dtype)
        target[...] = found
        if self._scales is not None:
            # Along whole rows: numpy is slow on an inner axis of three.
            scales = self._scales.T
            offset, divisor = scales[:, :, None] if self.planar else np.tile(scales, width)
            rows = target.reshape(channels if self.planar else height, -1)
            rows -= offset
            rows /= divisor

    def _transformed(self, pixels: Array, code: Code, index: int, channels: int) -> Array:
        """Sixteen bits keep their levels if they end as floats, and only geometry comes before."""
        instructions, is_deep = list(code.of(index)), pixels.dtype == np.uint16
        if is_deep and self._scales is not None and all(i.moves_pixels for i in instructions):
            image = Image.fromarray(pixels / np.float32(257))
        else:
            if is_deep:
                warnings.warn(_HIGH_BYTE, stacklevel=2)
                pixels = (pixels >> 8).astype(np.uint8)
            image = _in_mode(pillow.from_array(pixels), code.channels)
        for instruction in instructions:
            image = instruction.on_pixels(image)
        if image.mode == "F":
            return np.asarray(image)[..., None].repeat(channels, 2)
        return np.asarray(_in_mode(image, channels))


class ArrayTask(ImageTask):
    """Images that are in memory, as `(H, W, C)` bytes. Each may stand for several jobs."""

    def __init__(
        self, arrays: list[Array], times: int = 1, blaming: Blaming = contextlib.nullcontext
    ) -> None:
        self._arrays, self._times = list(map(np.ascontiguousarray, arrays)), times
        jobs = np.zeros(len(arrays), native.JOB)
        if arrays:
            jobs["data"], jobs["base"] = addresses_in(self._arrays), [a.shape for a in arrays]
            jobs["size"] = [array.nbytes for array in arrays]
        super().__init__(jobs.repeat(times), lambda index: blaming(index // times))

    def _decoded(self, index: int) -> Array:
        return self._arrays[index // self._times]


def _in_mode(image: Image.Image, channels: int) -> Image.Image:
    mode = "L" if channels == 1 else "RGB"
    return image if image.mode == mode else image.convert(mode)


def array_at(start: int, shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> Array:
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(start)
    return np.ndarray(shape, dtype, memoryview(memory))


def addresses_in(batch: Array | list[Array]) -> Ints:
    if isinstance(batch, list):
        return np.array(list(map(address, batch)), np.int64)
    return address(batch) + np.arange(len(batch)) * batch.strides[0]
