"""Turning what a reader gives into a format's values, by the shape of the reader."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .readers.audio import Audio
from .readers.base import Reader
from .readers.files import Files
from .readers.images import Images, StackedImages
from .readers.lists import Lists
from .readers.nullable import Nullable
from .readers.structs import Structs

Convert = Callable[[Any], Any]


class Leaves:
    """What a format does at the leaves of a value. This one is numpy with a `dtype`."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype

    def array(self, values: Any) -> Any:
        return values.astype(self.dtype, copy=False) if values.dtype.kind in "biuf" else values

    def images(self, pixels: Any, grey: bool) -> Any:
        return self.array(pixels)

    def null(self, reader: Reader) -> Any:
        return None


def cell_converter(reader: Reader, leaves: Leaves) -> Convert:
    """For one cell of `reader`, and also for its batch if that is dense."""
    if isinstance(reader, Nullable):
        if isinstance(reader.values, Files):
            return _same
        present = cell_converter(reader.values, leaves)
        return lambda cell: leaves.null(reader.values) if cell is None else present(cell)
    if isinstance(reader, Lists):
        item = cell_converter(reader.items, leaves)
        return item if reader.items.dense else lambda cell: list(map(item, cell))
    if isinstance(reader, Structs) and not isinstance(reader, Files):
        fields = {name: cell_converter(inner, leaves) for name, inner in reader.fields.items()}
        return lambda cell: {name: convert(cell[name]) for name, convert in fields.items()}
    if isinstance(reader, StackedImages):
        return lambda pixels: leaves.images(pixels, grey=len(reader.shape) == 2)
    if isinstance(reader, Images):
        return lambda pixels: leaves.images(pixels, grey=pixels.ndim == 2)
    if isinstance(reader, Audio):
        return lambda clip: clip | {"array": leaves.array(clip["array"])}
    if not reader.dense:
        return _same

    def dense(values: Any) -> Any:
        if isinstance(values, np.ndarray | np.generic):
            return leaves.array(values)
        if values is None:
            return leaves.null(reader)
        return values | {"array": leaves.array(values["array"])}  # padded audio

    return dense


def _same(cell: Any) -> Any:
    return cell
