"""The random numbers of a batch's rows, for steps that draw."""

import sys
from typing import NamedTuple

import numpy as np

from ..support.arrays import Array, Ints
from .keys import bits_at, derive_key, uniform


class Draws(NamedTuple):
    """A row's random numbers depend on the key and on its own place, and on nothing else."""

    key: int
    places: Ints

    @classmethod
    def fresh(cls, count: int) -> "Draws":
        """From torch's global generator, which it seeds anew in each worker, or else numpy's."""
        torch, top = sys.modules.get("torch"), (1 << 63) - 1
        key = torch.randint(top, (), device="cpu") if torch else np.random.randint(top, dtype="i8")
        return cls(int(key), np.arange(count))

    def of(self, some: slice | Array) -> "Draws":
        return Draws(self.key, self.places[some])

    def for_entry(self, number: int) -> "Draws":
        return Draws(derive_key(self.key, number), self.places)

    def uniform(self, count: int) -> Array:
        """`(rows, count)`, from 0 up to 1."""
        return uniform(bits_at(bits_at(self.key, self.places)[:, None], np.arange(count)))
