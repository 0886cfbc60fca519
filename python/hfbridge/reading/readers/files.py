"""Cells that hold a file, as `struct<bytes, path>`: the storage of images and audio."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from ...errors import CellError
from ...support.arrays import Ints
from ...support.files import open_file, read_file
from .base import Reader
from .bits import VALIDITY, Bits
from .nullable import Nullable
from .structs import Structs
from .text import Text


class Files(Structs):
    """As a reader it gives `{"bytes", "path"}`, which is a feature with `decode=False`."""

    def __init__(
        self, arrays: Sequence[pa.Array], kind: pa.DataType, token: str | bool | None
    ) -> None:
        def field(name: str) -> tuple[Bits, Text]:
            values = [array.field(name) for array in arrays]
            return Bits(values, VALIDITY), Text(values, kind.field(name).type)

        self.embedded, self.data = field("bytes")
        named, names = field("path")
        self.paths: Reader = Nullable(named, names)
        self.damaged = np.union1d(self.data.bounds.damaged, names.bounds.damaged)
        self.arrays, self.has_paths = arrays, any(a.field("bytes").null_count for a in arrays)
        self.read, self.open = partial(read_file, token=token), partial(open_file, token=token)
        super().__init__({"bytes": Nullable(self.embedded, self.data), "path": self.paths})

    def sources(self, positions: Ints) -> list[bytes | str | None]:
        """Each row's bytes, or else its path."""
        embedded = self.embedded.take(positions)
        if embedded.all():
            return self.data.take(positions)
        cells = self.take(positions)
        return [cell["path"] if cell["bytes"] is None else cell["bytes"] for cell in cells]

    def failure(self, position: int, what: str, error: Exception) -> CellError:
        return CellError(
            f"the {what} cannot be decoded: {error}", self.paths.cell(position), position
        )
