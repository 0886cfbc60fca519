"""What a running torch says about this process. Nothing here imports it."""

import sys


def in_worker() -> bool:
    return "torch" in sys.modules and sys.modules["torch"].utils.data.get_worker_info() is not None


def worker_share() -> tuple[int, int] | None:
    """In one of several DataLoader workers: its number, and how many there are."""
    torch = sys.modules.get("torch")
    info = torch and torch.utils.data.get_worker_info()
    return (info.id, info.num_workers) if info and info.num_workers > 1 else None


def running_ranks() -> tuple[int, int] | tuple[None, None]:
    distributed = getattr(sys.modules.get("torch"), "distributed", None)
    if not (distributed and distributed.is_available() and distributed.is_initialized()):
        return None, None
    return distributed.get_rank(), distributed.get_world_size()
