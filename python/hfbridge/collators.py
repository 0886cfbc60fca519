"""The collators of transformers, with the same names, arguments and batches, and one for `pack`.

Under a `Loader`, or under a DataLoader over a dataset of `hfbridge.compat` or `hfbridge`, they read
its Arrow buffers, and no row becomes a Python list. Given rows, they are those of transformers.
"""

import copy
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
import transformers

from .errors import CellError, Declined, RowError
from .pipeline.source import Source
from .pytorch import packed_batches
from .pytorch.internals import torch
from .pytorch.rows import ReadyBatch
from .pytorch.token_batches import ListBounds, TokenRows
from .support.arrays import Array, Ints, round_up
from .support.checks import check_int

__all__ = [
    "DataCollatorForLanguageModeling",
    "DataCollatorForPacking",
    "DataCollatorForSeq2Seq",
    "DataCollatorForTokenClassification",
    "DataCollatorWithPadding",
    "DefaultDataCollator",
    "default_data_collator",
]
_Tensors = dict[str, torch.Tensor]


class _ReadsSources:
    """What they all share. A dataset calls `_batch_from_source` in place of making rows."""

    return_tensors: str

    def __call__(self, features: Any, *args: Any, **kwargs: Any) -> Any:
        if type(features) is list and len(features) == 1 and type(features[0]) is ReadyBatch:
            return features[0].batch
        return self._batch_from_rows(features, *args, **kwargs)

    def _batch_from_rows(self, *args: Any, **kwargs: Any) -> Any:
        return super().__call__(*args, **kwargs)  # type: ignore[misc]

    def _batch_from_source(self, source: Source, names: list[str], rows: Ints) -> object:
        try:
            return self._read(source, names, rows) if self.return_tensors == "pt" else None
        except (Declined, CellError, RowError):
            return None

    def _read(self, source: Source, names: list[str], rows: Ints) -> object:
        raise NotImplementedError

    def _for_batch(self, key: int, number: int) -> Self:
        """For a `Loader`: one whose random draws depend on these two alone."""
        return self


class _Pads(_ReadsSources):
    tokenizer: Any
    padding: Any
    max_length: int | None
    pad_to_multiple_of: int | None

    def _read(self, source: Source, names: list[str], rows: Ints) -> object:
        if not _pads_as_usual(self.tokenizer.__class__):
            raise Declined
        tokens = TokenRows(source, rows, self.tokenizer.padding_side)
        return transformers.BatchEncoding(self._collate(tokens, names))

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


@cache
def _marks_as_usual(kind: Any) -> bool:
    """Whether the tokens that are never masked are just `all_special_ids`."""
    usual = transformers.PreTrainedTokenizerBase, transformers.PreTrainedTokenizer
    return any(kind.get_special_tokens_mask is base.get_special_tokens_mask for base in usual)


def _label_and_inputs(names: list[str]) -> tuple[str | None, list[str]]:
    label = next((name for name in ("label", "labels") if name in names), None)
    return label, [name for name in names if name != label]


class DataCollatorWithPadding(_Pads, transformers.DataCollatorWithPadding):
    """Pads the tokenizer's inputs, and renames `label` to `labels`."""

    def _collate(self, rows: TokenRows, names: list[str]) -> _Tensors:
        batch = self._inputs(rows, names)
        for name in ("label", "label_ids"):
            if name in batch:
                batch["labels"] = batch.pop(name)
        return batch


class DataCollatorForTokenClassification(_Pads, transformers.DataCollatorForTokenClassification):
    """Pads the inputs, and pads the labels to the same width with `label_pad_token_id`."""

    def _collate(self, rows: TokenRows, names: list[str]) -> _Tensors:
        label, inputs = _label_and_inputs(names)
        batch = self._inputs(rows, inputs)
        if label is not None:
            width = batch["input_ids"].shape[1]
            batch[label] = rows.padded(rows.lists(label), width, self.label_pad_token_id)
        return batch


class DataCollatorForSeq2Seq(_Pads, transformers.DataCollatorForSeq2Seq):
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


class DataCollatorForLanguageModeling(_Pads, transformers.DataCollatorForLanguageModeling):
    """Pads the inputs, and makes labels for a masked model, or with `mlm=False` for a causal one.

    Under a `Loader`, a batch's masks follow from the loader's seed, the epoch and the batch's
    number. So they are the same on threads and workers, and after resuming.
    """

    padding, max_length = True, None
    seed: int | None
    generator: Any

    def _batch_from_rows(self, *args: Any, **kwargs: Any) -> Any:
        return _warned_if_packed(super()._batch_from_rows(*args, **kwargs))

    def _for_batch(self, key: int, number: int) -> Self:
        if not self.mlm:
            return self
        own, random = copy.copy(self), np.random.default_rng([key, number, self.seed or 0])
        own.seed, own.generator = None, random
        if self.return_tensors == "pt":
            own.generator = torch.Generator().manual_seed(int(random.integers(1 << 63)))
        return own

    def _collate(self, rows: TokenRows, names: list[str]) -> _Tensors:
        if self.whole_word_mask or not _marks_as_usual(self.tokenizer.__class__):
            raise Declined
        batch = _warned_if_packed(self._inputs(rows, names))
        ids = batch["input_ids"] = batch["input_ids"].contiguous()
        special: Any = batch.pop("special_tokens_mask", None)
        batch.pop("offset_mapping", None)
        if not self.mlm:
            return batch | {"labels": ids.masked_fill(ids == self.tokenizer.pad_token_id, -100)}
        if special is None:
            special = np.isin(ids.numpy(), self.tokenizer.all_special_ids, kind="sort")
        is_inherited = getattr(self, "_generator_pid", None) not in (None, os.getpid())
        if self.seed is not None and (self.generator is None or is_inherited):
            self.create_rng()
        return batch | {"labels": torch.from_numpy(self._mask(ids.numpy(), np.asarray(special)))}

    def _mask(self, ids: Array, special: Array) -> Array:
        """In place, giving the labels. The draws are those of `torch_mask_tokens`, at less cost."""

        def chance(p: float) -> Array:
            return torch.rand(ids.shape, generator=self.generator).numpy() < np.float32(p)

        chosen = np.flatnonzero(chance(self.mlm_probability) & (special == 0))
        labels, is_replaced = np.full_like(ids, -100), chance(self.mask_replace_prob).take(chosen)
        labels.put(chosen, ids.take(chosen))
        ids.put(chosen[is_replaced], self.tokenizer.mask_token_id)
        if self.mask_replace_prob < 1 and self.random_replace_prob:
            is_random = chance(self.random_replace_prob / (1 - self.mask_replace_prob)).take(chosen)
            words = torch.randint(len(self.tokenizer), ids.shape, generator=self.generator).numpy()
            ids.put(others := chosen[is_random & ~is_replaced], words.take(others))
        return labels


def _warned_if_packed(batch: Any) -> Any:
    positions = batch.get("position_ids") if "attention_mask" in batch else None
    if positions is not None and (positions[:, 1:] == 0).any():
        warnings.warn(
            "these rows are packed, and this collator's attention_mask lets their documents "
            "attend to each other; DataCollatorForPacking keeps them apart",
            stacklevel=2,
        )
    return batch


class DefaultDataCollator(_ReadsSources, transformers.DefaultDataCollator):
    """Stacks rows of one shape, leaves out text, and renames `label` to `labels`."""

    def _read(self, source: Source, names: list[str], rows: Ints) -> object:
        tokens, batch = TokenRows(source, rows, "right"), {}
        if label := next((name for name in ("label", "label_ids") if name in names), None):
            batch["labels"] = labels = tokens.stacked(label)
            if labels.dtype == torch.bool or labels.ndim != (1 if label == "label" else 2):
                raise Declined  # their dtype then depends on the format
        kept = (n for n in names if n not in ("label", "label_ids") and not tokens.is_text(n))
        return batch | {name: tokens.stacked(name) for name in kept}


default_data_collator = DefaultDataCollator()


@dataclass
class DataCollatorForPacking(_ReadsSources):
    """For rows from `pack`. It gives `input_ids`, `position_ids` and `labels`, as int64.

    The labels are the rows' own, or else their tokens. They are -100 in padding, and at each
    document's first token. There is no `attention_mask`, which would join the documents.

    Args:
        pad_token_id: What `input_ids` were padded with. It is not needed if the rows have an
            `attention_mask`, or `labels` that were padded with -100. Rows with neither take their
            last run of positions for padding if it is one token over and over.
        return_flash_attn_kwargs: Join the rows into one, and add the documents' boundaries:
            `cu_seq_lens_q`, `cu_seq_lens_k`, `max_length_q` and `max_length_k`.
        return_seq_idx: Join them too, and add `seq_idx`, the number of each token's document.
    """

    pad_token_id: int | None = None
    return_flash_attn_kwargs: bool = False
    return_seq_idx: bool = False
    return_tensors = "pt"

    def __post_init__(self) -> None:
        if self.pad_token_id is not None:
            self.pad_token_id = check_int("pad_token_id", self.pad_token_id, -100)

    def _batch_from_rows(self, rows: list[Mapping[str, Any]]) -> object:
        if len({len(row["input_ids"]) for row in rows if "input_ids" in row}) > 1:
            raise ValueError("DataCollatorForPacking takes rows from pack, which have one length")
        return self._finished(transformers.default_data_collator(rows))

    def _read(self, source: Source, names: list[str], rows: Ints) -> object:
        tokens = TokenRows(source, rows, "right")
        return self._finished({n: tokens.stacked(n) for n in names if not tokens.is_text(n)})

    def _finished(self, columns: _Tensors) -> dict[str, Any]:
        batch = packed_batches.labelled(columns, self.pad_token_id)
        if self.return_flash_attn_kwargs or self.return_seq_idx:
            return packed_batches.joined(batch, self.return_flash_attn_kwargs, self.return_seq_idx)
        return batch


def ours_for(collator: Any) -> Any:
    """Ours in place of its twin in transformers. Any other collator passes."""
    if collator is transformers.default_data_collator:
        return default_data_collator
    name = type(collator).__name__
    if name in __all__ and type(collator) is getattr(transformers, name, None):
        collator = copy.copy(collator)
        collator.__class__ = globals()[name]
    return collator
