"""examples/train_ddp.py, under torchrun."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import torch

EXAMPLE = Path(__file__).parents[3] / "examples" / "train_ddp.py"


def torchrun(checkpoint, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={port}"]
    command += [f"--log-dir={checkpoint.parent / 'logs'}", EXAMPLE, checkpoint, *arguments]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    done = subprocess.run(
        command, env=os.environ | loopback, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout, torch.load(checkpoint)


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
