"""What a batch of a column is in each language, worked out from its reader."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..arrow.base import Description
from ..arrow.text import Documents
from ..media.audio.readers import Audio
from ..media.images.plain import Images
from ..media.store import RECORD

_NO_STORE = "no store could be made, so every read decodes; `hfbridge doctor` says why"
_PERIODS = {"s": "Second", "ms": "Millisecond", "us": "Microsecond", "ns": "Nanosecond"}
_INSTANTS = {"date": "Date", "timestamp": "DateTime", "time": "Time"}


@dataclass(frozen=True)
class Form:
    """One cell. If `shape` is not None it is numbers, and cells stack into one array."""

    python: str
    julia: str
    shape: tuple[int | str, ...] | None = None
    nullable: bool = False

    def repeated(self, count: int | str) -> "Form":
        """`count` such cells, as in a batch or a list."""
        if self.shape is not None:
            return replace(self, shape=(count, *self.shape))
        python, julia = self.words()
        return Form(f"list of {python}", f"Vector of {julia}")

    def words(self) -> tuple[str, str]:
        python, julia = self.python, self.julia
        if self.nullable:
            if not self.shape and " " in python:  # the null stands for the whole, not an item
                python, julia = f"({python})", f"({julia})"
            python = f"masked {python}" if self.shape else f"{python}|None"
            julia += "|Missing"
        if self.shape:
            return f"{python} {_tuple(self.shape)}", f"{julia} {_tuple(self.shape[::-1])}"
        return python, julia


def batch_forms(description: Description) -> tuple[str, str]:
    """A batch of N rows in Python and in Julia.

    >>> batch_forms({"kind": "fixed", "dtype": "uint8", "shape": (2, 3)})
    ('uint8 (N, 2, 3)', 'UInt8 (3, 2, N)')
    """
    return _cell(description).repeated("N").words()


def _cell(described: Description) -> Form:
    match described["kind"]:
        case "fixed" | "images":
            dtype = described["dtype"]
            return Form(dtype, dtype.capitalize().replace("Uint", "UInt"), described["shape"])
        case "bits":
            return Form("bool", "Bool", ())
        case "temporal":
            julia = _INSTANTS.get(described["meaning"]) or _PERIODS[described["unit"]]
            unit = "D" if julia == "Date" else described["unit"]
            kind = "datetime64" if julia in ("Date", "DateTime") else "timedelta64"
            return Form(f"{kind}[{unit}]", julia, ())
        case "text":
            return Form("str", "String") if described["utf8"] else Form("bytes", "Vector{UInt8}")
        case "structs":
            return Form("dict", "Dict")
        case "nullable":
            return replace(_cell(described["values"]), nullable=True)
        case "lists":
            length = described["length"]
            items = _cell(described["items"]).repeated("?" if length is None else length)
            return Form(*items.words()) if length is None else items  # ragged cells do not stack
    if isinstance(described["reader"], Images):
        return Form("array (?, ?[, C])", "Array ([C,] ?, ?)")
    return Form("dict", "Dict") if isinstance(described["reader"], Audio) else Form("object", "Any")


def _tuple(shape: tuple[int | str, ...]) -> str:
    return f"({', '.join(map(str, shape))}{',' * (len(shape) == 1)})"


def slow_reasons(described: Description) -> Iterator[str]:
    """Why reads need more than a copy from memory. Nothing, for a column on the fast path."""
    reader = described.get("reader")
    if isinstance(reader, Images):
        store, images = reader.column.store, reader.column.length
        size = math.prod(described.get("shape", [0])) * np.dtype(described.get("dtype")).itemsize
        if store is None:
            yield _NO_STORE
        elif size and (room := store.capacity // (size + RECORD.itemsize)) < images:
            yield (
                f"the store has room for {room:,} of {images:,} images, and the rest are decoded "
                "on every read; raise HFBRIDGE_STORE_BYTES"
            )
    elif isinstance(reader, Audio):
        if reader.column.store is None:
            yield _NO_STORE
    elif isinstance(reader, Documents):
        yield "JSON is parsed on every read"
    elif described["kind"] == "python":
        yield "no reader knows this type, so the formatter of `datasets` reads it cell by cell"
    inside = [described[key] for key in ("values", "items") if key in described]
    for inner in [*inside, *described.get("fields", {}).values()]:
        yield from slow_reasons(inner)
