"""The operations for `with_image_transforms`, with torchvision's arguments and defaults."""

from .media.images.operations import floats, geometry
from .media.images.operations.floats import *  # noqa: F403
from .media.images.operations.geometry import *  # noqa: F403

__all__ = [*floats.__all__, *geometry.__all__]
