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
from .augment import Augment
from .codec import ImageCodec, spec_of
from .pillow import GREY_MODES
from .plain import Images
from .sizes import common, each_kind
from .stacked import StackedImages
from .task import ImageColumn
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
    column = MediaColumn(files, codec, collection, context.warn)
    if (augment := wanted.step(Augment)) is not None:
        channels = context.widen("colours", _channels(column, augment, parts), 3, parts)
        sizes = (_size_after(augment, size) for size, _ in each_kind(column, parts))
        size = _size_after(augment, codec.size) or common(sizes)
        size = context.widen("transformed sizes", size, None, parts)
        return TransformedImages(column, augment, size, channels, wanted.planar)
    spec: Any = codec.result(Spec())
    if not (codec.size and codec.final_mode):
        if files.has_urls:  # learning their sizes would download them all
            return Images(column, stacks_alike=True)
        spec = common(spec_of(mode, size) for size, mode in each_kind(column, parts))
    if (layout := context.widen("image sizes", spec and tuple(spec), None, parts)) is None:
        return Images(column, parts=parts)
    return StackedImages(column, layout, wanted.planar)


def _channels(column: ImageColumn, augment: Augment, parts: Sequence[Part]) -> int:
    """Unless the operations decide, 1 if every image is grey, and else 3."""
    mode = column.codec.final_mode
    modes = [mode] if mode else (mode for _, mode in each_kind(column, parts))
    *_, declared = augment.result(Spec()).shape or (None,)
    return declared or (1 if all(mode in GREY_MODES for mode in modes) else 3)


def _size_after(augment: Augment, size: tuple[int, int] | None) -> tuple[int, int] | None:
    height, width, _ = augment.result(Spec(size)).shape or (None,) * 3
    return (height, width) if height and width else None
