"""examples/pretrain_mixture.py, under torchrun."""

import re
import runpy
import zlib
from pathlib import Path

import pytest
import running

from hfbridge import Loader, mix

EXAMPLE = Path(__file__).parents[3] / "examples" / "pretrain_mixture.py"


@pytest.mark.slow
def test_a_run_that_stops_on_two_ranks_resumes_on_four(tmp_path):
    def checksums(ranks, *arguments):
        printed = running.torchrun(tmp_path / "logs", EXAMPLE, tmp_path, *arguments, ranks=ranks)
        return re.findall(r"step (\d+): batch (\w+)", printed)

    stopped, resumed = checksums(2, "--stop-at=12"), checksums(4)

    example = runpy.run_path(str(EXAMPLE))
    weights = example["WEIGHTS"]
    mixture = mix({name: example["packed"](tmp_path / name) for name in weights}, weights)
    alone = Loader(mixture, 32, split_by="shard", partitions=4, steps_per_epoch=30, buffer_size=200)
    sums = (zlib.crc32(batch["input_ids"].astype("int64").tobytes()) for batch in alone)
    unbroken = [(str(step), f"{checksum:08x}") for step, checksum in enumerate(sums, 1)]
    assert (stopped, resumed) == (unbroken[:12], unbroken[10:])
