"""A loader's saved state: its format, and whether one fits a loader."""

import hashlib
import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ..dataset import Dataset
from ..stream import IterableDataset
from ..stream_tables import Reading, regroup

VERSION = 1
_SAMPLED_ROWS = 32


def identify(dataset: Dataset | IterableDataset) -> dict[str, Any]:
    """Tell datasets apart by content: fingerprints differ between formats, loads and versions."""
    if isinstance(dataset, Dataset):
        source = dataset._view().source
        count = min(source.length, _SAMPLED_ROWS)
        rows = np.arange(count) * (source.length - 1) // max(count - 1, 1)
        sample = [source.table.slice(at, 1) for at in source.positions(rows).tolist()]
        return {"rows": source.length, "sample": _digest(sample)}
    first = next(regroup(Reading(dataset.hf).tables(), _SAMPLED_ROWS), None)
    return {"shards": dataset.hf.num_shards, "sample": _digest([] if first is None else [first])}


def _digest(tables: list[pa.Table]) -> str:
    rows = [_plain(row) for table in tables for row in table.to_pylist()]
    return short_hash(json.dumps(rows, sort_keys=True, default=str).encode())


def _plain(cell: Any) -> Any:
    if isinstance(cell, dict) and cell.keys() == {"bytes", "path"}:
        # A file is the same file in another folder, or on another machine.
        return _plain(cell["bytes"] or os.path.basename(cell["path"] or ""))
    if isinstance(cell, dict):
        return {name: _plain(value) for name, value in cell.items()}
    if isinstance(cell, list):
        return list(map(_plain, cell))
    return short_hash(cell) if isinstance(cell, bytes) else cell


def short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def check(saved: Any, own: Mapping[str, Any], free: set[str]) -> None:
    """Refuse a state unless it equals `own` in all but the `free` entries, which are counts."""
    if not isinstance(saved, Mapping) or "version" not in saved:
        raise ValueError("this is not a Loader state: it should come from state_dict()")
    if saved["version"] != VERSION:
        raise ValueError(
            f"the state has version {saved['version']!r}, and this release reads version {VERSION}"
        )
    differences = [
        f"{name} is {saved.get(name)!r} in the state and {own.get(name)!r} here"
        for name in dict.fromkeys([*own, *saved])
        if name not in free and saved.get(name) != own.get(name)
    ]
    if differences:
        raise ValueError(f"the state belongs to another loader: {'; '.join(differences)}")
    for name in free & own.keys():
        value, is_list = saved.get(name), isinstance(own[name], list)
        numbers = value if is_list and isinstance(value, list) and len(value) == 2 else [value]
        if len(numbers) != 1 + is_list or not all(type(n) is int and n >= 0 for n in numbers):
            raise ValueError(f"the state is damaged: its {name} is {value!r}")
