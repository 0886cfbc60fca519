"""One column of images under transforms, with the masks and boxes that follow it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import datasets
import numpy as np

from ...arrow.padded import Padded
from ...errors import CellError
from ...pipeline.convert import ArrayConverter
from ...pipeline.gather import Output
from ...pipeline.source import Source
from ...support.arrays import Ints
from ...support.cached import cached_property
from ...support.masked import masked
from ...upstream.features import holds_images
from .program import on_boxes, on_mask
from .sizes import facts_of, unpacked
from .task import Task
from .transformed import TransformedImages
from .transforms import Draws


@dataclass
class Augmenter:
    source: Source
    images: TransformedImages
    followers: Mapping[str, Output]  # those that the format shows
    converter: ArrayConverter | None

    @cached_property
    def stacked_masks(self) -> set[str]:
        """Those that become one array: all but lists that differ in their number of masks."""
        features, masks = self.source.features, self.images.transforms.masks
        shown = [name for name in masks if name in self.followers and self.images.dense]
        return {n for n in shown if self.followers[n].reader.dense or _is_one_mask(features[n])}

    def start(self, rows: Ints, draws: Draws | None, planar: bool) -> tuple[Task, dict[str, Any]]:
        """The task that gives the images, and the other columns, finished."""
        name = self.images.transforms.column
        positions = self.source.read(name, rows, lambda positions: positions)
        with self.source.blaming(name, rows):
            task = self.images.task(positions, draws, planar)
        if not self.followers:
            return task, {}
        options, sizes = self.images.column.options, task.jobs["base"][:, :2]
        resized = options.size or options.short_side
        stored = unpacked(facts_of(self.images.column, positions))[0] if resized else sizes
        columns = {}
        for name, output in self.followers.items():
            cells = self.source.read(name, rows, output.reader.take)
            with self.source.blaming(name, rows):
                is_mask = name in self.images.transforms.masks
                follow = self._masks if is_mask else self._boxes
                columns[name] = follow(output, cells, task, np.stack([stored, sizes], 1))
        return task, columns

    def _masks(self, output: Output, cells: Any, task: Task, sizes: Ints) -> Any:
        feature = self.source.features[output.column]
        pictures = holds_images(feature)

        def move(mask: Any, first: int, index: int) -> Any:
            if isinstance(mask, list):
                return [move(each, 0, index) for each in mask]
            found = None if mask is None or np.ma.is_masked(mask) else np.ma.getdata(mask)
            first = first if pictures or found is None else found.ndim - 2
            size, stored = None if found is None else found.shape[first:][:2], sizes[index, 0]
            if found is None or size not in (tuple(stored), tuple(sizes[index, 1])):
                what = "null" if found is None else f"of size {size}"
                reason = f"the mask is {what}, and its image is of size {tuple(stored.tolist())}"
                raise CellError(reason, None, int(task.positions[index]))
            return on_mask(found, first, sizes[index, 1], task.ops[index])

        depth = 0 if _is_one_mask(feature) else 1
        moved = [move(cell, depth, index) for index, cell in enumerate(cells)]
        stacks = output.column in self.stacked_masks and len(moved)
        if stacks and len({(mask.shape, mask.dtype) for mask in moved}) > 1:
            raise ValueError(
                f"the masks in column {output.column!r} differ in mode; see with_images"
            )
        if self.converter is None:
            return np.stack(moved) if stacks else moved

        def convert(mask: Any, axes: int) -> Any:
            assert self.converter is not None
            if isinstance(mask, list):
                return [convert(each, 2) for each in mask]
            return (
                self.converter.images(mask, mask.ndim == axes)
                if pictures
                else self.converter.array(mask)
            )

        return (
            convert(np.stack(moved), 3 + depth)
            if stacks
            else [convert(m, 2 + depth) for m in moved]
        )

    def _boxes(self, output: Output, cells: Any, task: Task, sizes: Ints) -> Any:
        def move(cell: Any, fields: tuple[str, ...], format: str, index: int) -> Any:
            if isinstance(cell, list):
                return [move(each, fields, format, index) for each in cell]
            if cell is None or (not fields and cell.size == 0):
                return cell if cell is None else cell.astype(np.float32)
            if fields:
                return cell | {fields[0]: move(cell[fields[0]], fields[1:], format, index)}
            if cell.shape[-1] != 4:
                reason = f"a box has {cell.shape[-1]} numbers, not 4"
                raise CellError(reason, None, int(task.positions[index]))
            stored, size = sizes[index]
            boxes = on_boxes(np.ma.getdata(cell), format, stored, size, task.ops[index])
            if not np.ma.isMaskedArray(cell):
                return boxes
            return masked(boxes, np.ma.getmaskarray(cell).any(-1, keepdims=True).repeat(4, -1))

        moved = cells
        for (column, *fields), format in self.images.transforms.boxes:
            if column == output.column:
                moved = [move(cell, tuple(fields), format, n) for n, cell in enumerate(moved)]
        if output.reader.dense:
            moved = np.stack(moved) if len(moved) else cells.astype(np.float32)
        if isinstance(output.reader, Padded):
            padding = ~replace(output.reader, part="mask").take(task.positions)
            moved[padding] = cells[padding]
        return output.converted(moved)


def _is_one_mask(feature: Any) -> bool:
    return isinstance(feature, datasets.Image | datasets.Array2D)
