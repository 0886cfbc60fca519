"""Ray Train on two workers. One of them dies in mid-epoch, and the run resumes from its checkpoint.

pip install "ray[train]"
python examples/train_ray.py runs
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hfbridge import Dataset, Loader

EPOCHS, SAVE_EVERY = 3, 20


def start_ray(folder: Path) -> None:
    """On 127.0.0.1, with no statistics or cloud probes. On a cluster, just call `ray.init()`."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on Linux too, it selects 127.0.0.1
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    # Even with statistics off, Ray asks the clouds' metadata servers where it runs, unless its home
    # has this file.
    os.environ["HOME"] = str(folder)
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    import ray

    ray.init("local", num_cpus=2, num_gpus=0, resources={"TPU": 0}, include_dashboard=False)


def train(config: dict[str, Any]) -> None:
    import ray.train.torch

    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Linear(4, 32), torch.nn.ReLU(), torch.nn.Linear(32, 2))
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
    # It is the same loader, now with this worker's share and device.
    loader = ray.train.torch.prepare_data_loader(config["loader"])
    parts: dict[str, Any] = {"net": net, "optimizer": optimizer, "loader": loader}
    rank, step = ray.train.get_context().get_world_rank(), 0

    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            saved = torch.load(Path(folder, "state.pt"))
        for name, part in parts.items():
            part.load_state_dict(saved[name])
        step = saved["step"]
    model, began = ray.train.torch.prepare_model(net), step

    def save() -> None:
        with tempfile.TemporaryDirectory() as folder:
            states = {name: part.state_dict() for name, part in parts.items()}
            torch.save(states | {"step": step}, Path(folder, "state.pt"))
            # The loader's state is the same on every rank.
            own = ray.train.Checkpoint.from_directory(folder) if rank == 0 else None
            ray.train.report({"step": step, "began": began}, own)

    for _ in range(loader.epoch, EPOCHS):
        for batch in loader:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(batch["x"]), batch["y"]).backward()
            optimizer.step()
            step += 1
            if step % SAVE_EVERY == 0:
                save()
            if step == config["fail_at"] and rank == 1 and not began:
                os._exit(1)
    save()


def run(folder: Path, fail_at: int | None) -> Any:
    from ray.train import FailureConfig, RunConfig, ScalingConfig
    from ray.train.torch import TorchTrainer

    x = np.random.default_rng(0).standard_normal((1001, 4), np.float32)
    points = Dataset({"x": x, "y": (x[:, 0] * x[:, 1] > 0).astype(np.int64)}).with_format("torch")
    return TorchTrainer(
        train,
        train_loop_config={"loader": Loader(points, 16, shuffle=True, seed=0), "fail_at": fail_at},
        scaling_config=ScalingConfig(num_workers=2),
        run_config=RunConfig(storage_path=str(folder), failure_config=FailureConfig(1)),
    ).fit()


def weights(result: Any) -> Any:
    return torch.load(Path(result.checkpoint.path, "state.pt"))["net"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where checkpoints go")
    (runs := parser.parse_args().folder.resolve()).mkdir(parents=True, exist_ok=True)
    start_ray(runs)
    broken, whole = run(runs / "broken", fail_at=47), run(runs / "whole", fail_at=None)
    torch.testing.assert_close(weights(broken), weights(whole), rtol=0, atol=0)
    print(f"Resumed at step {broken.metrics['began']}, and reached the weights of an unbroken run.")
