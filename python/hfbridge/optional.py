"""Dependencies that come with an extra."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        hint = f"run `pip install {module}`, or install hfbridge with its [{extra}] extra"
        raise ImportError(f"this needs {module}: {hint}", name=module) from None
