"""A `Loader` under Lightning's Trainer."""

import json
import logging
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import lightning
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from recording import QUIET, Recorder, epochs_of, loader_over
from running import LOOPBACK

from hfbridge import Loader
from hfbridge.system import limits

pytestmark = pytest.mark.filterwarnings("ignore")
logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
BRIEF = QUIET | {"max_steps": 1, "limit_val_batches": 0, "enable_checkpointing": False}
OPTIONS = {
    "whole epochs": {},
    "limited": {"limit_train_batches": 2},
    "reloaded": {"reload_dataloaders_every_n_epochs": 1},
    "both": {"limit_train_batches": 2, "reload_dataloaders_every_n_epochs": 1},
    "validated": {"limit_val_batches": 1},
    "by steps": {"max_epochs": -1, "max_steps": 9},
    "by limited steps": {"max_epochs": -1, "max_steps": 6, "limit_train_batches": 2},
    "by reloaded steps": {"max_epochs": -1, "max_steps": 9, "reload_dataloaders_every_n_epochs": 1},
}


def fit(kind, options, callbacks=(), checkpoint=None, **loader_options):
    model = Recorder(lambda: loader_over(kind, **loader_options))
    settings = QUIET | {"max_epochs": 3, "limit_val_batches": 0} | options
    settings["enable_checkpointing"] = bool(callbacks)
    lightning.Trainer(callbacks=list(callbacks), **settings).fit(model, ckpt_path=checkpoint)
    return model.seen


def savers_into(folder):
    """They save after each step, and at the end of each epoch."""
    return [
        ModelCheckpoint(folder, "step-{step}", save_top_k=-1, every_n_train_steps=1),
        ModelCheckpoint(folder, "epoch-{step}", save_top_k=-1),
    ]


def step_of(name):
    return int(name.split("=")[1])


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
@pytest.mark.parametrize("kind", ["dataset", "stream"])
@pytest.mark.slow
def test_each_epoch_has_its_order_and_every_checkpoint_resumes(kind, options, tmp_path):
    limit = options.get("limit_train_batches")
    wanted = [batch for epoch in epochs_of(loader_over(kind), 3) for batch in epoch[:limit]]
    assert fit(kind, options, savers_into(tmp_path)) == wanted
    checkpoints = sorted(tmp_path.glob("*.ckpt"))
    assert len(checkpoints) == len(wanted) + 3
    found = {path.stem: fit(kind, options, checkpoint=path) for path in checkpoints}
    assert found == {name: wanted[step_of(name) :] for name in found}


@pytest.mark.parametrize("kind", ["dataset", "stream"])
def test_a_resumed_run_resumes_again(kind, tmp_path):
    options, later = {"max_epochs": -1, "max_steps": 11}, tmp_path / "later"
    wanted = fit(kind, options, [ModelCheckpoint(tmp_path, "{step}", save_top_k=-1)])
    fit(kind, options, savers_into(later), tmp_path / "step=3.ckpt")
    found = {path.stem: fit(kind, options, checkpoint=path) for path in later.glob("*.ckpt")}
    assert len(found) > 8 and found == {name: wanted[step_of(name) :] for name in found}


def test_a_loader_that_reads_ahead_resumes_too(tmp_path):
    saver = ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, every_n_train_steps=4)
    wanted = fit("stream", {}, [saver], num_threads=2)
    assert fit("stream", {}, checkpoint=tmp_path / "step=4.ckpt", num_threads=2) == wanted[4:]


def test_validation_and_prediction():
    model, trainer = Recorder(None), lightning.Trainer(**QUIET)
    loader = Loader(loader_over("dataset").dataset, 4)
    wanted = [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10]]
    assert trainer.predict(model, loader) == wanted
    trainer.validate(model, loader, verbose=False)
    assert model.validated == wanted


def test_a_loop_written_for_a_distributed_sampler():
    loader = loader_over("dataset")
    loader.sampler.set_epoch(2)
    assert [batch["x"].tolist() for batch in loader] == epochs_of(loader_over("dataset"), 3)[2]


@pytest.mark.slow
def test_two_ranks_share_a_loader_that_was_made_before_they_started(tmp_path):
    script = Path(__file__).with_name("lightning_ranks.py")
    subprocess.run([sys.executable, script, tmp_path], env=LOOPBACK, check=True, timeout=300)
    for rank in (0, 1):
        found = json.loads((tmp_path / f"{rank}.json").read_text())
        for kind in ("dataset", "stream"):
            loader = loader_over(kind, batch_size=2, seed=0, rank=rank, world_size=2)
            wanted = [batch for epoch in epochs_of(loader, 3) for batch in epoch]
            assert found[kind] == [wanted, wanted[4:]]
        assert found["validated"] == [[[0, 1], [4, 5], [8, 9]], [[2, 3], [6, 7], [10]]][rank]
        assert found["predicted"] == [
            [[[0, 1], [4]], [[2, 3]]][rank],
            [[[0, 1], [4, 5]], [[2, 3], [6]]][rank],
        ]
        assert found["whole"] == [[0, 1, 2, 3, 4, 5], [6, 7, 8, 9, 10]]
        assert found["cores"] == limits.cores() // 2


def test_a_state_that_is_taken_after_fit_has_the_batch_in_reserve_still_to_come():
    loader, trainer = loader_over("stream"), lightning.Trainer(**BRIEF)
    trainer.fit(Recorder(None), loader)
    assert loader.state_dict()["position"] == 4
    next(iter(loader))
    assert loader.state_dict()["position"] == 4
    assert len(list(pickle.loads(pickle.dumps(loader)))) == 3


def test_a_loader_with_a_device_still_sends_ahead(sent):
    class OnMeta(Recorder):
        def transfer_batch_to_device(self, batch, *_):
            return {"x": torch.tensor(batch["x"].is_meta)}

    lightning.Trainer(**BRIEF).fit(model := OnMeta(None), loader_over("dataset", device="meta"))
    assert model.seen == [True] and sent and threading.current_thread() not in sent


def test_fabric():
    loader, theirs = loader_over("dataset"), torch.utils.data.DataLoader(range(3))
    ours, other = lightning.Fabric(accelerator="cpu").setup_dataloaders(loader, theirs)
    assert ours is loader and other is not theirs and len(list(other)) == 3
    assert epochs_of(ours, 1) == epochs_of(loader_over("dataset"), 1)
