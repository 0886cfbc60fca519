"""One test for each private name of torch, so that a new version fails by that name."""

import multiprocessing
import random

import numpy as np
import torch
from torch.utils.data import DataLoader, default_collate

from hfbridge.loader.parallel import on_processes
from hfbridge.pytorch import expect_data_loaders, internals, takes_collate_fn


def test_collate():
    by_type = {int: lambda cells, collate_fn_map: sum(cells)}
    assert internals.collate([{"x": 1}, {"x": 2}], collate_fn_map=by_type) == {"x": 3}


def test_default_collate_fn_map(monkeypatch):
    monkeypatch.setitem(internals.collate_fn_map, range, lambda cells, collate_fn_map: "ours")
    assert default_collate([range(1)]) == "ours"


def test_pin_memory(monkeypatch):
    class Pinnable:
        def pin_memory(self):
            return "pinned"

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert internals.pinned({"x": Pinnable()}) == {"x": "pinned"}


def test_worker_info_and_generate_state():
    def draws(_):
        info = torch.utils.data.get_worker_info()
        numbers = random.random(), np.random.rand(), torch.rand(1).item()
        process = torch.get_num_threads(), multiprocessing.current_process().daemon
        return [info.id, info.num_workers, info.seed, *process, *numbers], None

    theirs = DataLoader(
        range(7),
        None,
        num_workers=2,
        collate_fn=draws,
        multiprocessing_context="fork",
        generator=torch.Generator().manual_seed(5),
    )
    assert list(on_processes(draws, iter(range(7)), 2, 4, "fork", False, 5)) == list(theirs)


def test_map_dataset_fetcher():
    class Probe:
        def __len__(self):
            return 1

        @takes_collate_fn
        def __getitems__(self, keys, collate_fn=None):
            return [collate_fn is default_collate]

    expect_data_loaders()
    for dataset in (Probe(), torch.utils.data.Subset(Probe(), [0])):
        assert next(iter(DataLoader(dataset))).tolist() == [True]
        assert next(iter(DataLoader(dataset, collate_fn=list))) == [False]
