"""Checking the arguments of `with_image_transforms` against a dataset's features."""

from collections.abc import Mapping
from typing import Any

import datasets

from ..errors import require_name
from ..media.images.operations import Operation
from ..media.images.transforms import ImageTransforms, box_path
from ..upstream.features import ARRAYS, LISTS, NUMBERS, innermost
from .split_base import SplitBase


def set_transforms(split: SplitBase, column: str, operations: Any, masks: Any, boxes: Any) -> None:
    every = list(split._options.image_transforms)
    at = next((n for n, each in enumerate(every) if each.column == column), len(every))
    if operations is None:
        del every[at : at + 1]
    else:
        if not isinstance(boxes or {}, Mapping):
            raise TypeError('boxes takes a format for each column, as in {"objects.bbox": "xywh"}')
        if isinstance(operations, Operation) or not hasattr(operations, "__iter__"):
            operations = [operations]
        names = split.hf.column_names
        paths = tuple(
            (box_path(name, names), str(form).lower()) for name, form in (boxes or {}).items()
        )
        masks = (masks,) if isinstance(masks, str) else tuple(masks or ())
        every[at : at + 1] = [added := ImageTransforms(column, tuple(operations), masks, paths)]
        if split.hf.features is not None:
            _check_features(split, added)
    split._configure(image_transforms=tuple(every))
    check_transforms(split)


def check_transforms(split: SplitBase) -> None:
    """Against one another, and against `with_images`."""
    options = split._options
    names = [name for each in options.image_transforms for name in (*each.columns, *each.masks)]
    for each in options.image_transforms:
        boxed = {path[0] for path, _ in each.boxes}
        for name in each.columns:
            if names.count(name) > 1 + (name in each.masks) or (
                name in boxed and name in (each.column, *each.masks)
            ):
                raise ValueError(f"column {name!r} is named twice in image transforms")
        if each.column in each.masks:
            raise ValueError(f"column {each.column!r} cannot be its own mask")
        if len(each.columns) > 1 and getattr(options.images.get(each.column), "crop", False):
            raise ValueError(
                f"masks and boxes cannot follow with_images({each.column!r}, crop=True); use the "
                "operations Resize and CenterCrop"
            )


def _check_features(split: SplitBase, transforms: ImageTransforms) -> None:
    if not _is_image(feature := split._feature(transforms.column)):
        raise ValueError(f"column {transforms.column!r} is {feature}, not an Image")
    for name in transforms.masks:
        feature = split._feature(name)
        inner = feature.feature if isinstance(feature, LISTS) else feature
        if not (_is_image(inner) or isinstance(feature, ARRAYS) or _is_numbers(inner)):
            raise ValueError(f"column {name!r} is {feature}; a mask is an Image or an array")
    for (name, *fields), _ in transforms.boxes:
        feature = split._feature(name)
        for field in fields:
            feature = innermost(feature)
            require_name("field", field, feature if isinstance(feature, dict) else ())
            feature = feature[field]
        if not (isinstance(feature, ARRAYS) or _is_numbers(feature)):
            raise ValueError(f"{'.'.join([name, *fields])!r} is {feature}; a box is four numbers")


def _is_image(feature: Any) -> bool:
    return isinstance(feature, datasets.Image) and feature.decode


def _is_numbers(feature: Any) -> bool:
    """Whether it is a list of numbers, at any depth."""
    dtype = getattr(innermost(feature), "dtype", "")
    return isinstance(feature, LISTS) and dtype.startswith(NUMBERS)
