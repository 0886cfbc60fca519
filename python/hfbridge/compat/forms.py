"""Turning what a reader gives into exactly what a format of `datasets` gives.

The formatters of `datasets` decide a column's form batch by batch, and have many special cases. A
`ColumnForm` covers the regular ones, and raises `Declined` for values that it is not sure of.
"""

import importlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

import datasets
import numpy as np

from ..arrow.base import Reader
from ..arrow.fixed import Fixed
from ..errors import Declined
from ..media.column import MediaColumn, Wanted
from ..media.files import Files
from ..media.images.codec import ImageCodec
from ..media.images.decoding import ImageColumn
from ..media.images.plain import Images
from ..pipeline.source import Source
from ..support.arrays import WIDENED, Array
from ..upstream.features import ARRAYS, LISTS, NUMBERS, innermost, is_image, is_number
from ..upstream.internals import FeatureType, get_formatter
from .pictures import Pictures

FEW = 16  # rows; for fewer, `datasets` reads text and lists as fast as a reader does
T = TypeVar("T")


class ColumnForm(NamedTuple):
    """A column's reader, and what converts its batches and its cells."""

    reader: Reader
    batch: Callable[[Any], Any]
    cell: Callable[[Any], Any]
    least_rows: int = 1  # a smaller read is left to `datasets`, which is then as quick


def _is_numeric(feature: FeatureType) -> bool:
    return is_number(feature) or (isinstance(feature, ARRAYS) and feature.dtype.startswith(NUMBERS))


def _is_text(feature: FeatureType) -> bool:
    kind = feature.dtype if isinstance(feature, datasets.Value) else ""
    return kind.removeprefix("large_").removesuffix("_view") in ("string", "binary")


def _image_column(source: Source, name: str, codec: ImageCodec) -> ImageColumn:
    column = source.table.column(name)
    files = Files([chunk for chunk in column.chunks if len(chunk)], column.type)
    images = MediaColumn(files, codec, source.collections.get(name), source.warner(name))
    images.rechecks = files.has_paths  # `datasets` would give the pixels of a changed file
    return images


class PictureForms:
    """Under a user's transform: PIL images. `datasets` reads the other columns."""

    def may_read(self, feature: FeatureType) -> bool:
        return is_image(feature)

    def form(self, source: Source, name: str) -> ColumnForm | None:
        column = _image_column(source, name, ImageCodec())
        if source.table.column(name).null_count or column.files.has_urls:
            return None
        return ColumnForm(Pictures(column, source.features[name]), _same, _same)


class PlainForms(PictureForms):
    """No format: Python's numbers, strings, lists and dicts, and PIL images."""

    def may_read(self, feature: FeatureType) -> bool:
        return (
            is_image(feature)
            or self._holds_only_text(feature)
            or (
                _is_numeric(leaf := innermost(feature))
                and (leaf is feature or not isinstance(leaf, ARRAYS))
            )
        )

    def _holds_only_text(self, feature: FeatureType) -> bool:
        leaf = innermost(feature)
        if isinstance(leaf, dict):
            return all(map(self._holds_only_text, leaf.values()))
        return _is_text(leaf)

    def form(self, source: Source, name: str) -> ColumnForm | None:
        if is_image(feature := source.features[name]):
            return super().form(source, name)
        if isinstance(reader := source.reader(name), Fixed):
            return ColumnForm(reader, _listed, _listed)
        if isinstance(feature, ARRAYS):  # a null turns its neighbours into floats
            return None
        convert = _same if self._holds_only_text(feature) else _listed
        return ColumnForm(reader, convert, convert, FEW)


def _listed(values: Array | list[Array] | None) -> object:
    if isinstance(values, list):
        return list(map(_listed, values))
    if isinstance(values, np.ma.MaskedArray) and values.ndim > 1:
        values = _complete(values)  # a mask does not tell a null list from a list of nulls
    return None if values is None else values.tolist()


class TensorForms:
    """A format of arrays: numbers are widened, and cells of one shape are stacked."""

    channels_first = False

    def __init__(self, kwargs: Mapping[str, object]) -> None:
        self.kwargs: Mapping[str, Any] = kwargs

    def numbers(self, values: Array) -> Any:
        raise NotImplementedError

    def pixels(self, values: Array) -> object:
        raise NotImplementedError

    def uneven(self, cells: list[Array]) -> object:
        """A batch of cells that differ in shape."""
        return cells

    def texts(self, cells: list[Any]) -> Any:
        """`datasets` passes them through numpy's strings, which drop trailing NULs."""
        nul = "\0" if isinstance(cells[0], str) else b"\0"
        return [cell.rstrip(nul) for cell in cells]

    def may_read(self, feature: FeatureType) -> bool:
        if isinstance(feature, datasets.Image):
            return feature.decode
        leaf = innermost(feature)
        if leaf is not feature and isinstance(leaf, ARRAYS):
            return False
        return _is_text(feature) or (_is_numeric(leaf) and leaf.dtype != "uint64")

    def form(self, source: Source, name: str) -> ColumnForm | None:
        feature = source.features[name]
        if isinstance(feature, datasets.Image):
            return self._image_form(source, name)
        reader = source.reader(name)
        if _is_text(feature):
            return ColumnForm(reader, self._texts, lambda cell: self._texts([cell])[0], FEW)
        if isinstance(reader, Fixed):
            return ColumnForm(reader, self.numbers, self.numbers)
        if isinstance(feature, ARRAYS) or isinstance(getattr(feature, "feature", None), LISTS):
            return None
        batch = self._numbers if reader.dense else partial(self._stacked, self._numbers)
        return ColumnForm(reader, batch, self._numbers)

    def _numbers(self, values: Array | None) -> object:
        return self.numbers(_complete(values))

    def _texts(self, cells: list[Any]) -> Any:
        if None in cells:
            raise Declined
        return self.texts(cells)

    def _stacked(self, convert: Callable[[Array], Any], cells: list[Array]) -> object:
        cells = list(map(_complete, cells))
        if all(cell.shape == cells[0].shape and cell.dtype == cells[0].dtype for cell in cells):
            return convert(np.array(cells))
        return self.uneven(list(map(convert, cells)))

    def _image_form(self, source: Source, name: str) -> ColumnForm | None:
        column = _image_column(source, name, ImageCodec(feature_mode=source.features[name].mode))
        first = self.channels_first
        reader: Reader
        if column.files.has_paths:  # their sizes may change too
            if source.table.column(name).null_count:
                return None
            reader = Images(column)
        else:
            reader = source.reader(name, wanted=Wanted(planar=first))
        to_planes = partial(_to_planes, reader.dense) if first else _same

        def cell(pixels: Any) -> Any:
            return self._pixels(to_planes(_complete(pixels)))

        def batch(images: Any) -> Any:
            if not reader.dense:
                return self._stacked(self._pixels, [to_planes(_complete(i)) for i in images])
            images = _complete(images)
            return self._pixels(images[:, None] if first and images.ndim == 3 else images)

        return ColumnForm(reader, batch, cell, FEW // 2)

    def _pixels(self, pixels: Array) -> object:
        if pixels.dtype != np.uint8:
            raise Declined
        return self.pixels(pixels)


def _to_planes(is_planar: bool, image: Array) -> Array:
    if image.ndim == 2:
        return image[None]
    return image if is_planar else image.transpose(2, 0, 1)


class _NumpyForms(TensorForms):
    def numbers(self, values: Array | np.number) -> object:
        if isinstance(values, np.number):
            return values
        return np.asarray(values, self.kwargs.get("dtype", WIDENED.get(values.dtype.kind)))

    def pixels(self, values: Array) -> object:
        return np.asarray(values, **self.kwargs)

    def uneven(self, cells: list[Array]) -> object:
        if len({len(cell) for cell in cells}) == 1:  # `datasets` then fails, or nests objects
            raise Declined
        return np.fromiter(cells, object, len(cells))

    def texts(self, cells: list[Any]) -> Any:
        return np.asarray(cells)


class _TorchForms(TensorForms):
    channels_first = True

    def __init__(self, kwargs: Mapping[str, object]) -> None:
        torch = importlib.import_module("torch")
        widened = {"i": torch.int64, "u": torch.int64, "f": torch.float32, "b": None}
        # Unlike `from_numpy`, it follows torch's default device.
        self._by_kind = {
            kind: partial(torch.as_tensor, **{"dtype": dtype, **kwargs})
            for kind, dtype in widened.items()
        }

    def numbers(self, values: Array) -> object:
        if (kind := values.dtype.kind) == "u" and values.itemsize > 1:
            values = values.astype(np.int64)
        return self._by_kind[kind](np.asarray(values))

    def pixels(self, values: Array) -> object:
        return self._by_kind["b"](values)


class JaxForms(TensorForms):
    def __init__(self, kwargs: Mapping[str, object]) -> None:
        super().__init__(kwargs)
        self._widening = get_formatter("jax", **kwargs)
        self._keeping = get_formatter("jax", **{"dtype": None, **kwargs})

    def numbers(self, values: Array) -> Any:
        return self._widening.recursive_tensorize(values)

    def pixels(self, values: Array) -> object:
        return self._keeping.recursive_tensorize(values)


def forms_of(format: str | None, kwargs: Mapping[str, object]) -> PictureForms | TensorForms | None:
    if format == "custom":
        return PictureForms()
    if format is None:
        return None if kwargs else PlainForms()
    kind = {"numpy": _NumpyForms, "torch": _TorchForms, "jax": JaxForms}.get(format)
    return kind(kwargs) if kind and kwargs.keys() <= {"dtype", "device"} else None


def _complete(values: Array | None) -> Array:
    """Decline nulls: what one does to its batch differs by type, and by version of `datasets`."""
    if values is None or np.ma.is_masked(values):
        raise Declined
    return values.data if isinstance(values, np.ma.MaskedArray) else values


def _same(values: T) -> T:
    return values
