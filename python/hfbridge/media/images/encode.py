"""From pixels back to a file that holds them exactly."""

import io

from PIL import Image


def lossless(image: Image.Image, compress_level: int = 0) -> bytes:
    bare, file = image.copy(), io.BytesIO()
    bare.info = {k: v for k, v in image.info.items() if k == "transparency"}
    if image.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16"):
        bare.save(file, "PNG", compress_level=compress_level)
    else:
        bare.save(file, "TIFF")
    return file.getvalue()
