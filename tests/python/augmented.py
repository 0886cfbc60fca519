"""A dataset with masks and boxes, and the recipe whose draws tests/golden/images.json pins."""

import datasets
import media
import numpy as np

from hfbridge import vision as v

FOLLOWERS = {"masks": ["mask"], "boxes": {"objects.bbox": "xywh"}}
RECIPE = [
    v.RandomResizedCrop((12, 14), interpolation="nearest"),
    v.RandomHorizontalFlip(),
    v.RandomVerticalFlip(),
    v.RandomCrop((10, 12)),
]


def scenes(count=12):
    """A pixel is its own `(y, x, row)`. The mask has class `n + 1` inside box `n`."""
    rows = []
    for row in range(count):
        height, width = 30 + 3 * row % 17, 50 - 5 * row % 23
        image = np.dstack([*np.indices((height, width)), np.full((height, width), row)])
        boxes = [[2, 3, 10, 20], [15, 8, 9, 12]][: row % 3]
        mask = np.zeros((height, width), "uint8")
        for n, (x, y, w, h) in enumerate(boxes):
            mask[y : y + h, x : x + w] = n + 1
        objects = {"bbox": boxes, "category": list(range(1, len(boxes) + 1))}
        rows.append({"image": image.astype("uint8"), "mask": mask, "objects": objects, "id": row})
        rows[-1] |= {name: media.stored(media.encode(rows[-1][name])) for name in ("image", "mask")}
    number, lists = datasets.Value("int64"), datasets.List
    objects = {"bbox": lists(lists(datasets.Value("float32"), 4)), "category": lists(number)}
    features = datasets.Features(
        image=datasets.Image(), mask=datasets.Image(), objects=objects, id=number
    )
    return datasets.Dataset.from_list(rows, features)


def labelled():
    return scenes().add_column("label", [0, 1, 2] * 4, feature=datasets.ClassLabel(num_classes=3))


def drawn(recipe, sizes, key=0):
    """The program that a recipe draws for images of these sizes."""
    from hfbridge.media.images.program import Program  # earlier releases import this file too
    from hfbridge.order.draws import Draws

    recipe, program = v.Compose(recipe), Program(np.array(sizes), 3)
    recipe.add_to(program, Draws(key, np.arange(len(sizes))).uniform(recipe.draws))
    return program
