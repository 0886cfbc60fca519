"""The step that `with_image_transforms` adds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...order.draws import Draws
from ...steps import Phase, Spec, Step
from ...support.arrays import Array, Ints
from .operations.base import Operation
from .operations.floats import Normalize, ToFloat
from .program import BOX_FORMATS, Program


@dataclass(frozen=True)
class Augment(Step, kind="image transforms"):
    """Its images are grey or RGB, and always have an axis for their channels."""

    operations: tuple[Operation, ...]
    masks: tuple[str, ...] = ()
    boxes: tuple[tuple[tuple[str, ...], str], ...] = ()  # a column and its fields, and a format
    phase, is_row_wise = Phase.ITEM, True

    def __post_init__(self) -> None:
        normalized = False
        for each in self.operations:
            if not isinstance(each, Operation):
                raise TypeError(
                    f"{each!r} is not an operation of hfbridge.vision; other functions of a batch "
                    "go to with_batch_transform"
                )
            if normalized and each.pads:
                raise ValueError(f"put a {type(each).__name__} that pads before Normalize")
            normalized |= isinstance(each, Normalize)
        for path, format in self.boxes:
            if format not in BOX_FORMATS:
                known = ", ".join(BOX_FORMATS)
                raise ValueError(
                    f"the format of {'.'.join(path)!r} is {format!r}, not one of {known}"
                )

    @property
    def is_random(self) -> bool:
        return any(each.is_random for each in self.operations)

    @property
    def followers(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.masks, *(path[0] for path, _ in self.boxes)]))

    def result(self, spec: Spec) -> Spec:
        height, width, *_ = spec.shape or (None, None)
        spec = Spec((height, width, None), np.dtype(np.uint8))
        for each in self.operations:
            spec = each.result(spec)
        return spec

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Boxes are looked for among the old names, as `flatten` makes a column of each field."""
        paths = ((box_path(".".join(p), [*names, p[0]]), format) for p, format in self.boxes)
        boxes = tuple(((names.get(p[0], p[0]), *p[1:]), format) for p, format in paths)
        return replace(self, masks=tuple(names.get(n, n) for n in self.masks), boxes=boxes)

    def summary(self, columns: tuple[str, ...]) -> str:
        return ", ".join(type(each).__name__ for each in self.operations)

    def scales(self, channels: int) -> Array | None:
        """For each channel, a byte becomes `(byte - offset) / divisor`. None if it stays a byte."""
        if not (floats := [each for each in self.operations if isinstance(each, ToFloat)]):
            return None
        scales = np.zeros(channels), np.full(channels, 255.0)
        for each in floats:
            scales = each.rescaled(*scales)
        return np.stack(scales, 1).astype(np.float32)

    def program(self, sizes: Ints, draws: Draws | None) -> Program:
        """For images of these sizes."""
        program, random = Program(sizes), np.empty((len(sizes), 0))
        if count := sum(each.draws for each in self.operations):
            random = (draws or Draws.fresh(len(sizes))).uniform(count)
        for each in self.operations:
            each.add_to(program, random[:, : each.draws])
            random = random[:, each.draws :]
        return program


def box_path(name: str, columns: Sequence[str] | None) -> tuple[str, ...]:
    """
    >>> box_path("objects.bbox", ["objects"]), box_path("objects.bbox", ["objects.bbox"])
    (('objects', 'bbox'), ('objects.bbox',))
    """
    parts = name.split(".")
    count = next((n for n in range(len(parts), 0, -1) if ".".join(parts[:n]) in (columns or ())), 1)
    return ".".join(parts[:count]), *parts[count:]
