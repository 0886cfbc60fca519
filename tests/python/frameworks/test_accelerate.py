"""A `Loader` under accelerate."""

import copy
import itertools
import pickle
import threading
from pathlib import Path

import accelerate
import pytest
import running
import torch
from recording import epochs_of, loader_over

from hfbridge import Dataset, Loader
from hfbridge.loader.schedules import state

pytestmark = pytest.mark.filterwarnings("ignore")
KINDS = ["dataset", "stream"]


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
@pytest.mark.slow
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


MAPPED = []


def noted(row):
    MAPPED.append(1)
    return row


@pytest.mark.parametrize("split_by", ["row", "shard"])
def test_the_map_of_a_stream_does_not_run_on_skipped_rows(split_by, monkeypatch):
    monkeypatch.setattr(state, "keeps_state", lambda _: False)  # or the counting would count
    stream = Dataset({"x": range(50_000)}).to_iterable_dataset(8).map(noted)
    MAPPED.clear()
    rest = accelerate.skip_first_batches(Loader(stream, 100, split_by=split_by), 400)
    assert next(iter(rest))["x"][0] == 40_000 and len(MAPPED) < 10_000


def test_a_map_with_a_counter_sees_the_skipped_rows():
    counter = itertools.count()
    stream = Dataset({"x": [0] * 5000}).to_iterable_dataset().map(lambda _: {"x": next(counter)})
    assert xs(accelerate.skip_first_batches(Loader(stream, 2), 2499)) == [[4998, 4999]]


def test_objects_move_themselves_unless_prepare_is_told_not_to(monkeypatch):
    monkeypatch.setenv("ACCELERATE_TORCH_DEVICE", "meta")
    accelerator, pack = accelerate.Accelerator(), torch.nn.utils.rnn.pack_sequence
    loaders = [loader_over("dataset", transform=lambda b: pack([b["x"]])) for _ in range(2)]
    placed, left = accelerator.prepare(*loaders, device_placement=[None, False])
    assert next(iter(placed)).data.is_meta and not next(iter(placed)).batch_sizes.is_meta
    assert not next(iter(left)).data.is_meta


def test_a_loader_with_a_device_still_sends_ahead(sent):
    loader = accelerate.Accelerator(cpu=True).prepare(loader_over("dataset", device="meta"))
    assert [batch["x"].is_meta for batch in accelerate.skip_first_batches(loader, 1)] == [True] * 2
    assert sent and threading.current_thread() not in sent


def test_a_version_that_does_not_fit_is_an_error(monkeypatch):
    accelerator = accelerate.Accelerator(cpu=True)
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match=r"1\.1 or later"):
        patch.setattr(accelerate, "__version__", "0.30.0")
        accelerator.prepare(loader_over("dataset"))
    monkeypatch.setattr(accelerate.Accelerator, "_prepare_one", lambda _, given, **__: given)
    with pytest.raises(RuntimeError, match="has not called prepare_data_loader"):
        accelerator.prepare(loader_over("dataset"))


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


@pytest.mark.slow
def test_two_ranks(tmp_path):
    printed = running.torchrun(tmp_path, Path(__file__).with_name("accelerate_ranks.py"))
    assert "rank 0 is done" in printed and "rank 1 is done" in printed
