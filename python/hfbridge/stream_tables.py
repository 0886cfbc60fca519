"""A `datasets` stream as Arrow tables, from any row on."""

import copy
import io
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
from datasets.arrow_writer import TypedSequence
from PIL import Image

from .readers.base import Rows
from .source import copy_rows

BLOCK_ROWS = 1000  # what `datasets` itself reads at a time

# Steps that treat each row by itself, so that the shards read one by one are the whole stream.
_ROW_WISE = {
    "ArrowExamplesIterable",
    "ExamplesIterable",
    "FilteredExamplesIterable",
    "FormattedExamplesIterable",
    "MappedExamplesIterable",
    "RebatchedArrowExamplesIterable",
    "SelectColumnsIterable",
}


def _steps(hf: datasets.IterableDataset) -> Iterator[Any]:
    steps = [hf._ex_iterable]
    while steps:
        yield (step := steps.pop())
        steps += [step.ex_iterable] if hasattr(step, "ex_iterable") else []
        steps += getattr(step, "ex_iterables", [])


def runs_user_code(hf: datasets.IterableDataset) -> bool:
    return not hf._ex_iterable.iter_arrow or any(hasattr(step, "function") for step in _steps(hf))


def splits_by_shard(hf: datasets.IterableDataset) -> bool:
    return hf._distributed is None and all(map(_is_row_wise, _steps(hf)))


def _is_row_wise(step: Any) -> bool:
    # A Julia callback may take single rows, though we feed it in batches.
    if getattr(getattr(step, "function", None), "row_wise", False):
        return True
    spans_rows = ("batched", "with_indices", "drop_last_batch")
    return type(step).__name__ in _ROW_WISE and not any(getattr(step, a, False) for a in spans_rows)


def has_shuffle_buffer(hf: datasets.IterableDataset) -> bool:
    return any("BufferShuffled" in type(step).__name__ for step in _steps(hf))


class Reading:
    """One pass over a stream, whole or by `shards` in the given order.

    A *mark* is `[shards read, rows before them]`. Resuming starts at a mark and drops rows up to
    the place, because the states of `datasets` lose what a shuffle buffer held.
    """

    def __init__(
        self, hf: datasets.IterableDataset, epoch: int = 0, shards: Sequence[int] | None = None
    ) -> None:
        self.hf, self.epoch, self.shards = hf, epoch, shards
        self._marks = [[0, 0]]

    def mark(self, row: int) -> list[int]:
        """The last mark at or before a row that has been read."""
        return self._marks[max(bisect_right(self._marks, row, key=lambda m: m[1]) - 1, 0)]

    def tables(self, start: int = 0, mark: Sequence[int] = (0, 0)) -> Iterator[pa.Table]:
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


def _tables(hf: datasets.IterableDataset, epoch: int) -> Iterator[pa.Table]:
    features = hf.features
    if hf._ex_iterable.iter_arrow:
        for table in _for_one_pass(hf, "arrow", epoch).iter(BLOCK_ROWS):
            yield table if features is None else _labelled(table, features)
        return
    # Asking for Arrow here would make `datasets` compress decoded JPEGs a second time.
    rows, size = python_rows(hf if features is None else hf.decode(False), epoch), 1
    while block := list(islice(rows, size)):
        yield _from_rows(block, features)
        size = min(2 * size, BLOCK_ROWS)  # a look at the first row runs little of a lazy `map`


def python_rows(hf: datasets.IterableDataset, epoch: int) -> Iterator[dict[str, Any]]:
    """Unlike `iter(hf)`, it does not deal out the shards in a DataLoader worker."""
    return (row for _, row in _for_one_pass(hf, None, epoch)._prepare_ex_iterable_for_iteration())


def _for_one_pass(hf: datasets.IterableDataset, format: str | None, epoch: int) -> Any:
    hf = hf.with_format(format)
    hf.set_epoch(epoch)  # every derived stream starts at epoch 0
    hf._ex_iterable = _unshared(hf._ex_iterable)
    return hf


def _unshared(step: Any) -> Any:
    """Steps keep their place in themselves, and deriving any stream from them resets it."""
    step = copy.copy(step)
    if hasattr(step, "ex_iterable"):
        step.ex_iterable = _unshared(step.ex_iterable)
    if hasattr(step, "ex_iterables"):
        step.ex_iterables = list(map(_unshared, step.ex_iterables))
    return step


def worker_part(hf: datasets.IterableDataset, worker: int, workers: int) -> Any:
    """A DataLoader worker's shards, or None if there are too few for it to have one."""
    if (node := hf._distributed) is not None and hf.num_shards < hf._ex_iterable.num_shards:
        hf = hf.shard(node.world_size, node.rank, contiguous=False)
        hf._distributed = None  # `shard` would cut the whole stream, not the node's part
    if worker >= hf.num_shards:
        return None
    return hf.shard(min(workers, hf.num_shards), worker, contiguous=False)


def _labelled(table: pa.Table, features: datasets.Features) -> pa.Table:
    schema = features.arrow_schema
    same = table.schema.equals(schema)
    return table.replace_schema_metadata(schema.metadata) if same else table


def _from_rows(rows: list[dict[str, Any]], features: datasets.Features | None) -> pa.Table:
    columns, found = {}, {}
    for name in dict.fromkeys([*(features or ()), *(name for row in rows for name in row)]):
        cells = [row.get(name) for row in rows]
        feature = (features or {}).get(name) or _image_feature(cells)
        try:
            typed = TypedSequence([_storable(cell) for cell in cells], type=feature)
            columns[name], found[name] = pa.array(typed), feature or typed.get_inferred_type()
        except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
            raise ValueError(
                f"column {name!r} of the stream holds values that Arrow cannot ({error}); "
                "with_format(None) gives them as they are"
            ) from error
    return pa.table(columns, metadata=datasets.Features(found).arrow_schema.metadata)


def _image_feature(cells: Iterable[Any]) -> Any:
    first = next((cell for cell in cells if cell is not None), None)
    if isinstance(first, list) and (inner := _image_feature(first)):
        return datasets.List(inner)
    return datasets.Image() if isinstance(first, Image.Image) else None


def _storable(cell: Any) -> Any:
    if isinstance(cell, Image.Image):
        return {"bytes": lossless(cell), "path": None}
    if isinstance(cell, dict):
        return {name: _storable(value) for name, value in cell.items()}
    if isinstance(cell, list) and cell and not isinstance(cell[0], int | float | str):
        return list(map(_storable, cell))
    return cell


def lossless(image: Image.Image, compress_level: int = 0) -> bytes:
    bare, file = image.copy(), io.BytesIO()
    bare.info = {k: v for k, v in image.info.items() if k == "transparency"}
    if image.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16"):
        bare.save(file, "PNG", compress_level=compress_level)
    else:
        bare.save(file, "TIFF")
    return file.getvalue()


def regroup(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """The same rows in tables of `size`, but for the last."""
    held: list[pa.Table] = []
    count = 0
    for table in tables:
        held.append(table)
        count += len(table)
        if count >= size:
            joined, whole = _join(held), count - count % size
            yield from (joined.slice(start, size) for start in range(0, whole, size))
            held, count = [joined.slice(whole)] * (count > whole), count - whole
    if count:
        yield _join(held)


def _join(tables: list[pa.Table]) -> pa.Table:
    if len(tables) == 1:
        return tables[0]
    joined = pa.concat_tables(tables, promote_options="permissive")
    if all(table.schema.equals(tables[0].schema) for table in tables):
        return joined
    # Types inferred from a few Python rows widen later. A column keeps the feature that still fits.
    features = datasets.Features.from_arrow_schema(joined.schema.remove_metadata())
    for table in tables:
        for name, feature in datasets.Features.from_arrow_schema(table.schema).items():
            if table.schema.field(name).type == joined.schema.field(name).type:
                features[name] = feature
    return joined.replace_schema_metadata(features.arrow_schema.metadata)


def take(table: pa.Table, rows: Rows) -> pa.Table:
    """`table.take(rows)` joins all chunks first, which copies them and overflows past 2 GiB."""
    batches = table.to_batches()
    ends = np.cumsum([len(batch) for batch in batches])
    homes = ends.searchsorted(rows, "right")
    grouping = np.argsort(homes, kind="stable")
    pieces = [
        copy_rows(pa.table(batches[home]), rows[homes == home] - ends[home] + len(batches[home]))
        for home in np.unique(homes).tolist()
    ]
    return copy_rows(pa.concat_tables(pieces), np.argsort(grouping))
