"""What `device=` costs: on the CPU everywhere, and on a GPU where there is one."""

import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from time import perf_counter, process_time
from typing import Any

import inputs
import torch
from harness import HEADLINE, Results, afresh, race
from photos.recipes import installed
from photos.rivals import MEAN, SIDE, STD, torchvision

from hfbridge import Dataset, Loader
from hfbridge.vision import Normalize, RandomHorizontalFlip, RandomResizedCrop

TABLE, JOB = "Feeding a device", "augmented photos, onto a GPU"
PLAIN, CPU, CUDA = "no device", 'device="cpu"', 'device="cuda"'
PHOTOS, MNIST = "augmented photos, batches of 256", "MNIST, batches of 128"


@dataclass
class Epoch:
    """It ends when the GPU has finished too."""

    batches: Iterable[Any]
    step: Callable[[Any], object] = id
    cores: float = math.nan  # that the latest pass kept busy

    def seconds(self) -> float:
        began, spent = perf_counter(), process_time()
        for batch in self.batches:
            self.step(batch)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        seconds = perf_counter() - began
        self.cores = (process_time() - spent) / seconds
        return seconds


def _check(name: str, ds: Dataset, size: int, device: str) -> None:
    pairs = zip(*(Loader(ds, size, True, 0, device=each) for each in (None, device)), strict=True)
    for plain, sent in pairs:
        if not all(torch.equal(plain[column], sent[column].cpu()) for column in plain):
            raise SystemExit(f"{name}: the batches on {device} are not those without a device")


def _augmented(hf: Any) -> Dataset:
    recipe = [RandomResizedCrop(SIDE), RandomHorizontalFlip(), Normalize(MEAN, STD)]
    return Dataset(hf).with_image_transforms("image", recipe).with_format("torch")


def gpu(results: Results, source: str, command: list[str]) -> None:
    has_gpu = torch.cuda.is_available()
    torch.set_num_threads(torch.get_num_interop_threads() if has_gpu else 1)  # as users have it
    data = inputs.generated("photos", 10 if has_gpu else 1)
    photos = _augmented(data.load())
    devices = {CPU: "cpu", CUDA: "cuda"} if has_gpu else {CPU: "cpu"}
    for name, ds, size in (
        (PHOTOS, photos, 256),
        (MNIST, Dataset(inputs.mnist(source).load()).with_format("torch"), 128),
        (
            "16 columns, batches of 1,024",
            Dataset(inputs.generated("table").load()).with_format("torch"),
            1024,
        ),
    ):
        for device in devices.values():
            _check(name, ds, size, device)
        epochs = {
            n: Epoch(Loader(ds, size, True, 0, device=d))
            for n, d in ({PLAIN: None} | devices).items()
        }
        t = race(epochs, rounds=5 if name == PHOTOS else 21)
        t = {n: t.get(n, math.nan) for n in (PLAIN, CPU, CUDA)}
        for column, seconds in t.items():
            results.column(TABLE, column, {name: seconds / len(ds)})
        results.at_most(f"{name}: time with {CPU} over none", t[CPU] / t[PLAIN], 1.15)
        results.at_least(f"{name}: rate with {CUDA} over none", t[PLAIN] / t[CUDA], 0.9)
        if name == PHOTOS and has_gpu and (usual := torchvision(data, os.cpu_count() or 1)):
            moved = Epoch(usual.open(), lambda batch: batch["image"].cuda(non_blocking=True))
            first = afresh(data, lambda hf: Loader(_augmented(hf), 256, True, 0, device="cuda"))
            others = race({"datasets with torchvision": moved, "first": first}, rounds=3)
            results.headline(JOB, others, others.pop("first"), t[CUDA])
        if name == MNIST:
            cores = epochs[CUDA].cores if has_gpu else math.nan
            results.at_most(f"{name}: cores busy with {CUDA}", cores, 2, unit="")
    if not has_gpu:
        results.column(HEADLINE, "our later epochs", {JOB: None})
    share = _resnet(photos) if has_gpu else math.nan
    results.at_least("ResNet-18: rate over that on a batch kept on the GPU", share, 0.95)


def _resnet(photos: Dataset) -> float:
    """The limit is training on one batch that stays on the GPU."""
    if not (models := installed("torchvision.models")):
        return math.nan
    torch.backends.cudnn.benchmark = True
    model = models.resnet18().to("cuda", memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)

    def step(batch: Any) -> None:
        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(batch["image"]), batch["label"] % 1000)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    loader = Loader(photos, 256, True, 0, device="cuda", memory_format=torch.channels_last)
    kept = list(islice(loader, 1)) * len(loader)
    t = race({"loader": Epoch(loader, step), "kept": Epoch(kept, step)}, rounds=5)
    return t["kept"] / t["loader"]
