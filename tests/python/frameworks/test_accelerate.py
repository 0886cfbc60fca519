"""A `Loader` under accelerate."""

import copy
import pickle
from pathlib import Path

import accelerate
import pytest
import running
import torch
from recording import epochs_of, loader_over

from hfbridge import Loader

pytestmark = pytest.mark.filterwarnings("ignore")
KINDS = ["dataset", "stream"]


@pytest.fixture(autouse=True)
def no_earlier_accelerator():
    def forget():
        accelerate.state.AcceleratorState._reset_state(True)
        accelerate.state.GradientState._reset_state()

    forget()
    yield
    forget()


def xs(loader):
    return [batch["x"].tolist() for batch in loader]


@pytest.mark.parametrize("kind", KINDS)
def test_prepare_keeps_the_loader_and_its_orders(kind):
    loader = loader_over(kind)
    _, prepared = accelerate.Accelerator(cpu=True).prepare(torch.nn.Linear(1, 1), loader)
    assert prepared is loader and not isinstance(loader, torch.utils.data.DataLoader)
    assert epochs_of(loader, 2) == epochs_of(loader_over(kind), 2)
    assert xs(pickle.loads(pickle.dumps(loader))) == xs(copy.copy(loader))


def test_prepare_moves_tensors_unless_told_not_to(monkeypatch):
    monkeypatch.setenv("ACCELERATE_TORCH_DEVICE", "meta")
    for placed in (True, False):
        loader = accelerate.Accelerator(device_placement=placed).prepare(loader_over("dataset"))
        assert [batch["x"].is_meta for batch in loader] == [placed] * 3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("prepared", [True, False])
def test_accumulation_ends_with_a_prepared_loader(kind, prepared):
    accelerator, syncs = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=2), []
    model, loader = torch.nn.Linear(1, 1), loader_over(kind)
    for _ in accelerator.prepare(loader) if prepared else loader:
        with accelerator.accumulate(model):
            syncs.append(accelerator.sync_gradients)
    assert syncs == [False, True, prepared] and not accelerator.gradient_state.in_dataloader


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [0, 2, 3])
@pytest.mark.parametrize("options", [{}, {"num_workers": 1}], ids=["serial", "worker"])
def test_skip_first_batches(kind, count, options):
    _, second, third = epochs_of(loader_over(kind), 3)
    loader = accelerate.Accelerator(cpu=True).prepare(loader_over(kind, **options))
    loader.set_epoch(1)
    draws = torch.get_rng_state()
    rest = accelerate.skip_first_batches(loader, count)
    assert kind == "stream" or len(rest) == 3 - count
    assert xs(rest) == second[count:] and xs(loader) == third
    assert torch.equal(torch.get_rng_state(), draws)


def test_skipped_batches_are_not_read_and_count_in_the_state():
    read = []
    loader = Loader(loader_over("dataset").dataset, 4, transform=lambda b: read.append(b) or b)
    assert next(iter(accelerate.skip_first_batches(loader, 1)))["x"].tolist() == [4, 5, 6, 7]
    assert len(read) == 1 and loader.state_dict()["position"] == 8


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("stateful", [True, False])
def test_save_state_holds_the_loader_if_asked(kind, stateful, tmp_path):
    config = accelerate.DataLoaderConfiguration(use_stateful_dataloader=stateful)
    first, second = (accelerate.Accelerator(cpu=True, dataloader_config=config) for _ in range(2))
    wanted = epochs_of(loader_over(kind), 2)
    loader = first.prepare(loader_over(kind))
    xs(loader)
    next(iter(loader))
    first.save_state(tmp_path)
    resumed = second.prepare(loader_over(kind))
    second.load_state(tmp_path)
    assert xs(resumed) == (wanted[1][1:] if stateful else wanted[0])


def test_two_ranks(tmp_path):
    printed = running.torchrun(tmp_path, Path(__file__).with_name("accelerate_ranks.py"))
    assert "rank 0 is done" in printed and "rank 1 is done" in printed
