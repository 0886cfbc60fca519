"""The step that `with_image_transforms` adds."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...arrow.base import Reader
from ...order.draws import Draws
from ...steps import Columns, Derived, Follower, ItemStep, Leader, Spec, Step
from ...support.arrays import Ints
from . import followers
from .codec import KeepIds
from .operations.base import Operation
from .operations.control import Compose
from .operations.floats import ToFloat
from .operations.mixing import Mix
from .outputs import Crops, Drawn, Recipes, Sizes
from .program import BOX_FORMATS


@dataclass(frozen=True)
class Augment(ItemStep, kind="image transforms"):
    """Its images are grey or RGB, and always have an axis for their channels."""

    operations: tuple[Operation, ...]
    masks: tuple[str, ...] = ()
    boxes: tuple[tuple[tuple[str, ...], str], ...] = ()  # a column and its fields, and a format
    partners: tuple[str, ...] = ()  # columns of images that move along
    labels: str | None = None
    views: tuple[tuple[str, int, Compose], ...] = ()  # a name, a count and a recipe
    output: str | None = None
    mask_fill: int | None = None
    params: bool = False

    def __post_init__(self) -> None:
        for path, format in self.boxes:
            if format not in BOX_FORMATS:
                known = ", ".join(BOX_FORMATS)
                raise ValueError(
                    f"the format of {'.'.join(path)!r} is {format!r}, not one of {known}"
                )

    def parts(self) -> Iterator[Operation]:
        recipes = *self.operations, *(recipe for *_, recipe in self.views)
        return (part for each in recipes for part in each.parts())

    @property
    def is_random(self) -> bool:
        return any(each.is_random for each in (*self.operations, *(r for *_, r in self.views)))

    @property
    def is_row_wise(self) -> bool:
        return not self.partners and all(each.is_row_wise for each in self.parts())

    @property
    def calls_user_code(self) -> bool:
        return any(each.calls_user_code for each in self.parts())

    @property
    def followers(self) -> tuple[str, ...]:
        boxes, labels = (path[0] for path, _ in self.boxes), filter(None, [self.labels])
        return tuple(dict.fromkeys([*self.masks, *boxes, *self.partners, *labels]))

    def asks_of(self, follower: str) -> tuple[Step, ...]:
        return (KeepIds(),) if follower in self.masks else ()

    def outputs(self, name: str) -> list[str]:
        images = [view for view, *_ in self.views] or [self.output or name]
        return images + [f"{name}_size", f"{name}_crop"] * self.params

    def result(self, spec: Spec) -> Spec:
        height, width, *_ = spec.shape or (None, None)
        return Compose(self.operations).result(Spec((height, width, None), np.dtype(np.uint8)))

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Boxes are looked for among the old names, as `flatten` makes a column of each field."""
        paths = ((box_path(".".join(p), [*names, p[0]]), format) for p, format in self.boxes)
        return replace(
            self,
            boxes=tuple(((names.get(p[0], p[0]), *p[1:]), format) for p, format in paths),
            masks=tuple(names.get(name, name) for name in self.masks),
            partners=tuple(names.get(name, name) for name in self.partners),
            labels=self.labels and names.get(self.labels, self.labels),
        )

    def summary(self, columns: tuple[str, ...]) -> str:
        views = (f"{count} {name} views" for name, count, _ in self.views)
        return ", ".join([*views, *(type(each).__name__ for each in self.operations)])

    def leader(self, column: str, columns: Columns) -> Leader[Drawn]:
        return _Augmenter(self, column, columns)


class _Augmenter(Recipes):
    def __init__(self, step: Augment, column: str, columns: Columns) -> None:
        views: list[tuple[int | None, Compose]] = [each[1:] for each in step.views]
        recipes = views or [(None, Compose(step.operations))]
        super().__init__([(count, columns.read(column, recipe)) for count, recipe in recipes])
        self._step, self._columns = step, columns

    def start(self, positions: Ints, draws: Draws | None) -> Drawn:
        if self._step.labels and draws is None and len(positions) == 1:
            warnings.warn(
                "MixUp and CutMix do nothing to a row that is read alone, as a DataLoader reads "
                "those of a stream or a ConcatDataset. A Loader reads whole batches",
                stacklevel=1,
            )
        return super().start(positions, draws)

    def own(self) -> list[Derived[Drawn]]:
        params = [Sizes(self), Crops(self)] if self._step.params else []
        return [*super().own(), *params]

    def follower(self, name: str, reader: Reader) -> Follower[Drawn]:
        step, feature = self._step, self._columns.features[name]
        if name in step.masks:
            return followers.Masks(name, feature, reader, self.stacks, step.mask_fill)
        if name in step.partners:
            floats = Compose(each for each in step.parts() if isinstance(each, ToFloat))
            return followers.Partner(self._columns.read(name, floats))
        if name == step.labels:
            given = (each.num_classes for each in step.parts() if isinstance(each, Mix))
            return followers.Labels(
                reader, next(filter(None, given), getattr(feature, "num_classes", None))
            )
        return followers.Boxes(
            name, reader, [(p[1:], form) for p, form in step.boxes if p[0] == name]
        )


def box_path(name: str, columns: Sequence[str] | None) -> tuple[str, ...]:
    """
    >>> box_path("objects.bbox", ["objects"]), box_path("objects.bbox", ["objects.bbox"])
    (('objects', 'bbox'), ('objects.bbox',))
    """
    parts = name.split(".")
    count = next((n for n in range(len(parts), 0, -1) if ".".join(parts[:n]) in (columns or ())), 1)
    return ".".join(parts[:count]), *parts[count:]
