"""Run on two ranks, under torchrun. Each checks what accelerate gives it."""

import warnings

import accelerate
import pytest
import torch
from running import exit_rank

from hfbridge import Dataset, Loader


def rows(count, kind):
    ds = Dataset({"x": range(count)}).with_format("torch")
    return ds.to_iterable_dataset() if kind == "stream" else ds


def xs(loader):
    return [batch["x"].tolist() for batch in loader]


early = Loader(rows(11, "dataset"), 2, shuffle=True)  # before there is a process group
accelerator = accelerate.Accelerator(cpu=True)
rank = accelerator.process_index
assert len(early) == 6  # as a DataLoader's is until `prepare`
assert accelerator.num_processes == 2

by_hand = Loader(rows(11, "dataset"), 2, True, 0, rank=rank, world_size=2)
with warnings.catch_warnings(action="error"):
    assert xs(accelerator.prepare(early)) == xs(by_hand) and len(early) == 3
late = Loader(rows(11, "dataset"), 2)
assert len(late) == 3
with pytest.warns(UserWarning, match="multiply that length by 2"):
    accelerator.prepare(late)

for kind in ("dataset", "stream"):
    for count in (1, 7, 8, 9, 10):
        loader = accelerator.prepare(Loader(rows(count, kind), 2))
        gathered = [accelerator.gather_for_metrics(batch["x"]) for batch in loader]
        assert torch.cat(gathered).tolist() == list(range(count)), (kind, count)

    loader = accelerator.prepare(Loader(rows(9, kind), 2))
    rest = [
        accelerator.gather_for_metrics(b["x"]) for b in accelerator.skip_first_batches(loader, 1)
    ]
    assert torch.cat(rest).tolist() == [4, 5, 6, 7, 8]

assert len(xs(accelerator.prepare(Loader(rows(8, "dataset"), 2, world_size=1)))) == 4

accelerator.dataloader_config.split_batches = True
loader = accelerator.prepare(accelerator.prepare(Loader(rows(4, "dataset"), 4)))
assert xs(loader) == [[2 * rank, 2 * rank + 1]] and loader.total_batch_size == 4
with pytest.raises(ValueError, match="cannot share batch_size=3"):
    accelerator.prepare(Loader(rows(4, "dataset"), 3))
print(f"rank {rank} is done")
exit_rank()
