"""Every image operation, spelled so that torchvision can build it too, and what it answered.

tests/golden/record_torchvision.py records those answers.
"""

import io
import pickle
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image

GOLDEN = Path(__file__).parents[1] / "golden" / "torchvision.npz"
NORMALIZE = "Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))"

# These leave nothing to chance.
FIXED = [
    "Resize((11, 30))",
    "Resize(12, BICUBIC)",
    "CenterCrop((21, 9))",
    "RandomCrop((23, 25), (1, 2, 2, 3), fill=9)",
    "RandomHorizontalFlip(1)",
    "RandomVerticalFlip(1)",
    "Pad((1, 2, 3, 4), fill=200)",
    "Pad(3, padding_mode='reflect')",
    "Pad((4, 1), padding_mode='symmetric')",
    "Pad(2, padding_mode='edge')",
    "RandomRotation((25, 25))",
    "RandomRotation((-100, -100), BILINEAR, fill=77)",
    "RandomRotation((40, 40), BICUBIC, expand=True)",
    "RandomRotation((90, 90), expand=True)",
    "RandomRotation((10, 10), BILINEAR, center=(3, 5))",
    "RandomAffine((20, 20), scale=(1.3, 1.3), shear=(10, 10, -15, -15))",
    "RandomAffine((-7, -7), scale=(0.7, 0.7), shear=(12, 12), interpolation=BILINEAR, fill=30)",
    "ColorJitter(brightness=(1.4, 1.4))",
    "ColorJitter(contrast=(0.3, 0.3))",
    "ColorJitter(contrast=(1.8, 1.8))",
    "ColorJitter(saturation=(1.7, 1.7))",
    "ColorJitter(hue=(0.2, 0.2))",
    "ColorJitter(hue=(-0.07, -0.07))",
    "Grayscale()",
    "Grayscale(3)",
    "RandomGrayscale(1)",
    "GaussianBlur(9, 1.7)",
    "GaussianBlur((3, 7), 0.6)",
    "GaussianBlur(23, 0.1)",
    "RandomSolarize(140, 1)",
    "RandomPosterize(3, 1)",
    "RandomInvert(1)",
    "RandomAutocontrast(1)",
    "RandomEqualize(1)",
    "RandomAdjustSharpness(2.5, 1)",
    "RandomAdjustSharpness(0.2, 1)",
    "RandomApply([RandomInvert(1), RandomPosterize(2, 1)], 1)",
    "RandomChoice([RandomInvert(1), RandomEqualize(1)], [0, 1])",
    "Compose([RandomSolarize(99, 1), ColorJitter((0.6, 0.6)), RandomAutocontrast(1)])",
    "Compose([Resize(16), CenterCrop(12), ToTensor(), Normalize([0.5], [0.2])])",
]
FIXED_V2 = [
    "Compose([RGB(), ToImage(), ToDtype(torch.float32, scale=True), " + NORMALIZE + "])",
    "Compose([ToImage(), RandomHorizontalFlip(1), ToDtype(torch.float32)])",
    "Compose([PILToTensor(), ConvertImageDtype(torch.float32), ToPureTensor()])",
]
RANDOM = [
    "RandomResizedCrop((10, 12), (0.2, 0.9))",
    "RandomCrop((14, 30), 2, pad_if_needed=True)",
    "RandomRotation(40, BILINEAR)",
    "RandomAffine(15, (0.3, 0.1), (0.6, 1.2), (-20, 5, 0, 10))",
    "ColorJitter(0.6, 0.4, 0.8, 0.2)",
    "ColorJitter((1.5, 2.5), (0.1, 0.4))",  # whose order matters
    "RandomGrayscale(0.3)",
    "GaussianBlur(7)",
    "RandomSolarize(100, 0.2)",
    "RandomPosterize(2)",
    "RandomInvert(0.7)",
    "RandomAutocontrast()",
    "RandomEqualize(0.4)",
    "RandomAdjustSharpness(3)",
    "RandAugment()",
    "RandAugment(3, 20, interpolation=BILINEAR, fill=128)",
    "TrivialAugmentWide()",
    "RandomApply([RandomInvert(), RandomVerticalFlip()], 0.6)",
    "RandomChoice([RandomInvert(1), GaussianBlur(5), RandomHorizontalFlip()], [1, 2, 4])",
    "Compose([ToTensor(), RandomErasing(0.8)])",
    "Compose([ToTensor(), RandomErasing(1, (0.3, 0.9), (0.2, 1), 'random')])",
]
MIXES = [
    "MixUp(alpha=0.2, num_classes=2)",
    "MixUp(alpha=3.0, num_classes=2)",
    "CutMix(num_classes=2)",
]
POLICIES = ["RandAugment(interpolation=BILINEAR, fill=50)", "TrivialAugmentWide()"]
STRENGTHS = [(9, -1), (17, 1), (30, -1)]  # a bin of magnitude, and a sign
SAMPLES = 2000
WHOLE = f"""[
    RandomResizedCrop(12), ColorJitter(0.4, 0.4, 0.2, 0.1), GaussianBlur(5), TrivialAugmentWide(),
    {NORMALIZE}, RandomErasing(0.5), RandomChoice([MixUp(), CutMix()]),
]"""


def built(text, module):
    names = vars(module) | dict(module.InterpolationMode.__members__)
    return eval(text, names | {"torch": torch})


def picture(mode="RGB"):
    """Smooth, so that a warp's rounding hardly shows, and with neither black nor white."""
    y, x = np.indices((18, 22))
    planes = [40 + 8 * x + y, 120 + 70 * np.sin(y / 3 + x / 5), 200 - 6 * y + 15 * (x // 8)]
    return Image.fromarray(np.dstack(planes).astype("uint8")).convert(mode)


def as_array(result):
    """`(H, W, C)`, from a PIL image or a tensor."""
    return (
        np.atleast_3d(result)
        if isinstance(result, Image.Image)
        else np.asarray(result).transpose(1, 2, 0)
    )


def quantiles(results):
    """Those of a few numbers that describe each `(H, W, C)` image."""
    images = np.asarray(results, float)
    across, down = np.abs(np.diff(images, axis=2)), np.abs(np.diff(images, axis=1))
    facts = [images, images[:, :7, :6, :1], images[:, 5:, 9:, 1:2], across, down]
    facts += [images[..., :1] - images[..., 2:], images == 0]
    return np.quantile([f.mean((1, 2, 3)) for f in facts], np.linspace(0.01, 0.99, 50), axis=1)


@cache
def recorded():
    return dict(np.load(GOLDEN))


class _Attributes:
    def __call__(self, image):
        raise AssertionError(f"{type(self).__name__} was not translated")


class _WithoutTorchvision(pickle.Unpickler):
    def find_class(self, module, name):
        from hfbridge import vision

        if name == "InterpolationMode":
            return vision.InterpolationMode
        if module.startswith("torchvision"):
            return type(name, (_Attributes,), {"__module__": module})
        return super().find_class(module, name)


def torchvisions(version, text):
    """What torchvision built: its class names and attributes, without its code."""
    return _WithoutTorchvision(io.BytesIO(recorded()[f"{version} pickle {text}"].tobytes())).load()
