"""The PIL images that `datasets` gives, with their pixels from the store.

Pillow still reads each file's header, so an image has its class, `format`, `info` and palette.
"""

import io
from typing import Any

import datasets
import numpy as np
from PIL import ExifTags, Image, ImageOps

from ..arrow.base import Reader
from ..media.images.codec import ANY_USE, CHANNELS, PLAIN_USE
from ..media.images.decoding import ColumnTask, ImageColumn
from ..media.images.unread import unread
from ..support.arrays import Array, Ints
from ..upstream.internals import is_local_path

_OF_BYTES = (*CHANNELS, "P", "LA", "CMYK")  # the modes whose arrays are their raw bytes


class Pictures(Reader):
    """`column` decodes without the feature's mode, which is applied here."""

    def __init__(self, column: ImageColumn, feature: datasets.Image) -> None:
        self._column, self._feature = column, feature

    def take(self, positions: Ints) -> list[Image.Image]:
        stored = ColumnTask(self._column, positions, PLAIN_USE).without_pillow()
        cells = zip(positions[:, None], self._column.files.cells(positions), stored, strict=True)
        return [self._picture(*each) or self._feature.decode_example(each[1]) for each in cells]

    def _picture(self, at: Ints, cell: dict[str, Any], pixels: Array | None) -> Image.Image | None:
        """None where the store does not hold simply the pixels of the file."""
        source = cell["path"] if cell["bytes"] is None else io.BytesIO(cell["bytes"])
        if cell["bytes"] is None and not (source and is_local_path(source)):
            return None
        stamps = self._column.stamps(at) if pixels is None else None  # before the file is read
        image: Any
        with Image.open(source) as image:
            is_plain = image.format in ("JPEG", "PNG") and not getattr(image, "is_animated", False)
            if not is_plain or image.mode not in _OF_BYTES:
                return None
            if pixels is None:
                image.load()
            elif image.size == pixels.shape[1::-1]:
                _load_with(image, pixels)
            else:
                return None
        if (orientation := image.getexif().get(ExifTags.Base.Orientation)) not in (None, 1):
            if pixels is not None:  # they are upright already
                return None
        elif stamps is not None and len(self._column.unstored(at)) and self._has_room(image):
            tag = ANY_USE if image.mode in CHANNELS else PLAIN_USE
            self._column.keep(at, stamps, np.asarray(image)[None], tag)
        image = image if orientation is None else ImageOps.exif_transpose(image)
        mode = self._feature.mode
        return image if mode in (None, image.mode) else image.convert(mode)

    def _has_room(self, image: Image.Image) -> bool:
        store = self._column.store
        return store is not None and store.room() > 4 * image.width * image.height


def _load_with(image: Any, pixels: Array) -> None:
    """What `ImageFile.load` does, with these pixels in place of its decoder's."""
    if image.format == "PNG":  # it may have text after its pixels
        image.load_prepare()
        image.frombytes(pixels.data)
        image.fp.seek(image.tile[0][2])
        image.load_end()
        Image.Image.load(image)  # for its palette
    else:
        unread(image, pixels)
    image.tile, image.readonly = [], 0
