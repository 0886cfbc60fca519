"""A tiny language model on a mixture of three corpora. Stop it on 2 ranks, and resume it on 4.

torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/pretrain_mixture.py run --stop-at 12
torchrun --nproc-per-node 4 --master-addr 127.0.0.1 examples/pretrain_mixture.py run

Each step prints a checksum of its global batch, which is that of a run that never stopped.
"""

import argparse
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

# If torch imports this later, it keeps the process group alive, whose threads can abort at exit.
import torch.distributed.nn

from hfbridge import Dataset, IterableDataset, Loader, load_dataset, mix

DOCUMENTS = {"web": 2000, "code": 400, "books": 40}
WEIGHTS = {"web": 0.6, "code": 0.3, "books": 0.1}
STEPS, GLOBAL_BATCH, LENGTH, PARTITIONS, SAVE_EVERY = 30, 32, 64, 4, 5


def write_corpora(folder: Path) -> None:
    """Stand-ins for repositories on the Hub."""
    rng = np.random.default_rng(0)
    for name, count in DOCUMENTS.items():
        for number in range(8):
            words = (rng.integers(100, size=rng.integers(30)) for _ in range(count // 8))
            texts = [" ".join(f"{name}{word}" for word in each) for each in words]
            Dataset({"text": texts}).to_parquet(folder / name / f"{number}.parquet")


def tokenize(batch: dict[str, list[str]]) -> dict[str, list[list[int]]]:
    return {"input_ids": [[*text.encode(), 1] for text in batch["text"]]}


def packed(files: Path) -> IterableDataset:
    """Each corpus is packed by itself, so that the weights are shares of tokens."""
    stream = load_dataset("parquet", data_files=f"{files}/*", split="train", streaming=True)
    stream = stream.filter(lambda row: len(row["text"]) > 20).map(tokenize, batched=True)
    return stream.pack({"input_ids": 0}, length=LENGTH)


def gathered(value: object) -> list[Any]:
    values = [None] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values


def train(folder: Path, stop_at: int | None) -> None:
    first_rank, checkpoint = dist.get_rank() == 0, folder / "checkpoint.pt"
    if first_rank and not checkpoint.exists():
        write_corpora(folder)
    dist.barrier()
    mixture = mix({name: packed(folder / name) for name in WEIGHTS}, WEIGHTS, seed=0)
    loader = Loader(
        mixture.with_format("torch"),
        GLOBAL_BATCH // dist.get_world_size(),
        split_by="shard",
        partitions=PARTITIONS,  # any number of ranks that divides it
        steps_per_epoch=STEPS,
        buffer_size=200,
    )
    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Embedding(256, 16), torch.nn.Linear(16, 256))
    optimizer, done = torch.optim.Adam(net.parameters(), lr=0.03), 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        net.load_state_dict(saved["net"])
        optimizer.load_state_dict(saved["optimizer"])
        loader.load_state_dict(saved["loaders"])  # the list of all ranks' states
        done = saved["step"]
    model = torch.nn.parallel.DistributedDataParallel(net)

    for step, batch in enumerate(loader, done + 1):
        ids = batch["input_ids"]
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(ids[:, :-1]).mT, ids[:, 1:], ignore_index=0)
        loss.backward()
        optimizer.step()
        checksum = zlib.crc32(np.concatenate(gathered(ids.numpy())).tobytes())
        if first_rank:
            print(f"step {step}: batch {checksum:08x}, loss {loss.item():.2f}")
        if step % SAVE_EVERY == 0:
            states = {"net": net.state_dict(), "optimizer": optimizer.state_dict(), "step": step}
            states["loaders"] = gathered(loader.state_dict())
            if first_rank:
                torch.save(states, draft := checkpoint.with_suffix(".draft"))
                draft.replace(checkpoint)
        if step == stop_at:
            return


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the corpora and the checkpoint")
    parser.add_argument("--stop-at", type=int, metavar="STEP", help="quit there, without saving")
    arguments = parser.parse_args()
    dist.init_process_group("gloo")
    train(arguments.folder, arguments.stop_at)
    dist.barrier()
    dist.destroy_process_group()
