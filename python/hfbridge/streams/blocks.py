"""Cutting a stream's tables into blocks of a given size, and taking rows out of one."""

from collections.abc import Iterable, Iterator

import datasets
import numpy as np
import pyarrow as pa

from ..arrow.tables import copy_rows
from ..media.as_decoded import as_decoded
from ..order import permutations
from ..upstream.features import decodes_media

BLOCK_ROWS = 1000  # what `datasets` itself reads at a time
_JOINED_BYTES = 1 << 30


def regroup(tables: Iterable[pa.Table], size: int, first: int = 0) -> Iterator[pa.Table]:
    """The same rows in tables that end at multiples of `size`, if they begin at row `first`."""
    held: list[pa.Table] = []
    wanted = size - first % size
    for table in tables:
        while len(table) >= wanted:
            yield join([*held, table.slice(0, wanted)])
            held, table, wanted = [], table.slice(wanted), size
        held += [table] * bool(len(table))
        wanted -= len(table)
    if held:
        yield join(held)


def join(tables: list[pa.Table]) -> pa.Table:
    if len(tables) == 1:
        return tables[0]
    if len({(table.schema.metadata or {}).get(b"huggingface") for table in tables}) > 1:
        tables = _with_agreeing_media(tables)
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


def _with_agreeing_media(tables: list[pa.Table]) -> list[pa.Table]:
    """Where tables decode a column to other modes or rates, each stores what it would give."""
    each = [datasets.Features.from_arrow_schema(table.schema) for table in tables]
    media = [{n: f for n, f in features.items() if decodes_media(f)} for features in each]
    differing = {n for one in media for n in one if any(one[n] != m.get(n, one[n]) for m in media)}
    return [as_decoded(table, differing) for table in tables] if differing else tables


def shuffled(
    table: pa.Table, key: int, start: int = 0, stop: int | None = None
) -> Iterator[pa.Table]:
    """The places `start` to `stop` of a shuffled order of the rows, in blocks."""
    return reordered(table, permutations.shuffled(len(table), key), start, stop)


def reordered(
    table: pa.Table, order: permutations.Order, start: int = 0, stop: int | None = None
) -> Iterator[pa.Table]:
    # Arrow's `take` joins all chunks for each call, which copies them and overflows past 2 GiB.
    parts = [pa.Table.from_batches(group).combine_chunks() for group in _groups(table.to_batches())]
    ends, count = np.cumsum(list(map(len, parts))), len(table) if stop is None else stop
    del table
    for first in range(start, count, BLOCK_ROWS):
        rows = order(first, min(first + BLOCK_ROWS, count))
        homes = ends.searchsorted(rows, "right")
        pieces = [
            copy_rows(parts[home], rows[homes == home] - ends[home] + len(parts[home]))
            for home in np.unique(homes).tolist()
        ]
        if len(pieces) > 1:
            grouping = np.argsort(homes, kind="stable")
            pieces = [copy_rows(pa.concat_tables(pieces), np.argsort(grouping))]
        yield pieces[0]


def _groups(batches: list[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    group: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        own = _size_of(batch)
        if group and size + own > _JOINED_BYTES:
            yield group
            group, size = [], 0
        group.append(batch)
        size += own
    yield group


def _size_of(batch: pa.RecordBatch) -> int:
    try:
        return batch.nbytes
    except pa.ArrowTypeError:  # older versions cannot measure a slice of string views
        return batch.get_total_buffer_size()


def block_at(first: int) -> int:
    """The rows from this one to the end of its block.

    The first blocks are small, so that a look at one row runs little of a `map`.

    >>> [block_at(first) for first in (0, 1, 3, 5, 511, 1000, 1001)]
    [1, 2, 4, 2, 489, 1000, 999]
    """
    rest = BLOCK_ROWS - first % BLOCK_ROWS
    return min((1 << (first + 1).bit_length()) - 1 - first, rest) if first < BLOCK_ROWS else rest
