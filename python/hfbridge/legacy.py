"""Opening what releases 860d931 and 9abdc23 pickled. Nothing else knows their names and layouts.

Those pickles name a module and a class, and hold that class's attributes. Here each old name leads
to today's class, or to a `_Record` if there is none, and `upgraded` turns the old attributes into
today's fields. Programs that import an old module get today's names in the same way.
"""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

Fields = dict[str, Any]

# Modules that are gone, and the one that has their names now.
_MOVED = {
    **{name: f"api.{name}" for name in ("column", "dataset", "labels", "loading", "splits")},
    **{name: f"api.{name}" for name in ("stream", "stream_verbs")},
    **{f"local.csv_{name}": f"local.csv.{name}" for name in ("cells", "types")},
    "local.csv_reader": "local.csv.parser",
    "local.json_reader": "local.json.parser",
    "local.json_shapes": "local.json.shapes",
    "local.images": "local.image_folders",
    "local.notes": "local.messages",
    **dict.fromkeys(("images", "reading", "readers", "reading.readers"), "arrow"),
    **dict.fromkeys(("options", "reading.options"), "pipeline.options"),
    **dict.fromkeys(("readers.padded", "reading.readers.padded"), "arrow.padded"),
    **dict.fromkeys(("readers.survey", "reading.readers.scan"), "arrow.scan"),
    "reading.readers.matrix": "arrow.matrix",
    "images.operations": "media.images.operations",
    "images.options": "media.images.options",
    "images.transforms": "media.images.transforms",
    "loader.schedule": "loader.schedules.base",
    "loader.dataset_schedule": "loader.schedules.dataset",
    "loader.stream_schedule": "loader.schedules.rows",
    "loader.shard_schedules": "loader.schedules.shards",
    "loader.sampling": "loader.schedules.sampling",
    "support.audio": "media.audio.cells",
    "support.datasets_internals": "upstream.internals",
    "support.from_arrays": "arrow.from_arrays",
}
# Names that today's module lacks, and what stands for each. None is for a `_Record`.
_RENAMED: dict[str, dict[str, str | None]] = {
    "local.csv.cells": {"Form": "local.csv.cells.CellForm"},
    "local.csv.parser": {"CsvReader": "local.csv.parser.CsvParser"},
    "local.json.parser": {"JsonReader": "local.json.parser.JsonParser"},
    "local.image_folders": {"MetadataReader": "local.image_folders.MetadataParser"},
    "local.messages": {"Place": "local.messages.Location"},
}


class _Record:
    """An object of a class that is gone: its attributes, or the `items` of a named tuple."""

    items: tuple[Any, ...]

    def __new__(cls, *items: object) -> "_Record":
        record = super().__new__(cls)
        record.items = items
        return record


def install() -> None:
    """Make the old names importable. A module that is imported later calls `serve` by itself."""
    for old, new in _MOVED.items():
        module = sys.modules[f"hfbridge.{old}"] = ModuleType(f"hfbridge.{old}")
        vars(module)["__getattr__"] = partial(_look_up, new)
        if "." not in old:
            setattr(sys.modules["hfbridge"], old, module)
    for name in sys.modules.keys() & {f"hfbridge.{name}" for name in _RENAMED}:
        serve(name)


def serve(module: str) -> None:
    """Let one of today's modules give the names that it has lost."""
    vars(sys.modules[module])["__getattr__"] = partial(_look_up, module.removeprefix("hfbridge."))


def _look_up(module: str, name: str) -> object:
    if (path := _RENAMED.get(module, {}).get(name, f"{module}.{name}")) is None:
        return _Record
    home, _, own_name = path.rpartition(".")
    # Tools that go through all modules ask each for names such as `__file__`.
    found = {} if name.startswith("__") else vars(importlib.import_module(f"hfbridge.{home}"))
    if own_name not in found:
        raise AttributeError(f"module 'hfbridge.{module}' has no attribute {name!r}")
    return found[own_name]


def upgraded(kind: str, old: Fields) -> Fields:
    """Today's fields for an object of this kind, from the attributes that it had."""
    return _UPGRADES[kind](old) if kind in _UPGRADES else old


def _with_parser(old: Fields) -> Fields:
    return {"_parser" if name == "_reader" else name: value for name, value in old.items()}


def _csv_parser(old: Fields) -> Fields:
    kinds = {name: kind.name for name, kind in old["_kinds"].items()}
    given = {"options": old["_options"], "features": old["_declared"]}
    return given | {"schema": old["_schema"], "kinds": kinds}


def _json_shape(old: Fields) -> Fields:
    firsts = {kind: (str(place), value) for kind, (place, value) in old["firsts"].items()}
    return old | {"firsts": firsts}


_UPGRADES: dict[str, Callable[[Fields], Fields]] = {
    "local files": _with_parser,
    "metadata parser": _with_parser,
    "csv parser": _csv_parser,
    "json shape": _json_shape,
}
