"""What the recorders in golden/ and test_released.py share: cases, and how each is written down.

Earlier releases import this too, so nothing at its top may need a later one.
"""

import inspect
import json
import pickle
from functools import partial
from itertools import islice
from pathlib import Path

import datasets
import numpy as np

import hfbridge
from hfbridge import Loader
from hfbridge.cli import _parser
from hfbridge.distributed import split_dataset_by_node

GOLDEN = Path(__file__).parents[1] / "golden"
V1, V1_1 = GOLDEN / "v1", GOLDEN / "v1.1"  # written by 860d931 and by 9abdc23


def numbers():
    x = np.arange(40)
    ds = hfbridge.Dataset({"x": x, "w": x % 5 / 2, "ids": [[0] * (n * 7 % 11) for n in x]})
    return ds.add_column("y", ["a", "b", "b", "b"] * 10).class_encode_column("y")


def stream():
    return numbers().to_iterable_dataset(num_shards=4)


STREAMS = {
    "plain": stream,
    "shuffled": lambda: stream().shuffle(seed=3, buffer_size=8),
    "filtered": lambda: stream().filter(lambda row: row["x"] % 3),
    "of a node": lambda: split_dataset_by_node(stream(), 1, 2),
}
LOADERS = {
    "in order": lambda: Loader(numbers(), 6, seed=0),
    "shuffled": lambda: Loader(numbers(), 6, True, 5, drop_last=True),
    "weighted": lambda: Loader(numbers(), 6, seed=5, weights="w", num_samples=25),
    "balanced": lambda: Loader(numbers(), 6, seed=5, balance="y"),
    "by length": lambda: Loader(numbers(), 6, True, 5, group_by_length="ids"),
    "rank 2 of 3": lambda: Loader(numbers(), 4, True, 5, rank=2, world_size=3),
    "stream": lambda: Loader(stream(), 6, seed=5),
    "shuffled stream": lambda: Loader(stream(), 6, True, 5, buffer_size=8),
    "mapped stream": lambda: Loader(stream().map(dict, batched=True), 6, True, 5, buffer_size=8),
    "stream on rank 1 of 2": lambda: Loader(
        stream(), 3, True, 5, buffer_size=8, rank=1, world_size=2
    ),
}


def filtered():
    return STREAMS["filtered"]()


def packed(strategy="concat"):
    documents = hfbridge.Dataset({"x": [list(range(n, n + n % 7)) for n in range(60)]})
    return documents.to_iterable_dataset(num_shards=3).pack({"x": -1}, 5, strategy)


def mixed(**settings):
    parts = [numbers().shard(2, n).to_iterable_dataset(num_shards=2) for n in (0, 1)]
    return hfbridge.interleave_datasets(parts, **settings)


def by_shard(stream, batch_size, shuffle, **settings):
    return Loader(stream, batch_size, shuffle, 5, buffer_size=8, split_by="shard", **settings)


DRAWN = {"probabilities": [0.7, 0.3], "seed": 2, "stopping_strategy": "all_exhausted"}
ADDED_STREAMS = {
    "packed": packed,
    "packed by best fit": lambda: packed("best_fit"),
    "mixed": mixed,
    "mixed by draws": lambda: mixed(**DRAWN),
    "mapped in batches": lambda: stream().map(dict, batched=True, batch_size=7).skip(3),
}
ADDED_LOADERS = {
    "by shard": lambda: by_shard(stream(), 6, False),
    "by shard, shuffled": lambda: by_shard(stream(), 6, True),
    "by shard on rank 1 of 3": lambda: by_shard(stream(), 3, True, rank=1, world_size=3),
    "by shard, uncounted": lambda: by_shard(filtered(), 4, True),
    "stepped": lambda: by_shard(filtered(), 4, True, steps_per_epoch=9),
    "stepped on rank 1 of 2": lambda: by_shard(
        filtered(), 3, True, steps_per_epoch=7, rank=1, world_size=2
    ),
    "packed": lambda: Loader(packed(), 4, True, 5, buffer_size=8),
    "packed by shard": lambda: by_shard(packed("best_fit"), 2, True, steps_per_epoch=6),
    "mixed": lambda: Loader(mixed(), 6, seed=5),
    "mixed by draws": lambda: Loader(mixed(**DRAWN), 6, True, 5, buffer_size=8),
    "mixed by shard": lambda: by_shard(mixed(**DRAWN), 4, True, steps_per_epoch=8),
}


def xs(batches):
    return [batch["x"].tolist() for batch in batches]


def is_kept(row):
    return row["x"] % 3 > 0


def jittered(batch, generator):
    return batch | {"x": batch["x"] + 100 * generator.integers(5)}


def with_global_draws(batch):
    import random

    import torch

    draws = [random.randrange(999), np.random.randint(999), torch.randint(999, ()).item()]
    return {"x": np.array([torch.utils.data.get_worker_info().id, *draws])}


def in_mid_pass(loader):
    loader.set_epoch(2)
    list(islice(loader, 2))
    return loader


def resumed(make):
    (loader := make()).load_state_dict(in_mid_pass(make()).state_dict())
    return loader


def loader_state(make):
    loader = make()
    loader.set_epoch(2)
    batches = iter(loader)
    list(islice(batches, 2))
    state = loader.state_dict()
    return {"state": state, "rest": xs(batches), "next epoch": xs(loader)}


def stream_state(make):
    rows = iter(stream := make())
    list(islice(rows, 17))
    return {"state": stream.state_dict(), "rest": xs(rows)}


def values_of(value):
    """What a dataset, a stream, a column or a dict of them reads, with the types of its arrays."""
    if isinstance(value, hfbridge.Dataset | hfbridge.IterableDataset):
        return values_of(list(value.iter(100)))
    if isinstance(value, Loader):
        found = {"state": value.state_dict(), "skipped": [e.row for e in value.skipped]}
        return found | {"passes": [values_of(list(value)) for _ in range(2)]}
    if isinstance(value, datasets.Dataset | datasets.IterableDataset):
        return [
            type(value) is getattr(hfbridge.compat, type(value).__name__),
            *map(values_of, value),
        ]
    if isinstance(value, dict):
        return {name: values_of(inner) for name, inner in value.items()}
    if hasattr(value, "dtype"):
        return [str(value.dtype), value.tolist()]
    if value is None or isinstance(value, str | int | float):
        return value
    return list(map(values_of, value)) if hasattr(value, "__iter__") else repr(value)


def write_json(path, entries):
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_pickles(objects, target, folder):
    """Each as a file in `target`, and beside that what this release reads from them."""
    target.mkdir(exist_ok=True)
    values = {"datasets": datasets.__version__}
    for name, value in objects.items():
        dump(value, target / f"{name}.pickle", folder)
        values[name] = values_of(load(target / f"{name}.pickle", folder))
    write_json(target.with_suffix(".json"), values)


def dump(value, path, folder):
    """Pickle with the paths under `folder` made relative, so that the file opens anywhere."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, str | Path) and str(folder) in str(value):
                return isinstance(value, Path), str(value).replace(str(folder), "<folder>")
            return None

    with open(path, "wb") as file:
        Pickler(file).dump(value)


def load(path, folder):
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, saved):
            is_path, text = saved
            return (Path if is_path else str)(text.replace("<folder>", str(folder)))

    with open(path, "rb") as file:
        return Unpickler(file).load()


def public_names():
    """Each public name, with the arguments of those that can be called."""
    found = {"distributed.split_dataset_by_node": split_dataset_by_node}
    owners = {name: getattr(hfbridge, name) for name in hfbridge.__all__}
    for module in filter(partial(hasattr, hfbridge), ("vision", "collators")):
        module, prefix = getattr(hfbridge, module), f"{module}."
        owners |= {prefix + name: getattr(module, name) for name in module.__all__}
    for name, owner in owners.items():
        found[name] = owner
        for base in getattr(owner, "__mro__", ()):
            is_ours = base.__module__.startswith("hfbridge") and "." not in name
            ours = vars(base) if is_ours else ()
            found |= {f"{name}.{m}": getattr(owner, m) for m in ours if not m.startswith("_")}
    names = {name: _arguments(value) for name, value in sorted(found.items())}
    for command, parser in _parser()._subparsers._group_actions[0].choices.items():
        flags = ((a.option_strings or [a.dest])[-1] for a in parser._actions)
        names[f"hfbridge {command}"] = [[flag, "KEYWORD_ONLY", "None"] for flag in flags]
    return names


def _arguments(value):
    if not callable(value):
        return []
    parameters = inspect.signature(value.__init__ if isinstance(value, type) else value).parameters
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in parameters.values()
    ]
