"""From positions to the entries of a batch, with as few calls as can be."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple, cast

import numpy as np

from ..arrow.base import Reader
from ..arrow.convert import ArrayConverter, Convert
from ..arrow.fixed import Fixed, FusedScalarColumns
from ..support import progress
from ..support.arrays import Array, Ints
from ..support.masked import Masked

LONG = 1 << 16  # rows; fewer are gathered in no time, and decoders show their own progress
_FUSED = 3  # columns; fewer are as quick one by one


class Output(NamedTuple):
    """One name in a batch: the column to blame for it, its reader, and its format."""

    column: str
    reader: Reader
    convert: Convert | None  # of a cell

    def take(self, positions: Ints) -> object:
        short = len(positions) < LONG or self.reader.needs_whole_batch
        return self.converted(self.reader.take(positions) if short else self._take_long(positions))

    def converted(self, values: Any) -> object:
        if self.convert is None:
            return values
        if self.reader.stacks_alike and not isinstance(values, list):
            return self.convert(values, axes=1)  # type: ignore[call-arg]
        return self.convert(values) if self.reader.dense else list(map(self.convert, values))

    def _take_long(self, positions: Ints) -> object:
        whole: Any = None

        def take(start: int, stop: int) -> None:
            nonlocal whole
            piece = self.reader.take(positions[start:stop])
            if start == 0:
                whole = _enlarged(piece, len(positions))
            if whole is not piece:
                whole[start:stop] = piece

        progress.in_pieces(len(positions), f"Reading {self.column}", take)
        return whole

    def cell(self, position: int) -> object:
        value = self.reader.cell(position)
        return value if self.convert is None else self.convert(value)


def _enlarged(piece: Array | list[object], count: int) -> Array | list[object]:
    """Room for a batch of `count` rows like those of `piece`."""
    if len(piece) == count:
        return piece
    if isinstance(piece, list):
        return [None] * count
    room = np.empty((count, *piece.shape[1:]), piece.dtype)
    return Masked(room, True) if isinstance(piece, Masked) else room


class Gather:
    """All entries of a batch. What does not depend on the rows is decided here, once."""

    def __init__(self, outputs: Mapping[str, Output], converter: ArrayConverter | None) -> None:
        alike: dict[Any, list[str]] = defaultdict(list)
        for name, (_, reader, _) in outputs.items():
            if isinstance(reader, Fixed) and not reader.shape:
                alike[reader.dtype, reader.chunks].append(name)
        self._order = dict.fromkeys(outputs)
        self._groups, self._others = [], []
        outputs = dict(outputs)
        for (dtype, _), group in alike.items():
            if len(group) >= _FUSED:
                take = FusedScalarColumns(
                    [cast(Fixed, outputs.pop(name).reader) for name in group]
                ).take
                self._groups.append((group, take, converter and converter.batches_of(dtype)))
        for name, output in outputs.items():
            self._others.append((name, output.reader, _batch_converter(output, converter)))

    def __call__(self, positions: Ints) -> dict[str, Any]:
        batch = self._order.copy()
        for name, reader, convert in self._others:
            values = reader.take(positions)
            batch[name] = values if convert is None else convert(values)
        for names, take, each in self._groups:
            columns = take(positions)
            batch.update(zip(names, map(each, columns) if each else columns, strict=True))
        return batch

    def several(self, positions: Ints, sizes: list[int]) -> tuple[list[dict[str, Any]], int]:
        """Batches of these sizes, and their bytes. Every reader must say that it `takes_several`.

        Each is converted after the cut, so that a tensor's storage is its own batch's alone.
        """
        cuts = list(starmap(slice, pairwise(accumulate(sizes, initial=0))))
        batches, size = [self._order.copy() for _ in sizes], 0
        for name, reader, convert in self._others:
            for batch, values in zip(batches, reader.take_several(positions, cuts), strict=True):
                size += values.nbytes
                batch[name] = values if convert is None else convert(values)
        for names, take, each in self._groups:
            size += (values := take(positions)).nbytes
            for batch, cut in zip(batches, cuts, strict=True):
                columns = values[:, cut]
                batch.update(zip(names, map(each, columns) if each else columns, strict=True))
        return batches, size


def _batch_converter(output: Output, converter: ArrayConverter | None) -> Convert | None:
    quicker = converter and output.convert and output.reader.batch_converter(converter)
    return quicker or (output.convert and output.converted)
