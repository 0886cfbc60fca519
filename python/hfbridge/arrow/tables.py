"""Whole Arrow tables: checking them, copying rows out of them, and leaving chunks out."""

import numpy as np
import pyarrow as pa

from ..errors import CellError, RowError
from ..support.arrays import Ints
from .offsets import VIEWS, check_throughout


def checked(table: pa.Table) -> pa.Table:
    """The table, if Arrow's own code can read it safely."""
    for name, column in zip(table.column_names, table.columns, strict=True):
        try:
            for chunk in column.chunks:
                check_throughout(chunk)
        except CellError as error:
            raise RowError(f"column {name!r}: {error}", name) from None
    return table


def chunks_with(table: pa.Table, positions: Ints) -> tuple[pa.Table, Ints]:
    """Only the chunks that hold these positions, and what each position is among those."""
    batches = table.to_batches()
    lengths = np.array(list(map(len, batches)))
    ends = lengths.cumsum()
    kept, homes = np.unique(ends.searchsorted(positions, "right"), return_inverse=True)
    left_out = ends[kept] - lengths[kept].cumsum()
    return pa.Table.from_batches([batches[n] for n in kept]), positions - left_out[homes]


def copy_rows(table: pa.Table, rows: Ints) -> pa.Table:
    """These rows, of which there is at least one, in buffers of their own."""
    # Arrow's `take` first joins all the chunks that it is given.
    table, rows = table.slice(rows.min(), np.ptp(rows) + 1), rows - rows.min()

    def gather(column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        if _can_take(column.type):
            return column.take(rows)
        runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
        return pa.concat_arrays([c for run in runs for c in column.slice(run[0], len(run)).chunks])

    return pa.table(list(map(gather, table.columns)), schema=table.schema)


def _can_take(kind: pa.DataType, in_fixed_list: bool = False) -> bool:
    """Arrow's `take` refuses string views, and misreads a slice of nested fixed-size lists."""
    fixed = pa.types.is_fixed_size_list(kind)
    if kind in VIEWS or (fixed and in_fixed_list):
        return False
    return all(_can_take(kind.field(n).type, fixed) for n in range(kind.num_fields))
