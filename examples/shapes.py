"""Draw an image folder of discs, squares and triangles: python examples/shapes.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

random = np.random.default_rng(0)
for split, count in (("train", 300), ("test", 60)):
    for name, sides in (("disc", 40), ("square", 4), ("triangle", 3)):
        (folder := Path(sys.argv[1], split, name)).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            size = random.integers(90, 130, 2)
            image = Image.fromarray(random.integers(0, 110, (4, 4, 3), np.uint8)).resize(
                size.tolist()
            )
            circle = (*(size / 2 + random.integers(-8, 9, 2)).tolist(), random.uniform(24, 36))
            colour = tuple(random.integers(150, 256, 3).tolist())
            ImageDraw.Draw(image).regular_polygon(circle, sides, random.uniform(-10, 10), colour)
            image.save(folder / f"{number}.jpg")
