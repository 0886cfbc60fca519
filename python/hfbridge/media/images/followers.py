"""The masks, boxes, labels and other images that follow an image through its program."""

import warnings
from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import partial
from typing import Any, cast

import datasets
import numpy as np

from ...arrow.base import Reader
from ...arrow.convert import ArrayConverter, Convert
from ...arrow.padded import Padded
from ...errors import CellError
from ...steps import Follower
from ...support.arrays import Array, Ints
from ...support.masked import masked
from ...upstream.features import LISTS, holds_images
from ...upstream.internals import FeatureType
from .finishing import mixed_labels
from .operations.instructions import Resizing
from .outputs import Drawn, followed, image_converter, size_if_alike
from .program import Instruction
from .transformed import TransformedImages
from .work import ImageWork


def _moves(plan: Drawn) -> list[list[Instruction]]:
    """For each image, from the size of its file on."""
    code = followed(plan)
    return [
        [Resizing(*size), *(each for each in code.of(index) if each.moves_pixels)]
        for index, size in enumerate(plan.sizes.tolist())
    ]


class Masks(Follower[Drawn]):
    """They become one array if their images do, unless rows differ in their number of masks."""

    def __init__(
        self, name: str, feature: FeatureType, reader: Reader, stacks: bool, fill: int | None
    ) -> None:
        self._name, self._are_pictures, self._fill = name, holds_images(feature), fill
        inner = feature.feature.feature if _is_list(feature, 2) else None
        is_one = isinstance(feature, datasets.Image | datasets.Array2D) or isinstance(
            inner, datasets.Value
        )
        self.original, self._depth = reader, 0 if is_one else 1
        self.dense = stacks and (reader.dense or is_one)

    def follow(self, cells: Array | list[Any], plan: Drawn) -> Array | list[object]:
        stored, moves, fill = plan.stored_sizes, _moves(plan), self._fill
        if fill is None and plan.programs[0].is_padded:
            warnings.warn(
                f"the mask {self._name!r} is padded with 0, which may be a class. Pass mask_fill "
                "with the id that your loss ignores, or mask_fill=0",
                stacklevel=2,
            )

        def move(index: int, first: int, mask: Any) -> Any:
            """`first` is the axis of a picture's height."""
            mask = np.ma.stack(mask) if _is_rows(mask) else mask
            if isinstance(mask, list):
                return [move(index, 0, each) for each in mask]
            found = None if mask is None or np.ma.is_masked(mask) else np.ma.getdata(mask)
            first = first if self._are_pictures or found is None else found.ndim - 2
            size = None if found is None else found.shape[first:][:2]
            allowed = tuple(stored[index].tolist()), tuple(plan.sizes[index])
            if found is None or size not in allowed:
                what = "null" if found is None else f"of size {size}"
                reason = f"the mask is {what}, and its image is of size {allowed[0]}"
                raise CellError(reason, None, int(plan.positions[index]))
            found = np.moveaxis(found, (first, first + 1), (0, 1))
            if fill and np.array(fill).astype(found.dtype) != fill:
                raise ValueError(
                    f"mask_fill={fill} does not fit the {found.dtype} of {self._name!r}"
                )
            for instruction in moves[index]:
                found = instruction.on_mask(found, fill or 0)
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


def _is_list(feature: FeatureType, depth: int) -> bool:
    return not depth or (isinstance(feature, LISTS) and _is_list(feature.feature, depth - 1))


def _is_rows(mask: object) -> bool:
    """Where masks differ in size, each is read as a list of its rows."""
    shapes = {getattr(row, "shape", ()) for row in mask} if isinstance(mask, list) else set()
    return len(shapes) == 1 and len(shapes.pop()) == 1


class Labels(Follower[Drawn]):
    dense = True

    def __init__(self, reader: Reader, classes: int | None) -> None:
        self.original, self._classes = reader, classes

    def follow(self, cells: Array, plan: Drawn) -> Array:
        labels, bad = np.ma.getdata(cells), np.ma.getmaskarray(cells)
        if labels.ndim == 1 and self._classes is not None:
            bad = bad | (labels < 0) | (labels >= self._classes)
        if bad.any():
            row = int(np.nonzero(bad)[0][0])
            reason = (
                f"the label is {cells[row]}, which is none of the {self._classes} classes to mix"
            )
            raise CellError(reason.replace("--", "null"), None, int(plan.positions[row]))
        return mixed_labels(labels, self._classes, plan.programs[0].finishing)


class Partner(Follower[Drawn]):
    """Another image of the same scene, perhaps at another scale. It keeps its colours."""

    stacks_alike = needs_whole_batch = True

    def __init__(self, reader: Reader) -> None:
        self._images = cast(TransformedImages, reader)

    def follow(self, cells: None, plan: Drawn) -> ImageWork:
        task = self._images.task(plan.positions, plan.positions)
        program = self._images.program(task, sizes := task.sizes(), None)
        for row, (moves, ratios) in enumerate(
            zip(_moves(plan), (sizes / plan.sizes).tolist(), strict=True)
        ):
            with program.only(np.array([row])):
                for move in (each.scaled(*ratios) for each in moves[1:]):
                    program.add(type(move), *astuple(cast(Any, move)))
                    program.sizes = move.size or program.sizes
        size = size_if_alike(program) if len(sizes) else (0, 0)
        return ImageWork(program, size, self._images.planar)

    def converter(self, format: ArrayConverter) -> Convert:
        return image_converter(format)


class Boxes(Follower[Drawn]):
    """`places` has the fields that lead to boxes within a cell, and the format of those boxes."""

    original: Reader

    def __init__(
        self, name: str, reader: Reader, places: Sequence[tuple[tuple[str, ...], str]]
    ) -> None:
        self._name, self.original, self._places, self.dense = name, reader, places, reader.dense

    def follow(self, cells: Any, plan: Drawn) -> Array | list[object]:
        stored, moves = plan.stored_sizes, _moves(plan)

        def move(cell: Any, fields: tuple[str, ...], format: str, index: int) -> object:
            if isinstance(cell, list) and cell and isinstance(cell[0], int | float):  # from JSON
                cell = np.array(cell, np.float64)
            if isinstance(cell, list):
                return [move(each, fields, format, index) for each in cell]
            if fields and cell is not None and fields[0] not in cell:
                return cell
            if cell is None or (not fields and cell.size == 0):
                return cell if cell is None else cell.astype(np.float32)
            if fields:
                return cell | {fields[0]: move(cell[fields[0]], fields[1:], format, index)}
            if cell.shape[-1] != 4:
                reason = f"a box has {cell.shape[-1]} numbers, not 4"
                raise CellError(reason, None, int(plan.positions[index]))
            if (doubt := _doubt(cell, format)) is not None:
                warnings.warn(f"column {self._name!r} has a box that {doubt}", stacklevel=2)
            boxes = _moved(np.ma.getdata(cell), format, stored[index, ::-1], moves[index])
            if not np.ma.isMaskedArray(cell):
                return boxes
            return masked(boxes, np.ma.getmaskarray(cell).any(-1, keepdims=True).repeat(4, -1))

        moved = cells
        for fields, format in self._places:
            moved = [move(cell, fields, format, index) for index, cell in enumerate(moved)]
        if self.dense:
            moved = np.stack(moved) if len(moved) else cells.astype(np.float32)
        if isinstance(self.original, Padded):
            padding = ~replace(self.original, part="mask").take(plan.positions)
            moved[padding] = cells[padding]
        return moved

    def converter(self, format: ArrayConverter) -> Convert:
        return self.original.converter(format)


def _doubt(boxes: Array, format: str) -> str | None:
    """Why these cannot be boxes of this format. Four equal numbers are padding."""
    boxes = np.ma.filled(boxes, 0).reshape(-1, 4)
    boxes = boxes[(boxes != boxes[:, :1]).any(1)]
    if (boxes[:, 2:] < (boxes[:, :2] if format == "xyxy" else 0)).any():
        return f"ends before it begins, so it is not {format!r}"
    if len(boxes) and 0 <= boxes.min() <= boxes.max() <= 1 and (boxes % 1).any():
        return "lies within one pixel; boxes are in pixels, not in shares of the image"
    return None


def corners_of(boxes: Array, format: str) -> Array:
    """The low and the high ones, each as x and y."""
    first, second = np.split(boxes.astype(np.float64), 2, -1)
    if format == "cxcywh":
        first = first - second / 2
    return np.stack([first, second if format == "xyxy" else first + second])


def _moved(boxes: Array, format: str, extent: Ints, program: list[Instruction]) -> Array:
    """A box that is cropped away stays, with no area, so that it keeps its place by its label."""
    corners = corners_of(boxes, format)
    for instruction in program:
        corners, extent = instruction.on_boxes(corners, extent)
    low, high = corners.clip(0, extent)
    first = (low + high) / 2 if format == "cxcywh" else low
    return np.concatenate([first, high if format == "xyxy" else high - low], -1).astype(np.float32)
