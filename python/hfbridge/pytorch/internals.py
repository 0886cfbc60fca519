"""Every private name of torch that we use. test_torch_internals.py says which one has changed."""

from typing import Any

from ..support.checks import require

torch = require("torch", "torch")
collate = torch.utils.data._utils.collate.collate
collate_fn_map = torch.utils.data._utils.collate.default_collate_fn_map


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
