"""`pack` as a stage of `datasets`, so that every verb works on a packed stream."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ..upstream.stages import OwnStage
from .build import Builder
from .packing import Packing


class PackStage(OwnStage):
    kind = "pack"

    def __init__(self, ex_iterable: Any, stored_features: Any, packing: Packing) -> None:
        super().__init__(ex_iterable)
        self.stored_features, self.packing = stored_features, packing

    def tables(self, skip: int) -> Iterator[pa.Table]:
        return (piece.rows for piece in Builder(self).node(self).read(None, skip))
