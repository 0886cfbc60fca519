"""Running a script on several ranks of this machine."""

import os
import socket
import subprocess
import sys

LOOPBACK = os.environ | {
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "MASTER_ADDR": "127.0.0.1",
    "PYTHONPATH": os.path.dirname(__file__),  # the scripts import this file
}


def torchrun(logs, *arguments, ranks=2, env=None):
    """What the ranks print."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    command += ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={port}"]
    command += [f"--log-dir={logs}", *arguments]
    done = subprocess.run(
        command, env=LOOPBACK | (env or {}), capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def exit_rank():
    """End a rank's script, once all have finished, without Python's shutdown. A thread of gloo
    that frees a tensor during the shutdown aborts, even after `destroy_process_group`."""
    import torch

    torch.distributed.barrier()
    sys.stdout.flush()
    os._exit(0)
