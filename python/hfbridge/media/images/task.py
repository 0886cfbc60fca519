"""Reading one batch of images.

Planning finds each image in the store or else locates its file, learns its size, and reserves room
in the store. It fills in a job for each, as hfbridge.h defines them. Running gives the jobs to the
kernels, from Python's pool or from a thread of Julia. Pillow does those that are left, which
without the kernels is all.
"""

import ctypes
import io
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from PIL import Image

from ...support.arrays import Array, Ints
from .. import pool
from ..column import MediaColumn
from ..store import whole
from . import native
from .codec import ANY_USE, CHANNELS, ImageCodec
from .native import DECLINED, DONE, TO_DO, address
from .program import instructions

ImageColumn = MediaColumn[ImageCodec]
_PIECE_BYTES = 1 << 19  # of pixels for a thread to take at a time: enough to hide a call's cost


class Task:
    """`use` is what the pixels are decoded for. Set what they become with `aim`, then `run`."""

    def __init__(self, column: ImageColumn, positions: Ints, use: int) -> None:
        self.column, self.positions, self._use = column, positions, use
        self.jobs = jobs = np.zeros(len(positions), native.JOB)
        self._offsets = np.zeros(len(positions), np.int64)
        self._files: dict[int, bytes] = {}
        jobs["status"] = DECLINED
        if (store := column.store) is not None:
            offsets, records = column.find(positions)
            self._offsets = offsets * ((records["tag"] == ANY_USE) | (records["tag"] == use))
            whole(jobs["record"])[:], jobs["base"] = whole(records), records["shape"]
            jobs["data"], jobs["size"] = address(store.bytes) + offsets, len(store.bytes) - offsets
            jobs["status"][records["dtype"] == b"B"] = TO_DO
        if len(missing := np.flatnonzero(self._offsets == 0)):
            self._plan_files(missing)

    def _plan_files(self, missing: Ints) -> None:
        column, codec, positions = self.column, self.column.codec, self.positions[missing]
        jobs, data = np.zeros(len(missing), native.JOB), column.files.data
        jobs["record"]["stamp"] = column.stamps(positions)  # before the files are read
        starts, stops = data.bounds(positions)
        jobs["data"], jobs["size"], jobs["is_file"] = starts + data.span.address, stops - starts, 1
        if column.files.has_paths:
            named = np.flatnonzero(~column.files.embedded.take(positions))
            files = self._read_files(missing[named])
            jobs["data"][named] = [
                ctypes.cast(ctypes.c_char_p(f), ctypes.c_void_p).value for f in files
            ]
            jobs["size"][named] = list(map(len, files))
        shapes = native.shapes(jobs["data"], jobs["size"])
        modes = [mode for mode in (codec.feature_mode, codec.mode) if mode]
        # The kernels convert once, and resize the whole of an image at its full resolution.
        able = len(set(modes)) < 2 and set(modes) <= CHANNELS.keys()
        able = able and not (codec.crop or codec.draft)
        taken = (shapes[:, 2] > 0) & (shapes[:, 0] * shapes[:, 1] <= codec.max_pixels) & able
        shapes[:, :2] = codec.resized(shapes[:, :2])
        shapes[:, 2] = CHANNELS.get(modes[0], 0) if modes else shapes[:, 2]
        jobs["base"] = jobs["record"]["shape"] = shapes = shapes * taken[:, None]
        jobs["status"], jobs["record"]["dtype"] = np.where(taken, TO_DO, DECLINED), b"B"
        jobs["record"]["axes"] = 2 + (shapes[:, 2] > 1)
        if (store := column.store) is not None and taken.any():
            numbers = column.numbers(positions)
            kept = np.flatnonzero(taken)
            kept = np.sort(kept[np.unique(numbers[kept], return_index=True)[1]])
            jobs["keep_at"][kept] = store.reserve(shapes[kept].prod(1))
            jobs["slot"] = address(store.slots) + 8 * numbers
        whole(self.jobs)[missing] = whole(jobs)

    def _read_files(self, indices: Ints) -> list[bytes]:
        sources = self.column.files.sources(self.positions[indices])

        def work(start: int, stop: int) -> None:
            for index, source in zip(
                indices[start:stop].tolist(), sources[start:stop], strict=True
            ):
                with self.column.blaming(int(self.positions[index])):
                    self._files[index] = self.column.files.read(source)

        pool.run(work, len(indices), 16)
        return [self._files[index] for index in indices.tolist()]

    def _file(self, index: int) -> bytes:
        found = self._files.get(index)
        return self.column.files.data.cell(self.positions[index]) if found is None else found

    def sizes(self) -> Ints:
        """The height and width of each image, before any program."""
        sizes = self.jobs["base"][:, :2]
        for index in np.flatnonzero(sizes[:, 0] == 0).tolist():
            with self.column.blaming(int(self.positions[index])):
                shape, _ = self.column.codec.probe(io.BytesIO(self._file(index)))
                sizes[index] = (shape or ())[:2]
        return sizes.copy()

    def aim(
        self,
        shapes: ArrayLike,
        dtype: DTypeLike,
        planar: bool,
        ops: Array | None = None,
        scales: Array | None = None,
    ) -> None:
        """Results are of `shapes`, as (height, width, channels). With no `ops`, they must be so."""
        jobs, store = self.jobs, self.column.store
        self.dtype, self.planar, self._scales = np.dtype(dtype), planar, scales
        self.ops: Any = ops
        jobs["out"] = shapes
        if ops is None:
            jobs["status"][(jobs["base"] != jobs["out"]).any(1) | (self.dtype != np.uint8)] = (
                DECLINED
            )
        self._settings = np.zeros((), native.BATCH)
        self._settings[()] = (
            address(jobs),
            address(jobs if ops is None else ops),
            0 if ops is None else ops.shape[1],
            self.column.codec.filter,
            planar,
            0 if scales is None else address(scales),
            -1 if store is None else store.file,
            native.setting() == "portable",
            native.resizes_down_first(),
        )

    def call(self) -> tuple[int, int, int]:
        """For Julia: the addresses of `hfb_run`, or 0, and of its settings, and `_piece`."""
        kernels = native.library()
        function = kernels and ctypes.cast(kernels.hfb_run, ctypes.c_void_p).value
        return function or 0, address(self._settings), self._piece()

    def _piece(self) -> int:
        """How many images to give to one call."""
        jobs = self.jobs
        total = int((jobs["base"].prod(1) + jobs["size"] * jobs["is_file"]).sum())
        return max(_PIECE_BYTES * len(jobs) // max(total, 1), 1)

    def run(self, outs: Ints) -> dict[int, Array]:
        """Write each image to its address. Those whose address is 0 are returned instead."""
        self.run_kernels(outs)
        results, rest = {}, np.flatnonzero(self.jobs["status"] != DONE).tolist()

        def work(start: int, stop: int) -> None:
            for index in rest[start:stop]:
                with self.column.blaming(int(self.positions[index])):
                    pixels = self._decoded(index)
                    if out := int(outs[index]):
                        self._write(index, pixels, out)
                    else:
                        results[index] = pixels.copy() if self._offsets[index] else pixels

        # Threads fight over the GIL, and lose, where an image takes only microseconds.
        small = len(rest) and 0 < self.jobs["out"][rest].prod(1).max() < 64 * 64 * 3
        pool.run(work, len(rest), len(rest) + 1 if small and not self.column.codec.size else 1)
        return results

    def run_kernels(self, outs: Ints | None) -> None:
        """With no `outs`, they only fill the store."""
        if (kernels := native.library()) and len(jobs := self.jobs):
            settings, targets = address(self._settings), None if outs is None else address(outs)
            pool.run(
                lambda a, b: kernels.hfb_run(settings, targets, a, b), len(jobs), self._piece()
            )

    def _write(self, index: int, pixels: Array, out: int) -> None:
        shape = height, width, channels = tuple(self.jobs["out"][index].tolist())
        if self.ops is not None:
            pixels = _transformed(pixels, "L" if channels == 1 else "RGB", self.ops[index])
        found, dtype = np.atleast_3d(pixels), self.dtype if self._scales is None else np.uint8
        if found.shape != shape or found.dtype != dtype:
            expected = f"{dtype}{shape[: 2 + (channels > 1)]}"
            raise ValueError(
                f"it is {pixels.dtype}{pixels.shape}, but the column's images were {expected}"
            )
        memory = (ctypes.c_char * (found.size * self.dtype.itemsize)).from_address(out)
        if self.planar:
            found = found.transpose(2, 0, 1)
        target = np.ndarray(found.shape, self.dtype, memoryview(memory))
        target[...] = found
        if self._scales is not None:
            # Along whole rows: numpy is slow on an inner axis of three.
            scales = self._scales.T
            offset, divisor = scales[:, :, None] if self.planar else np.tile(scales, width)
            rows = target.reshape(channels if self.planar else height, -1)
            rows -= offset
            rows /= divisor

    def _decoded(self, index: int) -> Array:
        job, store = self.jobs[index], self.column.store
        if store is not None and (offset := self._offsets[index]):
            return store.array(offset, job["record"])
        cell = self.column.codec.decode(self._file(index), self._use)
        self.column.note(int(self.positions[index]), job["record"]["stamp"], cell)
        return cell.array


def _transformed(pixels: Array, mode: str, ops: Array) -> Array:
    image = Image.fromarray(pixels)
    image = image if image.mode == mode else image.convert(mode)
    for instruction in instructions(ops):
        image = instruction.on_pixels(image)
    return np.asarray(image)


def addresses_in(batch: Array | list[Array]) -> Ints:
    if isinstance(batch, list):
        return np.array(list(map(address, batch)), np.int64)
    return address(batch) + np.arange(len(batch)) * batch.strides[0]
