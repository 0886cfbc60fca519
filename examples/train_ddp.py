"""Data-parallel training that resumes in mid-epoch. Stop it at any time, and run it again.

torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/train_ddp.py checkpoint.pt
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

# If torch imports this later, it keeps the process group alive, whose threads can abort at exit.
import torch.distributed.nn

from hfbridge import Dataset, Loader

EPOCHS, SAVE_EVERY = 3, 5


def make_dataset() -> Dataset:
    """Points, labelled by whether their first two coordinates have the same sign."""
    x = np.random.default_rng(0).standard_normal((1001, 4), np.float32)
    return Dataset({"x": x, "y": (x[:, 0] * x[:, 1] > 0).astype(np.int64)}).with_format("torch")


def add_noise(batch: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
    noise = 0.05 * rng.standard_normal(batch["x"].shape, np.float32)
    return batch | {"x": batch["x"] + torch.from_numpy(noise)}


def train(checkpoint: Path, stop_at: int | None) -> None:
    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Linear(4, 32), torch.nn.ReLU(), torch.nn.Linear(32, 2))
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
    # The loader takes its rank and world size from torch.distributed.
    loader = Loader(make_dataset(), 16, shuffle=True, seed=0, random_transform=add_noise)
    parts: dict[str, Any] = {"net": net, "optimizer": optimizer, "loader": loader}
    first_rank, step = dist.get_rank() == 0, 0

    def save() -> None:
        if first_rank:  # the loader's state is the same on every rank
            states = {name: part.state_dict() for name, part in parts.items()}
            torch.save(states | {"step": step}, draft := checkpoint.with_suffix(".draft"))
            draft.replace(checkpoint)

    if checkpoint.exists():
        saved = torch.load(checkpoint)
        step = saved["step"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    model = torch.nn.parallel.DistributedDataParallel(net)

    for epoch in range(loader.epoch, EPOCHS):
        for batch in loader:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(batch["x"]), batch["y"]).backward()
            optimizer.step()
            step += 1
            if step % SAVE_EVERY == 0:
                save()
            if step == stop_at:
                return
        save()
        if first_rank:
            data = loader.dataset[:]
            accuracy = (net(data["x"]).argmax(1) == data["y"]).float().mean()
            print(f"epoch {epoch}: {loader.stats()['batches']} steps, accuracy {accuracy:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="the file to resume from and save to")
    parser.add_argument("--stop-at", type=int, metavar="STEP", help="quit there, without saving")
    arguments = parser.parse_args()
    dist.init_process_group("gloo")
    train(arguments.checkpoint, arguments.stop_at)
    dist.barrier()
    dist.destroy_process_group()
