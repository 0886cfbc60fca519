"""An MLP on MNIST in PyTorch, fed in several ways. train_flux.jl is the same in Flux."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from harness import environment, own_store
from inputs import BATCH, Batch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from hfbridge import Dataset, Loader

Pair = tuple[Tensor, Tensor]
Feed = Callable[[], Iterable[Pair]]  # gives an epoch


def prepare(batch: Batch) -> Pair:
    return batch["image"].flatten(1) / 255, batch["label"]


def as_stored(pair: Pair) -> Batch:
    return {"image": (pair[0] * 255).round().byte(), "label": pair[1]}


def plain(hf: Any) -> Feed:
    def stacked(batch: Batch) -> Batch:
        return {**batch, "image": torch.from_numpy(np.stack(list(map(np.asarray, batch["image"]))))}

    loader = DataLoader(hf.with_transform(stacked), BATCH, shuffle=True)
    return lambda: map(prepare, loader)


def on_the_fly(hf: Any, **options: Any) -> Feed:
    ds = Dataset(hf).with_format("torch")
    loader = Loader(ds, BATCH, shuffle=True, seed=0, transform=prepare, **options)
    return lambda: loader


def materialized(hf: Any, floats: bool) -> Feed:
    whole = Dataset(hf).with_format("torch")[:]
    x, y = prepare(whole) if floats else (whole["image"], whole["label"])

    def epoch() -> Iterator[Pair]:
        for rows in torch.randperm(len(y)).split(BATCH):
            images, labels = x.index_select(0, rows), y.index_select(0, rows)
            yield (images, labels) if floats else prepare({"image": images, "label": labels})

    return epoch


FEEDS: dict[str, Callable[[Any], Feed]] = {
    "plain datasets": plain,
    "on the fly": on_the_fly,
    "materialized, bytes": partial(materialized, floats=False),
    "materialized, floats": partial(materialized, floats=True),
    "2 threads": partial(on_the_fly, num_threads=2),
    "2 workers": partial(on_the_fly, num_workers=2),
}


class Run:
    """One feed and one model. The feed is made within the first epoch, whose time includes it."""

    def __init__(self, make: Callable[[Any], Feed], hf: Any) -> None:
        self._make, self._hf, self._folder = make, hf, own_store()
        torch.manual_seed(0)
        layers = nn.Linear(784, 100), nn.ReLU(), nn.Linear(100, 100), nn.ReLU(), nn.Linear(100, 10)
        self._model = nn.Sequential(*layers)
        self._optimizer = torch.optim.AdamW(self._model.parameters(), lr=1e-3)

    @cached_property
    def _feed(self) -> Feed:
        return self._make(self._hf)

    def loading(self) -> Iterator[Pair]:
        with environment(HFBRIDGE_SCRATCH_DIR=self._folder):
            yield from self._feed()

    def training(self) -> Iterator[None]:
        for x, y in self.loading():
            self._optimizer.zero_grad()
            nn.functional.cross_entropy(self._model(x), y).backward()
            yield self._optimizer.step()

    def accuracy(self, test: Any) -> float:
        x, y = prepare(Dataset(test).with_format("torch")[:])
        return (self._model(x).argmax(1) == y).float().mean().item()
