"""A loader's saved state: its format, and whether one fits a loader."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

import datasets
import numpy as np
import pyarrow as pa

from ...api.dataset import Dataset
from ...api.stream import IterableDataset
from ...streams.blocks import regroup
from ...streams.tables import StreamTables
from ...support.arrays import Array
from ...support.checks import is_count
from ...system.own_state import with_own_state
from ...upstream.internals import runs_user_code
from ...upstream.stages import kind, root, stages_under, with_callbacks, with_root

VERSION = 1
_SAMPLED_ROWS = 32


def identify(dataset: Dataset | IterableDataset, expected: object = None) -> dict[str, object]:
    """Tell datasets apart by content: fingerprints differ between formats, loads and versions.

    If a stream's first rows give what is `expected`, they are not read a second time.
    """
    if isinstance(dataset, Dataset):
        source = dataset._view().source
        count = min(source.length, _SAMPLED_ROWS)
        rows = np.arange(count) * (source.length - 1) // max(count - 1, 1)
        columns = _columns(source.table.column_names, list(map(source.stored_row, rows.tolist())))
        return {"rows": source.length, "sample": _digest(columns)}
    # This look must not advance a counter that one of its functions keeps.
    hf = with_root(dataset.hf, top := with_callbacks(root(dataset.hf), with_own_state))
    for stage in stages_under(top):
        if kind(stage) == "mix":  # its weights may change, and its shuffle takes many rows
            weights = (1.0,) * len(stage.mixing.names)
            stage.mixing = replace(stage.mixing, weights=weights, seed=None)
    columns = _first_rows(hf)
    is_expected = expected == {"shards": dataset.hf.num_shards, "sample": _digest(columns)}
    if runs_user_code(hf) and not is_expected:
        # A column that a `map` fills at random identifies nothing.
        again = _first_rows(hf)
        columns = {name: cells for name, cells in columns.items() if cells == again.get(name)}
    return {"shards": dataset.hf.num_shards, "sample": _digest(columns)}


def keeps_state(stream: IterableDataset) -> bool:
    """Whether one of its functions has a counter or the like, and so must see every row."""
    if not runs_user_code(stream.hf):
        return False
    source = StreamTables(with_root(stream.hf, with_callbacks(root(stream.hf), with_own_state)))
    next(source.tables(), None)
    return bool(source.trail.stateful)


def _first_rows(hf: datasets.IterableDataset) -> dict[str, str]:
    first = next(regroup(StreamTables(hf).tables(), _SAMPLED_ROWS), None)
    return {} if first is None else _columns(first.column_names, [first])


def _columns(names: Sequence[str], tables: Sequence[pa.Table]) -> dict[str, str]:
    return {n: _digest([_plain(cell) for t in tables for cell in t.column(n)]) for n in names}


def _digest(value: object) -> str:
    return short_hash(json.dumps(value, sort_keys=True, default=str).encode())


def _plain(cell: pa.Scalar) -> object:
    """A cell as JSON values that depend neither on its integer width nor on a library's repr."""
    if not cell.is_valid:
        return None
    if isinstance(cell, pa.ExtensionScalar):
        return _plain(cell.value)
    if isinstance(cell, pa.StructScalar):
        if set(cell) == {"bytes", "path"}:
            # A file is the same file in another folder, or on another machine.
            return _plain(cell["bytes"]) or os.path.basename(cell["path"].as_py() or "")
        return {name: _plain(cell[name]) for name in cell}
    if isinstance(cell, pa.ListScalar):
        items = cell.values
        while isinstance(items, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
            items = items.flatten()
        if pa.types.is_integer(items.type) or pa.types.is_floating(items.type):
            return short_hash(items.drop_null().to_numpy().astype("<f8").tobytes())
        return list(map(_plain, items))
    if pa.types.is_temporal(cell.type):
        return cell.value
    value = cell.as_py()
    return short_hash(value) if isinstance(value, bytes) else value


def hash_of(numbers: Array) -> str:
    return short_hash(np.ascontiguousarray(numbers, f"<{numbers.dtype.kind}8").data)


def short_hash(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def of_ranks(saved: object) -> Sequence[object]:
    """One state, or a list of them that ranks saved at the same step."""
    states = saved if isinstance(saved, list | tuple) and saved else [saved]
    if any(_step_of(each) != _step_of(states[0]) for each in states):
        raise ValueError("the states in this list were not saved at the same step of one run")
    return states


def _step_of(saved: object) -> list[object] | None:
    if not isinstance(saved, Mapping):
        return None
    # Where epochs go on from each other, the end of one is the same step as the start of the next.
    place = ("rows", "weights") if "points" in saved else ("epoch", "position")
    return [saved.get(name) for name in ("seed", "dataset", *place)]


def check(
    saved: object, own: Mapping[str, object], counts: set[str], unchecked: Sequence[str]
) -> None:
    """Refuse a state unless it equals `own`, apart from the entries that are named."""
    if not isinstance(saved, Mapping) or "version" not in saved:
        raise ValueError("this is not a Loader state: it should come from state_dict()")
    if saved["version"] != VERSION:
        raise ValueError(
            f"the state has version {saved['version']!r}, and this release reads version {VERSION}"
        )
    differences = [
        f"{name} is {saved.get(name)!r} in the state and {own.get(name)!r} here"
        for name in dict.fromkeys([*own, *saved])
        if name not in {*counts, *unchecked} and saved.get(name) != own.get(name)
    ]
    if differences:
        raise ValueError(f"the state belongs to another loader: {'; '.join(differences)}")
    for name in sorted(counts):
        if not is_count(saved.get(name)):
            raise ValueError(f"the state is damaged: its {name} is {saved.get(name)!r}")
