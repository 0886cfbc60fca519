"""Images: decoded on first use, then gathered from the store."""

import contextlib
import hashlib
import math
import multiprocessing
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from ...images import decode, headers
from ...images.cache_dir import ImageCacheDir
from ...images.options import ImageOptions
from ...images.store import Store
from ...support import progress
from ...support.arrays import Array, Ints
from .base import Reader
from .files import Files
from .scan import Part, present_positions

Layout = tuple[tuple[int, ...], str]  # the shape and dtype of one image
Work = Callable[[int, int], list[Any]]  # does the images from a start to a stop

# Threads fight over the GIL, and lose, where a decode takes only microseconds (28x28: 10 us).
_THREADED_VALUES = 64 * 64 * 3
_THREADED_FILE_BYTES = 4096
_PIECE = 16  # large images that a thread takes at a time, and that stay in its cache


class Images(Reader):
    """Images of any size: a list of arrays, decoded on each read."""

    def __init__(self, files: Files, options: ImageOptions) -> None:
        self.files, self.options = files, options

    def take(self, positions: Ints) -> Any:
        sources = self.files.sources(positions)
        large = any(not isinstance(s, bytes) or len(s) >= _THREADED_FILE_BYTES for s in sources)

        def piece(start: int, stop: int) -> list[Any]:
            return list(map(self._decode, positions[start:stop], sources[start:stop]))

        return _run(piece, len(positions), threaded=large)

    def _decode(self, position: int, source: bytes | str | None, out: Array | None = None) -> Array:
        try:
            return decode.decode(self.files.read(source), self.options, out)
        except MemoryError:
            raise
        except Exception as error:  # Pillow's plugins raise all kinds
            raise self.files.failure(position, "image", error) from error

    def describe(self) -> dict[str, Any]:
        return {"kind": "python", "reader": self, "cell": "array"}


class StackedImages(Images):
    """Images of one layout: a batch is one array, and each is decoded once if there is a store."""

    dense = True

    def __init__(
        self, files: Files, options: ImageOptions, layout: Layout, store: Store | None
    ) -> None:
        super().__init__(files, options)
        self.shape, self.dtype, self.store = layout[0], np.dtype(layout[1]), store
        self._plain = headers.plain_png_start(layout) if options.keeps(layout) else None

    def take(self, positions: Ints) -> Array:
        store = self.store
        if store is None:
            return self._decode_all(positions)
        slots = store.slots.take(positions)
        hits = np.count_nonzero(slots)
        if hits == len(positions):
            return store.pixels.take(slots, 0)
        missed = slots == 0
        decoded = self._decode_all(positions[missed] if hits else positions)
        if not hits:
            return decoded
        batch = np.empty((len(positions), *self.shape), self.dtype)
        batch[missed], batch[~missed] = decoded, store.pixels[slots[~missed]]
        return batch

    def cell(self, position: int) -> Array:
        if self.store is not None and (slot := self.store.slots.item(position)):
            return self.store.pixels[slot].copy()
        return self.take(np.array([position]))[0]

    def _decode_all(self, positions: Ints) -> Array:
        batch = np.empty((len(positions), *self.shape), self.dtype)

        def piece(start: int, stop: int) -> list[Any]:
            self._decode_into(positions[start:stop], batch[start:stop])
            if self.store is not None:  # here, so that one thread writes while another decodes
                self.store.put(positions[start:stop], batch[start:stop])
            return []

        large = self.options.size is not None or math.prod(self.shape) >= _THREADED_VALUES
        _run(piece, len(positions), threaded=large)
        return batch

    def _decode_into(self, positions: Ints, batch: Array) -> None:
        plain, data = plain_pngs(self.files, positions, self._plain), self.files.data
        # Straight from the Arrow buffers, with no Python for each image: it would add a tenth.
        if plain.all() and decode.try_fast("png", data.span.slices(*data.bounds(positions)), batch):
            return
        for position, source, pixels in zip(
            positions, self.files.sources(positions), batch, strict=True
        ):
            self._decode(position, source, pixels)

    def describe(self) -> dict[str, Any]:
        store = self.store
        return {
            "kind": "images",
            "reader": self,
            "shape": self.shape,
            "dtype": self.dtype.name,
            "slots": store.slots.ctypes.data if store else 0,
            "pixels": store.pixels.ctypes.data if store else 0,
        }


class PlanarImages(StackedImages):
    """Colour images as `(C, H, W)`. Moving the channels costs five times a batch's copy."""

    def __init__(
        self, files: Files, options: ImageOptions, layout: Layout, store: Store | None
    ) -> None:
        super().__init__(files, options, layout, store)
        self._decoded_shape, self.shape = self.shape, (self.shape[-1], *self.shape[:-1])

    def _decode_into(self, positions: Ints, batch: Array) -> None:
        decoded = np.empty((len(positions), *self._decoded_shape), self.dtype)
        super()._decode_into(positions, decoded)
        batch[...] = decoded.transpose(0, 3, 1, 2)


def plain_pngs(files: Files, positions: Ints, start: bytes | None) -> Array:
    """Which rows are a PNG that begins with `start` and has one chunk of pixels and no other.

    Small images are mostly such, and checking all at once costs far less than parsing each.
    """
    plain = np.zeros(len(positions), bool)
    if start is not None:
        first, last = files.data.bounds(positions)
        plain = files.embedded.take(positions) & (last - first > headers.PLAIN_PNG_OVERHEAD)
        heads = files.data.span.window(headers.PLAIN_PNG_HEAD, 1)[first[plain]]
        plain[plain] = headers.are_plain_pngs(heads, (last - first)[plain], start)
    return plain


def common_layout(
    files: Files,
    parts: Sequence[Part],
    options: ImageOptions,
    cache_dir: ImageCacheDir | None,
    key: str,
) -> Layout | None:
    """The layout that all of the dataset's images share, if they do."""
    if options.layout is not None:
        return options.layout
    if cache_dir is None:
        return _scan(files, parts, options)
    # Workers and reshuffled copies read the same rows, and need not scan them again.
    digest = hashlib.sha1(usedforsecurity=False)
    for positions in present_positions(parts, 1 << 16):
        digest.update(positions.tobytes())
    found = cache_dir.recall(key + digest.hexdigest(), lambda: _scan(files, parts, options))
    return found and (tuple(found[0]), found[1])


def _scan(files: Files, parts: Sequence[Part], options: ImageOptions) -> Layout | None:
    common, start = None, None
    total = sum(map(len, present_positions(parts, 1 << 16)))
    with progress.counting(total, "Reading image sizes") as advance:
        for positions in _joined(present_positions(parts, 4096), 4096):
            positions = np.setdiff1d(positions, files.damaged, assume_unique=True)
            sifted = False
            while left := len(positions):
                if start is not None and not sifted:
                    positions, sifted = positions[~plain_pngs(files, positions, start)], True
                some, positions = positions[:32], positions[32:]
                for layout in _layouts(files, some, options):
                    if common is None:
                        common = layout
                        start = headers.plain_png_start(layout) if options.keeps(layout) else None
                    elif layout != common:
                        return None
                advance(left - len(positions))
    return common


def _joined(pieces: Iterable[Ints], least: int) -> Iterator[Ints]:
    """Image columns come in chunks of 100 rows, too few to hide numpy's cost per call."""
    held, count = [], 0
    for piece in pieces:
        held.append(piece)
        if (count := count + len(piece)) >= least:
            yield np.concatenate(held)
            held, count = [], 0
    if held:
        yield np.concatenate(held)


def _layouts(files: Files, positions: Ints, options: ImageOptions) -> Iterator[Layout]:
    for source in files.sources(positions):
        with contextlib.suppress(Exception):  # a bad image raises when its own position is read
            yield decode.layout_of(files.read(source), options)


def _run(work: Work, count: int, *, threaded: bool) -> list[Any]:
    run = partial(_on_threads, work) if threaded else work
    return list(chain.from_iterable(progress.in_pieces(count, "Decoding images", run)))


def _on_threads(work: Work, start: int, stop: int) -> list[Any]:
    count = stop - start
    # A worker process has siblings on the other cores already.
    if count < 2 or multiprocessing.parent_process() is not None:
        return work(start, stop)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(cores or 1, 8, count)
    pieces = min(count, max(4 * threads, count // _PIECE))
    edges = np.linspace(start, stop, pieces + 1, dtype=int).tolist()
    # A pool per batch costs about 0.1 ms, and converter no thread for a fork to trip over.
    with ThreadPoolExecutor(threads) as pool:
        return list(chain.from_iterable(pool.map(work, edges, edges[1:])))
