"""The operations that hold others."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....steps import Spec
from ....support.arrays import Array
from ....support.cached import cached_property
from .. import direct
from ..program import Program
from .base import Operation, check_probability
from .floats import Normalize, ToFloat
from .functions import Lambda

__all__ = ["Compose", "RandomApply", "RandomChoice"]


@dataclass(frozen=True)
class Container(Operation):
    transforms: Any

    def __post_init__(self) -> None:
        if not isinstance(self.transforms, Iterable):
            raise TypeError(f"{type(self).__name__} takes a list of operations")
        for each in (given := list(self.transforms)):
            if not callable(each) or isinstance(each, type):
                raise TypeError(
                    f"{each!r} is neither an image operation nor a function of an image"
                )
        self._set(transforms=tuple(t if isinstance(t, Operation) else Lambda(t) for t in given))

    def _fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def parts(self) -> Iterator[Operation]:
        return (part for each in self.transforms for part in each.parts())

    @property
    def is_row_wise(self) -> bool:
        return all(each.is_row_wise for each in self.transforms)

    @cached_property
    def calls_user_code(self) -> bool:
        return any(each.calls_user_code for each in self.transforms)


@dataclass(frozen=True)
class Compose(Container, kind="Compose"):
    """One operation after another. A function of one image may stand among them."""

    transforms: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_order(self.parts())

    @cached_property
    def draws(self) -> int:
        return sum(each.draws for each in self.transforms)

    def result(self, spec: Spec) -> Spec:
        for each in self.transforms:
            spec = each.result(spec)
        return spec

    def add_to(self, program: Program, random: Array) -> None:
        for each in self.transforms:
            each.add_to(program, random[:, : each.draws])
            random = random[:, each.draws :]

    def __call__(self, image: Any, labels: Any = None) -> Any:
        """Operations run together, but a function gets just what the one before it gave."""
        if direct.has_kernels(image) and not self.calls_user_code:
            return super().__call__(image, labels)
        for each in self._runs if direct.has_kernels(image) else self.transforms:
            image, labels = (each(image), None) if labels is None else each(image, labels)
        return image if labels is None else (image, labels)

    @cached_property
    def _runs(self) -> list[Operation]:
        runs = itertools.groupby(self.transforms, lambda each: each.calls_user_code)
        return [each for calls, run in runs for each in (run if calls else [Compose(run)])]


def _check_order(operations: Iterable[Operation]) -> None:
    """Whatever runs on bytes must give what it would give in its place."""
    floats = ended = ""  # the names of the operations that did so
    normalized = False
    for each in operations:
        name, border = type(each).__name__, each.border
        if each.ends_bytes or (floats and each.calls_user_code):
            ended = ended or (each.name if isinstance(each, Lambda) else name)
        elif isinstance(each, ToFloat):
            floats, normalized = floats or name, normalized or isinstance(each, Normalize)
        elif ended and not (each.calls_user_code or each.changes_no_value):
            raise ValueError(f"put {name} before {ended}")
        elif floats and not each.follows_floats:
            raise ValueError(f"put {name} before {floats}, as it works on bytes")
        elif floats and border is not None and (normalized or any(border)):
            raise ValueError(
                f"put a {name} that pads before {'Normalize' if normalized else floats}"
            )


@dataclass(frozen=True)
class _Choosing(Container):
    """Each image takes one of the `_branches`. Where those mix images, the whole batch does."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for part in self.parts():
            if isinstance(part, ToFloat) or part.changes_no_value:
                raise ValueError(f"{type(part).__name__} cannot be left to chance")
        if len({part.is_row_wise for part in self.parts()}) > 1:
            raise ValueError(
                f"MixUp and CutMix draw once for a batch, so one {type(self).__name__} cannot hold "
                "them beside other operations"
            )

    @property
    def _branches(self) -> list[tuple[float, Operation]]:
        """Each with its weight."""
        raise NotImplementedError

    @cached_property
    def draws(self) -> int:
        return 1 + max(branch.draws for _, branch in self._branches)

    def _picks(self, random: Array) -> Array:
        sums = np.cumsum([weight for weight, _ in self._branches])
        return sums.searchsorted(random * sums[-1], "right")

    def result(self, spec: Spec) -> Spec:
        shapes = (branch.result(spec).shape or (None,) * 3 for _, branch in self._branches)
        sides = (set(side) for side in zip(*shapes, strict=True))
        return spec._replace(shape=tuple(side.pop() if len(side) == 1 else None for side in sides))

    def add_to(self, program: Program, random: Array) -> None:
        picks = self._picks(random[:, 0] if self.is_row_wise else random[:1, 0].repeat(len(random)))
        before, channels = program.channels, []
        for pick, (_, branch) in enumerate(self._branches):
            if (chosen := picks == pick).any():
                with program.only(chosen):
                    branch.add_to(program, random[chosen, 1 : 1 + branch.draws])
            channels.append(program.channels)
            program.set_channels(before)
        program.set_channels(max(channels))  # a batch has one number of them

    def __call__(self, image: Any, labels: Any = None) -> Any:
        _, branch = self._branches[self._picks(direct.uniform(1))[0]]
        result = branch(image, labels)
        direct.uniform(self.draws - 1 - branch.draws)  # as many in all as within a `Compose`
        return result


@dataclass(frozen=True)
class RandomApply(_Choosing, kind="RandomApply"):
    """All of these operations with probability `p`, or else none."""

    transforms: Any
    p: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_probability(self.p)

    @cached_property
    def _branches(self) -> list[tuple[float, Operation]]:
        return [(self.p, Compose(self.transforms)), (1 - self.p, Compose(()))]


@dataclass(frozen=True)
class RandomChoice(_Choosing, kind="RandomChoice"):
    """One of these operations. `p` has a weight for each."""

    transforms: Any
    p: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        weights = np.ones(len(self.transforms)) if self.p is None else np.asarray(self.p, float)
        if (
            weights.shape != (len(self.transforms),)
            or not 0 < weights.sum() < np.inf
            or weights.min() < 0
        ):
            raise ValueError(
                f"RandomChoice needs operations, and a weight for each, not p={self.p}"
            )
        self._set(p=tuple(weights.tolist()))

    @property
    def _branches(self) -> list[tuple[float, Operation]]:
        return list(zip(self.p, self.transforms, strict=True))
