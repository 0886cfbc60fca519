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
    **dict.fromkeys(("local.images", "local.image_folders"), "local.folder_parser"),
    "local.notes": "local.messages",
    **dict.fromkeys(("images", "reading", "readers", "reading.readers"), "arrow"),
    **dict.fromkeys(("options", "reading.options"), "pipeline.options"),
    **dict.fromkeys(("readers.survey", "reading.readers.scan"), "arrow.scan"),
    **{f"reading.readers.{name}": "pipeline.collate" for name in ("padded", "matrix")},
    "readers.padded": "pipeline.collate",
    "images.operations": "vision",
    "images.options": "media.images.codec",
    "images.transforms": "media.images.augment",
    **{f"loader.{name}": "loader.epochs" for name in ("schedule", "sampling", "shard_schedules")},
    **{f"loader.{name}_schedule": "loader.epochs" for name in ("dataset", "stream")},
    "stream_tables": "streams.tables",
    "streams.pools": "streams.running",
    "support.audio": "media.audio.cells",
    "support.datasets_internals": "upstream.internals",
    "support.from_arrays": "arrow.from_arrays",
}
_SCHEDULES = ("", "Dataset", "Row", "Counted", "Stepped")
# Names that today's module lacks, and what stands for each. None is for a `_Record`.
_RENAMED: dict[str, dict[str, str | None]] = {
    "api.dataset": {"_blank_over": "pickling.rebuild"},
    "pipeline.collate": {"MatrixOptions": None},
    "media.images.codec": {"ImageOptions": "media.images.codec.ImageCodec"},
    "media.images.augment": {"ImageTransforms": None},
    "loader.epochs": {
        **{f"{kind}Schedule": "loader.epochs.Epochs" for kind in _SCHEDULES},
        "Shares": None,
        "_lengths_of_rows": None,
    },
    "streams.tables": {"Reading": None},
    "local.csv.cells": {"Form": "local.csv.cells.CellForm"},
    "local.csv.parser": {"CsvReader": "local.csv.parser.CsvParser"},
    "local.json.parser": {"JsonReader": "local.json.parser.JsonParser"},
    "local.folder_parser": dict.fromkeys(
        ("MetadataReader", "MetadataParser"), "local.folder_parser.FolderParser"
    ),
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


def _look_up(module: str, name: str) -> Any:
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


def _make(kind: str, **fields: object) -> object:
    made = _look_up("pickling", "rebuild")(kind)
    made._restore(fields)
    return made


def _dataset(old: Fields) -> Fields:
    return {"hf": old["hf"], "options": old["options"], "numberings": old.get("images", {})}


def _stream(old: Fields) -> Fields:
    return {"hf": old["hf"], "options": old["_options"], "loaded": old["_loaded"]}


def _column(old: Fields) -> Fields:
    return {"source": old["source"], "column_name": old["column_name"], "_path": old["_fields"]}


def _options(old: Fields) -> Fields:
    """Each feature had a field of its own."""
    pipeline: Any = _make("pipeline", entries=())
    steps = [*old.pop("images").items(), *old.pop("padding").items()]
    for each in map(vars, old.pop("image_transforms", ())):
        given = {name: each[name] for name in ("masks", "boxes")}
        # Floats were made last, wherever they stood. Padding after them is now refused.
        floats = _look_up("vision", "ToFloat")
        given["operations"] = tuple(sorted(each["operations"], key=lambda o: isinstance(o, floats)))
        steps.append((each["column"], _make("image transforms", **given)))
    for column, step in steps:
        pipeline = pipeline.with_step(column, step.phase, step)
    for each in map(vars, old.pop("matrices", ())):
        step = _make("matrix", **{name: each[name] for name in ("fill", "mean", "std")})
        pipeline = pipeline.with_named(each["name"], each["columns"], step)
    return old | {"pipeline": pipeline}


def _trail(old: Fields) -> Fields:
    return {"context": old["_context"], "points": old["_points"]}


def _epochs(old: Fields) -> Fields:
    """One object was both a schedule and its bookkeeping. Its attributes tell which schedule."""
    batching = {name: old[name] for name in ("batch_size", "shuffle", "drop_last", "buffer_size")}
    fields = {name: old[name] for name in ("dataset", "seed", "rank", "world_size", "epoch")}
    fields |= {"batching": _make("batching", **batching), "start": old["_start"], "trail": None}
    fields["saved"] = old["_saved"] if "_saved" in old else {"mark": old["_mark"]}
    if old.get("_count") is not None:
        kind, weights = "dataset", old["_weights"]
        hash_of = _look_up("loader.schedules.state", "hash_of")
        fields |= {"rows": old["_count"], "group_by_length": old["group_by_length"]}
        fields |= {
            "weights": weights,
            "weights_hash": None if weights is None else hash_of(weights),
        }
    elif "_shares" in old:
        kind = "stepped" if "_steps" in old else "counted"
        fields["shares"] = _make("shares", stream=old["dataset"])
        fields |= {"steps": old["_steps"]} if "_steps" in old else {}
    else:
        kind = "row"
    trail = old.get("_trail")
    if (reading := old.get("_reading")) and reading.shards is not None:  # 860d931 had only marks
        points = [(mark[1], [None, mark[1]], mark) for mark in vars(reading)["_marks"]]
        trail = _make("trail", context=(), points=points)
    place = int(old["place" if "place" in old else "position"][0])
    return {
        "schedule": _make(f"{kind} schedule", **fields),
        "takes_any_seed": old["_any_seed"],
        "seed_is_drawn": old.get("_seed_is_drawn", False),
        "identity": None,
        "followed": (_make(f"{kind} schedule", **fields | {"trail": trail}), place),
    }


def _loader(old: Fields) -> Fields:
    """What is left over is today's too, or a subclass's own."""
    running = {name: old.pop(f"_{name}") for name in ("threads", "workers", "context")}
    running |= {"prefetch": old.pop("_ahead"), "pin_memory": old.pop("_pin")}
    transforms = dict(zip(("transform", "random_transform"), old["_transforms"], strict=True))
    timing = {"batches": old.pop("_batches"), "seconds": old.pop("_ended") - old.pop("_began")}
    old.pop("_passes", None)
    renamed = {"_epochs": old.pop("_schedule"), "_skip_limit": old.pop("_budget")}
    return renamed | {
        "_timing": _make("timing", **timing, waiting=old.pop("_waited")),
        **old,
        "_running": _make("running", **running),
        "_transforms": _make("loader transforms", **transforms),
    }


def _julia_call(old: Fields) -> Fields:
    kept = {name: old[name] for name in ("batched", "row_wise", "known", "view")}
    columns, facts = old["format"].columns, old["history"].facts
    kept["indexed"] = not (old["row_wise"] or old["batched"])  # a batched one did not record it
    return kept | {"callback": old["step"], "columns": columns, "facts": facts}


def _with_parser(old: Fields) -> Fields:
    return {"_parser" if name == "_reader" else name: value for name, value in old.items()}


def _folder_parser(old: Fields) -> Fields:
    unused: Fields = {"zips": {}, "labels": [], "declared": None, "filters": None}
    return {"kind": "imagefolder", "metadata": old["_reader"], **unused}


def _csv_parser(old: Fields) -> Fields:
    kinds = {name: kind.name for name, kind in old["_kinds"].items()}
    given = {"options": old["_options"], "features": old["_declared"]}
    return given | {"schema": old["_schema"], "kinds": kinds}


def _json_shape(old: Fields) -> Fields:
    firsts = {kind: (str(place), value) for kind, (place, value) in old["firsts"].items()}
    return old | {"firsts": firsts}


_UPGRADES: dict[str, Callable[[Fields], Fields]] = {
    "dataset": _dataset,
    "stream": _stream,
    "column": _column,
    "stream column": _column,
    "options": _options,
    "trail": _trail,
    "epochs": _epochs,
    "loader": _loader,
    "julia call": _julia_call,
    "local files": _with_parser,
    "folder parser": _folder_parser,
    "csv parser": _csv_parser,
    "json shape": _json_shape,
}
