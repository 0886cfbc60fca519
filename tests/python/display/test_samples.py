"""`preview`, the grid of augmented samples."""

import numpy as np
import pytest
from augmented import FOLLOWERS, scenes
from PIL import Image

from hfbridge import Dataset
from hfbridge import vision as v
from hfbridge.display.samples import GAP, SIDE


def tile(grid, line, place):
    return np.asarray(grid)[GAP + line * (SIDE + GAP) :][:SIDE, GAP + place * (SIDE + GAP) :][
        :, :SIDE
    ]


@pytest.mark.parametrize("streams", [False, True])
def test_normalized_images_are_shown_in_their_colours(streams):
    ds = Dataset({"x": [Image.new("RGB", (9, 9), (10 * n, 99, 200)) for n in range(5)]})
    recipe = [v.RandomInvert(), v.Normalize((0.4, 0.5, 0.6), (0.2, 0.3, 0.1))]
    ds = (ds.to_iterable_dataset() if streams else ds).with_image_transforms("x", recipe)
    grid = ds.with_format("torch").preview(rows=2)
    assert {tuple(tile(grid, 1, n)[5, 5]) for n in range(8)} == {(40, 99, 200), (215, 156, 55)}
    assert grid == ds.preview(rows=2) != ds.preview(rows=2, seed=1)


def test_masks_and_boxes_are_drawn_where_they_went():
    recipe = [v.Resize((SIDE, SIDE)), v.RandomHorizontalFlip(1)]
    ds = Dataset(scenes(2)).with_image_transforms("image", recipe, **FOLLOWERS)
    shown, row = tile(ds.preview(), 1, 0), ds[1]
    ys, xs = np.nonzero((shown == (255, 230, 0)).all(2))
    ((x, y, w, h),) = row["objects"]["bbox"]
    np.testing.assert_allclose(
        [xs.min(), ys.min(), xs.max(), ys.max()], [x, y, x + w, y + h], atol=2
    )
    is_changed = (shown != row["image"]).any(2)
    assert is_changed[row["mask"] > 0].all() and is_changed[row["mask"] == 0].mean() < 0.02


def test_views_follow_each_other():
    views = {"light": (1, [v.Resize((4, 4)), v.RandomInvert(1)]), "dark": (2, [v.ToFloat()])}
    ds = Dataset({"x": [Image.new("L", (9, 9), 5)]}).with_image_transforms("x", views=views)
    assert [tile(ds.preview(), 0, n)[9, 9, 0] for n in range(5)] == [250, 5, 5, 250, 5]


def test_it_needs_a_recipe():
    with pytest.raises(ValueError, match="with_image_transforms"):
        Dataset(scenes(1)).preview()
