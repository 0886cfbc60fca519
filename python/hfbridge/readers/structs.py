"""Structs: a dict per row."""

from typing import Any

from .base import Reader, Rows


class Structs(Reader):
    def __init__(self, fields: dict[str, Reader]) -> None:
        self.fields = fields

    def take(self, rows: Rows) -> list[dict[str, Any]]:
        if not self.fields:
            return [{} for _ in rows]
        columns = [reader.cells(rows) for reader in self.fields.values()]
        return [dict(zip(self.fields, row, strict=True)) for row in zip(*columns, strict=True)]

    def describe(self) -> dict[str, Any]:
        fields = {name: reader.describe() for name, reader in self.fields.items()}
        return {"kind": "structs", "fields": fields}
