"""`hfbridge.trainer`. test_resuming.py compares its resumed runs with unbroken ones."""

import json

import datasets
import pytest
import tiny
import torch
import transformers
import trl
from resuming import Model, arguments

import hfbridge
from hfbridge import Dataset, Loader, collators, compat
from hfbridge.trainer import LoaderMixin, Trainer

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS = Dataset({"x": range(13), "text": ["unused"] * 13})


def seen(data, folder, checkpoint=None, options=None, **settings):
    model, args = Model(), arguments(folder, 1, **settings)
    trainer = Trainer(
        model, args, train_dataset=data, optimizers=model.optimizers(), loader_options=options
    )
    trainer.train(checkpoint)
    return [rows for rows, _ in model.seen], model.weight.item()


MIXTURE = hfbridge.mix({"a": ROWS, "b": ROWS.to_iterable_dataset(2)})
CASES = {
    "a stream": (ROWS.to_iterable_dataset(2), None),
    "a mixture": (MIXTURE, None),
    "partitions": (MIXTURE, {"split_by": "shard", "partitions": 2, "steps_per_epoch": 4}),
    "a budget": (ROWS, {"group_by_length": "x", "batch_budget": 20}),
    "a sampler": (ROWS, {"batch_sampler": [[1], [2, 3], [4], [5, 6]]}),
    "a loader": (Loader(ROWS.with_format("torch", ["x"]), 3, True, 0), None),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_resuming_with_accumulation_that_does_not_divide_an_epoch(case, tmp_path):
    data, options = CASES[case]
    settings = dict(options=options, gradient_accumulation_steps=3, max_steps=5, save_steps=3)
    batches, weight = seen(data, tmp_path, **settings)
    rest, resumed = seen(data, tmp_path, f"{tmp_path}/checkpoint-3", **settings)
    assert len(rest) >= 2 and rest == batches[-len(rest) :] and resumed == weight


@pytest.mark.slow
def test_a_stream_resumes_from_its_mark(tmp_path):
    stream = Dataset({"x": range(9000)}).to_iterable_dataset(9)
    settings = dict(per_device_train_batch_size=1000, save_steps=7, save_total_limit=2)
    seen(stream, tmp_path, max_steps=7, **settings)
    (state,) = json.loads((tmp_path / "checkpoint-7/loader_state.json").read_text())["states"]
    assert state["position"] == 7000 and state["mark"] == [6, 6000]
    assert [rows[0] for rows in seen(stream, tmp_path, True, max_steps=10, **settings)[0]] == [
        7000,
        8000,
        0,
    ]


@pytest.mark.slow
def test_checkpoints_that_do_not_fit(tmp_path):
    batches, _ = seen(ROWS, tmp_path, max_steps=4)
    checkpoint = tmp_path / "checkpoint-2"
    again, _ = seen(ROWS, tmp_path, str(checkpoint), max_steps=4, ignore_data_skip=True)
    assert again == batches[:2]
    with pytest.raises(ValueError, match="seed is 3 in the state and 4 here"):
        seen(ROWS, tmp_path, str(checkpoint), data_seed=4)
    (checkpoint / "loader_state.json").unlink()
    with pytest.warns(UserWarning, match="has no loader_state"):
        assert seen(ROWS, tmp_path, str(checkpoint), max_steps=4)[0] == batches[2:]


def test_the_arguments_reach_the_loader(tmp_path):
    def loader(data=ROWS, **settings):
        return Trainer(
            Model(), arguments(tmp_path, 1, **settings), train_dataset=data
        ).get_train_dataloader()

    def xs(batches):
        return [batch["x"].tolist() for batch in batches]

    assert xs(loader(data_seed=5, dataloader_drop_last=True)) == xs(Loader(ROWS, 4, True, 5, True))
    assert xs(loader(train_sampling_strategy="sequential")) == xs(Loader(ROWS, 4))
    grouped = loader(train_sampling_strategy="group_by_length", length_column_name="x")
    assert xs(grouped) == xs(Loader(ROWS, 4, True, 3, group_by_length="x"))
    assert list(next(iter(loader(ROWS.hf.add_column("y", [[1]] * 13))))) == ["x"]
    assert isinstance(loader([{"x": 1}]), torch.utils.data.DataLoader)


def losses(trainer, checkpoint=None):
    trainer.train(checkpoint)
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


@pytest.mark.slow
def test_masks_are_the_same_after_resuming(tmp_path):
    tokenizer = tiny.tokenizer(mask_token="w36")
    ds = datasets.Dataset.from_dict(tokenizer(tiny.texts(20)))

    def trainer():
        config = tiny.classifier().config
        args = arguments(tmp_path, 1, max_steps=4, logging_strategy="steps", logging_steps=1)
        collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm_probability=0.5)
        return Trainer(transformers.BertForMaskedLM(config), args, collator, ds)

    assert type(trainer().data_collator) is collators.DataCollatorForLanguageModeling
    assert losses(trainer()) == losses(trainer(), f"{tmp_path}/checkpoint-2")


@pytest.mark.parametrize("kind", ["dataset", "stream"])
@pytest.mark.slow
def test_the_mixin_trains_as_sft_trainer_does_and_resumes(kind, tmp_path):
    class Mine(LoaderMixin, trl.SFTTrainer):
        pass

    def trainer(kind_of_trainer):
        ds = compat.Dataset.from_dict({"text": tiny.texts(30)})
        settings = dict(use_cpu=True, bf16=False, report_to=[], logging_steps=1, save_steps=2)
        config = trl.SFTConfig(
            tmp_path, max_steps=3, train_sampling_strategy="sequential", **settings
        )
        data = ds if kind == "dataset" else ds.to_iterable_dataset()
        return kind_of_trainer(
            tiny.causal_model(), config, train_dataset=data, processing_class=tiny.tokenizer()
        )

    wanted = losses(trainer(trl.SFTTrainer))
    assert losses(mine := trainer(Mine)) == wanted and mine.loader.stats()["batches"] == 3
    assert losses(mine := trainer(Mine), f"{tmp_path}/checkpoint-2") == wanted
    assert mine.loader.stats()["batches"] == 1
