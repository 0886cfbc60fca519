"""`with_windows`: its arguments, the series in a dataset, and which verbs may follow it."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrow.offsets import STRINGS
from ..arrow.tables import checked
from ..errors import RowError
from ..pipeline.entries import Pipeline
from ..pipeline.source import Source
from ..pipeline.windows import Timeline, Window, check_window
from ..support.arrays import Ints
from ..upstream import internals
from ..upstream.features import ARRAYS, innermost, is_number

_PIECE = 1 << 20  # rows that are compared at a time
_TIMES = ("timestamp", "date", "time", "duration")
_FARTHEST = 1 << 48  # of an offset, so that no sum overflows


def windowed(split: Any, windows: object, within: Any, edges: str) -> Any:
    """A dataset like `split`."""
    if not isinstance(windows, Mapping) or not windows:
        raise TypeError('with_windows takes offsets for each column, as in {"x": range(-96, 24)}')
    if edges not in ("repeat", "drop"):
        raise ValueError(f"edges={edges!r} must be 'repeat' or 'drop'")
    if not isinstance(hf := split.hf, datasets.Dataset):
        raise TypeError("windows need random access, so load the dataset without streaming=True")
    offsets = {name: _offsets(name, given) for name, given in windows.items()}
    for name in offsets:
        _check_cells(split, name)
    keys = [within] if isinstance(within, str) else list(within or ())
    for key in keys:
        if not isinstance(feature := split._feature(key), datasets.Value | datasets.ClassLabel):
            raise ValueError(f"within needs one plain value in a row, and {key!r} is {feature}")
    source = split._view().source
    timeline = Timeline(source.indices, _starts(source, keys))
    timeline.rows_in(source)
    if edges == "drop" and len(hf):
        every = [offset for each in offsets.values() for offset in each]
        reach = max(-min(every), 0), max(*every, 0)
        kept = source.stored_positions(_rows_inside(timeline.starts, *reach))
        result = split._derive(with_indices(hf, kept, (keys, reach)))
    else:
        result = split.__copy__()
    for name, each in offsets.items():
        result._set_step(name, Window.phase, Window(each, timeline, edges == "repeat"))
        pipeline = result._options.pipeline
        check_window(pipeline, pipeline.entry(name))
        result._check_outputs(name, "the mask of")
    return result


def _offsets(name: str, given: Any) -> tuple[int, ...]:
    try:
        offsets = tuple(map(operator.index, given))
    except TypeError:
        offsets = ()
    if not offsets or max(map(abs, offsets)) > _FARTHEST:
        raise ValueError(
            f"the window of {name!r} is {given!r}; give offsets in rows, such as range(-96, 24)"
        )
    return offsets


def _check_cells(split: Any, name: str) -> None:
    pipeline = split._options.pipeline
    if pipeline.named(name):
        return
    feature, readers = split._feature(name), pipeline.reading(name)
    if (matrix := readers[0].given_name) is not None:
        raise ValueError(f"column {name!r} is in the matrix {matrix!r}; name that instead")
    is_image = isinstance(feature, datasets.Image) and feature.decode
    is_time = isinstance(feature, datasets.Value) and feature.dtype.startswith(_TIMES)
    inner = innermost(feature)
    if not (is_image or is_time or is_number(inner) or isinstance(inner, ARRAYS)):
        raise ValueError(f"column {name!r} is {feature}; windows hold numbers, arrays or images")


def _starts(source: Source, keys: Sequence[str]) -> Ints:
    """The first row of each series, and then the number of rows."""
    if not keys or not source.length:
        return np.array([0, source.length])
    table = source.stored.select(keys)
    if not all(pa.types.is_primitive(kind) for kind in table.schema.types):
        kinds = {f.name: pa.large_string() if f.type in STRINGS else f.type for f in table.schema}
        table = checked(table).cast(pa.schema(kinds))
    if source.indices is not None:
        table = table.take(source.stored_positions(np.arange(source.length)))
    starts, firsts = [np.zeros(1, np.int64)], [table.slice(0, 1)]
    for at in range(0, len(table), _PIECE):
        piece, changes = table.slice(at, _PIECE + 1).combine_chunks(), None
        for key in keys:
            column = piece[key]
            if pc.any(nulls := column.is_null(nan_is_null=True)).as_py():
                row = at + pc.index(nulls, True).as_py()
                message = f"column {key!r}, row {row}: it is null or NaN, so it is in no series"
                raise RowError(message, key, row)
            differs = pc.not_equal(column[1:], column[:-1])
            changes = differs if changes is None else pc.or_(changes, differs)
        if len(piece) > 1:
            found = pc.indices_nonzero(changes).to_numpy().astype(np.int64) + 1
            starts.append(found + at)
            firsts.append(piece.take(found))
    _check_contiguous(pa.concat_tables(firsts), rows := np.concatenate(starts))
    return np.append(rows, source.length)


def _check_contiguous(firsts: pa.Table, rows: Ints) -> None:
    """`firsts` has the keys of each run of rows."""
    keys, names = firsts.column_names, [f"key {n}" for n in range(firsts.num_columns)]
    runs = firsts.rename_columns(names).append_column("row", pa.array(rows))
    series = runs.group_by(names, use_threads=False).aggregate([("row", "min"), ("row", "max")])
    if len(series) < len(runs):
        split = series.filter(pc.field("row_min") != pc.field("row_max")).slice(0, 1).to_pylist()[0]
        value = ", ".join(f"{key} = {split[name]!r}" for key, name in zip(keys, names, strict=True))
        order = ", ".join(map(repr, [*keys, "time"]))
        raise ValueError(
            f"the rows with {value} are not contiguous: they begin at row {split['row_min']}, and "
            f"again at row {split['row_max']}. Sort by series and then by your column of time, as "
            f"in ds.sort([{order}]), and shuffle only after with_windows"
        )


def _rows_inside(starts: Ints, before: int, after: int) -> Ints:
    """Those with that many rows of their series before and after them."""
    firsts, stops = starts[:-1] + before, starts[1:] - after
    if not (is_long := stops > firsts).any():
        raise ValueError(
            f"no row is left: a window needs {before + after + 1} rows, and the longest series has "
            f"{np.diff(starts).max()}"
        )
    firsts, stops = firsts[is_long], stops[is_long]
    ends = np.cumsum(stops - firsts)
    # Steps that are summed in place, as there may be too many rows for a second array.
    steps = np.ones(ends[-1], np.int64)
    steps[0], steps[ends[:-1]] = firsts[0], firsts[1:] - stops[:-1] + 1
    return np.cumsum(steps, out=steps)


def with_indices(hf: datasets.Dataset, positions: Ints, how: object) -> datasets.Dataset:
    """Unlike `select`, it keeps the whole table, and does not hash the positions."""
    name = internals.Hasher.hash(("windows", internals.fingerprint(hf), how))
    return internals.with_indices(hf, pa.table({"indices": positions.view(np.uint64)}), name)


def inherited_windows(
    pipeline: Pipeline, parent: Any, child: Any, renamed: Mapping[str, str]
) -> Pipeline:
    """That of a verb's result. Windows outlive a verb that leaves their cells where they were."""
    for entry, _ in pipeline.steps(Window):
        if set(entry.columns).isdisjoint(child.column_names or entry.columns):
            pipeline = pipeline.with_step(entry.name, Window.phase, None)
            continue
        old = {new: old for old, new in renamed.items()}
        if not isinstance(child, datasets.Dataset) or (
            len(child)
            and _places(child, entry.columns)
            != _places(parent, (old.get(c, c) for c in entry.columns))
        ):
            raise ValueError(
                f"{entry.name!r} is in windows, and this verb would write its rows anew, or stream "
                "them. Call with_windows after it"
            )
    return pipeline


def _places(hf: datasets.Dataset, columns: Iterable[str]) -> list[object]:
    """Where in memory these columns begin and end."""
    places: list[object] = [len(hf.data)]
    for name in columns:
        column = hf.data.column(name) if name in hf.column_names else pa.chunked_array([], "null")
        for chunk in (column.chunk(n) for n in (0, column.num_chunks - 1) if len(column)):
            places.append((chunk.offset, len(chunk), [b and b.address for b in chunk.buffers()]))
    return places
