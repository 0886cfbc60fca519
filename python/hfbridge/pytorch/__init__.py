"""All that knows torch. Only this module and `runtime` may be imported without it."""

from functools import cache
from typing import Any


@cache
def torch_rows() -> Any:
    """The module `rows`, imported on first use. An import statement costs a microsecond a read."""
    from . import rows

    return rows
