"""PIL images whose decoded pixels stay in an array until Pillow needs them.

A recipe reads that array instead, which spares three copies of a photo. Pillow's own files load in
the same way, on first use. The image then gets its ordinary class back.
"""

from functools import cache
from typing import Any

from PIL import Image

from ...support.arrays import Array


def unread(image: Any, pixels: Array) -> Image.Image:
    """Give an image with no palette these raw bytes of its mode. They are never written to."""
    image.__class__, image._unread = _unread_class(image.__class__), pixels
    return image


def pixels_of(image: Image.Image) -> Array | None:
    """If it is still unread."""
    return vars(image).get("_unread")


def _read(image: Any) -> Any:
    if (pixels := pixels_of(image)) is not None:
        ordinary = type(image).__base__
        vars(image)["_im"] = Image.frombytes(image.mode, image.size, pixels.data).im
        if ordinary is not None and vars(image).pop("_unread", None) is not None:
            image.__class__ = ordinary
    return image


def _convert(image: Any, mode: str | None = None, *args: object, **kwargs: object) -> Image.Image:
    if args or kwargs or mode != image.mode:
        return _read(image).convert(mode, *args, **kwargs)
    twin = Image.Image()
    twin._mode, twin._size, twin.info = image.mode, image.size, image.info.copy()
    return unread(twin, image._unread)


@cache
def _unread_class(ordinary: type) -> type:
    members = {
        "__module__": ordinary.__module__,
        "__eq__": lambda image, other: (
            _read(image) == (_read(other) if isinstance(other, Image.Image) else other)
        ),
        "__reduce_ex__": lambda image, protocol: _read(image).__reduce_ex__(protocol),
        "im": property(
            lambda image: _read(image).im, lambda image, im: setattr(_read(image), "im", im)
        ),
        "load": lambda image: _read(image).load(),
        "convert": _convert,
    }
    return type(ordinary.__name__, (ordinary,), members)
