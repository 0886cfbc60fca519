"""`Json` columns."""

import json
from typing import Any

from ..errors import CellError
from .base import Reader, Rows
from .text import Text


class Documents(Reader):
    """Parsed here, because the parser of `datasets` changes the last digits of floats."""

    def __init__(self, text: Text) -> None:
        self.text = text

    def take(self, rows: Rows) -> list[Any]:
        try:
            return list(map(json.loads, self.text.take(rows)))
        except json.JSONDecodeError as error:
            raise CellError(f"it is not JSON: {error}") from None
