"""transformers' Trainer and TRL's SFTTrainer learn the same from `compat` as from `datasets`."""

import datasets
import pytest
import tiny
import transformers
import trl

from hfbridge import collators, compat

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("eager")]
QUIET = dict(use_cpu=True, report_to=[], disable_tqdm=True, logging_steps=1, learning_rate=1e-2)


def losses(trainer):
    history = trainer.state.log_history
    return [(e["step"], k, e[k]) for e in history for k in ("loss", "eval_loss") if k in e]


def classify(module, library, folder, with_lengths, resume=None):
    tokenizer, texts = tiny.tokenizer(), tiny.texts(50)
    ds = module.Dataset.from_dict({"text": texts, "label": [len(text) % 2 for text in texts]})
    ds = ds.map(lambda batch: tokenizer(batch["text"], return_length=with_lengths), batched=True)
    splits = ds.train_test_split(10, seed=0)
    arguments = transformers.TrainingArguments(
        folder,
        **QUIET,
        num_train_epochs=2,
        train_sampling_strategy="group_by_length",
        eval_strategy="epoch",
        save_steps=7,
    )
    collator = library.DataCollatorWithPadding(tokenizer)
    trainer = transformers.Trainer(tiny.classifier(), arguments, collator, *splits.values())
    trainer.train(resume)
    return losses(trainer)


@pytest.mark.parametrize("with_lengths", [False, True])
@pytest.mark.slow
def test_trainer_groups_evaluates_and_resumes(tmp_path, with_lengths):
    wanted = classify(datasets, transformers, tmp_path / "theirs", with_lengths)
    assert len({loss for *_, loss in wanted}) == 12
    assert classify(compat, transformers, tmp_path / "plain", with_lengths) == wanted
    assert classify(compat, collators, tmp_path / "ours", with_lengths) == wanted
    theirs, ours = (
        classify(*modules, tmp_path / "resumed", with_lengths, str(tmp_path / run / "checkpoint-7"))
        for run, modules in (("theirs", (datasets, transformers)), ("ours", (compat, collators)))
    )
    assert ours == theirs and len(ours) == 12


@pytest.mark.parametrize("kind", ["padded", "packed", "streamed"])
@pytest.mark.slow
def test_sft_trainer(tmp_path, kind):
    def train(module):
        ds = module.Dataset.from_dict({"text": tiny.texts(60)})
        config = trl.SFTConfig(
            tmp_path,
            **QUIET,
            max_steps=4,
            max_length=24,
            packing=kind == "packed",
            per_device_train_batch_size=4,
            bf16=False,
            save_strategy="no",
        )
        trainer = trl.SFTTrainer(
            tiny.causal_model(),
            config,
            train_dataset=ds.to_iterable_dataset() if kind == "streamed" else ds,
            processing_class=tiny.tokenizer(),
        )
        trainer.train()
        return losses(trainer), type(trainer.train_dataset).__module__

    (wanted, _), (found, home) = train(datasets), train(compat)
    assert found == wanted and len({loss for *_, loss in found}) == 4
    assert home.startswith("hfbridge.compat")
