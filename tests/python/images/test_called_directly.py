"""Operations called on an image or a tensor, as in a script whose imports were changed."""

import numpy as np
import pytest
import torch
from PIL import Image
from recipes import picture

from hfbridge import vision as v


def as_v2(kind, tensor):
    """torchvision tells masks and boxes by their class."""
    return tensor.as_subclass(type(kind, (torch.Tensor,), {"__module__": "torchvision.tv_tensors"}))


@pytest.mark.parametrize("seed", range(6))
def test_after_one_seed_an_image_and_its_mask_move_alike(seed):
    choice = v.RandomChoice([v.RandomRotation(30), v.RandomAffine(0, (0.3, 0.3))])
    moves = [choice, v.RandomCrop(9), v.RandomHorizontalFlip()]
    grey = picture("L")
    palette = Image.frombytes("P", grey.size, grey.tobytes())
    found = []
    for recipe, image in [(moves, grey), (moves, palette), ([Image.Image.copy, *moves], grey)]:
        torch.manual_seed(seed)
        found.append(v.Compose(recipe)(image).tobytes())
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_floats_of_any_width(dtype):
    image = torch.full((3, 2, 2), 0.75, dtype=dtype)
    torch.testing.assert_close(v.Normalize(0.25, 0.5)(image), torch.ones_like(image))
    torch.testing.assert_close(v.ToDtype(torch.float32, scale=True)(image), image.float())


def test_sixteen_bits_are_padded_with_the_fill():
    padded = v.Pad(1, fill=9)(Image.fromarray(np.array([[700]], np.uint16)))
    assert np.asarray(padded)[1].tolist() == [9, 700, 9]


BYTES = torch.zeros(1, 4, 4, dtype=torch.uint8)


@pytest.mark.parametrize(
    ("operation", "arguments", "message"),
    [
        (v.Resize(2), [BYTES, as_v2("Mask", BYTES)], "takes one image"),
        (v.Resize(2), [BYTES, {"boxes": as_v2("BoundingBoxes", BYTES)}], "takes one image"),
        (v.Compose([torch.fliplr]), [BYTES, as_v2("Mask", BYTES)], "takes one image"),
        (v.Resize(2), [as_v2("Mask", BYTES)], "takes one image"),
        (v.Normalize(0, 1), [BYTES.float().requires_grad_()], "no gradient"),
        (v.ToDtype(torch.float32), [BYTES.long()], "not of int64"),
        (v.ToDtype(torch.uint8, scale=True), [BYTES.float()], "back into bytes"),
    ],
)
def test_what_would_differ_from_torchvision_is_refused(operation, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        operation(*arguments)


def test_what_needs_no_change_passes_through():
    assert v.ToImage()(BYTES.long()).dtype == torch.int64
    assert v.Compose([v.Resize(2), torch.fliplr])(BYTES, {"label": 3})[1] == {"label": 3}
