"""Turning what a reader gives into a format's values, by the shape of the reader."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ..arrow.base import Reader
from ..arrow.lists import Lists
from ..arrow.nullable import Nullable
from ..arrow.padded import Padded
from ..arrow.structs import Structs
from ..media.audio.readers import Audio
from ..media.files import Files
from ..media.images.plain import Images
from ..media.images.stacked import StackedImages
from ..media.images.transformed import TransformedImages

Convert = Callable[[Any], Any]


class ArrayConverter:
    """What a format does at the leaves of a value. This one is numpy with a `dtype`."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype

    def array(self, values: Any) -> Any:
        return values.astype(self.dtype, copy=False) if values.dtype.kind in "biuf" else values

    def batches_of(self, dtype: Any) -> Convert:
        """`array`, for plain arrays of one dtype. A format may decide here what it would test."""
        return self.array

    def images(self, pixels: Any, grey: bool) -> Any:
        return self.array(pixels)

    def planes(self, pixels: Any) -> Any:
        """Images that their reader has laid out for the format."""
        return self.array(pixels)

    def counts(self, values: Any) -> Any:
        """Lengths, masks and sampling rates, which no `dtype` may round."""
        return values

    def null(self, reader: Reader, convert: Convert) -> Any:
        """A null in place of a cell of `reader`, whose other cells go through `convert`."""
        return None


def cell_converter(reader: Reader, converter: ArrayConverter) -> Convert:
    """For one cell of `reader`, and also for its batch if that is dense."""
    if isinstance(reader, Nullable):
        if isinstance(reader.values, Files):
            return _same
        return _or_null(reader.values, cell_converter(reader.values, converter), converter)
    if isinstance(reader, Padded):
        return _padded_converter(reader, converter)
    if isinstance(reader, Lists):
        item = cell_converter(reader.items, converter)
        return item if reader.items.dense else lambda cell: list(map(item, cell))
    if isinstance(reader, Structs) and not isinstance(reader, Files):
        fields = {name: cell_converter(inner, converter) for name, inner in reader.fields.items()}
        return lambda cell: {name: convert(cell[name]) for name, convert in fields.items()}
    if isinstance(reader, TransformedImages) or getattr(reader, "planar", False):
        return converter.planes
    if isinstance(reader, StackedImages):
        return lambda pixels: converter.images(pixels, grey=len(reader.shape) == 2)
    if isinstance(reader, Images):
        return partial(_any_images, converter)
    if isinstance(reader, Audio):
        return lambda clip: clip | {"array": converter.array(clip["array"])}
    return converter.array if reader.dense else _same


def _any_images(converter: ArrayConverter, pixels: Any, axes: int = 0) -> Any:
    """`axes` are those before an image's own."""
    return converter.images(pixels, grey=pixels.ndim == 2 + axes)


def _padded_converter(reader: Padded, converter: ArrayConverter) -> Convert:
    if reader.part != "values":
        return converter.counts

    def audio(clips: dict[str, Any]) -> dict[str, Any]:
        rate = clips["sampling_rate"]
        rate = rate if isinstance(rate, int) else converter.counts(rate)
        return {"array": converter.array(clips["array"]), "sampling_rate": rate}

    items = getattr(reader.source, "items", None)
    return _or_null(reader, audio if items is None else cell_converter(items, converter), converter)


def _or_null(reader: Reader, convert: Convert, converter: ArrayConverter) -> Convert:
    return lambda cell: converter.null(reader, convert) if cell is None else convert(cell)


def _same(cell: Any) -> Any:
    return cell
