"""Recipes of torchvision and of transformers, as our operations. Nothing here imports either.

An argument is never translated roughly. What we lack runs as a function, or is refused by name.
"""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from .operations import colour, control, floats, geometry, mixing, policies, tensors, warps
from .operations.base import Operation
from .operations.control import Compose, Container
from .operations.functions import Lambda

_MODULES = colour, control, floats, geometry, mixing, policies, tensors, warps
_OURS = {name: getattr(module, name) for module in _MODULES for name in module.__all__}
_PROCESSORS = ("ViT", "ConvNext", "CLIP", "Bit")  # DINOv2 has the last
_MOVING = {  # the transforms of torchvision that move pixels
    *(*geometry.__all__, *warps.__all__, *policies.__all__, "AugMix", "AutoAugment"),
    *("ElasticTransform", "RandomPerspective", "RandomIoUCrop", "RandomZoomOut", "FiveCrop"),
    *("TenCrop", "RandomResize", "RandomShortestSize", "ScaleJitter"),
}


def recipe_of(given: object) -> Compose:
    """From an operation, a function, a list of those, or an image processor."""
    if any(kind.__name__ == "ImageProcessingMixin" for kind in type(given).__mro__):
        return Compose(_from_processor(given))
    is_list = isinstance(given, Iterable) and not isinstance(given, str | dict)
    return Compose(_joined(_in_order(given if is_list else [given], [])))  # type: ignore[arg-type]


def moving_transforms(functions: Iterable[object]) -> Iterator[str]:
    """The names of those among them, at any depth, that are torchvision's and move pixels."""
    for each in functions:
        if (name := _torchvisions_name(each)) is not None:
            yield from [name] if name in _MOVING else ()
            yield from moving_transforms(getattr(each, "transforms", ()))


def _joined(operations: Iterable[Operation]) -> list[Operation]:
    """Neighbouring functions become one, so that each gets just what the one before it gave."""
    joined: list[Operation] = []
    for are_functions, group in itertools.groupby(operations, lambda each: type(each) is Lambda):
        run = list(group)
        joined += [Lambda(Compose(run))] if are_functions and len(run) > 1 else run
    return joined


def _in_order(given: Iterable[Any], before: list[Operation]) -> list[Operation]:
    """One of torchvision's stays a function where ours cannot stand, as colour after floats."""
    done: list[Operation] = []
    for item in given:
        each: Any = item.lambd if type(item) is Lambda else item
        if isinstance(each, Compose) or _torchvisions_name(each) == "Compose":
            done += _in_order(each.transforms, before + done)
            continue
        if isinstance(each, Container):
            each = dataclasses.replace(
                each, transforms=[_only(t, before + done) for t in each.transforms]
            )
        elif _torchvisions_name(each) in _OURS:
            with contextlib.suppress(ValueError, TypeError):
                each = Compose([*before, *done, _from_torchvision(each, before + done)]).transforms[
                    -1
                ]
        done += Compose([each]).transforms
    return done


def _only(given: object, before: list[Operation]) -> Operation:
    operations = _joined(_in_order([given], before))
    return operations[0] if len(operations) == 1 else Compose(operations)


def _torchvisions_name(given: object) -> str | None:
    kind = type(given)
    return kind.__name__ if kind.__module__.startswith("torchvision.transforms") else None


def _from_torchvision(given: Any, before: list[Operation]) -> Operation:
    name, is_v2 = type(given).__name__, ".v2" in type(given).__module__
    if name in ("ToDtype", "ConvertImageDtype"):
        return tensors.ToDtype(given.dtype, getattr(given, "scale", True))
    arguments = {
        field.name: getattr(given, field.name) for field in dataclasses.fields(_OURS[name])
    }
    if "transforms" in arguments:
        arguments["transforms"] = [_only(each, before) for each in given.transforms]
    if is_v2 and name == "RandomCrop" and given.padding:
        left, right, top, bottom = given.padding
        arguments["padding"] = left, top, right, bottom
    if name == "RandomErasing" and given.value is None:
        arguments["value"] = "random"
    return _OURS[name](**arguments)


def _from_processor(processor: Any) -> list[Operation]:
    name = type(processor).__name__
    family = name.partition("ImageProcessor")[0]
    if family not in _PROCESSORS or getattr(processor, "do_pad", False):
        raise ValueError(
            f"{name} cannot be a recipe. Those of ViT, ConvNeXt, CLIP and DINOv2 can, without "
            "do_pad. Give another to with_transform"
        )
    recipe: list[Operation] = [tensors.RGB()]
    if processor.do_resize:
        size, filter = _size(name, processor.size), int(processor.resample)
        if family != "ConvNext" or isinstance(size, tuple):
            recipe.append(geometry.Resize(size, filter))
        elif size < 384:
            larger = int(size / processor.crop_pct)
            recipe += [geometry.Resize(larger, filter), geometry.LowerCenterCrop(size)]
        else:
            recipe.append(geometry.Resize((size, size), filter))
    if getattr(processor, "do_center_crop", False):
        recipe.append(geometry.LowerCenterCrop(_size(name, processor.crop_size)))
    if not (processor.do_rescale or processor.do_normalize):
        return recipe
    recipe.append(floats.ToFloat())
    if (white := 255 * (processor.rescale_factor if processor.do_rescale else 1)) != 1:
        recipe.append(floats.Normalize(0, 1 / white))
    if processor.do_normalize:
        recipe.append(floats.Normalize(processor.image_mean, processor.image_std))
    return recipe


def _size(name: str, size: Any) -> int | tuple[int, int]:
    fields = dataclasses.asdict(size) if dataclasses.is_dataclass(size) else size  # type: ignore[arg-type]
    match {key: value for key, value in fields.items() if value is not None}:
        case {"shortest_edge": side, **others} if not others:
            return side
        case {"height": height, "width": width, **others} if not others:
            return height, width
    raise ValueError(
        f"{name} has the size {size}; a recipe takes shortest_edge, or height and width"
    )
