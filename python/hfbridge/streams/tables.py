"""A `datasets` stream as Arrow tables, from any row on."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import datasets
import pyarrow as pa
from PIL import Image

from ..images.encode import lossless
from ..reading.tables import checked
from ..support.audio import Clip
from ..support.corrections import corrected
from ..support.datasets_internals import (
    TypedSequence,
    features_of_stages,
    for_one_pass,
    gives_arrow,
    python_rows,
    splits_by_shard,
)
from ..support.features import holds_audio, innermost
from ..support.from_arrays import storable
from .blocks import BLOCK_ROWS


class StreamTables:
    """One pass over a stream, whole or by `shards` in the given order.

    A *mark* is `[shards read, rows before them]`. Resuming starts at a mark and drops rows up to
    the wanted one, because the states of `datasets` lose what a shuffle buffer held.
    """

    def __init__(
        self, hf: datasets.IterableDataset, epoch: int = 0, shards: Sequence[int] | None = None
    ) -> None:
        self.hf, self.epoch, self.shards = hf, epoch, shards
        self._marks = [[0, 0]]

    def mark(self, row: int) -> list[int]:
        """The last mark at or before a row that has been read."""
        return self._marks[max(bisect_right(self._marks, row, key=lambda m: m[1]) - 1, 0)]

    def tables(
        self, start: int = 0, mark: Sequence[int] = (0, 0), reach: int = 0
    ) -> Iterator[pa.Table]:
        """From the row `start` on. A state has claimed at least that many rows, or `reach`."""
        self._marks = [list(mark)]
        first, row = mark
        for number in range(first, 1 if self.shards is None else len(self.shards)):
            if number > first:
                self._marks.append([number, row])
            hf = self.hf
            if self.shards is not None and hf.num_shards > 1:
                hf = hf.shard(hf.num_shards, self.shards[number])
            for table in _tables(hf, self.epoch):
                skip, row = max(start - row, 0), row + len(table)
                if skip < len(table):
                    yield table.slice(skip)
        check_reached(row, max(start, reach))


def fits(hf: datasets.IterableDataset, mark: Sequence[int], row: int) -> bool:
    """Whether a pass over this stream can have left this mark at or before `row`."""
    shards, rows = mark
    return rows <= row and shards < hf.num_shards and splits_by_shard(hf) if shards else not rows


def check_reached(rows: int, claimed: int) -> None:
    if rows < claimed:
        raise ValueError(f"the state does not fit: it is at row {claimed} of a stream of {rows}")


def had_audio(hf: datasets.IterableDataset) -> bool:
    return any(map(holds_audio, features_of_stages(hf)))


def _tables(hf: datasets.IterableDataset, epoch: int) -> Iterator[pa.Table]:
    features = hf.features
    if gives_arrow(hf):
        schema: Any = None if features is None else features.arrow_schema
        for table in corrected.each(for_one_pass(hf, "arrow", epoch).iter(BLOCK_ROWS)):
            same = schema is not None and table.schema.equals(schema)
            yield checked(table.replace_schema_metadata(schema.metadata) if same else table)
        return
    # Asking for Arrow here would make `datasets` compress decoded JPEGs a second time.
    rows, size = python_rows(hf if features is None else hf.decode(False), epoch), 1
    audio = had_audio(hf)
    while True:
        with corrected:
            if not (block := list(islice(rows, size))):
                return
            table = _from_rows(block, features, audio)
        yield table
        size = min(2 * size, BLOCK_ROWS)  # a look at the first row runs little of a lazy `map`


def _from_rows(
    rows: list[dict[str, Any]], features: datasets.Features | None, audio: bool
) -> pa.Table:
    columns, found = {}, {}
    for name in dict.fromkeys([*(features or ()), *(name for row in rows for name in row)]):
        cells = [row.get(name) for row in rows]
        feature = (features or {}).get(name) or _media_feature(cells, audio)
        try:
            typed = TypedSequence(
                [_storable(cell, innermost(feature)) for cell in cells], type=feature
            )
            columns[name], found[name] = pa.array(typed), feature or typed.get_inferred_type()
        except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
            raise ValueError(
                f"column {name!r} of the stream holds values that Arrow cannot ({error}); "
                "with_format(None) gives them as they are"
            ) from error
    return pa.table(columns, metadata=datasets.Features(found).arrow_schema.metadata)


def _media_feature(cells: Sequence[Any], audio: bool) -> Any:
    """After a `map`, the features of a stream are unknown, and its images and audio are decoded."""
    first = next((cell for cell in cells if cell is not None), None)
    if isinstance(first, list) and (inner := _media_feature(first, audio)):
        return datasets.List(inner)
    if audio and isinstance(first, dict) and first.keys() == {"array", "sampling_rate"}:
        kept = (cell is None or (isinstance(cell, Clip) and cell.is_unchanged()) for cell in cells)
        return first.feature if isinstance(first, Clip) and all(kept) else datasets.Audio()
    return datasets.Image() if isinstance(first, Image.Image) else None


def _storable(cell: Any, feature: Any = None) -> Any:
    if isinstance(cell, Image.Image):
        return {"bytes": lossless(cell), "path": None}
    if isinstance(cell, dict):
        if isinstance(feature, datasets.Audio):
            return feature.encode_example(cell if isinstance(cell, Clip) else storable(cell))
        return {name: _storable(value) for name, value in cell.items()}
    if isinstance(cell, list) and cell and not isinstance(cell[0], int | float | str):
        return [_storable(item, feature) for item in cell]
    return storable(cell)
