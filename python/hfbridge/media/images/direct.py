"""Calling an operation on a PIL image or a tensor, as torchvision's are called."""

import sys
from typing import Any, Protocol

import numpy as np
from PIL import Image

from ...steps import Unfinished
from ...support.arrays import Array
from ...support.checks import require
from ...support.trees import PLAIN, leaves
from . import pillow
from .finishing import Scaling, mixed_labels
from .program import Program
from .task import ArrayTask
from .unread import pixels_of
from .work import ImageWork


class _Operation(Protocol):
    @property
    def draws(self) -> int: ...

    def parts(self) -> Any: ...

    def add_to(self, program: Program, random: Array) -> None: ...


def has_kernels(image: object) -> bool:
    return not isinstance(image, Image.Image) or image.mode in ("L", "RGB")


def uniform(count: int) -> Array:
    """From torch's generator, or else numpy's. One long draw equals several short ones, so after
    the same seed an image and its mask move alike, however their operations are grouped."""
    if (torch := sys.modules.get("torch")) is None:
        return np.random.random(count)
    return torch.rand(count, dtype=torch.float64, device="cpu").numpy()


def check_one_image(image: object, labels: object) -> None:
    """torchvision's v2 would move these along, and blend no mask."""
    others = [] if labels is None else leaves(labels, PLAIN)
    if _v2_kind(image) in ("Mask", "BoundingBoxes", "KeyPoints") or any(
        isinstance(each, Image.Image) or _v2_kind(each) for each in others
    ):
        raise TypeError(
            "an operation takes one image; with_image_transforms takes masks, boxes and pairs"
        )


def _v2_kind(value: object) -> str | None:
    kind = type(value)
    return kind.__name__ if kind.__module__.startswith("torchvision.tv_tensors") else None


def call(operation: _Operation, image: Any, labels: Any) -> Any:
    check_one_image(image, labels)
    if isinstance(image, Image.Image):
        program = _program(operation, 1, image.size[::-1], len(image.getbands()), None)
        result = _on_picture(program, image)
    elif hasattr(image, "detach") and image.ndim in (3, 4):
        if all(part.changes_no_value and part.follows_floats for part in operation.parts()):
            return image if labels is None else (image, labels)
        images = _values_of(image).reshape(-1, *image.shape[-3:])
        program = _program(operation, len(images), image.shape[-2:], image.shape[-3], images.dtype)
        batch = _on_arrays(program, images)
        result = _tensor(batch if image.ndim == 4 else batch[0]).to(image.device)
        if program.is_float and not any(part.sets_dtype for part in operation.parts()):
            result = result.to(image.dtype) if image.is_floating_point() else result
    elif isinstance(image, np.ndarray) and image.dtype == np.uint8:
        return call(operation, pillow.from_array(image), labels)
    else:
        raise TypeError(f"an operation takes a PIL image or a tensor, not {type(image).__name__}")
    if labels is None:
        return result
    if mixes := [part for part in operation.parts() if not part.is_row_wise]:
        found = mixed_labels(np.asarray(labels.cpu()), mixes[0].num_classes, program.finishing)
        labels = _tensor(found).to(labels.device)
    return result, labels


def _values_of(tensor: Any) -> Array:
    """As bytes or float32."""
    if tensor.requires_grad:
        raise TypeError("an operation passes no gradient on; use torchvision's, or detach()")
    values = (tensor.float() if tensor.is_floating_point() else tensor).cpu().numpy()
    if values.dtype not in (np.uint8, np.float32):
        raise TypeError(f"an operation takes a tensor of bytes or floats, not of {values.dtype}")
    return values


def _program(
    operation: _Operation, count: int, size: Any, channels: int, dtype: np.dtype[Any] | None
) -> Program:
    """`dtype` is that of a tensor. The images of one call share their draws."""
    program = Program(np.array([size]).repeat(count, 0), channels)
    program.is_tensor, program.is_float = dtype is not None, dtype == np.float32
    draws = operation.draws
    random = uniform(draws)[None].repeat(count, 0) if draws else np.empty((count, 0))
    operation.add_to(program, random)
    if program.refused is not None:
        raise ValueError(f"the image cannot be transformed: {program.refused[1]}")
    return program


def _on_picture(program: Program, image: Image.Image) -> Any:
    is_array = program.is_tensor or program.is_float
    if has_kernels(image):
        if (pixels := pixels_of(image)) is None:
            pixels = np.asarray(program.take_crop(image))
        program.images = ArrayTask([np.atleast_3d(pixels)])
        pixels = ImageWork(program, program.all_sizes[0].tolist(), program.is_tensor).finish()[0]
        if not is_array:
            return pillow.from_array(pixels)
        return _tensor(pixels) if program.is_tensor else pixels
    for instruction in program.code().of(0):
        if not instruction.moves_pixels:
            raise ValueError(f"colours of mode {image.mode!r} cannot be changed; convert it to RGB")
        image = instruction.on_pixels(image)
    if not is_array:
        return image
    pixels = np.atleast_3d(pillow.to_array(image.convert("L") if image.mode == "1" else image))
    pixels = pixels.transpose(2, 0, 1).copy()
    pixels = _finished(program, pixels[None])[0] if pixels.dtype == np.uint8 else pixels
    return _tensor(pixels) if program.is_tensor else pixels.transpose(1, 2, 0)


def _on_arrays(program: Program, images: Array) -> Array:
    if not program.code().ops.size and program.channels == images.shape[1]:
        return _finished(program, images.copy())
    if images.dtype != np.uint8 or images.shape[1] not in (1, 3):
        raise TypeError(
            "this operation works on grey or RGB bytes. Give it the PIL image, or put it in one "
            "Compose with ToTensor"
        )
    program.images = ArrayTask(list(images.transpose(0, 2, 3, 1)))
    return ImageWork(program, program.all_sizes[0].tolist(), planar=True).finish()


def _finished(program: Program, batch: Array) -> Array:
    steps = (s.rounded(batch.shape[1]) if isinstance(s, Scaling) else s for s in program.finishing)
    return Unfinished(batch, tuple(steps)).finish()


def _tensor(values: Array) -> Any:
    return require("torch", "torch").from_numpy(values)
