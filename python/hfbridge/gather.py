"""From positions to the entries of a batch, with as few calls as can be."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from . import progress
from .convert import Convert, Leaves
from .readers.base import Reader, Rows
from .readers.fixed import Abreast, Fixed
from .readers.padded import Padded

LONG = 1 << 16  # rows; fewer are gathered in no time, and decoders show their own progress
_ABREAST = 3  # columns; fewer are as quick one by one


class Output(NamedTuple):
    """One entry of a batch."""

    column: str
    reader: Reader
    convert: Convert | None  # of a cell

    def take(self, positions: Rows) -> Any:
        reader, convert = self.reader, self.convert
        values = reader.take(positions) if len(positions) < LONG else self._take_long(positions)
        if convert is None:
            return values
        return convert(values) if reader.dense else list(map(convert, values))

    def _take_long(self, positions: Rows) -> Any:
        if isinstance(self.reader, Padded):  # its width depends on all the rows
            return self.reader.take(positions)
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

    def cell(self, position: int) -> Any:
        value = self.reader.cell(position)
        return value if self.convert is None else self.convert(value)


def _enlarged(piece: Any, count: int) -> Any:
    """Room for a batch of `count` rows like those of `piece`."""
    if len(piece) == count:
        return piece
    if isinstance(piece, list):
        return [None] * count
    empty = np.ma.masked_all if np.ma.isMaskedArray(piece) else np.empty
    return empty((count, *piece.shape[1:]), piece.dtype)


class Gather:
    """All entries of a batch. What does not depend on the rows is settled here, once."""

    def __init__(self, outputs: Mapping[str, Output], leaves: Leaves | None) -> None:
        alike: dict[Any, dict[str, Fixed]] = defaultdict(dict)
        for name, (_, reader, _) in outputs.items():
            if isinstance(reader, Fixed) and not reader.shape:
                alike[reader.dtype, reader.chunks][name] = reader
        self._order = dict.fromkeys(outputs)
        self._groups = [
            (list(group), Abreast(list(group.values())).take, leaves and leaves.batches_of(dtype))
            for (dtype, _), group in alike.items()
            if len(group) >= _ABREAST
        ]
        grouped = {name for names, _, _ in self._groups for name in names}
        self._others: list[tuple[str, Callable[[Rows], Any], Any]] = [
            (name, o.reader.take, _batch_converter(o, leaves))
            for name, o in outputs.items()
            if name not in grouped
        ]

    def __call__(self, positions: Rows) -> dict[str, Any]:
        batch = self._order.copy()
        for name, take, convert in self._others:
            batch[name] = take(positions) if convert is None else convert(take(positions))
        for names, take, each in self._groups:
            columns = take(positions)
            batch.update(zip(names, map(each, columns) if each else columns, strict=True))
        return batch


def _batch_converter(output: Output, leaves: Leaves | None) -> Convert | None:
    _, reader, convert = output
    if leaves is None or convert is None:
        return None
    if isinstance(reader, Fixed):
        return leaves.batches_of(reader.dtype)
    return convert if reader.dense else lambda cells: list(map(convert, cells))
