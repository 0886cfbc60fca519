"""The size and mode of each image, from its header, and whether a dataset's images share them."""

import contextlib
import mmap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from ...arrow.scan import Part, present_positions
from ...remote.retries import is_fault
from ...support import progress
from ...support.arrays import Ints
from ...system import scratch
from .. import pool
from ..store import open_shared
from . import native, pillow, pngs
from .decoding import ImageColumn

T = TypeVar("T")

# One 64-bit number an image, so that processes share it without a lock. 0 is not yet read.
MODES = (None, *Image.MODES)  # None for a header that cannot be read
_MODE_OF_CHANNELS = np.array([0, MODES.index("L"), 0, MODES.index("RGB"), MODES.index("RGBA")])
_SIDE_BITS = 27


def _as_fact(heights: Any, widths: Any, modes: Any) -> Any:
    return (((heights << _SIDE_BITS) + widths << 7) + modes << 1) + 1


def sizes_and_modes(facts: Ints) -> tuple[Ints, Ints]:
    """The heights and widths as stored, and the indices in `MODES`."""
    sizes = np.stack([facts >> (_SIDE_BITS + 8), facts >> 8 & (1 << _SIDE_BITS) - 1], 1)
    return sizes, facts >> 1 & 127


def facts_of(column: ImageColumn, positions: Ints) -> Ints:
    """Each header is read once for the whole collection."""
    known = _known(column)
    numbers = positions if known is None else column.numbers(positions)
    facts = np.zeros(len(positions), np.int64) if known is None else known.take(numbers)
    if (unread := facts == 0).any():
        facts[unread] = found = _read(column, positions[unread])
        if known is not None:  # a file that failed may be there the next time
            known[numbers[unread]] = found * (found > 1)
    return facts


def _known(column: ImageColumn) -> Ints | None:
    if (collection := column.collection) is None:
        return None
    # Image files can change from one load to the next, while their paths stay.
    name = f"{collection.numbering.load * column.files.has_paths}.sizes"
    if name not in collection.opened:
        total = collection.numbering.total
        known = np.zeros(total, np.int64)
        with contextlib.suppress(OSError):
            if folder := collection.folder():
                with scratch.locked(folder.parent):
                    file = open_shared(folder / name, 8 * total, 8 * total)
                with open(file, "rb+") as opened:
                    known = np.frombuffer(mmap.mmap(opened.fileno(), 0), np.int64)
        collection.opened.setdefault(name, known)
    return collection.opened[name]


def _read(column: ImageColumn, positions: Ints) -> Ints:
    files = column.files
    embedded = files.embedded.take(positions)
    shapes = np.zeros((len(positions), 3), np.int64)
    shapes[embedded] = _quick_shapes(column, positions[embedded])
    facts = _as_fact(shapes[:, 0], shapes[:, 1], _MODE_OF_CHANNELS[shapes[:, 2]])
    rest = np.flatnonzero(shapes[:, 2] == 0)
    sources = files.sources(positions[rest])

    def work(start: int, stop: int) -> None:
        for index, source in zip(rest[start:stop], sources[start:stop], strict=True):
            try:
                with files.open(source) as file:
                    height, width, mode = pillow.size_and_mode(file)
                if max(height, width) >> _SIDE_BITS == 0:
                    facts[index] = _as_fact(height, width, MODES.index(mode))
            except Exception as error:  # a bad image raises when its own row is read
                if is_fault(error):
                    raise

    # Threads gain only where they wait for files.
    pool.run(work, len(rest), len(rest) + 1 if embedded.all() else 8, "Reading image sizes")
    return facts


def _quick_shapes(column: ImageColumn, positions: Ints) -> Ints:
    """Of embedded images, with no Python for each. Zeros where that takes more."""
    data = column.files.data
    starts, stops = data.bounds(positions)
    if native.library():
        return native.shapes(starts + data.span.address, stops - starts)
    return pngs.plain_shapes(data.span, starts, stops)


def each_kind(column: ImageColumn, parts: Sequence[Part]) -> Iterator[tuple[tuple[int, int], str]]:
    """The sizes and modes that the dataset's images decode to. Stop as soon as you know enough."""
    codec = column.codec
    total = sum(map(len, present_positions(parts, 1 << 16)))
    with progress.counting(total, "Reading image sizes") as advance:
        for positions in _growing(present_positions(parts, 4096)):
            sound = positions[~np.isin(positions, column.files.damaged)]
            sizes, modes = sizes_and_modes(np.unique(facts_of(column, sound)))
            usable = (modes > 0) & (sizes.prod(1) <= codec.max_pixels)
            for size, mode in zip(
                codec.resized(sizes[usable]).tolist(), modes[usable], strict=True
            ):
                yield tuple(size), codec.final_mode or MODES[mode]
            advance(len(positions))


def _growing(pieces: Iterable[Ints]) -> Iterator[Ints]:
    """A few at first, as they often differ at once; then enough to hide numpy's cost per call."""
    held, count, size = [], 0, 8
    for piece in pieces:
        held.append(piece)
        count += len(piece)
        while count >= size:
            joined = np.concatenate(held)
            yield joined[:size]
            held, count, size = [joined[size:]], count - size, min(4 * size, 8192)
    if count:
        yield np.concatenate(held)


def common(values: Iterable[T]) -> T | None:
    """The one value, or None if there are several or none."""
    seen = set()
    for value in values:
        seen.add(value)
        if len(seen) > 1 or value is None:
            return None
    return seen.pop() if seen else None
