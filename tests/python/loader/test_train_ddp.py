"""examples/train_ddp.py, under torchrun."""

from pathlib import Path

import pytest
import running
import torch

EXAMPLE = Path(__file__).parents[3] / "examples" / "train_ddp.py"


def torchrun(checkpoint, *arguments):
    printed = running.torchrun(checkpoint.parent / "logs", EXAMPLE, checkpoint, *arguments)
    return printed, torch.load(checkpoint)


@pytest.mark.slow
def test_a_run_stopped_in_mid_epoch_resumes_to_the_same_weights(tmp_path):
    printed, whole = torchrun(tmp_path / "whole.pt")
    assert "epoch 2: 32 steps, accuracy 9" in printed  # 1,001 rows, 16 for each of two ranks

    _, stopped = torchrun(tmp_path / "parts.pt", "--stop-at=47")
    assert (stopped["loader"]["epoch"], stopped["loader"]["position"]) == (1, 13 * 32)
    assert not torch.equal(stopped["net"]["0.weight"], whole["net"]["0.weight"])

    printed, resumed = torchrun(tmp_path / "parts.pt")
    assert "epoch 1: 19 steps" in printed
    assert (resumed["step"], resumed["loader"]) == (96, whole["loader"])
    torch.testing.assert_close(resumed["net"], whole["net"], rtol=0, atol=0)
