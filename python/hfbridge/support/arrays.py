"""Names for array types, and rounding their sizes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Ints = NDArray[np.int64]


def round_up(size: int, multiple: int | None) -> int:
    return size if multiple is None else -(-size // multiple) * multiple
