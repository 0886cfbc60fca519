"""The operations for `with_image_transforms`, with torchvision's arguments and defaults.

Each can also be called on a PIL image, so this module can take the place of torchvision's.
"""

from .media.images.operations import (
    colour,
    control,
    floats,
    functions,
    geometry,
    mixing,
    policies,
    tensors,
    warps,
)
from .media.images.operations.colour import *  # noqa: F403
from .media.images.operations.control import *  # noqa: F403
from .media.images.operations.floats import *  # noqa: F403
from .media.images.operations.functions import *  # noqa: F403
from .media.images.operations.geometry import *  # noqa: F403
from .media.images.operations.mixing import *  # noqa: F403
from .media.images.operations.policies import *  # noqa: F403
from .media.images.operations.tensors import *  # noqa: F403
from .media.images.operations.warps import *  # noqa: F403

_MODULES = geometry, warps, colour, policies, control, functions, floats, tensors, mixing
__all__ = [name for module in _MODULES for name in module.__all__]
