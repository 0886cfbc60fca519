"""What a causal model needs beside the rows that `pack` made."""

from typing import Any

import numpy as np

from ..support.arrays import Array
from .internals import torch

IGNORED = -100
Tensors = dict[str, torch.Tensor]


def labelled(columns: Tensors, pad: int | None) -> Tensors:
    """With labels that neither cross documents nor count padding. It takes over the tensors."""
    for name in ("input_ids", "position_ids"):
        if name not in columns:
            raise ValueError(
                f"DataCollatorForPacking takes rows from pack, and these have no {name!r}. Trainer "
                "leaves out the columns that the model's forward does not name"
            )
    ids, positions = columns["input_ids"].long(), columns["position_ids"].long()
    labels = columns["labels"].long() if "labels" in columns else ids.clone()
    ignored = positions.numpy() == 0
    if "attention_mask" in columns:
        ignored |= columns.pop("attention_mask").numpy() == 0
    elif pad is not None or "labels" not in columns:
        ignored |= _padding(ids.numpy(), positions.numpy(), pad)
    labels.numpy()[ignored] = IGNORED
    return columns | {"input_ids": ids, "position_ids": positions, "labels": labels}


def _padding(ids: Array, positions: Array, pad: int | None) -> Array:
    """A row's last run of positions, if it is all `pad`. A document may end in that token too."""
    is_last = np.arange(width := ids.shape[1]) >= width - 1 - positions[:, -1:]
    is_other = ids != (ids[:, -1:] if pad is None else pad)
    return is_last & ~(is_last & is_other).any(1, keepdims=True)


def joined(batch: Tensors, boundaries: bool, numbers: bool) -> dict[str, Any]:
    """As one row, which is how kernels for documents of any length take them."""
    shape = batch["input_ids"].shape
    result: dict[str, Any] = {
        name: column.reshape(1, -1) if column.shape == shape else column
        for name, column in batch.items()
    }
    is_first = batch["position_ids"].numpy().ravel() == 0
    if numbers:
        result["seq_idx"] = torch.from_numpy(is_first.cumsum(dtype=np.int32)[None] - 1)
    if boundaries:
        edges = np.append(np.flatnonzero(is_first), len(is_first)).astype(np.int32)
        for side in "qk":
            result[f"cu_seq_lens_{side}"] = torch.tensor(edges)
            result[f"max_length_{side}"] = int(np.diff(edges).max())
    return result
