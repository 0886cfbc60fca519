"""A view runs a pipeline: it reads rows of a source in one format, with one set of options.

It knows no step by name. The readers of an entry are built when that entry is first read.
"""

import contextlib
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import Any, cast

import numpy as np

from ..arrow import paging
from ..arrow.base import Reader
from ..arrow.convert import ArrayConverter, Convert, unchanged
from ..arrow.formatted import Formatted
from ..arrow.scan import History
from ..arrow.tables import copy_rows
from ..arrow.windows import Windows
from ..errors import CellError, RowError, require_name
from ..media.column import Wanted
from ..media.kinds import holds_media
from ..order.draws import Draws
from ..steps import Collate, Columns, Derived, ItemStep, Step, Unfinished, Work
from ..support.arrays import Ints
from ..support.cached import cached_property
from .batches import row_of
from .entries import Entry, Pipeline
from .gather import LONG, Gather, Output
from .group import Group
from .options import Format, Options
from .source import Source
from .windows import Window, check_window

_TRIED_CELLS = 32
Finish = Callable[[Work], object]
finish_here = methodcaller("finish")


class View:
    def __init__(
        self,
        source: Source,
        format: Format,
        options: Options,
        converter: ArrayConverter | None = None,
    ) -> None:
        self.source, self.format, self.options, self.converter = source, format, options, converter
        self.length = source.length
        self.pipeline = options.pipeline.among(source.features) if format.native else Pipeline()
        self._wanted = None if format.columns is None else set(format.columns)
        self._built: dict[str, Output] = {}
        self._read_alone: set[str] = set()

    @cached_property
    def names(self) -> dict[str, str]:
        """The names in a batch, each with a column that it comes from."""
        wanted, everything = self._wanted, self.format.output_all_columns
        columns = self.source.stored.column_names
        shown = [c for c in columns if wanted is None or everything or c in wanted]
        for entry in self.pipeline.leaders:  # a verb may have made the column after the step
            if entry.name in shown and self._formats(entry.name):
                for name in {*entry.outputs} & {*shown} - {entry.name}:
                    raise ValueError(
                        f"the result {name!r} of {entry.name!r} would hide the column of that name"
                    )
        return {name: column for column in shown for name in self._names_of(column)}

    def _names_of(self, column: str) -> list[str]:
        entries = self.pipeline.reading(column) if self._formats(column) else [Entry((column,))]
        return [name for entry in entries for name in entry.outputs]

    def _formats(self, column: str) -> bool:
        """The others come as `datasets` gives them, under `output_all_columns`."""
        wanted = self._wanted
        return wanted is None or column in wanted or not self.format.output_all_columns

    @cached_property
    def gives_stored_numbers(self) -> bool:
        """Whether nothing touches the columns, so that a collator may read the source by itself."""
        options, format = self.options, self.format
        plain = format.type in (None, "numpy", "torch") and format.kwargs in ({}, {"dtype": None})
        has_steps = not self.pipeline.columns.isdisjoint(self.names.values())
        return plain and not (has_steps or options.transforms or options.julia)

    def entry(self, name: str) -> Entry:
        """The one that gives this name."""
        column = self.names.get(name) or self.pipeline.columns_of([name])[0]
        giving = (entry for entry in self.pipeline.reading(column) if name in entry.outputs)
        return next(giving, self.pipeline.own_entry(column))

    def output(self, name: str) -> Output:
        """It is built on first use, so reading the labels never scans the images."""
        if name not in self._built:
            for each in self._build(self.entry(name)).items():
                self._built.setdefault(*each)
        return self._built[name]

    def _build(self, entry: Entry) -> dict[str, Output]:
        source, column = self.source, entry.columns[0]
        for each in entry.columns:
            require_name("column", each, source.features)
        if entry.given_name is None and not self._formats(column):
            chunks = [chunk for chunk in source.table.column(column).chunks if len(chunk)]
            return {column: Output(column, Formatted(chunks, source.features[column]), None)}
        if (window := entry.step(Window)) is None:
            readers = self._readers(entry, source, unchanged)
        else:
            check_window(self.pipeline, entry)
            then, neighbours = window.over(source)
            (first,) = self._readers(entry, then, partial(Windows, neighbours))
            readers = window.readers(entry.name, neighbours, first)
        outputs = map(partial(self._output, column), readers)
        return dict(zip(entry.outputs, outputs, strict=True))

    def _readers(self, entry: Entry, source: Source, spread: Convert) -> Sequence[Reader]:
        """One for each output. `spread` makes windows, which an item step sees as lists."""
        column, collate = entry.columns[0], entry.step(Collate)
        if (step := entry.step(ItemStep)) is None:
            read = partial(source.reader, wanted=self._decoding(entry))
            readers = (
                collate.readers(entry.name, entry.columns, read) if collate else [read(column)]
            )
            return list(map(spread, readers))
        planar = self.format.type == "torch" or self.options.julia
        read_after = partial(_read_after, source, self.pipeline, planar)
        columns = Columns(source.features, lambda name, step: spread(read_after(name, step)))
        first, *others = step.leader(column, columns).own()
        if collate is None:
            return [first, *others]
        return [*collate.readers(entry.name, entry.columns, lambda *_, **__: first), *others]

    def _output(self, column: str, reader: Reader) -> Output:
        return Output(column, reader, reader.converter(self.converter) if self.converter else None)

    def _decoding(self, entry: Entry) -> Wanted:
        """torch has channels first, but what a leader asks for is laid out only after it moved."""
        column = entry.columns[0]
        leaders = [
            s
            for e, s in self.pipeline.steps(ItemStep)
            if column in s.followers and self._formats(e.name)
        ]
        asked = tuple(step for leader in leaders for step in leader.asks_of(column))
        planar = self.format.type == "torch" and holds_media(self.source.features[column])
        return Wanted(entry.decoding + asked, planar and not asked)

    @cached_property
    def outputs(self) -> dict[str, Output]:
        return {name: self.output(name) for name in self.names}

    @cached_property
    def _leaders(self) -> list[tuple[int, Entry]]:
        """The pipeline's leaders that apply here, each with its number among them all."""
        numbered = enumerate(self.pipeline.leaders)
        return [
            (n, e) for n, e in numbered if e.name in self.source.features and self._formats(e.name)
        ]

    @cached_property
    def groups(self) -> list[Group]:
        """A leader has nothing to do if it is hidden, and so are all its followers."""
        groups = []
        for number, entry in self._leaders:
            outputs = {name: self.output(name) for name in entry.outputs if name in self.names}
            outputs = {n: each for n, each in outputs.items() if isinstance(each.reader, Derived)}
            shown = [name for name in entry.followers if name in self.names]
            if outputs or shown:
                leader = cast(Derived[Any], self.output(entry.outputs[0]).reader).leader
                for name in shown:
                    follower = leader.follower(name, self.output(name).reader)
                    outputs[name] = self._output(name, follower)
                groups.append(Group(self.source, number, entry.name, leader, outputs))
        return groups

    @cached_property
    def _alone(self) -> dict[str, Output]:
        """The outputs that are in no group, and so depend on nothing but their rows."""
        return {n: output for n, output in self.outputs.items() if n not in self.grouped}

    @cached_property
    def grouped(self) -> dict[str, Output]:
        return {name: output for group in self.groups for name, output in group.outputs.items()}

    @cached_property
    def is_row_wise(self) -> bool:
        """Whether a run of a batch's rows equals the batch of those rows."""
        steps = self.format.native and all(s.is_row_wise for _, s in self.pipeline.steps(Step))
        return steps and not any(each.reader.needs_whole_batch for each in self.outputs.values())

    @cached_property
    def _gather(self) -> Gather:
        return Gather(self._alone, self.converter)

    def batch(self, rows: Ints, draws: Draws | None = None, finish: Finish = finish_here) -> Any:
        """`draws` are for random steps, which otherwise draw their own."""
        batch = None
        if len(rows) < LONG:
            try:  # noqa: SIM105
                batch = self._gather(self.source.positions(rows))
            except CellError:
                pass
        if batch is None:
            # Column by column, a long read shows its progress and a failed one names its culprit.
            batch = {name: self.column(name, rows) for name in self._alone}
        return self._in_order(batch | self._grouped(rows, draws, finish)) if self.groups else batch

    def batches(self, rows: list[Ints]) -> tuple[list[Any], int] | None:
        """The batch of each of `rows`, and their bytes. None if they are too long for that."""
        if sum(sizes := list(map(len, rows))) >= LONG:
            return None
        return self._gather.several(self.source.positions(np.concatenate(rows)), sizes)

    @cached_property
    def reads_several(self) -> bool:
        """Whether `batches` may be called."""
        if not self.format.native or self.groups:
            return False
        return all(output.reader.takes_several for output in self.outputs.values())

    def row(self, row: int) -> Any:
        try:
            position = self.source.position(row)
            cells = {name: output.cell(position) for name, output in self._alone.items()}
        except CellError:
            cells = {name: self.cell(name, row) for name in self._alone}
        if not self.groups:
            return cells
        return self._in_order(cells | row_of(self._grouped(np.array([row]), None, finish_here)))

    def _in_order(self, outputs: dict[str, object]) -> dict[str, object]:
        return {name: outputs[name] for name in self.names}

    def start(self, rows: Ints, draws: Draws | None) -> dict[str, object]:
        """What `Group.start` gives, for all groups."""
        return dict(each for group in self.groups for each in group.start(rows, draws).items())

    def _grouped(self, rows: Ints, draws: Draws | None, finish: Finish) -> dict[str, object]:
        batch = self.start(rows, draws)
        for name, output in self.grouped.items():
            if isinstance(values := batch[name], Work):
                with self.source.blaming(output.column, rows):
                    values = finish(values)
            batch[name] = values if isinstance(values, Unfinished) else output.converted(values)
        return batch

    @cached_property
    def _media(self) -> list[str]:
        names = self.names.items() if self.format.native else ()
        return [name for name, column in names if holds_media(self.source.features[column])]

    def prepare(self, rows: Ints) -> None:
        """A hint that these rows are read next."""
        with contextlib.suppress(CellError, RowError):  # they are raised in their batch's turn
            for name in self._media:
                self.output(name).reader.prepare(self.source.positions(rows))

    def is_on_disk(self, rows: Ints) -> bool:
        """Whether some of a few of these rows are not in memory."""
        return self.advise(rows[: max(_TRIED_CELLS // (len(self.names) or 1), 2)])

    def advise(self, rows: Ints) -> bool:
        """Ask the kernel for these rows, and tell whether it had to read any."""
        with contextlib.suppress(CellError, RowError):
            if self.source.opened and self.format.native:
                starts, outputs = self.source.positions(rows), self.outputs.values()
                return paging.advise(
                    [e for o in outputs for e in o.reader.extents(starts, starts + 1)]
                )
        return False

    def note_column(self, name: str) -> None:
        """That it is read alone. This warns once a second column is, which it must agree with."""
        if name in self._read_alone:
            return
        self._read_alone.add(name)
        for _, entry in self._leaders:
            drawn = entry.outputs if any(step.is_random for step in entry.steps) else ()
            alone = self._read_alone & {entry.outputs[0], *drawn, *entry.followers}
            if name in alone and len(alone) > 1:
                warnings.warn(
                    f"the columns {', '.join(map(repr, sorted(alone)))} are each read alone, so "
                    f"they do not share the transforms of {entry.name!r}, and may not match. Read "
                    "rows or batches of the dataset instead",
                    stacklevel=3,
                )

    def column(self, name: str, rows: Ints) -> Any:
        output = self.output(name)
        try:
            return self.source.read(output.column, rows, output.take)
        except CellError as error:
            for row in rows.tolist():  # a padded null, alone, is a batch with no item to refuse
                self.cell(name, row)
            raise ValueError(
                f"column {output.column!r} cannot be read as a batch: {error}"
            ) from None

    def cell(self, name: str, row: int) -> Any:
        output = self.output(name)
        try:
            return output.cell(self.source.position(row))
        except CellError as error:
            raise self.source.blame(output.column, row, error) from error.__cause__

    def excerpt(self, rows: Ints) -> tuple[Source, Format, Options]:
        """Arguments for `open_view` that read these rows of a block in another process."""
        source = self.source
        known = self.format.native and self.outputs and source.history
        part = Source(
            copy_rows(source.table, rows),
            source.features,
            history=History(final=True, facts=dict(known.facts) if known else {}),
            first_row=source.first_row + int(rows[0]),
        )
        return (
            part,
            self.format,
            replace(self.options, batch_transform=None, jltransform=None, stream_format=None),
        )


def _read_after(
    source: Source, pipeline: Pipeline, planar: bool, column: str, step: Step
) -> Reader:
    return source.reader(
        column, wanted=Wanted((*pipeline.own_entry(column).decoding, step), planar)
    )
