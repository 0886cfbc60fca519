"""Write small images of every kind that the kernels take, to start the fuzzer: seeds.py FOLDER"""

import io
import itertools
import sys
from pathlib import Path

import numpy as np
from PIL import Image

folder, random = Path(sys.argv[1]), np.random.default_rng(0)
folder.mkdir(exist_ok=True)
exif = Image.Exif()
exif[0x112], exif[0x10F] = 6, "a camera"
JPEGS = [{"subsampling": n, "progressive": p} for n in range(3) for p in (False, True)]
JPEGS += [{"exif": exif}, {"xmp": b'tiff:Orientation="1"'}, {"restart_marker_blocks": 2}]
KINDS = [("JPEG", mode, options) for mode in ("L", "RGB") for options in JPEGS]
KINDS += [("PNG", mode, {"compress_level": n}) for mode in ("L", "RGB", "RGBA") for n in (0, 6)]
for number, ((kind, mode, options), _) in enumerate(itertools.product(KINDS, range(4))):
    coarse = Image.fromarray(random.integers(0, 256, (5, 5, 4), np.uint8))
    image = coarse.resize(tuple(random.integers(8, 70, 2).tolist())).convert(mode)
    image.save(file := io.BytesIO(), kind, **options)
    (folder / f"seed-{number}").write_bytes(random.bytes(32) + file.getvalue())
