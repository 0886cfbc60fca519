"""Julia inside Python. Only this module imports juliacall, and only when Julia is first needed."""

import importlib.util
import sys
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..pickling import Fields, Pickled
from ..pipeline.batches import AROUND_COLUMNS, PICKERS
from ..support.checks import require
from ..support.trees import leaves, map_leaves
from ..system.forks import register_at_fork

_IN_WHEEL = Path(__file__).parents[1] / "julia_package"
_UUID = "b59ab55a-d3e3-4998-85b4-68fd3633228a"
_inherited_julia = False


def package() -> Any:
    """The Julia module `HuggingFaceDatasets`. Starts Julia if need be."""
    if _inherited_julia:
        raise RuntimeError(
            "Julia was running when this process was forked, and does not survive that; "
            'pass multiprocessing_context="spawn" to the loader'
        )
    return _load()


@cache
def _load() -> Any:
    with warnings.catch_warnings():
        # The tests import them in both orders, and the clash that this warns of does not show.
        warnings.filterwarnings("ignore", "torch was imported before juliacall")
        main = require("juliacall", "juliacall").Main
    # An installed package is precompiled. Failing that, the sources beside us need only PythonCall.
    root = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[3]
    load = main.seval(f"""
        root -> let id = Base.PkgId(Base.UUID("{_UUID}"), "HuggingFaceDatasets")
            Base.locate_package(id) === nothing && push!(LOAD_PATH, root)
            Base.require(id)
        end""")
    return load(str(root))


def to_julia(batch: object) -> dict[str, object]:
    """Each column of a batch or row as its Julia value, over the same memory where it can be."""
    return dict(package().columns_for_python(batch))


class JuliaTransform(Pickled, kind="julia transform"):
    """A Julia function of a batch. It sees the axes reversed, and they are reversed back."""

    def __init__(self, function: object) -> None:
        if not isinstance(function, str) and type(function).__module__ != "juliacall":
            raise TypeError(
                "with_jltransform takes a Julia function or its source text, not "
                f"{type(function).__name__}; with_batch_transform takes a Python function"
            )
        if isinstance(function, str) and importlib.util.find_spec("juliacall") is None:
            require("juliacall", "juliacall")
        # Text and bytes become a function on first use, so that only workers need start Julia.
        self._recipe: str | bytes | None = function if isinstance(function, str) else None
        self._function = None if isinstance(function, str) else function

    def _fields(self) -> Fields:
        recipe = self._recipe or bytes(package().pack_function(self._function))
        return {"_recipe": recipe, "_function": None}

    def function(self) -> object:
        if self._function is None:
            self._function = package().function_from(self._recipe)
        return self._function

    def __call__(self, batch: object) -> object:
        julia = package()
        if any(type(column).__module__ == "juliacall" for column in leaves(batch, AROUND_COLUMNS)):
            return julia.call_in_julia(self.function(), batch)
        torch = sys.modules.get("torch")
        tensors: list[object] = []

        def to_numpy(value: object) -> object:
            if torch is not None and isinstance(value, torch.Tensor):
                tensors.append(value)
                return value.detach().cpu().numpy()
            return value

        def to_tensor(value: object) -> object:
            numeric = type(value) is np.ndarray and value.dtype.kind in "biufc"
            return torch.from_numpy(value) if torch and numeric else value

        result = julia.call_from_python(self.function(), map_leaves(to_numpy, batch, _around_cells))
        return map_leaves(to_tensor, result, _around_cells) if tensors else result


def _around_cells(kind: type) -> bool:
    return AROUND_COLUMNS(kind) or issubclass(kind, list)


def _note_fork() -> None:
    global _inherited_julia
    _inherited_julia = "juliacall" in sys.modules


PICKERS["juliacall"] = lambda column, index, of: package().observation(column, index + 1, of)
register_at_fork(after_in_child=_note_fork)
