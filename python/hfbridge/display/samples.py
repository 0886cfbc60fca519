"""A grid of what a recipe makes of a few rows, with their masks and boxes drawn in."""

import colorsys
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from ..media.images.augment import Augment
from ..media.images.followers import corners_of
from ..media.images.operations.floats import to_bytes
from ..order.draws import Draws
from ..pipeline.view import View
from ..support.arrays import Array, Ints
from ..support.trees import PLAIN, leaves

SIDE, GAP = 160, 6  # in pixels
_BOXES = "#ffe600"


def sample_grid(view: View, rows: Ints, samples: int, seed: int) -> Image.Image:
    """`view` reads numpy. Each row has a line, which its images fill over several draws."""
    steps = [
        (entry.name, step)
        for entry, step in view.pipeline.steps(Augment)
        if entry.name in view.source.features
    ]
    if not steps:
        raise ValueError("preview shows what a recipe does; call with_image_transforms first")
    lines: list[list[Image.Image]] = [[] for _ in rows]
    for number in range(samples):
        if min(map(len, lines), default=0) < samples:
            batch = view.batch(rows, Draws(seed, rows).for_entry(number))
            for index, line in enumerate(lines):
                row = {name: column[index] for name, column in batch.items()}
                line += chain.from_iterable(_tiles(row, *each) for each in steps)
    grid = Image.new("RGB", (GAP + samples * (SIDE + GAP), GAP + len(rows) * (SIDE + GAP)), "white")
    for down, line in enumerate(lines):
        for across, tile in enumerate(line[:samples]):
            left, top = GAP + across * (SIDE + GAP), GAP + down * (SIDE + GAP)
            grid.paste(tile, (left + (SIDE - tile.width) // 2, top + (SIDE - tile.height) // 2))
    return grid


def _tiles(row: dict[str, Any], column: str, step: Augment) -> Iterator[Image.Image]:
    recipes = {name: recipe for name, _, recipe in step.views}
    for name in recipes or [step.output or column, *step.partners]:
        for pixels in _arrays(row[name], 3):
            pixels = to_bytes(pixels, recipes.get(name, step).parts())
            scale = SIDE / max(pixels.shape[:2])
            size = max(round(pixels.shape[1] * scale), 1), max(round(pixels.shape[0] * scale), 1)
            how = Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.LANCZOS
            tile = Image.fromarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3))).resize(
                size, how
            )
            if name not in step.partners:
                _draw_masks(tile, [row[mask] for mask in step.masks], pixels.shape[:2])
                _draw_boxes(tile, row, step, scale)
            yield tile


def _arrays(cell: Any, axes: int) -> list[Array]:
    """Its arrays of that many axes, whether they are stacked or in lists."""
    found = (
        np.asarray(leaf) for leaf in leaves(cell, PLAIN) if np.size(leaf) and np.ndim(leaf) >= axes
    )
    return [each for leaf in found for each in leaf.reshape(-1, *leaf.shape[-axes:])]


def _draw_masks(tile: Image.Image, cells: list[Any], size: tuple[int, ...]) -> None:
    """Each id but 0 has a colour. So has each mask of a list, as those are instances."""
    cells = [leaf if leaf.shape[-2:] == size else leaf.sum(-1) for leaf in leaves(cells, PLAIN)]
    for number, mask in enumerate(_arrays(cells, 2)):
        for id in np.unique(mask[mask != 0]).tolist():
            colour = colorsys.hsv_to_rgb((id + number) * 0.618 % 1, 1, 255)
            where = Image.fromarray((mask == id) * np.uint8(128))
            tile.paste(tuple(map(int, colour)), where.resize(tile.size, Image.Resampling.NEAREST))


def _draw_boxes(tile: Image.Image, row: dict[str, Any], step: Augment, scale: float) -> None:
    draw = ImageDraw.Draw(tile)
    for path, format in step.boxes:
        for boxes in _arrays(_at(row, path), 1):
            low, high = corners_of(boxes, format) * scale
            if (high - low >= 1).all():
                draw.rectangle([*low.tolist(), *(high - 1).tolist()], outline=_BOXES, width=2)


def _at(cell: Any, fields: tuple[str, ...]) -> object:
    if not fields or cell is None:
        return cell
    if isinstance(cell, list):
        return [_at(each, fields) for each in cell]
    return _at(cell.get(fields[0]), fields[1:])
