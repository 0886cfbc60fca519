"""Run on two ranks, under torchrun. With "kill" they die after 7 steps, or else they resume."""

import json
import os
import signal
import sys
from itertools import islice
from pathlib import Path

import datasets
import torch
from running import exit_rank

from hfbridge import Loader, interleave_datasets, load_dataset

datasets.config.USE_PARQUET_EXPORT = False  # it asks another host
torch.distributed.init_process_group("gloo")
folder, rank = Path(sys.argv[1]), torch.distributed.get_rank()
text = load_dataset("org/text", split="train", streaming=True)
mixed = interleave_datasets([text.take(150), text.skip(150)], [0.3, 0.7], seed=0)
packed = mixed.map(lambda batch: {"x": batch["ids"]}, batched=True, batch_size=16).pack(
    {"x": -1}, 4
)


def loaders():
    options = dict(batch_size=8, shuffle=True, buffer_size=30, split_by="shard", num_threads=2)
    return {
        "counted": Loader(text, **options),
        "packed": Loader(packed, **options, steps_per_epoch=20),
    }


def train(batches):
    seen = []
    for batch in batches:
        torch.distributed.barrier()  # as a gradient step does, it hangs if a rank has fewer steps
        seen.append(batch["x"].tolist())
    return seen


saved = folder / f"state-{rank}.json"
if "kill" in sys.argv:
    passes = {name: (loader, iter(loader)) for name, loader in loaders().items()}
    found = {name: (train(islice(it, 7)), each.state_dict()) for name, (each, it) in passes.items()}
    saved.write_text(json.dumps(found))
    torch.distributed.barrier()
    os.kill(os.getpid(), signal.SIGKILL)

runs, whole = {}, loaders()
for name, loader in loaders().items():
    before, state = json.loads(saved.read_text())[name]
    loader.load_state_dict(state)
    runs[name] = {"killed": before, "resumed": train(loader), "whole": train(whole[name])}
(folder / f"batches-{rank}.json").write_text(json.dumps(runs))
exit_rank()
