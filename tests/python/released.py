"""What golden/v1/record.py and test_released.py share: the cases, and how each is written down."""

import inspect
import pickle
from pathlib import Path

import numpy as np

import hfbridge
from hfbridge import Loader
from hfbridge.cli import _parser
from hfbridge.distributed import split_dataset_by_node

V1 = Path(__file__).parents[1] / "golden" / "v1"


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


def xs(batches):
    return [batch["x"].tolist() for batch in batches]


def values_of(value):
    """What a dataset, a stream, a column or a dict of them reads, with the types of its arrays."""
    if isinstance(value, hfbridge.Dataset | hfbridge.IterableDataset):
        return values_of(list(value.iter(100)))
    if isinstance(value, dict):
        return {name: values_of(inner) for name, inner in value.items()}
    if hasattr(value, "dtype"):
        return [str(value.dtype), value.tolist()]
    return value if value is None or isinstance(value, str) else list(map(values_of, value))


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
    for name in hfbridge.__all__:
        found[name] = owner = getattr(hfbridge, name)
        for base in getattr(owner, "__mro__", ()):
            ours = vars(base) if base.__module__.startswith("hfbridge") else ()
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
