"""Checking the arguments of `with_image_transforms`, against each other and the features."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import datasets

from ..errors import require_name
from ..media.images.augment import Augment, box_path
from ..media.images.codec import ImageCodec
from ..media.images.operations.control import Compose
from ..media.images.operations.functions import Lambda
from ..media.images.operations.mixing import Mix
from ..media.images.translation import moving_transforms, recipe_of
from ..steps import Phase
from ..support.checks import check_int
from ..upstream.features import ARRAYS, LISTS, NUMBERS, innermost, is_image, is_number
from ..upstream.internals import FeatureType
from .split_base import SplitBase


def set_transforms(
    split: SplitBase,
    column: str | Sequence[str],
    recipe: object,
    masks: Iterable[str] | None,
    boxes: Mapping[str, str] | None,
    views: Mapping[str, tuple[int, object]] | None,
    **others: Any,
) -> None:
    """`others` are fields of `Augment`."""
    column, *partners = _names(column) or [""]
    step = None
    if recipe is not None:
        if not isinstance(boxes or {}, Mapping):
            raise TypeError('boxes takes a format for each column, as in {"objects.bbox": "xywh"}')
        names = split.hf.column_names
        paths = ((box_path(n, names), str(form).lower()) for n, form in (boxes or {}).items())
        operations = recipe_of(recipe).transforms
        step = Augment(operations, _names(masks), tuple(paths), tuple(partners), **others)
        step = _checked(replace(step, views=_views(views)))
        if split.hf.features is not None:
            _check_features(split, column, step)
        _tell_of_functions(step)
    split._set_step(column, Phase.ITEM, step)
    check_transforms(split)


def _names(given: Iterable[str] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())


def _views(views: Mapping[str, Any] | None) -> tuple[tuple[str, int, Compose], ...]:
    if views is None:
        return ()
    is_sound = isinstance(views, Mapping) and all(
        isinstance(v, Sequence) and len(v) == 2 for v in views.values()
    )
    if not (is_sound and views):
        raise TypeError(
            'views takes a count and a recipe for each name, as in {"local": (8, recipe)}'
        )
    return tuple(
        (n, check_int(f"the count of {n!r}", v[0], 1), recipe_of(v[1])) for n, v in views.items()
    )


def _checked(step: Augment) -> Augment:
    """A recipe that mixes nothing, as that of a test split, leaves the labels as they are."""
    if step.mask_fill is not None:
        check_int("mask_fill", step.mask_fill, -(1 << 63))
    mixes = any(isinstance(each, Mix) for each in step.parts())
    moved = step.masks or step.boxes or step.partners
    if step.views and (step.operations or moved or mixes or step.params or step.output):
        raise ValueError(
            "views take the place of the recipe and of output, and cannot have masks, boxes, "
            "pairs, params, MixUp or CutMix"
        )
    if mixes and moved:
        raise ValueError("masks, boxes and pairs cannot follow MixUp or CutMix")
    functions = (f for each in step.parts() if isinstance(each, Lambda) for f in each.functions)
    if moved and (name := next(moving_transforms(functions), None)):
        raise ValueError(
            f"masks, boxes and pairs cannot follow this {name}, which runs as a function. They "
            "follow what hfbridge.vision has, with one fill (see mask_fill), before Normalize"
        )
    if mixes and step.labels is None:
        raise ValueError('MixUp and CutMix mix the labels too; name them, as in labels="label"')
    return step if mixes else replace(step, labels=None)


def _tell_of_functions(step: Augment) -> None:
    if names := dict.fromkeys(each.name for each in step.parts() if isinstance(each, Lambda)):
        unfollowed = " Masks, boxes and pairs do not follow what it moves."
        warnings.warn(
            "a step that runs as a function takes one image at a time, and is slow: "
            f"{', '.join(names)}.{unfollowed * bool(step.masks or step.boxes or step.partners)}",
            stacklevel=4,
        )


def check_transforms(split: SplitBase) -> None:
    """Against one another, and against `with_images`."""
    uses: Counter[str] = Counter()
    for entry, step in split._options.pipeline.steps(Augment):
        if entry.name in step.masks:
            raise ValueError(f"column {entry.name!r} cannot be its own mask")
        boxes = {path[0] for path, _ in step.boxes}
        uses.update(
            [
                *{entry.name, *entry.outputs},
                *step.masks,
                *boxes,
                *step.partners,
                *_names(step.labels),
            ]
        )
        if (most := uses.most_common(1)[0])[1] > 1:
            raise ValueError(f"column {most[0]!r} is named twice in image transforms")
        moved = step.masks or step.boxes or step.partners or step.params
        if moved and getattr(entry.step(ImageCodec), "crop", False):
            raise ValueError(
                f"masks and boxes cannot follow with_images({entry.name!r}, crop=True); use the "
                "operations Resize and CenterCrop"
            )


def _check_features(split: SplitBase, column: str, step: Augment) -> None:
    if isinstance(feature := split._feature(column), LISTS) and is_image(feature.feature):
        if step.followers or step.views or step.params:
            raise ValueError(f"column {column!r} holds lists of images, which take a recipe alone")
    elif not is_image(feature):
        raise ValueError(f"column {column!r} is {feature}, not an Image")
    for name in step.partners:
        if not is_image(feature := split._feature(name)):
            raise ValueError(f"column {name!r} is {feature}, not an Image")
    for name in step.outputs(column):
        if name != column and name in split.hf.features:
            raise ValueError(f"the result {name!r} would hide the column of that name")
    if step.labels is not None:
        _check_labels(step, split._feature(step.labels))
    for name in step.masks:
        feature = split._feature(name)
        inner = feature.feature if isinstance(feature, LISTS) else feature
        if not (is_image(inner) or isinstance(feature, ARRAYS) or _is_numbers(inner)):
            raise ValueError(f"column {name!r} is {feature}; a mask is an Image or an array")
    for (name, *fields), _ in step.boxes:
        _check_boxes(".".join([name, *fields]), split._feature(name), fields)


def _check_labels(step: Augment, feature: FeatureType) -> None:
    counts = {each.num_classes for each in step.parts() if isinstance(each, Mix)} - {None}
    if len(counts) > 1:
        raise ValueError("MixUp and CutMix must have the same num_classes")
    if not (is_number(feature) or _is_numbers(feature)):
        raise ValueError(
            f"column {step.labels!r} is {feature}; labels are class ids, or lists of shares"
        )
    if not counts and isinstance(feature, datasets.Value):
        raise ValueError(
            f"column {step.labels!r} is no ClassLabel, so MixUp and CutMix need num_classes"
        )


def _check_boxes(name: str, feature: FeatureType, fields: list[str]) -> None:
    """JSON has no fields to check, and is what objects with differing keys are stored as."""
    if isinstance(inner := innermost(feature), datasets.Json):
        return
    if fields:
        require_name("field", fields[0], inner if isinstance(inner, dict) else ())
        _check_boxes(name, inner[fields[0]], fields[1:])
    elif not (isinstance(feature, ARRAYS) or _is_numbers(feature)):
        raise ValueError(f"{name!r} is {feature}; a box is four numbers")


def _is_numbers(feature: FeatureType) -> bool:
    """Whether it is a list of numbers, at any depth."""
    dtype = getattr(innermost(feature), "dtype", "")
    return isinstance(feature, LISTS) and dtype.startswith(NUMBERS)
