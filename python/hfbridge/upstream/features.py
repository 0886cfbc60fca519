"""Looking inside nested features."""

from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import datasets

from .internals import FeatureType

Feature: TypeAlias = FeatureType
ARRAYS = (datasets.Array2D, datasets.Array3D, datasets.Array4D, datasets.Array5D)
LISTS = (datasets.List, datasets.LargeList)
NUMBERS = ("int", "uint", "float", "bool")  # how their dtypes begin


def innermost(feature: Feature) -> Feature:
    """The feature of the items, under any number of lists."""
    return innermost(feature.feature) if isinstance(feature, LISTS) else feature


def leaves(feature: Feature) -> list[Feature]:
    """Those under all its lists and structs."""
    if isinstance(feature := innermost(feature), dict):
        return [leaf for inner in feature.values() for leaf in leaves(inner)]
    return [feature]


def is_number(feature: Feature) -> bool:
    """One number, flag or class."""
    is_scalar = isinstance(feature, datasets.Value | datasets.ClassLabel)
    return is_scalar and feature.dtype.startswith(NUMBERS)


def holds(kind: Any, feature: Any) -> bool:
    if isinstance(feature := innermost(feature), dict):
        return any(holds(kind, inner) for inner in feature.values())
    return isinstance(feature, kind) and getattr(feature, "decode", True)


holds_arrays = partial(holds, ARRAYS)
holds_audio = partial(holds, datasets.Audio)
holds_images = partial(holds, datasets.Image)
holds_json = partial(holds, datasets.Json)


def decodes_media(feature: Feature) -> bool:
    """A feature that `encoded_cells.tagging` has made does not."""
    if isinstance(feature := innermost(feature), dict):
        return any(map(decodes_media, feature.values()))
    is_media = getattr(feature, "decode", False) and not isinstance(feature, datasets.Json)
    return is_media and "decode_example" not in vars(feature)


def undecoded(feature: Feature) -> Feature:
    """A copy in which nothing is decoded on reading."""
    if isinstance(feature, dict):
        return type(feature)({name: undecoded(inner) for name, inner in feature.items()})
    if isinstance(feature, LISTS):
        return replace(feature, feature=undecoded(feature.feature))
    return replace(feature, decode=False) if hasattr(feature, "decode") else feature


def is_image(feature: Feature) -> bool:
    """One image, which is decoded when it is read."""
    return isinstance(feature, datasets.Image) and feature.decode
