"""Decides the feature of a JSON field from its values, and encodes values for a feature."""

import json
from collections.abc import Callable
from operator import methodcaller
from typing import Any

import datasets

from ...pickling import Pickled
from ..messages import Location, Reporter, brief

_MOST_KEYS = 1000  # an object with more is a mapping, whose keys are data


def _kind(value: object) -> str:
    if type(value) is not int:
        return type(value).__name__
    if -(2**53) <= value <= 2**53:
        return "int" if value >= 0 else "negative"
    if -(2**63) <= value < 2**63:
        return "long" if value >= 0 else "negative long"
    return "unsigned" if 0 < value < 2**64 else "huge"


class Shape(Pickled, kind="json shape"):
    """What one field has held so far, with a shape for each of its own fields or its items."""

    def __init__(self) -> None:
        self.firsts: dict[str, tuple[str, str]] = {}  # for each kind of value, a place and example
        self.fields: dict[str, Shape] = {}
        self.items: Shape | None = None
        self.uneven = False  # whether its objects differ in their keys

    def add(self, value: object, location: Location, root: bool = False) -> bool:
        """Take in one more value. True if it was unlike the others."""
        if value is None:
            return False
        kind, new = _kind(value), False
        if isinstance(value, dict) and (root or len(self.fields) <= _MOST_KEYS):
            if not self.uneven and kind in self.firsts and value.keys() != self.fields.keys():
                self.uneven = new = True
            for key, each in value.items():
                if key not in self.fields:
                    self.fields[key], new = Shape(), True
                new |= self.fields[key].add(each, location)
        elif isinstance(value, list):
            self.items = self.items or Shape()
            for each in value:
                new |= self.items.add(each, location)
        if kind not in self.firsts:
            self.firsts[kind], new = (str(location), brief(value)), True
        return new

    def feature(self, path: str, use_json: bool, report: Reporter) -> object:
        kinds = self.firsts.keys()
        if kinds == {"list"} and self.items:
            return datasets.List(self.items.feature(f"{path}[]", use_json, report))
        if kinds == {"dict"}:
            # A struct would give each object the keys of all the others.
            if 0 < len(self.fields) <= _MOST_KEYS and not (use_json and self.uneven):
                fields = self.fields.items()
                return {k: v.feature(f"{path}.{k}", use_json, report) for k, v in fields}
            return datasets.Json() if use_json else datasets.Value("string")
        for dtype, admitted in _SCALARS.items():
            if kinds <= admitted:
                return datasets.Value(dtype)
        numbers = kinds <= _SCALARS["int64"] | {"unsigned", "huge", "float"}
        report.warn(*self._warning(path, numbers, use_json))
        return datasets.Json() if use_json and not numbers else datasets.Value("string")

    def _warning(self, path: str, numbers: bool, use_json: bool) -> tuple[str, str]:
        if numbers:
            kinds = ("huge", "unsigned", "long", "negative long")
            kind = next(filter(self.firsts.__contains__, kinds))
            location, value = self.firsts[kind]
            text = f"{value} makes field {path!r} text: as a number it would lose digits"
        else:
            (first, (_, usual)), *others = self.firsts.items()
            both = _SCALARS["int64"] | _SCALARS["float64"]
            location, value = next(e for kind, e in others if not {kind, first} <= both)
            result = "a Json feature" if use_json else "text"
            text = f"field {path!r} holds {value} after values such as {usual}, so it is {result}"
        return location, f"{text}; pass features= to choose its type"


_SCALARS = {
    "null": set(),
    "bool": {"bool"},
    "string": {"str"},
    "int64": {"int", "negative", "long", "negative long"},
    "uint64": {"int", "long", "unsigned"},
    "float64": {"int", "negative", "float"},
}


def encoder(feature: object) -> Callable[[Any], object]:
    """A function that gives a parsed value the form that Arrow stores for `feature`."""
    if isinstance(feature, datasets.Json):
        return lambda value: None if value is None else _dumps(value)
    if isinstance(feature, dict):
        fields = {key: encoder(each) for key, each in feature.items()}

        def encode_object(value: object) -> object:
            if value is None:
                return None
            if not isinstance(value, dict):
                raise TypeError("not an object")
            if not value.keys() <= fields.keys():
                raise ValueError(f"no field {next(k for k in value if k not in fields)!r}")
            return {key: fields[key](each) for key, each in value.items()}

        return encode_object
    if isinstance(feature, datasets.List | datasets.LargeList):
        item = encoder(feature.feature)

        def encode_list(value: object) -> object:
            if value is not None and not isinstance(value, list):
                raise TypeError("not a list")
            return value and list(map(item, value))

        return encode_list
    if isinstance(feature, datasets.Value) and "string" in feature.dtype:
        return lambda value: value if value is None or isinstance(value, str) else _dumps(value)
    if isinstance(feature, datasets.Value) and feature.dtype.startswith(("int", "uint")):
        return _integer
    if isinstance(feature, datasets.Value) and feature.dtype.startswith("float"):
        return lambda value: None if value is None else float(value)
    return lambda value: value


def _integer(value: float | str | None) -> int | None:
    if isinstance(value, float) and not value.is_integer():
        raise ValueError("not a whole number")  # Arrow would cut it off
    return None if value is None else int(value)


def _dumps(value: object) -> str:
    return json.dumps(
        value, ensure_ascii=False, separators=(",", ":"), default=methodcaller("tolist")
    )
