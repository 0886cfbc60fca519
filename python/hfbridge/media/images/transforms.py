"""What `with_image_transforms` was given, and the random draws that turn it into a program."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...order.keys import bits_at, uniform
from ...support.arrays import Array, Ints
from .operations import Normalize, Operation, RandomCrop, ToFloat
from .program import BOX_FORMATS, Program


class Draws(NamedTuple):
    """An image's random numbers depend on the key and on its own place, and on nothing else."""

    key: int
    places: Ints

    @classmethod
    def fresh(cls, count: int) -> "Draws":
        """From torch's global generator, which it seeds anew in each worker, or else numpy's."""
        torch, top = sys.modules.get("torch"), (1 << 63) - 1
        key = torch.randint(top, (), device="cpu") if torch else np.random.randint(top, dtype="i8")
        return cls(int(key), np.arange(count))

    def of(self, some: Any) -> "Draws":
        return Draws(self.key, self.places[some])


@dataclass(frozen=True)
class ImageTransforms:
    column: str
    operations: tuple[Operation, ...]
    masks: tuple[str, ...] = ()
    boxes: tuple[tuple[tuple[str, ...], str], ...] = ()  # a column and its fields, and a format

    def __post_init__(self) -> None:
        normalized = False
        for each in self.operations:
            if not isinstance(each, Operation):
                raise TypeError(
                    f"{each!r} is not an operation of hfbridge.vision; other functions of a batch "
                    "go to with_batch_transform"
                )
            if (
                normalized
                and isinstance(each, RandomCrop)
                and (any(each.padding) or each.pad_if_needed)
            ):
                raise ValueError("put a RandomCrop that pads before Normalize")
            normalized |= isinstance(each, Normalize)
        for path, format in self.boxes:
            if format not in BOX_FORMATS:
                known = ", ".join(BOX_FORMATS)
                raise ValueError(
                    f"the format of {'.'.join(path)!r} is {format!r}, not one of {known}"
                )

    @property
    def columns(self) -> list[str]:
        """The images' column, and then those that follow it."""
        return list(dict.fromkeys([self.column, *self.masks, *(p[0] for p, _ in self.boxes)]))

    @property
    def is_random(self) -> bool:
        return any(each.draws for each in self.operations)

    @property
    def needs_colour(self) -> bool:
        return any(
            isinstance(o, Normalize) and len(o.mean) + len(o.std) > 2 for o in self.operations
        )

    def size_after(self, size: tuple[int, int] | None) -> tuple[int, int] | None:
        for each in self.operations:
            size = each.size_after(size)
        return size

    def scales(self, channels: int) -> Array | None:
        """For each channel, a byte becomes `(byte - offset) / divisor`. None if it stays a byte."""
        if not any(isinstance(each, ToFloat) for each in self.operations):
            return None
        offset, divisor = np.zeros(channels), np.full(channels, 255.0)
        for each in self.operations:
            if isinstance(each, Normalize):
                offset, divisor = offset + divisor * each.mean, divisor * each.std
        return np.stack([offset, divisor], 1).astype(np.float32)

    def program(self, sizes: Ints, draws: Draws | None) -> Program:
        """For images of these sizes."""
        program, used = Program(sizes), 0
        counters = np.arange(sum(each.draws for each in self.operations))
        random = np.empty((len(sizes), 0))
        if len(counters):
            key, places = draws or Draws.fresh(len(sizes))
            random = uniform(bits_at(bits_at(key, places)[:, None], counters))
        for each in self.operations:
            each.add_to(program, random[:, used : used + each.draws])
            used += each.draws
        return program

    def among(self, columns: Iterable[str]) -> "ImageTransforms":
        """With boxes found in these columns, as `flatten` makes a column of each field."""
        boxes = ((box_path(".".join(p), [*columns, p[0]]), format) for p, format in self.boxes)
        return replace(self, boxes=tuple(boxes))

    def renamed(self, names: Mapping[str, str]) -> "ImageTransforms":
        masks = tuple(names.get(name, name) for name in self.masks)
        boxes = tuple(
            ((names.get(p[0], p[0]), *p[1:]), format) for p, format in self.among(names).boxes
        )
        return replace(self, column=names.get(self.column, self.column), masks=masks, boxes=boxes)


def box_path(name: str, columns: Sequence[str] | None) -> tuple[str, ...]:
    """
    >>> box_path("objects.bbox", ["objects"]), box_path("objects.bbox", ["objects.bbox"])
    (('objects', 'bbox'), ('objects.bbox',))
    """
    parts = name.split(".")
    count = next((n for n in range(len(parts), 0, -1) if ".".join(parts[:n]) in (columns or ())), 1)
    return ".".join(parts[:count]), *parts[count:]
