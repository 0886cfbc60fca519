"""Every private name of torch that we use. test_torch_internals.py says which one has changed."""

import random
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..support.checks import require

if TYPE_CHECKING:
    import torch as torch
else:
    torch = require("torch", "torch")
collate = torch.utils.data._utils.collate.collate
default_collate = torch.utils.data.default_collate
collate_fn_map = torch.utils.data._utils.collate.default_collate_fn_map
_Fetcher = torch.utils.data._utils.fetch._MapDatasetFetcher
_THROUGH_SUBSET = torch.utils.data.Subset.__getitems__


def show_datasets_their_collators() -> None:
    """Let a DataLoader tell its `collate_fn` to a `__getitems__` that is marked as taking it.

    Any other dataset is fetched from as before, and so is a subclass that overrides the method.
    """
    usual = _Fetcher.fetch

    def fetch(fetcher: Any, keys: Any) -> Any:
        dataset, subsets = fetcher.dataset, []
        while (method := getattr(type(dataset), "__getitems__", None)) is _THROUGH_SUBSET:
            subsets.append(dataset.indices)
            dataset = dataset.dataset
        if not (fetcher.auto_collation and getattr(method, "takes_collate_fn", False)):
            return usual(fetcher, keys)
        for indices in subsets:
            keys = [indices[key] for key in keys]
        return fetcher.collate_fn(dataset.__getitems__(keys, fetcher.collate_fn))

    _Fetcher.fetch = fetch  # type: ignore[method-assign]


def pinned(batch: Any) -> Any:
    """The batch in page-locked memory. Without an accelerator there is none, and no need."""
    pin = torch.utils.data._utils.pin_memory.pin_memory
    return pin(batch) if torch.cuda.is_available() else batch


def pinner() -> Callable[[object], object]:
    """`pinned` for another thread, which would otherwise start CUDA on the first device."""
    device = torch.cuda.current_device() if torch.cuda.is_available() else -1

    def pin(batch: object) -> object:
        if device >= 0:
            torch.cuda.set_device(device)
            torch.set_num_threads(1)  # for this thread, or its copy would occupy every core
        return pinned(batch)

    return pin


def become_worker(number: int, count: int, seed: int, dataset: Any) -> None:
    """Set this process up as a `DataLoader` would, whose `generator` had this seed."""
    worker = torch.utils.data._utils.worker
    generator = torch.Generator().manual_seed(seed)
    base = int(torch.empty((), dtype=torch.int64).random_(generator=generator))
    torch.set_num_threads(1)
    random.seed(base + number)
    torch.manual_seed(base + number)
    np.random.seed(worker._generate_state(base, number))
    worker._worker_info = worker.WorkerInfo(
        id=number, num_workers=count, seed=base + number, dataset=dataset
    )
