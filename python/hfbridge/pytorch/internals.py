"""Every private name of torch that we use. test_torch_internals.py says which one has changed."""

from typing import TYPE_CHECKING, Any

from ..support.checks import require

if TYPE_CHECKING:
    import torch as torch
else:
    torch = require("torch", "torch")
collate = torch.utils.data._utils.collate.collate
default_collate = torch.utils.data.default_collate
collate_fn_map = torch.utils.data._utils.collate.default_collate_fn_map
_FETCH = torch.utils.data._utils.fetch._MapDatasetFetcher.fetch.__code__
_SUBSET = torch.utils.data.Subset.__getitems__.__code__


def collate_fn_of(frame: Any) -> object:
    """The `collate_fn` of the DataLoader that calls `__getitems__` from this frame, if one does."""
    while frame.f_code is _SUBSET:
        frame = frame.f_back
    return frame.f_locals["self"].collate_fn if frame.f_code is _FETCH else None


def pinned(batch: Any) -> Any:
    """The batch in page-locked memory. Without an accelerator there is none, and no need."""
    pin = torch.utils.data._utils.pin_memory.pin_memory
    return pin(batch) if torch.cuda.is_available() else batch


def workers_of(batches: Any) -> list[Any]:
    """The processes behind an iterator over a DataLoader."""
    return batches._workers


def stop_workers(batches: Any) -> None:
    batches._shutdown_workers()
    for worker in batches._workers:
        worker.join(5)  # torch terminates a busy worker, but does not wait for it
