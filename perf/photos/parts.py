"""Augmented photos: a random resized crop to 224, a flip, and normalising, on two cores."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import inputs
import numpy as np
from harness import Contestant, Pass, Results, afresh, check, environment, race, running_julia
from inputs import Array, Input

from hfbridge import Dataset, Loader
from hfbridge.media.images import native
from hfbridge.vision import Normalize, RandomHorizontalFlip, RandomResizedCrop

from . import rivals
from .rivals import BATCH, MEAN, SIDE, STD

OFF, FILLING, LATER = "store off", "filling the store", "later epochs"
ALONE, PILLOW = ", one thread", ", no kernels"
DATASETS, DALI = "datasets with torchvision, 2 workers", "DALI, 2 threads"


def _loader(hf: Any, store: bool = True) -> Loader:
    recipe = [RandomResizedCrop(SIDE), RandomHorizontalFlip(), Normalize(MEAN, STD)]
    ds = Dataset(hf).with_images("image", store=store).with_image_transforms("image", recipe)
    return Loader(ds.with_format("torch"), batch_size=BATCH, shuffle=True, seed=0)


def _flat(batch: Any) -> dict[str, Any]:
    return batch | {"image": batch["image"].flatten(1)}


def _again(loader: Loader, **variables: str) -> Pass:
    """Each pass is epoch 0, so that all must give the same batches."""

    def epoch() -> Iterator[Any]:
        loader.set_epoch(0)
        with environment(**variables):
            yield from loader

    return Pass(epoch, as_batch=_flat)


def _ours(data: Input) -> dict[str, Pass]:
    unstored, stored = _loader(data.load(), store=False), _loader(data.load())
    filling = afresh(data, _loader)
    filling.as_batch = _flat
    ways = {"": {}, ALONE: {"HFBRIDGE_THREADS": "1"}, PILLOW: {"HFBRIDGE_KERNELS": "off"}}
    return {FILLING: filling} | {
        state + way: _again(loader, **variables)
        for state, loader in ((OFF, unstored), (LATER, stored))
        for way, variables in ways.items()
    }


def _statistics(contestant: Pass) -> Array:
    """Each row's mean, and its mean step from one pixel to the next."""
    found = {}
    for item in contestant.open():
        batch = contestant.as_batch(item)
        images = np.asarray(batch["image"]).reshape(-1, 3, SIDE, SIDE)
        steps = np.abs(np.diff(images[:, :, ::8])).mean((1, 2, 3))
        rows = np.asarray(batch["label"]).tolist()
        found.update(zip(rows, zip(images.mean((1, 2, 3)), steps, strict=True), strict=True))
    return np.array([found[row] for row in range(len(found))])


def _check_rival(name: str, rival: Pass, ours: Array) -> None:
    """Its draws are its own, so it can only be alike: in each row's colour, and in sharpness."""
    found = _statistics(rival)
    alike = found.shape == ours.shape and np.corrcoef(found[:, 0], ours[:, 0])[0, 1] > 0.3
    if not alike or not np.allclose(found.mean(0), ours.mean(0), rtol=0.15, atol=0.005):
        raise SystemExit(f"{name} does not follow the recipe: {found.mean(0)}, {ours.mean(0)}")


def photos(results: Results, source: str, command: list[str]) -> None:
    if not native.library():
        raise SystemExit(f"the kernels are {': '.join(native.summary())}")
    data = inputs.generated("photos")
    others = {DATASETS: rivals.torchvision(data), DALI: rivals.dali(data)}
    others |= {f"FFCV, {mode}, 2 threads": rivals.ffcv(data, mode) for mode in ("jpg", "raw")}
    python = _ours(data)
    reference = _statistics(python[OFF + PILLOW])
    present = {name: rival for name, rival in others.items() if rival}
    for name, rival in present.items():
        _check_rival(name, rival, reference)
    script = Path(__file__).with_name("contestants.jl")
    with running_julia(results, command, script, data.source) as julia:
        ours: dict[str, Contestant] = {f"Python {name}": each for name, each in python.items()}
        ours |= julia.contestants("photos")
        check(ours, python[OFF + PILLOW].digests()[0], ordered=True)
        t = dict.fromkeys(others, math.nan) | race({**present, **ours}, rounds=5)
    rows = len(reference)
    results.column("Augmented photos", "for each image", {n: s / rows for n, s in t.items()})
    if usual := {name: t[name] for name in present}:
        results.headline("augmented photos", usual, t[f"Python {FILLING}"], t[f"Python {LATER}"])
    for state, rival, limit in (
        (OFF, DATASETS, 3),
        (OFF, DALI, 1.7),
        (FILLING, DALI, 1),
        (LATER, DATASETS, 12),
        (LATER, DALI, 7),
        (OFF + PILLOW, DATASETS, 1),
        (LATER + PILLOW, DATASETS, 3),
    ):
        what = f"Photos, {state}: speed-up over {rival.split(',')[0]}"
        results.at_least(what, t[rival] / t[f"Python {state}"], limit)
    for state in (OFF, FILLING, LATER, OFF + PILLOW, LATER + PILLOW):
        ratio = t[f"Julia {state}"] / t[f"Python {state}"]
        results.at_most(f"Photos, {state}: Julia's time over Python's", ratio, 1.2)
    ratio = t[f"Julia {LATER}, no buffer"] / t[f"Python {LATER}"]
    results.at_most(f"Photos, {LATER}: Julia's time over Python's, without buffer", ratio, 1.2)
    for state in (OFF, LATER):
        ratio = t[f"Julia {state}, Python's pool"] / t[f"Python {state}"]
        results.at_most(
            f"Photos, {state}: Julia's time over Python's, without parallel", ratio, 1.2
        )
    for who in (
        f"{language} {state}" for state in (OFF, LATER) for language in ("Python", "Julia")
    ):
        results.at_least(f"Photos, {who}: two threads over one", t[who + ALONE] / t[who], 1.8)
