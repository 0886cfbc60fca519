"""The steps that make a batch of cells in another way than by stacking them."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrow.base import Reader
from ..arrow.matrix import Matrix
from ..arrow.nullable import Nullable, without_nulls
from ..arrow.padded import Margins, fill_value
from ..steps import Collate, Spec


@dataclass(frozen=True)
class Padding(Collate, kind="padding"):
    value: object
    side: str = "right"
    max_length: int | None = None
    multiple_of: int = 1
    lengths: bool = False
    mask: bool = False
    keep: str = "first"
    length: int | None = None

    def __post_init__(self) -> None:
        if self.side not in ("left", "right"):
            raise ValueError(f"side={self.side!r} must be 'left' or 'right'")
        if self.keep not in ("first", "last"):
            raise ValueError(f"keep={self.keep!r} must be 'first' or 'last'")
        if self.length is not None and self.max_length is not None:
            raise ValueError("pass length or max_length, not both")
        for name in ("multiple_of", "max_length", "length"):
            if (number := getattr(self, name)) is not None and operator.index(number) < 1:
                raise ValueError(f"{name}={number} must be at least 1")
            if number is not None and number % self.multiple_of:
                raise ValueError(
                    f"{name}={number} is not a multiple of multiple_of={self.multiple_of}"
                )

    @property
    def _extras(self) -> list[str]:
        return ["length"] * bool(self.lengths) + ["mask"] * bool(self.mask)

    def outputs(self, name: str) -> list[str]:
        return [name, *(f"{name}_{part}" for part in self._extras)]

    def result(self, spec: Spec) -> Spec:
        return spec._replace(shape=spec.shape and (None, *spec.shape[1:]))

    def summary(self, columns: tuple[str, ...]) -> str:
        return f"padded with {self.value} on the {self.side}"

    def readers(
        self, name: str, columns: tuple[str, ...], read: Callable[..., Reader]
    ) -> list[Reader]:
        reader = read(columns[0], ragged=True)
        if (padder := without_nulls(reader).padder()) is None:
            raise ValueError(
                f"column {name!r} cannot be padded: only audio can, and lists whose items are "
                "numbers or arrays of one shape"
            )
        kind, dtype = padder
        most, keeps_last = self.length or self.max_length, self.keep == "last"
        margins = Margins(self.side == "left", most, self.multiple_of, keeps_last, self.length)
        valid = reader.valid if isinstance(reader, Nullable) else None
        shared = margins, fill_value(self.value, name, dtype), valid, without_nulls(reader)
        return [kind(part, *shared) for part in ("values", *self._extras)]


@dataclass(frozen=True)
class SideBySide(Collate, kind="matrix"):
    """The columns of an entry as one matrix."""

    fill: float | tuple[float, ...]  # for a null, after standardizing
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    dtype: str = "float32"
    classes: tuple[int, ...] = ()  # of each column, or 0 if it is not one-hot
    is_row_wise = True

    def result(self, spec: Spec) -> Spec:
        return Spec((None,), np.dtype(self.dtype))

    def summary(self, columns: tuple[str, ...]) -> str:
        return f"{len(columns)} columns" + ", standardized" * bool(self.mean)

    def readers(
        self, name: str, columns: tuple[str, ...], read: Callable[..., Reader]
    ) -> list[Reader]:
        scales = np.array([self.mean, self.std]) if self.mean else None
        readers = [(column, read(column)) for column in columns]
        return [Matrix(readers, self.fill, scales, self.dtype, self.classes)]
