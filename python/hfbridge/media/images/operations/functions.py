"""A user's function of one image, as an operation."""

import contextlib
import random
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from PIL import Image

from ....steps import Spec
from ....support.arrays import Array
from ....support.checks import require
from ....system.forks import register_at_fork
from .. import direct, pillow
from ..program import Program
from .base import Operation, below

__all__ = ["Lambda"]


@dataclass(frozen=True, eq=False)
class Lambda(Operation, kind="Lambda"):
    """A function of one image. A recipe takes the function itself too."""

    lambd: Callable[[Any], Any]
    draws = 1
    follows_floats = sizes_may_agree = calls_user_code = True

    @property
    def functions(self) -> list[object]:
        """Several, where neighbours in a recipe were joined."""
        parts = self.lambd.parts() if isinstance(self.lambd, Operation) else [self]
        return [each.lambd if isinstance(each, Lambda) else each for each in parts]

    @property
    def name(self) -> str:
        return ", ".join(getattr(f, "__name__", type(f).__name__) for f in self.functions)

    def result(self, spec: Spec) -> Spec:
        return spec if spec.dtype == np.float32 else spec._replace(shape=(None, None, None))

    def add_to(self, program: Program, random: Array) -> None:
        seeds, is_tensor = below(random[:, 0], 1 << 32).tolist(), program.is_tensor
        if program.finishing:
            program.finishing.append(
                _Calling(self, dict(zip(program.rows.tolist(), seeds, strict=True)), is_tensor)
            )
        else:
            program.change(lambda images: self._on_bytes(images, seeds, is_tensor))

    def _on_bytes(self, images: list[Array], seeds: list[int], is_tensor: bool) -> list[Array]:
        with _own_generators():
            results = [self.seeded(*each, is_tensor) for each in zip(images, seeds, strict=True)]
        for result in results:
            is_image = result.ndim == 3 and result.shape[2] in (1, 3) and result.size
            if result.dtype != np.uint8 or not is_image:
                raise ValueError(
                    f"{self.name} must give an image of bytes, with 1 or 3 channels, and gave "
                    f"{result.dtype}{result.shape}. For floats, put ToTensor or ToFloat before it"
                )
        return results

    def seeded(self, pixels: Array, seed: int, is_tensor: bool) -> Array:
        """From `(H, W, C)` to the same axes, in whichever form the function takes and gives."""
        given: object = pixels
        if is_tensor:
            given = require("torch", "torch").from_numpy(pixels).permute(2, 0, 1).contiguous()
        elif pixels.dtype == np.uint8:
            given = pillow.from_array(pixels)
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            torch.default_generator.manual_seed(seed)
        result = self.lambd(given)
        if isinstance(result, Image.Image) and result.mode != "L" and len(result.getbands()) != 3:
            result = pillow.grey_or_rgb(result)  # HSV and the like keep their own three channels
        if hasattr(result, "detach") and result.ndim == 3:
            result = result.detach().permute(1, 2, 0)
        pixels = np.asarray(result)
        return pixels[..., None] if pixels.ndim == 2 else pixels

    def __call__(self, image: Any, labels: Any = None) -> Any:
        if labels is not None:
            direct.check_one_image(image, labels)
        return self.lambd(image) if labels is None else (self.lambd(image), labels)


@dataclass(frozen=True)
class _Calling:
    """The function on images of a finished batch, each with its seed."""

    function: Lambda
    seeds: dict[int, int]
    is_tensor: bool

    def __call__(self, batch: Array) -> Array:
        with _own_generators():
            for row, seed in self.seeds.items():
                pixels = batch[row].transpose(1, 2, 0)
                result = self.function.seeded(pixels, seed, self.is_tensor)
                if result.shape != pixels.shape:
                    raise ValueError(
                        f"{self.function.name} changes an image's shape, which it may do only "
                        "before the floats, erasing and mixing of a recipe. RGB() gives grey "
                        "three channels, and with_transform may do anything to a batch"
                    )
                if result.dtype != pixels.dtype and {result.dtype.kind, pixels.dtype.kind} != {"f"}:
                    raise ValueError(
                        f"{self.function.name} turns {pixels.dtype} into {result.dtype}, which "
                        "in a recipe it may not. with_transform may do anything to a batch"
                    )
                pixels[...] = result
        return batch

    def for_image(self, index: int) -> Self:
        return replace(self, seeds={0: self.seeds[index]} if index in self.seeds else {})


_turns = [threading.RLock()]
register_at_fork(after_in_child=lambda: _turns.append(threading.RLock()))


@contextlib.contextmanager
def _own_generators() -> Iterator[None]:
    """One thread at a time may seed the global generators. They are put back as they were."""
    with _turns[-1], contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_rng_state, torch.get_rng_state())
        yield
