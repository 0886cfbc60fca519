"""Whole recipes and single operations, by CPU time on one thread.

A recipe is a function of the module of operations, so torchvision builds the very same one.
"""

import contextlib
import importlib
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from time import process_time
from typing import Any

import inputs
import numpy as np
import torch
from harness import Results, afresh, environment, race
from torch.utils.data import DataLoader, default_collate

from hfbridge import Dataset, Loader, compat, vision

from .rivals import BATCH, MEAN, SIDE, STD

ROWS, CLASSES = 256, 1_280
USUAL, FIRST, LATER, OFF = "datasets with torchvision", "first epoch", "later epochs", "store off"


@dataclass
class Cpu:
    """The CPU time of a pass."""

    open: Callable[[], Iterable[Any]]

    def seconds(self) -> float:
        began = process_time()
        for _ in self.open():
            pass
        return process_time() - began


def installed(name: str) -> Any:
    with contextlib.suppress(ImportError, RuntimeError):
        return importlib.import_module(name)


def _floats(v: Any) -> list[Any]:
    return [v.PILToTensor(), v.ToDtype(torch.float32, scale=True), v.Normalize(MEAN, STD)]


def _cropped(v: Any) -> list[Any]:
    return [v.RandomResizedCrop(SIDE), v.RandomHorizontalFlip()]


def _reference(v: Any) -> dict[str, Any]:
    policy = v.TrivialAugmentWide(interpolation=v.InterpolationMode.BILINEAR)
    mixes = [v.MixUp(alpha=0.2, num_classes=CLASSES), v.CutMix(num_classes=CLASSES)]
    recipe = [*_cropped(v), policy, *_floats(v), v.RandomErasing(0.1)]
    return {"recipe": recipe, "mix": v.RandomChoice(mixes)}


def _rand_augment(v: Any) -> dict[str, Any]:
    policy = v.RandAugment(2, 9, interpolation=v.InterpolationMode.BILINEAR)
    return {"recipe": [*_cropped(v), policy, *_floats(v)]}


def _dino(v: Any) -> dict[str, Any]:
    def view(side: int, scale: tuple[float, float], blur: float, *more: Any) -> list[Any]:
        return [
            v.RandomResizedCrop(side, scale, interpolation=v.InterpolationMode.BICUBIC),
            v.RandomHorizontalFlip(),
            v.RandomApply([v.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
            v.RandomGrayscale(0.2),
            v.RandomApply([v.GaussianBlur(9)], blur),
            *more,
            *_floats(v),
        ]

    first, second = view(SIDE, (0.4, 1), 1), view(SIDE, (0.4, 1), 0.1, v.RandomSolarize(128, 0.2))
    return {"views": {"a": (1, first), "b": (1, second), "local": (8, view(96, (0.05, 0.4), 0.5))}}


def _ours(hf: Any, store: bool, recipe: Any = (), mix: Any = None, views: Any = None) -> Loader:
    ds = Dataset(hf).with_images("image", store=store).with_format("torch")
    ds = ds.with_image_transforms(
        "image", [*recipe, *[mix] * bool(mix)], views=views, labels="label"
    )
    return Loader(ds, BATCH, shuffle=True, seed=0)


def _first_epoch(hf: Any) -> Loader:
    return _ours(hf.select(range(ROWS)), True, **_reference(vision))


def _usual(v: Any, hf: Any, recipe: Any = (), mix: Any = None, views: Any = None) -> Any:
    composed = {
        name: (n, v.Compose(r)) for name, (n, r) in (views or {"image": (0, recipe)}).items()
    }

    def transform(batch: dict[str, Any]) -> dict[str, Any]:
        return {"label": batch["label"]} | {
            name: [torch.stack([f(i) for _ in range(n)]) if n else f(i) for i in batch["image"]]
            for name, (n, f) in composed.items()
        }

    def collate(rows: list[Any]) -> Any:
        batch = default_collate(rows)
        if mix:
            batch["image"], batch["label"] = mix(batch["image"], batch["label"])
        return batch

    return DataLoader(hf.with_transform(transform), BATCH, shuffle=True, collate_fn=collate)


def _script(v: Any, hf: Any) -> Any:
    """The input of transformers' example for image classification, which uses torchvision's v1."""
    recipe = v.Compose([*_cropped(v), v.ToTensor(), v.Normalize(MEAN, STD)])

    def transform(batch: dict[str, Any]) -> dict[str, Any]:
        batch["pixel_values"] = [recipe(image.convert("RGB")) for image in batch["image"]]
        return batch

    def collate(rows: list[Any]) -> Any:
        images = torch.stack([row["pixel_values"] for row in rows])
        return {"image": images, "label": torch.tensor([row["label"] for row in rows])}

    return DataLoader(hf.with_transform(transform), 32, shuffle=True, collate_fn=collate)


def _without_store(loader: Any) -> Iterator[Any]:
    with environment(HFBRIDGE_STORE_BYTES="0", HFBRIDGE_SCRATCH_DIR=str(inputs.BUILD / "no-store")):
        yield from loader


def _described(batches: Iterable[Any]) -> dict[str, Any]:
    """The shape, dtype and spread of each entry. Draws differ, so values can only be alike."""
    found: dict[str, Any] = {}
    for batch in batches:
        for name, values in batch.items():
            found.setdefault((name, values.shape, values.dtype), []).append(values.float().std())
    return {key: np.mean(spreads) for key, spreads in found.items()}


def _compare(
    results: Results, name: str, passes: dict[str, Any], limits: tuple[float, float]
) -> None:
    first, *others = (_described(each.open()) for each in passes.values())  # also the warm-up
    for other in others:
        if other.keys() != first.keys() or any(
            abs(other[key] / first[key] - 1) > 0.25 for key in first if key[0] != "label"
        ):
            raise SystemExit(f"{name}: the contestants' batches are unlike: {first}, {other}")
    t = {USUAL: math.nan} | race(passes, rounds=3)
    for column in (USUAL, LATER, OFF):
        results.column("Whole recipes", column, {name: t[column] / ROWS})
    if FIRST in t and USUAL in passes:
        job = f"a photo under {name} recipe, in CPU time"
        results.headline(job, {USUAL: t[USUAL] / ROWS}, t[FIRST] / ROWS, t[LATER] / ROWS)
    for state, limit in zip((LATER, OFF), limits, strict=True):
        results.at_least(f"{name}, {state}: speed-up", t[USUAL] / t[state], limit)


def recipes(results: Results, source: str, command: list[str]) -> None:
    data, v2 = inputs.generated("photos"), installed("torchvision.transforms.v2")
    hf = data.load().select(range(ROWS))
    with environment(HFBRIDGE_THREADS="1"):
        for name, make, limits in (
            ("torchvision's reference", _reference, (10, 3.5)),
            ("RandAugment(2, 9)", _rand_augment, (9, 3.5)),
            ("DINO, 2 + 8 views", _dino, (8, 6)),
        ):
            loaders = {
                LATER: _ours(hf, True, **make(vision)),
                OFF: _ours(hf, False, **make(vision)),
            }
            loaders |= {USUAL: _usual(v2, hf, **make(v2))} if v2 else {}
            passes = {n: Cpu(each.__iter__) for n, each in loaders.items()}
            if make is _reference:
                passes[FIRST] = Cpu(afresh(data, _first_epoch).open)
            _compare(results, name, passes, limits)
        # Other rows, so that these have a store of their own, which the setting turns off.
        unstored = _script(vision, compat.Dataset(hf.flatten_indices(keep_in_memory=True)))
        passes = {LATER: Cpu(_script(vision, compat.Dataset(hf)).__iter__)}
        passes[OFF] = Cpu(partial(_without_store, unstored))
        if v2:
            passes[USUAL] = Cpu(_script(installed("torchvision.transforms"), hf).__iter__)
        _compare(results, "transformers' script", passes, (4, 1.5))
        _operations(results, hf)


def _operations(results: Results, hf: Any) -> None:
    """Ours are whole batches from the store, so their times include copying each image out."""
    ds = Dataset(hf).with_images("image", size=(SIDE, SIDE))
    with environment(NO_ALBUMENTATIONS_UPDATE="1"):  # or it asks PyPI for a newer release
        images, a = ds[:]["image"], installed("albumentations")
    if a:
        installed("cv2").setNumThreads(1)
    for name, ours, theirs in (
        (
            "jitter",
            vision.ColorJitter(0.4, 0.4, 0.2, 0.1),
            lambda: a.ColorJitter(0.4, 0.4, 0.2, 0.1, p=1),
        ),
        ("blur", vision.GaussianBlur(9), lambda: a.GaussianBlur((9, 9), (0.1, 2), p=1)),
        ("rotation", vision.RandomRotation(30, "bilinear"), lambda: a.Rotate(30, p=1)),
        ("equalize", vision.RandomEqualize(1), lambda: a.Equalize(p=1)),
        ("sharpen", vision.RandomAdjustSharpness(2, 1), lambda: a.Sharpen(p=1)),
    ):
        passes = {"ours": Cpu(Loader(ds.with_image_transforms("image", [ours]), BATCH).__iter__)}
        if a:
            passes["Albumentations"] = Cpu(partial(map, partial(_on, theirs()), images))
        t = {"Albumentations": math.nan} | race(passes, rounds=7)
        for column, seconds in t.items():
            results.column("Single operations", column, {name: seconds / ROWS})
        results.at_least(
            f"Operations, {name}: over Albumentations", t["Albumentations"] / t["ours"], 1
        )


def _on(operation: Any, image: Any) -> Any:
    return operation(image=image)
