"""The form of a stream's columns, which only ever widens: within a pass, and after resuming."""

import contextlib
import json
import warnings
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

import datasets
import pyarrow as pa

from ..arrow.scan import History
from ..pickling import Fields, Pickled
from ..pipeline.source import Source
from .blocks import join

T = TypeVar("T")


@dataclass
class _History(History):
    wide: dict[tuple[str, ...], object] = field(default_factory=dict)  # facts that cannot widen

    def widen(self, path: tuple[str, ...], fact: str, found: T, widest: T) -> T:
        if (result := super().widen(path, fact, found, widest)) == widest:
            self.wide[(*path, fact)] = widest
        return result


class Forms(Pickled, kind="forms"):
    """Types the blocks of one pass. `saved` is the form that `at` gave in an earlier one."""

    def __init__(self, batched: bool, saved: str | None = None) -> None:
        try:
            self._features, facts = json.loads(saved or "[null, []]")
            wide = {tuple(path): value for *path, value in facts}
            features = self._features and datasets.Features.from_dict(self._features)
            self._schema = features and features.arrow_schema
        except (AttributeError, KeyError, TypeError, ValueError):
            raise ValueError(f"the state is damaged: its form is {saved!r}") from None
        self._history = _History(warn=batched, facts=dict(wide), wide=wide)
        # Each earlier form, with the row before which it held. A block's facts show as it is read.
        self._earlier: list[tuple[int, str | None]] = []

    def _fields(self) -> Fields:
        return {"batched": self._history.warn, "form": self._form(), "earlier": self._earlier}

    def _restore(self, fields: Fields) -> None:
        vars(self).update(
            vars(Forms(fields["batched"], fields["form"])), _earlier=fields["earlier"]
        )

    def _form(self) -> str | None:
        wide = sorted([*path, fact] for path, fact in list(self._history.wide.items()))
        return json.dumps([self._features, wide]) if self._features or wide else None

    def at(self, row: int) -> dict[str, str]:
        """For a state: the form at a row that has been read, unless it is the plainest."""
        number = bisect_right(self._earlier, row, key=lambda each: each[0])
        form = self._earlier[number][1] if number < len(self._earlier) else self._form()
        return {"form": form} if form else {}

    def sources(self, tables: Iterable[pa.Table], row: int, inferred: bool) -> Iterator[Source]:
        """`inferred` says that each table was typed by its own values."""
        schema = features = None
        widens = inferred and self._history.warn
        for table in tables:
            form = self._form()
            if self._earlier and self._earlier[-1][1] == form:
                self._earlier.pop()
            self._earlier.append((row, form))
            table = self._widened(table) if widens else table
            if schema is None or not table.schema.equals(schema, check_metadata=True):
                schema, features = table.schema, datasets.Features.from_arrow_schema(table.schema)
                if widens:
                    self._schema, self._features = schema, features.to_dict()
            yield Source(table, features, history=self._history, first_row=row)
            row += len(table)

    def _widened(self, table: pa.Table) -> pa.Table:
        if (before := self._schema) is None or before.equals(table.schema):
            return table
        with contextlib.suppress(pa.ArrowException):  # no type holds both text and numbers
            table = join([before.empty_table(), table])
        for old, new in zip(before, table.schema, strict=False):
            if old.name == new.name and old.type != new.type:
                message = f"batches of column {old.name!r} change form here, from {old.type} to"
                warnings.warn(f"{message} {new.type}; give `map` its features=", stacklevel=2)
        return table
