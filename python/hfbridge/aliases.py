"""The modules of earlier releases, which pickles name and programs import."""

import importlib
import sys
from functools import partial
from importlib.machinery import ModuleSpec
from typing import Any

_MOVED = {
    **{name: f"api.{name}" for name in ("column", "dataset", "labels", "loading", "splits")},
    **{name: f"api.{name}" for name in ("stream", "stream_verbs")},
    **{f"local.csv_{name}": f"local.csv.{name}" for name in ("cells", "types")},
    "local.csv_reader": "local.csv.parser",
    "local.json_reader": "local.json.parser",
    "local.json_shapes": "local.json.shapes",
    "local.images": "local.image_folders",
    "local.notes": "local.messages",
    "options": "reading.options",
    "readers": "reading.readers",
    "readers.padded": "reading.readers.padded",
    "readers.survey": "reading.readers.scan",
}
_RENAMED = {f"{kind}Reader": f"{kind}Parser" for kind in ("Csv", "Json", "Metadata")}
_RENAMED["Place"] = "Location"
MODULES = {f"hfbridge.{old}": f"hfbridge.{new}" for old, new in _MOVED.items()}


class _Finder:
    def find_spec(self, name: str, *_: Any) -> Any:
        return ModuleSpec(name, self, is_package=True) if name in MODULES else None  # type: ignore[arg-type]

    def create_module(self, spec: Any) -> None:
        """The default module will do."""

    def exec_module(self, module: Any) -> None:
        module.__getattr__ = partial(_look_up, MODULES[module.__name__])


def _look_up(home: str, name: str) -> Any:
    return getattr(importlib.import_module(home), _RENAMED.get(name, name))


sys.meta_path.append(_Finder())
