"""`os.register_at_fork`, also where there is no fork, as on Windows."""

import os
from collections.abc import Callable


def register_at_fork(**hooks: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**hooks)
