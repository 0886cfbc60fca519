"""The features whose files we decode. It is all that the pipeline knows of images and audio."""

from collections.abc import Iterator, Sequence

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

KINDS = {datasets.Image: image_reader, datasets.Audio: audio_reader}


def holds_media(feature: FeatureType) -> bool:
    return holds(tuple(KINDS), feature)


def stored_arrays(feature: FeatureType, array: pa.Array) -> Iterator[pa.Array]:
    """The arrays inside this one, at any depth, whose files the store may keep."""
    if isinstance(feature, LISTS):
        yield from stored_arrays(feature.feature, array.values)
    elif isinstance(feature, dict):
        for name in feature:
            yield from stored_arrays(feature[name], array.field(name))
    elif len(array) and holds_media(feature):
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
    build = next((build for kind, build in KINDS.items() if isinstance(feature, kind)), None)
    if build is None:
        return None
    files = Files([part.array for part in parts], storage)
    if not feature.decode:
        return files
    return build(feature, files, collection, wanted, parts, context)
