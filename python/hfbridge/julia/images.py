"""A Julia function of one image, in a recipe."""

from dataclasses import dataclass

import numpy as np

from ..media.images.operations.functions import Lambda
from ..support.arrays import Array
from .host import JuliaTransform, package


@dataclass(frozen=True, eq=False)
class JuliaLambda(Lambda, kind="julia Lambda"):
    """It takes and gives `(W, H, C)`, and draws from Julia's own generator."""

    lambd: JuliaTransform
    label: str

    @property
    def name(self) -> str:
        return self.label

    def seeded(self, pixels: Array, seed: int, is_tensor: bool) -> Array:
        planes = pixels.transpose(2, 0, 1).copy()
        result = np.asarray(package().call_on_image(self.lambd.function(), planes, seed))
        return result.transpose(1, 2, 0) if result.ndim == 3 else result[..., None]
