"""Cells that hold a file, as `struct<bytes, path>`: the storage of images and audio."""

from collections.abc import Sequence

import datasets
import pyarrow as pa
from datasets.utils.file_utils import is_local_path, xopen

from ..errors import CellError
from .base import Reader, Rows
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
        self.paths: Reader = Nullable(*field("path"))
        self.token = token
        super().__init__({"bytes": Nullable(self.embedded, self.data), "path": self.paths})

    def sources(self, rows: Rows) -> list[bytes | str | None]:
        """Each row's bytes, or else its path."""
        embedded = self.embedded.take(rows)
        if embedded.all():
            return self.data.take(rows)
        cells = self.take(rows)
        return [cell["path"] if cell["bytes"] is None else cell["bytes"] for cell in cells]

    def read(self, source: bytes | str | None) -> bytes:
        if isinstance(source, bytes):
            return source
        if source is None:
            raise ValueError("it has neither bytes nor a path")
        if is_local_path(source):
            with open(source, "rb") as file:
                return file.read()
        with xopen(source, "rb", download_config=datasets.DownloadConfig(token=self.token)) as file:
            return file.read()

    def failure(self, row: int, what: str, error: Exception) -> CellError:
        return CellError(f"the {what} cannot be decoded: {error}", self.paths.cell(row))
