"""The outputs that follow one leader, and so share one set of draws."""

from typing import Any, NamedTuple, cast

from ..order.draws import Draws
from ..steps import Follower, Leader
from ..support.arrays import Ints
from .gather import Output
from .source import Source


class Group(NamedTuple):
    source: Source
    number: int  # among the pipeline's leaders
    column: str
    leader: Leader[Any]
    outputs: dict[str, Output]  # those that the format shows; each reader is a `Follower`

    def start(self, rows: Ints, draws: Draws | None) -> dict[str, object]:
        """For each output its batch, not yet in the format, or the `Work` that gives that."""
        source, started = self.source, {}
        positions = source.read(self.column, rows, lambda positions: positions)
        with source.blaming(self.column, rows):
            plan = self.leader.start(positions, draws and draws.for_entry(self.number))
        for name, (column, reader, _) in self.outputs.items():
            follower = cast(Follower[Any], reader)
            cells = follower.original and source.read(column, rows, follower.original.take)
            with source.blaming(column, rows):
                started[name] = follower.follow(cells, plan)
        return started
