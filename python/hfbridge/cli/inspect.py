"""`hfbridge inspect`: a report on each split of a dataset."""

import contextlib
import textwrap
from dataclasses import dataclass
from time import perf_counter

import pyarrow.compute as pc

from ..api.dataset import Dataset
from ..display.describe import counted, type_name
from ..errors import RowError
from ..media.images import native
from ..support.terminal import aligned, one_line
from ..upstream.features import holds_audio, holds_images
from .forms import batch_forms, slow_reasons
from .opening import open_splits
from .sheet import write_sheet
from .speed import Pace, Trial, measure

_CLASSES, _BAD_CELLS = 20, 5  # how many of each are listed


def inspect(
    dataset: str,
    config: str | None,
    split: str | None,
    sheet: str | None,
    column: str | None,
    seconds: float,
) -> None:
    if sheet is None and column is not None:
        raise ValueError("--column chooses the images or audio for --sheet, which is missing")
    if sheet is not None and not sheet.lower().endswith(".png"):
        raise ValueError(f"--sheet writes a PNG, so its name must end in .png: {sheet}")
    splits = open_splits(dataset, config, split)
    if not splits:
        raise ValueError(f"{dataset} has no splits")
    rows = counted(sum(map(len, splits.values())), "row")
    lines = [f"{dataset}: {counted(len(splits), 'split')}, {rows}"]
    if sheet is not None:  # first, so that a mistake in these arguments shows at once
        name, ds = next(iter(splits.items()))
        lines.append(f"wrote {sheet}: {write_sheet(ds, name, column, sheet)}")
    if any(holds_images(f) for ds in splits.values() for f in ds.features.values()):
        lines.append("image kernels: {}; {}".format(*native.summary()))
    print(*map(one_line, lines), sep="\n", flush=True)
    for name, ds in splits.items():
        print(f"\n{one_line(name)}: {counted(len(ds), 'row')}", flush=True)
        print(*_report(ds, seconds), sep="\n\n", flush=True)


@dataclass
class _Column:
    name: str
    nulls: int
    python: str = "-"
    julia: str = "-"
    why_slow: str = ""
    readable: bool = True


def _report(ds: Dataset, seconds: float) -> list[str]:
    start = perf_counter()
    columns = [_scan(ds, name) for name in ds.column_names]
    set_up, features = perf_counter() - start, ds.features
    table = [["column", "type", "Python", "Julia", "nulls", "fast path"]]
    for c in columns:
        kind, fast = one_line(type_name(features[c.name]), 40), "no" if c.why_slow else "yes"
        table.append([one_line(c.name, 40), kind, c.python, c.julia, f"{c.nulls:,}", fast])
    reasons = [_paragraph(f"{c.name}: {c.why_slow}") for c in columns if c.why_slow]
    parts = [aligned(table), "\n".join(reasons), *(_classes(ds, c.name) for c in columns)]
    readable = [c.name for c in columns if c.readable]
    if readable and len(ds):
        try:
            trial = measure(ds, readable, seconds)
            parts += [_speed(trial, set_up, len(ds)), _bad_cells(trial)]
        except (ValueError, ImportError) as error:  # a failure that no one row is to blame for
            parts.append(_paragraph(f"speed not measured: {error}"))
    return [part for part in parts if part]


def _scan(ds: Dataset, name: str) -> _Column:
    cells = ds.hf.data.column(name)  # a dataset fresh from its files has no row mapping
    column = _Column(name, cells.null_count)
    try:
        reader = ds._view().output(name).reader
        described = reader.describe()
        column.python, column.julia = batch_forms(described)
        column.why_slow = "; ".join(dict.fromkeys(slow_reasons(described)))
        # A missing decoder shows on the first read. Images need none, and must stay unread.
        if (
            (column.why_slow or holds_audio(ds.features[name]))
            and not reader.dense
            and column.nulls < len(ds)
        ):
            with contextlib.suppress(RowError):
                ds[name][pc.index(cells.is_valid(), True).as_py()]
    except Exception as error:
        column.why_slow, column.readable = f"cannot be read: {error}", False
    return column


def _classes(ds: Dataset, column: str) -> str:
    try:
        names = ds.class_names(column)
    except ValueError:
        return ""
    try:
        counts = ds.class_counts(column)
    except ValueError as error:
        return _paragraph(f"{column}: the classes cannot be counted: {error}")
    title = f"{column}: {counted(len(names), 'class', 'classes')}"
    ids = list(range(len(names)))
    if len(ids) > _CLASSES:
        ids.sort(key=lambda id: -counts[names[id]])
        ids = ids[: _CLASSES // 2] + ids[-_CLASSES // 2 :]
        title += f", of which the {_CLASSES // 2} largest and the {_CLASSES // 2} smallest"
    listed = [(str(id), one_line(names[id], 40), counts[names[id]]) for id in ids]
    listed += [("-", "(unlabelled)", counts[None])] if None in counts else []
    total = sum(counts.values()) or 1
    width = max(len(f"{total:,}"), len("count"))
    table = [["id", "name", "count".rjust(width), "share".rjust(6)]]
    table += [[id, name, f"{n:{width},}", f"{n / total:6.1%}"] for id, name, n in listed]
    return f"{_paragraph(title)}\n{aligned(table, indent=4)}"


def _speed(trial: Trial, set_up: float, rows: int) -> str:
    def rate(pace: Pace) -> str:
        if not pace.rows:
            return "not measured: every batch held a bad cell"
        value = float(f"{pace.rows / pace.seconds:.2g}")
        return f"{value:,.0f} rows/s" if value >= 10 else f"{value} rows/s"

    batches = f" in shuffled batches of up to {trial.batch_size}" if trial.batch_size else ""
    table = [["set-up", f"{set_up:.2f} s"], ["first read", rate(trial.first)]]
    table.append(["later reads", rate(trial.later)])
    title = f"speed, over {trial.tried:,} of {counted(rows, 'row')}{batches}"
    return f"{_paragraph(title)}\n{aligned(table, indent=4)}"


def _bad_cells(trial: Trial) -> str:
    if not trial.bad:
        return ""
    errors = sorted(trial.bad, key=lambda error: error.row or 0)
    lines = [f"  {counted(len(errors), 'bad cell')} in the {counted(trial.tried, 'row')} read"]
    lines += [f"    {one_line(str(error), 400)}" for error in errors[:_BAD_CELLS]]
    if len(errors) > _BAD_CELLS:
        lines.append(f"    and {len(errors) - _BAD_CELLS:,} more")
    return "\n".join(lines)


def _paragraph(text: str) -> str:
    return textwrap.fill(one_line(text, 400), 100, initial_indent="  ", subsequent_indent="    ")
