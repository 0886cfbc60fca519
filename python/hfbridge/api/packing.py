"""`pack`, for a dataset and for a stream."""

import os
import secrets
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa

from ..pipeline.collate import Padding
from ..pipeline.entries import Pipeline
from ..pipeline.source import Source
from ..streams.packed_stage import PackStage
from ..streams.packing import POSITIONS, Packing
from ..support import progress
from ..system import scratch
from ..system.ahead import in_background
from ..upstream import stages
from ..upstream.internals import Hasher, cache_path, fingerprint, set_fingerprint

_DOCUMENTS = 1 << 12  # are looked up in one read


def packed_pipeline(pipeline: Pipeline, packing: Packing) -> Pipeline:
    """Padding that was meant for documents must neither cut nor widen the packed rows."""
    for name in (*packing.values, POSITIONS):
        if padding := pipeline.own_entry(name).step(Padding):
            kept = replace(padding, max_length=None, multiple_of=1, length=None)
            has_extras = padding.lengths or padding.mask
            pipeline = pipeline.with_step(name, padding.phase, kept if has_extras else None)
    return pipeline


def packed_stream(hf: datasets.IterableDataset, packing: Packing) -> datasets.IterableDataset:
    features = hf.features and packing.features(hf.features)
    hf = hf.select_columns(list(packing.values)) if features else hf
    result = stages.with_root(hf, PackStage(stages.root(hf), hf.features, packing))
    result.info.features = features
    return result


def packed_dataset(hf: datasets.Dataset, source: Source, packing: Packing) -> datasets.Dataset:
    """As with `map`, the result is cached beside the dataset's files, or else is in memory."""
    info = hf.info.copy()
    info.features = features = packing.features(hf.features)
    # The files' identities count too, as a fingerprint survives when a saved folder is overwritten.
    name = Hasher.hash(
        ("pack", 2, fingerprint(hf), list(map(str, source.opened.values())), packing.identity)
    )
    if not hf.cache_files:
        _write(sink := pa.BufferOutputStream(), source, packing, features)
        table = pa.ipc.open_stream(sink.getvalue()).read_all()
        return datasets.Dataset(table, info, hf.split, fingerprint=name)
    path = Path(cache_path(hf, name))
    if not path.exists():
        path = path if os.access(path.parent, os.W_OK) else scratch.folder() / path.name
        unfinished = path.with_name(f"tmp{secrets.token_hex(8)}")
        try:
            _write(str(unfinished), source, packing, features)
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
    result = datasets.Dataset.from_file(str(path), info, hf.split)
    set_fingerprint(result, name)
    return result


def _write(
    sink: str | pa.NativeFile, source: Source, packing: Packing, features: datasets.Features
) -> None:
    def documents(advance: Callable[[int], object]) -> Iterator[Any]:
        for first in range(0, source.length, _DOCUMENTS):
            rows = np.arange(first, min(first + _DOCUMENTS, source.length))
            yield packing.documents(source, rows, (0, first))
            advance(len(rows))

    schema = features.arrow_schema
    with (
        pa.ipc.new_stream(sink, schema) as writer,
        progress.counting(source.length, "Packing") as advance,
    ):
        for _, table in in_background(packing.rows(documents(advance)), 2):
            writer.write_table(table.replace_schema_metadata(schema.metadata))
