"""Nodes of ours as stages of `datasets`, so that every verb works on their streams."""

from collections.abc import Iterator

import datasets
import pyarrow as pa

from ..pickling import Pickled
from ..upstream.stages import OwnStage, Stage
from .build import Tree
from .packing import Packing


class CompiledStage(OwnStage):
    def tables(self, skip: int) -> Iterator[pa.Table]:
        with (tree := Tree(self, None)).running() as runner:
            yield from (piece.rows for piece in tree.root.read(None, skip, runner))


class PackStage(Pickled, CompiledStage, kind="pack stage"):
    kind = "pack"

    def __init__(
        self, ex_iterable: Stage, stored_features: datasets.Features | None, packing: Packing
    ) -> None:
        super().__init__()
        self.ex_iterable, self.stored_features, self.packing = ex_iterable, stored_features, packing
