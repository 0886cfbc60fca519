"""The masks and boxes that follow their image through its program."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import datasets
import numpy as np

from ...arrow.base import Reader
from ...arrow.convert import ArrayConverter, Convert
from ...arrow.padded import Padded
from ...errors import CellError
from ...steps import Follower
from ...support.arrays import Array, Ints
from ...support.masked import masked
from ...upstream.features import holds_images
from ...upstream.internals import FeatureType
from .operations.instructions import Resizing
from .program import Instruction, instructions
from .sizes import facts_of, sizes_and_modes
from .task import Task


def _stored_sizes(task: Task) -> Ints:
    """Those of the files, before `with_images` has resized them."""
    if task.column.codec.size or task.column.codec.short_side:
        return sizes_and_modes(facts_of(task.column, task.positions))[0]
    return task.jobs["base"][:, :2]


def _all_instructions(task: Task, index: int) -> list[Instruction]:
    """From the size of an image's file on."""
    return [Resizing(*task.jobs["base"][index, :2].tolist()), *instructions(task.ops[index])]


class Masks(Follower[Task]):
    """They become one array if their images do, unless rows differ in their number of masks."""

    def __init__(self, name: str, feature: FeatureType, reader: Reader, stacks: bool) -> None:
        self._name, self._are_pictures = name, holds_images(feature)
        self._depth = 0 if isinstance(feature, datasets.Image | datasets.Array2D) else 1
        self.dense = stacks and (reader.dense or not self._depth)

    def follow(self, cells: Array | list[Any], task: Task) -> Array | list[object]:
        stored = _stored_sizes(task)

        def move(index: int, first: int, mask: Any) -> Any:
            """`first` is the axis of a picture's height."""
            if isinstance(mask, list):
                return [move(index, 0, each) for each in mask]
            found = None if mask is None or np.ma.is_masked(mask) else np.ma.getdata(mask)
            first = first if self._are_pictures or found is None else found.ndim - 2
            size = None if found is None else found.shape[first:][:2]
            allowed = tuple(stored[index].tolist()), tuple(task.jobs["base"][index, :2])
            if found is None or size not in allowed:
                what = "null" if found is None else f"of size {size}"
                reason = f"the mask is {what}, and its image is of size {allowed[0]}"
                raise CellError(reason, None, int(task.positions[index]))
            found = np.moveaxis(found, (first, first + 1), (0, 1))
            for instruction in _all_instructions(task, index):
                found = instruction.on_mask(found)
            return np.moveaxis(found, (0, 1), (first, first + 1)).copy()

        moved = [move(index, self._depth, cell) for index, cell in enumerate(cells)]
        if not (self.dense and moved):
            return moved
        if len({(mask.shape, mask.dtype) for mask in moved}) > 1:
            raise ValueError(f"the masks in column {self._name!r} differ in mode; see with_images")
        return np.stack(moved)

    def converter(self, format: ArrayConverter) -> Convert:
        def convert(grey_axes: int, mask: Array | list[Any]) -> object:
            if isinstance(mask, list):
                return [convert(2, each) for each in mask]
            is_grey = mask.ndim == grey_axes
            return format.images(mask, is_grey) if self._are_pictures else format.array(mask)

        return partial(convert, 2 + self._depth + self.dense)


class Boxes(Follower[Task]):
    """`places` has the fields that lead to boxes within a cell, and the format of those boxes."""

    def __init__(self, reader: Reader, places: Sequence[tuple[tuple[str, ...], str]]) -> None:
        self._reader, self._places, self.dense = reader, places, reader.dense

    def follow(self, cells: Any, task: Task) -> Array | list[object]:
        stored = _stored_sizes(task)

        def move(cell: Any, fields: tuple[str, ...], format: str, index: int) -> object:
            if isinstance(cell, list):
                return [move(each, fields, format, index) for each in cell]
            if cell is None or (not fields and cell.size == 0):
                return cell if cell is None else cell.astype(np.float32)
            if fields:
                return cell | {fields[0]: move(cell[fields[0]], fields[1:], format, index)}
            if cell.shape[-1] != 4:
                reason = f"a box has {cell.shape[-1]} numbers, not 4"
                raise CellError(reason, None, int(task.positions[index]))
            program = _all_instructions(task, index)
            boxes = _moved(np.ma.getdata(cell), format, stored[index, ::-1], program)
            if not np.ma.isMaskedArray(cell):
                return boxes
            return masked(boxes, np.ma.getmaskarray(cell).any(-1, keepdims=True).repeat(4, -1))

        moved = cells
        for fields, format in self._places:
            moved = [move(cell, fields, format, index) for index, cell in enumerate(moved)]
        if self.dense:
            moved = np.stack(moved) if len(moved) else cells.astype(np.float32)
        if isinstance(self._reader, Padded):
            padding = ~replace(self._reader, part="mask").take(task.positions)
            moved[padding] = cells[padding]
        return moved

    def converter(self, format: ArrayConverter) -> Convert:
        return self._reader.converter(format)


def _moved(boxes: Array, format: str, extent: Ints, program: list[Instruction]) -> Array:
    """A box that is cropped away stays, with no area, so that it keeps its place by its label."""
    first, second = np.split(boxes.astype(np.float64), 2, -1)
    if format == "cxcywh":
        first = first - second / 2
    corners = np.stack([first, second if format == "xyxy" else first + second])
    for instruction in program:
        corners, extent = instruction.on_boxes(corners, extent)
    low, high = corners.clip(0, extent)
    first = (low + high) / 2 if format == "cxcywh" else low
    return np.concatenate([first, high if format == "xyxy" else high - low], -1).astype(np.float32)
