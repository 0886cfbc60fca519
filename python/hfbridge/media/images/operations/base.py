"""What every image operation is."""

import numbers

from ....steps import Phase, Spec, Step
from ....support.arrays import Array
from ..program import Program


class Operation(Step):
    """A subclass is a frozen dataclass, with the arguments and distributions of torchvision.

    Its `result` is of a spec with the shape (height, width, channels). Users' checkpoints depend on
    how it uses its random numbers, which tests/golden pins.
    """

    phase, is_row_wise = Phase.ITEM, True
    draws = 0  # how many random numbers an image needs

    @property
    def is_random(self) -> bool:
        return self.draws > 0

    @property
    def pads(self) -> bool:
        """Whether it may put bytes of its own choice around the image."""
        return False

    def result(self, spec: Spec) -> Spec:
        """By default the size is not known ahead, so images come as a list."""
        return sized(spec, None, None)

    def add_to(self, program: Program, random: Array) -> None:
        """`random` has a row of `draws` numbers from 0 to 1 for each image."""

    def _set(self, **values: object) -> None:
        vars(self).update(values)


def sized(spec: Spec, height: int | None, width: int | None) -> Spec:
    return spec._replace(shape=(height, width, *(spec.shape or ())[2:]))


def check_probability(p: object) -> None:
    if not isinstance(p, numbers.Real) or not 0 <= float(p) <= 1:
        raise ValueError(f"p={p!r} must be a probability, from 0 to 1")
