"""The step that `with_windows` adds.

A window is made of the rows as they were at that call, which its `Timeline` records. Shuffling or
selecting afterwards only chooses among the windows, so their cells are read from a second source:
the same table, with the rows of that time.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..arrow.base import Reader
from ..arrow.fixed import Fixed
from ..arrow.windows import Neighbours, WindowMask, Windows
from ..pickling import Fields, Pickled
from ..steps import Collate, ItemStep, Phase, Spec, Step
from ..support.arrays import Ints
from ..upstream import internals
from .entries import Entry, Pipeline
from .source import Source


class Timeline(Pickled, kind="timeline"):
    """`order` is a dataset's indices, if it has any. `starts` are those of `Neighbours`."""

    def __init__(self, order: internals.Table | None, starts: Ints) -> None:
        self._restore({"order": order, "starts": starts})

    def _fields(self) -> Fields:
        return {"order": self.order, "starts": self.starts}

    def _restore(self, fields: Fields) -> None:
        self.order, self.starts = fields["order"], fields["starts"]
        self._rows: Ints | None = None

    def rows_in(self, source: Source) -> Ints | None:
        """The row at each position of the stored table, unless they are the same."""
        if self.order is not None and self._rows is None:
            then = source.with_rows(self.order)
            positions = then.stored_positions(rows := np.arange(then.length))
            found = np.zeros(len(source.stored), np.int64)
            found[positions] = rows
            if (found.take(positions) != rows).any():
                raise ValueError(
                    "windows need each row once, and this dataset repeats some; flatten_indices() "
                    "gives each a place of its own"
                )
            self._rows = found
        return self._rows


@dataclass(frozen=True)
class Window(Step, kind="window"):
    offsets: tuple[int, ...]
    timeline: Timeline
    mask: bool  # without one, the rows whose windows overhang have been dropped
    phase = Phase.WINDOW
    is_row_wise = True

    def outputs(self, name: str) -> list[str]:
        return [name, f"{name}_mask"][: 1 + self.mask]

    def result(self, spec: Spec) -> Spec:
        return spec if spec.shape is None else spec._replace(shape=(len(self.offsets), *spec.shape))

    def summary(self, columns: tuple[str, ...]) -> str:
        return f"windows of {len(self.offsets)} rows"

    def over(self, source: Source) -> tuple[Source, Neighbours]:
        """The source of the cells, and the way to them from a position in this one."""
        timeline = self.timeline
        then = source.with_rows(timeline.order)
        rows = timeline.rows_in(source) if source.length else None
        if source.table is not source.stored:  # it has kept only the chunks of its few rows
            stored = source.stored_positions(own := np.arange(source.length))
            narrowed = np.zeros(len(source.table), np.int64)
            narrowed[source.positions(own)] = stored if rows is None else rows[stored]
            rows = narrowed
        lookup = None if rows is None else Fixed.over([pa.array(rows)], np.int64)
        offsets = np.array(self.offsets)
        return then, Neighbours(offsets, timeline.starts, lookup, then.mapping, self.mask, then)

    def readers(self, name: str, neighbours: Neighbours, first: Reader) -> list[Reader]:
        """`first` is that of the windows, or of what an item step has made of them."""
        if isinstance(first, Windows) and not first.items.dense:
            raise ValueError(
                f"the cells of {name!r} differ in shape, so they cannot be in windows. Give images "
                "one size with with_images, and lists one length"
            )
        return [first, WindowMask(neighbours)][: 1 + self.mask]


def check_window(pipeline: Pipeline, entry: Entry) -> None:
    """Against the other steps. Only those that work on each cell alone can have windows."""
    name, item, collate = entry.name, entry.step(ItemStep), entry.step(Collate)
    if collate is not None and not collate.is_row_wise:
        raise ValueError(f"column {name!r} cannot be both padded and in windows")
    is_led = any(name in other.followers for other in pipeline.entries)
    if is_led or (item is not None and (item.followers or len(item.outputs(name)) > 1)):
        raise ValueError(
            f"column {name!r} is in windows, whose images take a recipe alone: no masks, boxes, "
            "pairs, labels, views or params"
        )
