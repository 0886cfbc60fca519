"""The slow reader for a type that has no reader of its own, such as a decimal."""

from collections.abc import Sequence

import datasets
import pyarrow as pa

from ..errors import CellError
from ..remote.retries import is_fault
from ..support.arrays import Ints
from ..upstream.corrections import corrected
from ..upstream.internals import FeatureType, get_formatter
from .base import Reader
from .memory import chunks_of
from .offsets import check_throughout


class Formatted(Reader):
    """Plain Python values from `datasets`' own formatter, the only one that alters none."""

    def __init__(self, arrays: Sequence[pa.Array], feature: FeatureType) -> None:
        self.arrays, self.chunks, self.feature = arrays, chunks_of(arrays), feature
        self.formatter = get_formatter(None, features=datasets.Features({"cell": feature}))

    def take(self, positions: Ints) -> list[object]:
        if not len(positions):
            return []
        chunks = self.chunks.find(positions)
        places = zip(
            chunks.tolist(), (positions - self.chunks.starts[chunks]).tolist(), strict=True
        )
        column = pa.chunked_array([self.arrays[chunk].slice(at, 1) for chunk, at in places])
        for cell in column.chunks:
            check_throughout(cell)
        try:
            with corrected:
                return self.formatter.format_column(pa.table({"cell": column}))
        except (ImportError, MemoryError):
            raise
        except Exception as error:
            if is_fault(error):
                raise
            raise CellError(f"{type(error).__name__}: {error}") from error
