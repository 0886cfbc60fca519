"""All that knows torch. Only this module and `runtime` may be imported without it."""

import sys
from functools import cache
from typing import Any, TypeVar

F = TypeVar("F")


@cache
def torch_rows() -> Any:
    """The module `rows`, imported on first use. An import statement costs a microsecond a read."""
    from . import rows

    return rows


def takes_collate_fn(method: F) -> F:
    """Marks a `__getitems__` that a DataLoader is to call with its `collate_fn` too."""
    method.takes_collate_fn = True  # type: ignore[attr-defined]
    return method


def expect_data_loaders() -> None:
    """For a new dataset, so that even its first batch comes with the `collate_fn`."""
    if "torch" in sys.modules:
        torch_rows()
