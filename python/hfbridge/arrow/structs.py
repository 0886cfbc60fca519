"""Structs: a dict per row."""

from typing import Any

from ..errors import CellError
from ..support.arrays import Ints
from .base import Description, Extents, Reader
from .convert import ArrayConverter, Convert


class Structs(Reader):
    def __init__(self, fields: dict[str, Reader]) -> None:
        self.fields = fields

    def take(self, positions: Ints) -> list[dict[str, Any]]:
        if not self.fields:
            return [{} for _ in positions]
        columns = [reader.cells(positions) for reader in self.fields.values()]
        return [dict(zip(self.fields, cells, strict=True)) for cells in zip(*columns, strict=True)]

    def converter(self, format: ArrayConverter) -> Convert:
        fields = {name: inner.converter(format) for name, inner in self.fields.items()}

        def field(name: str, value: object) -> object:
            try:
                return fields[name](value)
            except CellError as error:
                if value is None:  # fields are never stacked, so this needs no place in a tensor
                    return None
                raise CellError(f"field {name!r}: {error}", error.file) from error.__cause__

        return lambda cell: {name: field(name, cell[name]) for name in fields}

    def extents(self, starts: Ints, stops: Ints) -> Extents:
        return [each for field in self.fields.values() for each in field.extents(starts, stops)]

    def describe(self) -> Description:
        fields = {name: reader.describe() for name, reader in self.fields.items()}
        return {"kind": "structs", "fields": fields}
