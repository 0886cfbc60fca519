"""How a `Loader` works under Lightning, accelerate and Ray Train.

Each of them gives a DataLoader its share by building a new one from the parts of the old. A
`Loader` has no such parts, and must stay itself, as it holds the state. So once a program has a
`Loader`, the public function in which a framework takes a loader is overloaded for it. Nothing
here imports a framework, and calls without a `Loader` are as before.
"""

import warnings
from collections.abc import Callable
from functools import cache, partial
from types import ModuleType

from ...system.adapting import when_imported
from . import accelerate, lightning, ray

_ADAPTERS: dict[str, Callable[[ModuleType], None]] = {
    "accelerate": accelerate.adapt,
    "lightning.pytorch": lightning.adapt_trainer,
    "pytorch_lightning": lightning.adapt_trainer,
    "lightning.fabric": lightning.adapt_fabric,
    "lightning_fabric": lightning.adapt_fabric,
    "ray.train.torch": ray.adapt,
}


@cache
def adapt_all() -> None:
    for name, adapt in _ADAPTERS.items():
        when_imported(name, partial(_attempt, adapt))


def _attempt(adapt: Callable[[ModuleType], None], module: ModuleType) -> None:
    try:
        adapt(module)
    except AttributeError as error:  # the program may never give it a loader, so this is no error
        warnings.warn(
            f"this version of {module.__name__} cannot set up or resume a Loader: {error}",
            stacklevel=2,
        )
