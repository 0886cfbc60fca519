"""A `Loader` in Ray Train's `prepare_data_loader`."""

import sys
from types import ModuleType

from ...system.adapting import overload
from .conventions import Conventions
from .versions import relying_on


def adapt(ray_torch: ModuleType) -> None:
    overload(ray_torch, "prepare_data_loader", Conventions, _prepare_data_loader)


def _prepare_data_loader(
    _: object,
    data_loader: Conventions,
    add_dist_sampler: bool = True,
    move_to_device: bool = True,
    auto_transfer: bool = True,
) -> Conventions:
    """Ray's own wrapper would hide the loader's state, and keep it a batch ahead of training."""
    train = sys.modules["ray.train"]
    with relying_on("ray"):
        if add_dist_sampler:
            context = train.get_context()
            data_loader._take_share(context.get_world_rank(), context.get_world_size())
        else:
            data_loader._take_all("add_dist_sampler=False")
        if move_to_device:
            data_loader._take_device(train.torch.get_device())
    return data_loader
