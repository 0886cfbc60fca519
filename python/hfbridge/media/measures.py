"""How long each clip of a column is, and how large each image, from their headers.

A file that cannot be measured counts as zero. It raises when its own row is read.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrow.bits import VALIDITY, Bits
from ..order.draws import Draws
from ..remote.retries import is_fault
from ..support.arrays import Array, Ints
from . import pool
from .audio.codec import AudioCodec
from .column import MediaColumn
from .images.decoding import ImageColumn
from .images.operations.control import Compose
from .images.program import Program
from .images.sizes import facts_of, sizes_and_modes

_TRIES = 6  # of a random recipe, beside its least and its greatest draws


def _present(column: MediaColumn[Any], positions: Ints) -> Ints:
    valid = Bits(column.files.arrays, VALIDITY).take(positions)
    return np.flatnonzero(valid & ~np.isin(positions, column.files.damaged))


def frames_and_rates(column: MediaColumn[AudioCodec], positions: Ints) -> tuple[Ints, Ints]:
    frames, rates = np.zeros(len(positions), np.int64), np.ones(len(positions), np.int64)
    present = _present(column, positions)

    def work(start: int, stop: int) -> None:
        some = present[start:stop]
        for index, source in zip(some, column.files.sources(positions[some]), strict=True):
            try:
                with column.files.open(source) as file:
                    _, frames[index], rates[index] = column.codec.measure(file)
            except Exception as error:  # decoders raise all kinds
                if is_fault(error) or isinstance(error, ImportError):
                    raise

    pool.run(work, len(present), 64, "Reading audio lengths")
    return frames, rates


def image_sizes(column: ImageColumn, recipes: Sequence[Compose], positions: Ints) -> Ints | None:
    """A height and a width for each recipe, or else as decoded. None if they depend on chance."""
    present = _present(column, positions)
    facts, kinds = np.unique(facts_of(column, positions[present]), return_inverse=True)
    stored, modes = sizes_and_modes(facts)
    sizes = np.zeros((len(facts), 2 * max(len(recipes), 1)), np.int64)
    if (sound := modes > 0).any():
        decoded = column.codec.resized(stored[sound])
        results = [_after(recipe, decoded) for recipe in recipes] or [decoded]
        if len(known := [each for each in results if each is not None]) < len(results):
            return None
        sizes[sound] = np.hstack(known)
    found = np.zeros((len(positions), sizes.shape[1]), np.int64)
    found[present] = sizes[kinds]
    return found


def _after(recipe: Compose, sizes: Ints) -> Ints | None:
    shape, places = (len(sizes), recipe.draws), np.arange(len(sizes))
    tries: list[Array] = [np.zeros(shape)]
    if recipe.draws:
        tries += [np.full(shape, 1 - 2**-20)]
        tries += (Draws(key, places).uniform(recipe.draws) for key in range(_TRIES))
    results = []
    for random in tries:
        recipe.add_to(program := Program(sizes, 3), random)
        results.append(program.all_sizes)
    return results[0] if (np.array(results) == results[0]).all() else None
