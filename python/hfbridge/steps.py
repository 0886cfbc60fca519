"""A step is one thing that is done to an entry of a batch, such as padding it. It is plain data.

Each step declares what the rest of the package may rely on. The defaults promise nothing, so a step
that declares nothing takes the slow, right way.
"""

from collections.abc import Callable, Mapping
from enum import IntEnum
from functools import reduce
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from .arrow.base import Description, Reader
from .order.draws import Draws
from .pickling import Pickled
from .support.arrays import Ints
from .upstream.internals import FeatureType

Plan = TypeVar("Plan")


class Phase(IntEnum):
    """An entry has at most one step in each, and they run in this order."""

    DECODE = 0  # a file becomes an array
    ITEM = 1  # each array is changed by itself, perhaps at random
    COLLATE = 2  # the cells of some rows become a batch
    WINDOW = 3  # each row gets the cells of the rows around it


class Spec(NamedTuple):
    """The shape and dtype of one cell. None is for what differs between cells, or is not known."""

    shape: tuple[int | None, ...] | None = None
    dtype: np.dtype[np.generic] | None = None


class Step(Pickled):
    phase: ClassVar[Phase]

    @property
    def is_row_wise(self) -> bool:
        """Whether a cell is the same in any batch."""
        return False

    @property
    def is_random(self) -> bool:
        return False

    @property
    def calls_user_code(self) -> bool:
        """If it does, a loader runs it on no thread that the user has not asked for."""
        return False

    @property
    def followers(self) -> tuple[str, ...]:
        """Other columns that the step changes along with its own, as masks move with an image."""
        return ()

    def outputs(self, name: str) -> list[str]:
        """The names that an entry of this name gives in a batch, after this step."""
        return [name]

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

    def readers(
        self, name: str, columns: tuple[str, ...], read: Callable[..., Reader]
    ) -> list[Reader]:
        """One for each output. `read(column, ragged=False)` gives that of the steps before."""
        raise NotImplementedError


class ItemStep(Step):
    phase = Phase.ITEM

    def asks_of(self, follower: str) -> tuple[Step, ...]:
        """Further steps for the decoding of one of its `followers`."""
        return ()

    def leader(self, column: str, columns: "Columns") -> "Leader[Any]":
        raise NotImplementedError


class Columns(NamedTuple):
    """What a leader may ask of the dataset."""

    features: Mapping[str, FeatureType]
    # A column's reader, after its step of decoding and this further one.
    read: Callable[[str, Step], Reader]


class Leader(Generic[Plan]):
    """It draws once for a batch, and every output that depends on those draws follows its plan."""

    def start(self, positions: Ints, draws: Draws | None) -> Plan:
        """Decide what becomes of each cell. Leave the heavy part to the followers' `Work`."""
        raise NotImplementedError

    def own(self) -> "list[Derived[Plan]]":
        """One for each of the step's `outputs`."""
        raise NotImplementedError

    def follower(self, name: str, reader: Reader) -> "Follower[Plan]":
        """For one of the step's `followers`, which by itself has this reader."""
        raise NotImplementedError


class Follower(Reader, Generic[Plan]):
    original: Reader | None = None  # that of the cells which it changes, if it needs them

    def follow(self, cells: Any, plan: Plan) -> object:
        """Its batch, or the `Work` that gives that."""
        raise NotImplementedError


class Derived(Follower[Plan]):
    """An output of the leader's own entry. Read alone, it gets draws of its own."""

    def __init__(self, leader: Leader[Plan]) -> None:
        self.leader = leader

    def started(self, positions: Ints, draws: Draws | None) -> object:
        return self.follow(None, self.leader.start(positions, draws))

    def take(self, positions: Ints) -> Any:
        started = self.started(positions, None)
        return started.finish() if isinstance(started, Work) else started

    def describe(self) -> Description:
        return {"kind": "derived", "reader": self}


class Work:
    """The heavy part of making a batch, which Julia's threads or a device may take over."""

    def finish(self) -> object:
        raise NotImplementedError

    def for_device(self, channels_last: bool) -> object:
        """The batch, or an `Unfinished` one that is cheaper to send."""
        return self.finish()

    def for_julia(self) -> tuple[object, ...] | None:
        """What julia/readers/images.jl needs to run it, if it can."""
        return None


class Unfinished(NamedTuple):
    """A batch whose last steps wait for its device.

    Each step is a named tuple that is called with a numpy array or a tensor alike. Arrays among
    its fields go to the device too.
    """

    values: Any
    steps: tuple[Callable[[Any], Any], ...]

    def finish(self) -> Any:
        return reduce(lambda values, step: step(values), self.steps, self.values)
