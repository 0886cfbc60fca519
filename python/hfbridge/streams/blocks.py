"""Cutting a stream's tables into blocks of a given size, and taking rows out of one."""

from collections.abc import Iterable, Iterator

import datasets
import numpy as np
import pyarrow as pa

from ..reading.tables import copy_rows
from ..support.arrays import Ints

BLOCK_ROWS = 1000  # what `datasets` itself reads at a time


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


def take(table: pa.Table, rows: Ints) -> pa.Table:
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
