"""The length and the bucket of each row, found without decoding it."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import datasets
import numpy as np

from ...arrow.fixed import Fixed
from ...arrow.lists import Lists
from ...arrow.nullable import without_nulls
from ...arrow.text import Text
from ...errors import require_name
from ...media import measures
from ...media.audio.transformed import AudioTransforms
from ...media.images.augment import Augment
from ...pipeline.collate import Padding
from ...pipeline.view import View
from ...steps import Spec
from ...support.arrays import Array, Ints


def _column_of(view: View, name: str) -> tuple[str, Any]:
    """A column may also be named by what a recipe calls its result."""
    column = name if name in view.source.features else view.pipeline.columns_of([name])[0]
    require_name("column", column, view.source.features)
    return column, view.source.features[column]


def length_reader(view: View, name: str, padded: bool = False) -> Callable[[Ints], Array]:
    """A list's items, a string's bytes, a clip's seconds, an image's pixels, or a number itself.

    With `padded`, a length is the width of a batch whose longest row this is, after a recipe.
    """
    (column, feature), source = _column_of(view, name), view.source
    entry = view.pipeline.own_entry(column)
    padding, audio = (entry.step(Padding), entry.step(AudioTransforms)) if padded else (None, None)
    if isinstance(feature, datasets.Image) and feature.decode:
        return lambda rows: _image_sizes(view, column, rows)[:, :2].prod(1)
    reader: Any = source.reader(column, ragged=True)
    inner: Any = without_nulls(reader)
    is_audio = isinstance(feature, datasets.Audio) and feature.decode
    if type(inner) not in (Lists, Text, Fixed) and not is_audio:
        raise ValueError(
            f"column {column!r} has no length to group by; name a column of lists, of strings, "
            "of lengths, of audio or of images"
        )

    def lengths(positions: Ints) -> Array:
        if is_audio:
            frames, rates = measures.frames_and_rates(inner.column, positions)
            if audio is not None:
                results = list(map(audio.recipe.result_of, frames.tolist(), rates.tolist()))
                frames, rates = np.reshape(results, (-1, 2)).T
            return _widths(frames, padding) / rates
        if not isinstance(inner, Fixed):
            starts, stops = inner.bounds(positions)
            found = stops - starts
        elif inner.shape and padded:
            found = np.full(len(positions), inner.shape[0])
        else:
            found = inner.take(positions)
        found = found if inner is reader else np.where(reader.valid.take(positions), found, 0)
        return _widths(found, padding)

    return partial(source.read, column, take=lengths)


def _widths(lengths: Array, padding: Padding | None) -> Array:
    if padding is None:
        return lengths
    if padding.length is not None:
        return np.full(len(lengths), padding.length)
    kept = lengths if padding.max_length is None else np.minimum(lengths, padding.max_length)
    return kept + -kept % padding.multiple_of


def buckets_of(view: View, name: str) -> Ints:
    """A number for each row. Rows have the same if their values, or their images' sizes, agree."""
    (column, feature), rows = _column_of(view, name), np.arange(view.length)
    if isinstance(feature, datasets.Image) and feature.decode:
        return np.unique(_image_sizes(view, column, rows), axis=0, return_inverse=True)[1].ravel()
    if not isinstance(feature, datasets.Value | datasets.ClassLabel):
        raise ValueError(
            f"bucket_by takes a column of single values or of images, and {column!r} is {feature}"
        )
    values: Any = view.source.read(column, rows, view.source.reader(column).take)
    if type(values) is np.ndarray:
        return np.unique(values, return_inverse=True)[1]
    numbers: dict[Hashable, int] = {}
    cells = values if isinstance(values, list) else values.tolist()
    return np.array([numbers.setdefault(cell, len(numbers)) for cell in cells], np.int64)


def _image_sizes(view: View, column: str, rows: Ints) -> Ints:
    entry = view.pipeline.own_entry(column)
    reader: Any = (
        view.output(entry.outputs[0]).reader if entry.steps else view.source.reader(column)
    )
    readers: Any = reader.leader.images if entry.step(Augment) else [without_nulls(reader)]
    recipes = [each.recipe for each in readers] if entry.step(Augment) else []
    fixed: Any = [(each.result(Spec((None,) * 3)).shape or (None,))[:2] for each in recipes]
    if recipes and all(map(all, fixed)):
        return np.tile(np.ravel(fixed), (len(rows), 1))
    sizes = view.source.read(
        column, rows, partial(measures.image_sizes, readers[0].column, recipes)
    )
    if sizes is None:
        raise ValueError(
            f"the recipe of column {column!r} gives images a random size, by which they cannot be "
            "put together; end it with an operation such as AspectBuckets"
        )
    return sizes
