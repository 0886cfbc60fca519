"""Checking the arguments of `with_image_transforms` against a dataset's features."""

from collections import Counter
from collections.abc import Iterable, Mapping

import datasets

from ..errors import require_name
from ..media.images.augment import Augment, box_path
from ..media.images.codec import ImageCodec
from ..media.images.operations.base import Operation
from ..steps import Phase
from ..upstream.features import ARRAYS, LISTS, NUMBERS, innermost
from ..upstream.internals import FeatureType
from .split_base import SplitBase


def set_transforms(
    split: SplitBase,
    column: str,
    operations: Iterable[Operation] | Operation | None,
    masks: Iterable[str] | None,
    boxes: Mapping[str, str] | None,
) -> None:
    step = None
    if operations is not None:
        if not isinstance(boxes or {}, Mapping):
            raise TypeError('boxes takes a format for each column, as in {"objects.bbox": "xywh"}')
        if not isinstance(operations, Iterable):
            operations = [operations]
        names = split.hf.column_names
        paths = ((box_path(n, names), str(form).lower()) for n, form in (boxes or {}).items())
        masks = (masks,) if isinstance(masks, str) else tuple(masks or ())
        step = Augment(tuple(operations), masks, tuple(paths))
        if split.hf.features is not None:
            _check_features(split, column, step)
    split._set_step(column, Phase.ITEM, step)
    check_transforms(split)


def check_transforms(split: SplitBase) -> None:
    """Against one another, and against `with_images`."""
    uses: Counter[str] = Counter()
    for entry, step in split._options.pipeline.steps(Augment):
        if entry.name in step.masks:
            raise ValueError(f"column {entry.name!r} cannot be its own mask")
        uses.update([entry.name, *step.masks, *{path[0] for path, _ in step.boxes}])
        if (most := uses.most_common(1)[0])[1] > 1:
            raise ValueError(f"column {most[0]!r} is named twice in image transforms")
        if step.followers and getattr(entry.step(ImageCodec), "crop", False):
            raise ValueError(
                f"masks and boxes cannot follow with_images({entry.name!r}, crop=True); use the "
                "operations Resize and CenterCrop"
            )


def _check_features(split: SplitBase, column: str, transforms: Augment) -> None:
    if not _is_image(feature := split._feature(column)):
        raise ValueError(f"column {column!r} is {feature}, not an Image")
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


def _is_image(feature: FeatureType) -> bool:
    return isinstance(feature, datasets.Image) and feature.decode


def _is_numbers(feature: FeatureType) -> bool:
    """Whether it is a list of numbers, at any depth."""
    dtype = getattr(innermost(feature), "dtype", "")
    return isinstance(feature, LISTS) and dtype.startswith(NUMBERS)
