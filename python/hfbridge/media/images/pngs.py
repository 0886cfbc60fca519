"""Small PNGs without the kernels, straight from Arrow: Python for each would double their time."""

import numpy as np

from ...support.arrays import Array, Ints
from . import decode, headers
from .column import ImageColumn
from .task import keep


def decode_plain_pngs(column: ImageColumn, positions: Ints, batch: Array) -> bool:
    """Fill the batch and the store, or tell that some image needs more than this."""
    shape, data = batch.shape[1:], column.files.data
    is_plain = batch.dtype == np.uint8 and column.options.keeps((shape, "uint8"))
    if not (len(batch) and is_plain) or column.files.has_paths:
        return False
    bounds = data.bounds(positions)
    if (headers.plain_png_shapes(data.span, *bounds) != (*shape, 1)[:3]).any():
        return False
    if not decode.try_fast("png", data.span.slices(*bounds), batch):
        return False
    if column.store is not None:
        _, firsts = np.unique(positions, return_index=True)
        new = firsts[np.isin(positions[firsts], column.unstored(positions[firsts]))]
        if len(new):
            keep(column.store, column.numbers(positions[new]), 0, decode.ANY_USE, batch[new])
    return True
