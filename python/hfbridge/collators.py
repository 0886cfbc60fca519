"""The padding collators of transformers, with the same names, arguments and batches.

Under a DataLoader over a dataset of `hfbridge.compat` or `hfbridge`, they pad straight from its
Arrow buffers, and no row becomes a Python list. Given rows, they are those of transformers.
"""

from functools import cache
from typing import Any

import transformers

from .pipeline.source import Source
from .pytorch.rows import Whole
from .pytorch.token_batches import LEFT_TO_TRANSFORMERS, Irregular, TokenRows, pad_inputs
from .support.arrays import Ints, round_up

__all__ = [
    "DataCollatorForSeq2Seq",
    "DataCollatorForTokenClassification",
    "DataCollatorWithPadding",
]


class _ReadsSources:
    """What the three share. Each has a `_batch_from_source` of its own, which marks it as ours."""

    tokenizer: Any
    padding: Any
    max_length: int | None
    pad_to_multiple_of: int | None
    return_tensors: str

    def __call__(self, features: Any, *args: Any, **kwargs: Any) -> Any:
        if type(features) is list and len(features) == 1 and type(features[0]) is Whole:
            return features[0].batch
        return super().__call__(features, *args, **kwargs)  # type: ignore[misc]

    def _read(self, source: Source, names: list[str], rows: Ints) -> Any:
        if self.return_tensors != "pt" or not _pads_as_usual(self.tokenizer.__class__):
            return None
        try:
            tokens = TokenRows(source, rows, self.tokenizer.padding_side)
            return transformers.BatchEncoding(self._collate(tokens, names))
        except LEFT_TO_TRANSFORMERS:
            return None

    def _collate(self, rows: TokenRows, names: list[str]) -> dict[str, Any]:
        raise NotImplementedError

    def _width(self) -> int | None:
        """None for that of the longest row."""
        if self.padding == "max_length" and self.max_length is not None:
            return self.max_length
        if self.padding is True or self.padding == "longest":
            return None
        raise Irregular

    def _inputs(self, rows: TokenRows, names: list[str]) -> dict[str, Any]:
        tokenizer = self.tokenizer
        main, pad = tokenizer.model_input_names[0], tokenizer.pad_token_id
        if pad is None or pad < 0:
            raise Irregular
        values = {
            "token_type_ids": tokenizer.pad_token_type_id,
            "special_tokens_mask": 1,
            main: pad,
        }
        if "attention_mask" in tokenizer.model_input_names:
            values["attention_mask"] = 0
        return pad_inputs(rows, names, main, values, self._width(), self.pad_to_multiple_of)


@cache
def _pads_as_usual(kind: type) -> bool:
    """Some tokenizers pad boxes or entities too."""
    base = transformers.PreTrainedTokenizerBase
    return all(getattr(kind, name, None) is getattr(base, name) for name in ("pad", "_pad"))


def _label_and_inputs(names: list[str]) -> tuple[str | None, list[str]]:
    label = next((name for name in ("label", "labels") if name in names), None)
    return label, [name for name in names if name != label]


class DataCollatorWithPadding(_ReadsSources, transformers.DataCollatorWithPadding):
    """Pads the tokenizer's inputs, and renames `label` to `labels`."""

    _batch_from_source = _ReadsSources._read

    def _collate(self, rows: TokenRows, names: list[str]) -> dict[str, Any]:
        batch = self._inputs(rows, names)
        for name in ("label", "label_ids"):
            if name in batch:
                batch["labels"] = batch.pop(name)
        return batch


class DataCollatorForTokenClassification(
    _ReadsSources, transformers.DataCollatorForTokenClassification
):
    """Pads the inputs, and pads the labels to the same width with `label_pad_token_id`."""

    _batch_from_source = _ReadsSources._read

    def _collate(self, rows: TokenRows, names: list[str]) -> dict[str, Any]:
        label, inputs = _label_and_inputs(names)
        batch = self._inputs(rows, inputs)
        if label is not None:
            width = batch["input_ids"].shape[1]
            batch[label] = rows.padded(rows.runs(label), width, self.label_pad_token_id)
        return batch


class DataCollatorForSeq2Seq(_ReadsSources, transformers.DataCollatorForSeq2Seq):
    """Pads inputs and labels, each to its own width. With a `model`, adds `decoder_input_ids`."""

    _batch_from_source = _ReadsSources._read

    def _collate(self, rows: TokenRows, names: list[str]) -> dict[str, Any]:
        label, inputs = _label_and_inputs(names)
        batch = self._inputs(rows, inputs)
        if label is None:
            return batch | {"labels": None}
        runs, width = rows.runs(label), self._width()
        width = round_up(runs.longest if width is None else width, self.pad_to_multiple_of)
        batch["labels"] = labels = rows.padded(runs, width, self.label_pad_token_id)
        if shift := getattr(self.model, "prepare_decoder_input_ids_from_labels", None):
            batch["decoder_input_ids"] = shift(labels=labels)
        return batch
