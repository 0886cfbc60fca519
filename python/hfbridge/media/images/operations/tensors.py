"""torchvision's conversions, so that its recipes run as they are written. Julia has none of them.

In a dataset's recipe the format decides what a batch is made of. These then only choose the dtype,
and that a function after them gets a tensor.
"""

import enum
from dataclasses import dataclass
from typing import Any

from PIL import Image

from ....steps import Spec
from ....support.arrays import Array
from ..program import Program
from .base import SameSize, with_channels
from .floats import ToFloat

__all__ = [
    "RGB",
    "ConvertImageDtype",
    "InterpolationMode",
    "PILToTensor",
    "ToDtype",
    "ToImage",
    "ToPureTensor",
    "ToTensor",
]


class InterpolationMode(enum.Enum):
    """The filters, which may also be given by their names."""

    NEAREST, NEAREST_EXACT, BILINEAR = "nearest", "nearest-exact", "bilinear"
    BICUBIC, BOX, HAMMING, LANCZOS = "bicubic", "box", "hamming", "lanczos"


@dataclass(frozen=True)
class RGB(SameSize, kind="RGB"):
    """Three channels, also for a grey image."""

    follows_floats = True

    def result(self, spec: Spec) -> Spec:
        return with_channels(spec, 3)

    def add_to(self, program: Program, random: Array) -> None:
        program.set_channels(3)

    def __call__(self, image: Any, labels: Any = None) -> Any:
        return super().__call__(
            image.convert("RGB") if isinstance(image, Image.Image) else image, labels
        )


@dataclass(frozen=True)
class ToImage(SameSize, kind="ToImage"):
    """A tensor of the bytes, `(C, H, W)`."""

    follows_floats = changes_no_value = True

    def add_to(self, program: Program, random: Array) -> None:
        program.is_tensor = True


PILToTensor = ToPureTensor = ToImage


@dataclass(frozen=True)
class ToTensor(ToFloat, kind="ToTensor"):
    """A tensor of float32 from 0 to 1, `(C, H, W)`."""

    sets_dtype = True

    def add_to(self, program: Program, random: Array) -> None:
        super().add_to(program, random)
        program.is_tensor = True


@dataclass(frozen=True)
class _ToUnscaled(ToTensor, kind="ToUnscaled"):
    _white = 1.0


def ToDtype(dtype: Any, scale: bool = False) -> ToImage | ToTensor:
    """To `torch.float32`, from 0 to 1 if `scale` is true. `torch.uint8` leaves the bytes."""
    name = str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")
    if name not in ("uint8", "float32"):
        raise ValueError(f"ToDtype takes float32 or uint8, not {dtype}; a format takes any dtype")
    return _ToBytes() if name == "uint8" else ToTensor() if scale else _ToUnscaled()


@dataclass(frozen=True)
class _ToBytes(ToImage, kind="ToBytes"):
    follows_floats = False

    def add_to(self, program: Program, random: Array) -> None:
        if program.is_float:
            raise ValueError("ToDtype does not turn floats back into bytes")
        super().add_to(program, random)


def ConvertImageDtype(dtype: Any) -> ToImage | ToTensor:
    """`ToDtype` with `scale=True`."""
    return ToDtype(dtype, scale=True)
