"""Bringing what a read gives, and what it should give, to one comparable form."""

import io
import pickle
from datetime import UTC, date, datetime, time

import numpy as np
from PIL import Image


class _NaN:
    """Unlike the float, it equals itself."""

    def __repr__(self):
        return "NaN"


NAN = _NaN()


def canonical(value, nan=NAN):
    """Nested lists and dicts of Python values. A list of nothing but nulls is itself a null.

    NaN is no null, except with `nan=None`, which is for the torch format.
    """
    if type(value) in (int, str, bytes, bool):
        return value
    if hasattr(value, "detach"):
        value = value.numpy()
    if isinstance(value, Image.Image):
        value = np.asarray(value)
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind in "mM" and value.dtype.name.endswith("[ns]"):
            value = value.astype(value.dtype.name.replace("[ns]", "[us]"))
        return canonical(value.tolist(), nan)
    if isinstance(value, list):
        cells = [canonical(cell, nan) for cell in value]
        return None if cells and all(cell is None for cell in cells) else cells
    if isinstance(value, dict):
        return {name: canonical(inner, nan) for name, inner in value.items()}
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).replace(tzinfo=None)
    if isinstance(value, time):
        return datetime.combine(date.min, value) - datetime.min
    return value if value == value else nan


def leaves(value):
    """Every array, tensor and scalar inside lists and dicts."""
    if isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from leaves(inner)
    else:
        yield value


def with_our_names(data):
    """The value, and the names of ours that its pickle holds."""
    names = set()

    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    return Unpickler(io.BytesIO(data)).load(), {n for n in names if n.startswith("hfbridge")}
