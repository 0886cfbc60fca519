"""The padding collators of transformers, with the same names, arguments and batches.

Under a DataLoader over a dataset of `hfbridge.compat` or `hfbridge`, they pad straight from its
Arrow buffers, and no row becomes a Python list. Given rows, they are those of transformers.
"""

from functools import cache
from typing import Any

import transformers

from .errors import CellError, Declined, RowError
from .pipeline.source import Source
from .pytorch.internals import torch
from .pytorch.rows import ReadyBatch
from .pytorch.token_batches import ListBounds, TokenRows
from .support.arrays import Ints, round_up

__all__ = [
    "DataCollatorForSeq2Seq",
    "DataCollatorForTokenClassification",
    "DataCollatorWithPadding",
]
_Tensors = dict[str, torch.Tensor]


class _ReadsSources:
    """What the three share. A dataset calls `_batch_from_source` in place of making rows."""

    tokenizer: Any
    padding: Any
    max_length: int | None
    pad_to_multiple_of: int | None
    return_tensors: str

    def __call__(self, features: Any, *args: Any, **kwargs: Any) -> Any:
        if type(features) is list and len(features) == 1 and type(features[0]) is ReadyBatch:
            return features[0].batch
        return super().__call__(features, *args, **kwargs)  # type: ignore[misc]

    def _batch_from_source(self, source: Source, names: list[str], rows: Ints) -> object:
        if self.return_tensors != "pt" or not _pads_as_usual(self.tokenizer.__class__):
            return None
        try:
            tokens = TokenRows(source, rows, self.tokenizer.padding_side)
            return transformers.BatchEncoding(self._collate(tokens, names))
        except (Declined, CellError, RowError):
            return None

    def _collate(self, rows: TokenRows, names: list[str]) -> _Tensors:
        raise NotImplementedError

    def _width(self, lists: ListBounds) -> int:
        if self.padding == "max_length" and self.max_length is not None:
            return round_up(self.max_length, self.pad_to_multiple_of)
        if self.padding is True or self.padding == "longest":
            return round_up(lists.longest, self.pad_to_multiple_of)
        raise Declined

    def _inputs(self, rows: TokenRows, names: list[str]) -> _Tensors:
        tokenizer = self.tokenizer
        main, pad = tokenizer.model_input_names[0], tokenizer.pad_token_id
        if pad is None or pad < 0 or main not in names:
            raise Declined
        values = {
            "token_type_ids": tokenizer.pad_token_type_id,
            "special_tokens_mask": 1,
            main: pad,
        }
        if "attention_mask" in tokenizer.model_input_names:
            values["attention_mask"] = 0
        batch, width = {}, self._width(tokens := rows.lists(main))
        for name in names:
            if name not in values:
                batch[name] = rows.stacked(name)
                continue
            lists = tokens if name == main else rows.lists(name)
            if lists is not tokens and lists.lengths.tobytes() != tokens.lengths.tobytes():
                raise Declined
            batch[name] = rows.padded(lists, width, values[name])
        if "attention_mask" in values and "attention_mask" not in batch:
            batch["attention_mask"] = rows.mask(tokens.lengths, width)
        return batch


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

    def _collate(self, rows: TokenRows, names: list[str]) -> _Tensors:
        batch = self._inputs(rows, names)
        for name in ("label", "label_ids"):
            if name in batch:
                batch["labels"] = batch.pop(name)
        return batch


class DataCollatorForTokenClassification(
    _ReadsSources, transformers.DataCollatorForTokenClassification
):
    """Pads the inputs, and pads the labels to the same width with `label_pad_token_id`."""

    def _collate(self, rows: TokenRows, names: list[str]) -> _Tensors:
        label, inputs = _label_and_inputs(names)
        batch = self._inputs(rows, inputs)
        if label is not None:
            width = batch["input_ids"].shape[1]
            batch[label] = rows.padded(rows.lists(label), width, self.label_pad_token_id)
        return batch


class DataCollatorForSeq2Seq(_ReadsSources, transformers.DataCollatorForSeq2Seq):
    """Pads inputs and labels, each to its own width. With a `model`, adds `decoder_input_ids`."""

    def _collate(self, rows: TokenRows, names: list[str]) -> _Tensors:
        label, inputs = _label_and_inputs(names)
        batch = self._inputs(rows, inputs)
        if label is None:
            return batch | {"labels": None}  # type: ignore[return-value]
        lists = rows.lists(label)
        batch["labels"] = labels = rows.padded(lists, self._width(lists), self.label_pad_token_id)
        if shift := getattr(self.model, "prepare_decoder_input_ids_from_labels", None):
            batch["decoder_input_ids"] = shift(labels=labels)
        return batch
