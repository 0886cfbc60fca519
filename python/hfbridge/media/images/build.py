"""Choosing the reader for a column of images, by its entry's steps and by the images' headers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import datasets

from ...arrow.base import Reader
from ...arrow.build import Context
from ...arrow.scan import Part
from ...steps import Spec
from ..collection import Collection
from ..column import MediaColumn, Wanted
from ..files import Files
from .codec import ImageCodec, KeepIds, spec_of
from .decoding import ImageColumn
from .operations.control import Compose
from .pillow import GREY_MODES
from .plain import Images
from .sizes import common, each_kind
from .stacked import StackedImages
from .transformed import TransformedImages


def image_reader(
    feature: datasets.Image,
    files: Files,
    collection: Collection | None,
    wanted: Wanted,
    parts: Sequence[Part],
    context: Context,
) -> Reader:
    """Headers are read only for what the steps do not declare, and only until two differ."""
    codec = replace(wanted.step(ImageCodec) or ImageCodec(), feature_mode=feature.mode)
    if wanted.step(KeepIds) is not None:
        codec = replace(codec, resample="nearest", draft=False, holds_ids=True)
    column = MediaColumn(files, codec, collection, context.warn)
    if (recipe := wanted.step(Compose)) is not None:
        channels = 3
        if (recipe.result(Spec((None,) * 3)).shape or (None,))[-1] != 3:
            channels = context.widen("colours", _channels(column, parts), 3, parts)
        if (size := _size_after(recipe, codec.size)) is None:
            sizes = (_size_after(recipe, size) for size, _ in each_kind(column, parts))
            size = context.widen("transformed sizes", common(sizes), None, parts)
        return TransformedImages(column, recipe, size, channels, wanted.planar)
    spec: Any = codec.result(Spec())
    if not (codec.size and codec.final_mode):
        if files.has_urls:  # learning their sizes would download them all
            return Images(column, stacks_alike=True)
        spec = common(spec_of(mode, size) for size, mode in each_kind(column, parts))
    if (layout := context.widen("image sizes", spec and tuple(spec), None, parts)) is None:
        return Images(column, parts=parts)
    return StackedImages(column, layout, wanted.planar)


def _channels(column: ImageColumn, parts: Sequence[Part]) -> int:
    """1 if every image is grey, and else 3."""
    mode = column.codec.final_mode
    modes = [mode] if mode else (mode for _, mode in each_kind(column, parts))
    return 1 if all(mode in GREY_MODES for mode in modes) else 3


def _size_after(recipe: Compose, size: tuple[int, int] | None) -> tuple[int, int] | None:
    height, width, _ = recipe.result(Spec((*(size or (None, None)), None))).shape or (None,) * 3
    return (height, width) if height and width else None
