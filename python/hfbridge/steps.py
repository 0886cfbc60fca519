"""A step is one thing that is done to an entry of a batch, such as padding it. It is plain data.

Each step declares what the rest of the package may rely on. The defaults promise nothing, so a step
that declares nothing takes the slow, right way.
"""

from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from .arrow.base import Reader
from .order.draws import Draws
from .pickling import Pickled
from .support.arrays import Ints
from .upstream.internals import FeatureType

Work = TypeVar("Work")


class Phase(IntEnum):
    """An entry has at most one step in each, and they run in this order."""

    DECODE = 0  # a file becomes an array
    ITEM = 1  # each array is changed by itself, perhaps at random
    COLLATE = 2  # the cells of some rows become a batch


class Spec(NamedTuple):
    """The shape and dtype of one cell. None is for what differs between cells, or is not known."""

    shape: tuple[int | None, ...] | None = None
    dtype: np.dtype[np.generic] | None = None


class Step(Pickled):
    phase: ClassVar[Phase]
    is_row_wise: ClassVar[bool] = False  # whether a cell is the same in any batch

    @property
    def is_random(self) -> bool:
        return False

    @property
    def followers(self) -> tuple[str, ...]:
        """Other columns that the step changes along with its own, as masks move with an image."""
        return ()

    def result(self, spec: Spec) -> Spec:
        """What a cell of this `spec` becomes."""
        return Spec()

    def renamed(self, names: Mapping[str, str]) -> Self:
        return self

    def summary(self, columns: tuple[str, ...]) -> str:
        """A few words for a display of the dataset."""
        raise NotImplementedError


class Collate(Step):
    phase = Phase.COLLATE

    def outputs(self, name: str) -> list[str]:
        """The names that an entry of this name gives in a batch."""
        return [name]

    def readers(
        self, name: str, columns: tuple[str, ...], read: Callable[..., Reader]
    ) -> list[Reader]:
        """One for each output. `read(column, ragged=False)` gives that of the steps before."""
        raise NotImplementedError


class Follower(Reader, Generic[Work]):
    """A column that is changed along with that of a `Leader`."""

    def follow(self, cells: Any, work: Work) -> object:
        """Its batch, from what the column's own reader gave for the same positions."""
        raise NotImplementedError


class Leader(Reader, Generic[Work]):
    """The reader of an entry with an item step. `take` is `finish` of `start`, with new draws."""

    def start(self, positions: Ints, draws: Draws | None, planar: bool = False) -> Work:
        """Decide what becomes of each cell. The heavy part is left to `finish`, or to Julia."""
        raise NotImplementedError

    def finish(self, work: Work) -> object:
        raise NotImplementedError

    def follower(self, name: str, feature: FeatureType, reader: Reader) -> Follower[Work]:
        """For one of the step's `followers`."""
        raise NotImplementedError
