"""The features whose files we decode. It is all that the pipeline knows of images and audio."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import datasets
import pyarrow as pa

from ..arrow.base import Reader
from ..arrow.build import Context
from ..arrow.scan import Part
from ..upstream.features import LISTS, holds
from ..upstream.internals import FeatureType
from .audio.readers import audio_reader
from .collection import Collection
from .column import Wanted
from .files import Files
from .images.build import image_reader


class MediaKind(NamedTuple):
    reader: Callable[
        [FeatureType, Files, Collection | None, Wanted, Sequence[Part], Context], Reader
    ]
    is_stored: bool  # whether its cells get numbers, which the store needs


KINDS = {
    datasets.Image: MediaKind(image_reader, is_stored=True),
    datasets.Audio: MediaKind(audio_reader, is_stored=False),
}


def holds_media(feature: FeatureType) -> bool:
    return holds(tuple(KINDS), feature)


def is_stored(feature: FeatureType) -> bool:
    return holds(tuple(kind for kind, media in KINDS.items() if media.is_stored), feature)


def stored_arrays(feature: FeatureType, array: pa.Array) -> Iterator[pa.Array]:
    """The arrays inside this one, at any depth, whose files the store may keep."""
    if isinstance(feature, LISTS):
        yield from stored_arrays(feature.feature, array.values)
    elif isinstance(feature, dict):
        for name in feature:
            yield from stored_arrays(feature[name], array.field(name))
    elif len(array) and is_stored(feature):
        yield array


def media_reader(
    collection: Collection | None,
    wanted: Wanted,
    feature: FeatureType,
    storage: pa.DataType,
    parts: Sequence[Part],
    context: Context,
) -> Reader | None:
    """None for a feature of another kind."""
    media = next((media for kind, media in KINDS.items() if isinstance(feature, kind)), None)
    if media is None:
        return None
    files = Files([part.array for part in parts], storage)
    if not feature.decode:
        return files
    return media.reader(feature, files, collection, wanted, parts, context)
