"""`pack` as a stage of `datasets`, so that every verb works on a packed stream."""

from collections.abc import Iterator

import datasets
import pyarrow as pa

from ..pickling import Pickled
from ..upstream.stages import OwnStage, Stage
from .build import Builder
from .packing import Packing


class PackStage(Pickled, OwnStage, kind="pack stage"):
    kind = "pack"

    def __init__(
        self, ex_iterable: Stage, stored_features: datasets.Features | None, packing: Packing
    ) -> None:
        super().__init__()
        self.ex_iterable, self.stored_features, self.packing = ex_iterable, stored_features, packing

    def tables(self, skip: int) -> Iterator[pa.Table]:
        return (piece.rows for piece in Builder(self).node(self).read(None, skip))
