"""An entry with an item step and the columns that follow it, which share one set of draws."""

from typing import Any, NamedTuple, cast

from ..arrow.base import Reader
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
    # Of each follower that the format shows: its own reader, and the output that follows.
    followers: dict[str, tuple[Reader, Output]]

    def start(self, rows: Ints, draws: Draws | None, planar: bool) -> dict[str, object]:
        """The leader's work, which has yet to be finished, and the batch of each follower."""
        source, own = self.source, draws and draws.for_entry(self.number)
        positions = source.read(self.column, rows, lambda positions: positions)
        with source.blaming(self.column, rows):
            started = {self.column: (work := self.leader.start(positions, own, planar))}
        for name, (alone, output) in self.followers.items():
            cells = source.read(name, rows, alone.take)
            with source.blaming(name, rows):
                started[name] = output.converted(
                    cast(Follower[Any], output.reader).follow(cells, work)
                )
        return started
