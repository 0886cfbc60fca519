"""A dataset's pipeline: the entries of a batch that are more than a column as it is stored."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Self, TypeVar

from ..pickling import Pickled
from ..steps import ItemStep, Phase, Step

S = TypeVar("S", bound=Step)


@dataclass(frozen=True)
class Entry(Pickled, kind="entry"):
    """Without a `given_name` it is its one column's own entry, and is renamed with it."""

    columns: tuple[str, ...]
    steps: tuple[Step, ...] = ()
    given_name: str | None = None

    @property
    def name(self) -> str:
        return self.columns[0] if self.given_name is None else self.given_name

    @property
    def outputs(self) -> list[str]:
        """Each step works on the first output of the one before."""
        names = [self.name]
        for step in self.steps:
            names[:1] = step.outputs(names[0])
        return names

    @property
    def followers(self) -> tuple[str, ...]:
        return tuple(name for step in self.steps for name in step.followers)

    @property
    def decoding(self) -> tuple[Step, ...]:
        return tuple(step for step in self.steps if step.phase == Phase.DECODE)

    @property
    def has_item_step(self) -> bool:
        return self.step(ItemStep) is not None

    def step(self, kind: type[S]) -> S | None:
        return next((step for step in self.steps if isinstance(step, kind)), None)


@dataclass(frozen=True)
class Pipeline(Pickled, kind="pipeline"):
    """It keeps an entry whose column is gone, in case a later verb makes that column again."""

    entries: tuple[Entry, ...] = ()

    def own_entry(self, column: str) -> Entry:
        own = (e for e in self.entries if e.given_name is None and e.columns == (column,))
        return next(own, Entry((column,)))

    def named(self, name: str) -> Entry | None:
        return next((entry for entry in self.entries if entry.given_name == name), None)

    def entry(self, name: str) -> Entry:
        return self.named(name) or self.own_entry(name)

    def reading(self, column: str) -> list[Entry]:
        """The entries that stand for a column in a batch. Named ones take the place of its own."""
        named = [e for e in self.entries if e.given_name is not None and column in e.columns]
        return named or [self.own_entry(column)]

    def steps(self, kind: type[S]) -> Iterator[tuple[Entry, S]]:
        return ((e, step) for e in self.entries for step in e.steps if isinstance(step, kind))

    @property
    def columns(self) -> set[str]:
        """Those that some step reads or changes."""
        return {name for entry in self.entries for name in (*entry.columns, *entry.followers)}

    @property
    def is_random(self) -> bool:
        return any(step.is_random for _, step in self.steps(Step))

    @property
    def leaders(self) -> list[Entry]:
        """The entries with an item step, in the order of getting it, which decides their draws."""
        return [entry for entry in self.entries if entry.has_item_step]

    def columns_of(self, outputs: Iterable[str]) -> list[str]:
        """The columns that give these names in a batch."""
        named_last = sorted(self.entries, key=lambda entry: entry.given_name is not None)
        origins = {name: entry.columns for entry in named_last for name in entry.outputs}
        return list(dict.fromkeys(c for name in outputs for c in origins.get(name, (name,))))

    def with_step(self, column: str, phase: Phase, step: Step | None) -> Self:
        """With `step`, or none, in this phase of a column's own entry, or for a window of any."""
        old = self.entry(column) if phase == Phase.WINDOW else self.own_entry(column)
        steps = [each for each in (*(s for s in old.steps if s.phase != phase), step) if each]
        new = replace(old, steps=tuple(sorted(steps, key=attrgetter("phase"))))
        if old.has_item_step and new.has_item_step:  # it keeps its place among the leaders
            return replace(self, entries=tuple(new if e is old else e for e in self.entries))
        return self._without(old)._with(new)

    def with_named(self, name: str, columns: tuple[str, ...], step: Step) -> Self:
        return self._without(self.named(name))._with(Entry(columns, (step,), name))

    def _without(self, old: Entry | None) -> Self:
        return replace(self, entries=tuple(entry for entry in self.entries if entry is not old))

    def _with(self, new: Entry) -> Self:
        return replace(self, entries=(*self.entries, new)) if new.steps else self

    def renamed(self, names: Mapping[str, str]) -> Self:
        # A column that is renamed takes its entry along, and so replaces one that was left over.
        taken = {names[e.name] for e in self.entries if e.given_name is None and e.name in names}
        entries = (
            replace(
                entry,
                columns=tuple(names.get(column, column) for column in entry.columns),
                steps=tuple(step.renamed(names) for step in entry.steps),
            )
            for entry in self.entries
            if entry.given_name is not None or entry.name not in taken - names.keys()
        )
        return replace(self, entries=tuple(entries))

    def among(self, columns: Iterable[str]) -> Self:
        """With its followers found in these columns, which `flatten` may have made."""
        has_followers = any(entry.followers for entry in self.entries)
        return self.renamed({name: name for name in columns}) if has_followers else self
