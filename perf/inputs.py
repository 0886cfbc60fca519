"""The datasets under test, and an answer for each that owes nothing to hfbridge."""

import io
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from PIL import Image

BUILD = Path(__file__).resolve().parents[1] / "build" / "bench"
ROWS = {"table": 200_000, "tokens": 200_000, "jpegs": 1_000, "photos": 1_280, "features": 200_000}
BATCH = 128
Array = NDArray[Any]
Batch = Mapping[str, Any]


@dataclass
class Input:
    kind: str  # "mnist", or a key of ROWS
    source: str  # for `load_dataset` if it is MNIST, else for `load_from_disk`
    folder: Path  # for what is derived from it

    def load(self) -> datasets.Dataset:
        """Each call maps the files anew. Its images share a store with loads that still live."""
        if self.kind == "mnist":
            return datasets.load_dataset(self.source, split="train")
        return datasets.load_from_disk(self.source)

    def blocks(self) -> Iterator[Batch]:
        """The rows in order, as arrays, by `datasets` and Pillow alone."""
        return map(dense, self.load().with_format("numpy", dtype=None).iter(1000))

    def arrays(self) -> dict[str, Array]:
        blocks = list(self.blocks())
        return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}

    @cached_property
    def digests(self) -> Array:
        path = self.folder / "digests.npy"
        if not path.exists():
            np.save(path, np.concatenate([digest(block) for block in self.blocks()]))
        return np.load(path)

    @cached_property
    def order(self) -> Array:
        """The rows that reads by index ask for, in both languages."""
        order = np.random.default_rng(0).permutation(len(self.digests))
        order.tofile(self.folder / "order.bin")
        return order


def mnist(source: str) -> Input:
    folder = BUILD / f"mnist-{datasets.load_dataset(source, split='train')._fingerprint}"
    folder.mkdir(parents=True, exist_ok=True)
    return Input("mnist", source, folder)


def generated(kind: str, times: int = 1) -> Input:
    """Seeded data in Arrow files, in the chunks that `datasets` writes. It is made once."""
    rows = ROWS[kind] * times
    folder = BUILD / f"{kind}-{rows}"
    if not (folder / "data").exists():
        print(f"Writing {rows:,} rows of {kind}", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        _MAKERS[kind](np.random.default_rng(0), rows).save_to_disk(folder / "unfinished")
        (folder / "unfinished").rename(folder / "data")
    return Input(kind, str(folder / "data"), folder)


def _table(random: np.random.Generator, rows: int, width: int = 16) -> datasets.Dataset:
    columns = {f"x{n:02}": random.standard_normal(rows, np.float32) for n in range(width)}
    return datasets.Dataset(pa.table(columns), fingerprint="table")


def _tokens(random: np.random.Generator, rows: int) -> datasets.Dataset:
    offsets = np.cumsum([0, *random.integers(16, 257, rows)], dtype=np.int32)
    ids = pa.ListArray.from_arrays(offsets, random.integers(1, 30_000, offsets[-1], np.int32))
    table = pa.table({"input_ids": ids, "label": random.integers(0, 2, rows)})
    return datasets.Dataset(table, fingerprint="tokens")


def _jpegs(random: np.random.Generator, rows: int) -> datasets.Dataset:
    grain = random.normal(0, 6, (448, 224, 1))

    def photo() -> dict[str, Any]:
        """Smooth colours and grain, which compress about as well as a photograph."""
        colours = Image.fromarray(random.integers(0, 256, (12, 12, 3), np.uint8))
        pixels = np.asarray(colours.resize((224, 224))) + grain[random.integers(224) :][:224]
        file = io.BytesIO()
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=90)
        return {"bytes": file.getvalue(), "path": None}

    columns = {"image": [photo() for _ in range(rows)], "label": random.integers(0, 10, rows)}
    features = datasets.Features(image=datasets.Image(), label=datasets.Value("int64"))
    return datasets.Dataset.from_dict(columns, features)


def _photos(random: np.random.Generator, rows: int) -> datasets.Dataset:
    """As in ImageNet: about 500x375, a quarter upright, and 100 KB. The label is the row."""
    grain = random.normal(0, 10.5, (1100, 1100, 1)).astype(np.float32)

    def photo() -> dict[str, Any]:
        sides = random.integers((450, 335), (551, 416)).tolist()
        width, height = sides[::-1] if random.random() < 0.25 else sides
        top, left = random.integers(500, size=2)
        pixels = grain[top : top + height, left : left + width]
        for cells, share in ((5, 0.6), (24, 0.25), (96, 0.15)):  # shapes, and finer textures
            colours = Image.fromarray(random.integers(0, 256, (cells, cells, 3), np.uint8))
            pixels = pixels + np.float32(share) * np.asarray(colours.resize((width, height)))
        file = io.BytesIO()
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=92)
        return {"bytes": file.getvalue(), "path": None}

    columns = {"image": [photo() for _ in range(rows)], "label": range(rows)}
    features = datasets.Features(image=datasets.Image(), label=datasets.Value("int64"))
    return datasets.Dataset.from_dict(columns, features)


_MAKERS: dict[str, Callable[..., Any]] = {
    "table": _table,
    "features": partial(_table, width=30),
    "tokens": _tokens,
    "jpegs": _jpegs,
    "photos": _photos,
}


def pad(lists: Any, width: int | None = None) -> Array:
    padded = np.zeros((len(lists), width or max(map(len, lists))), np.int32)
    for row, ids in zip(padded, lists, strict=True):
        row[: len(ids)] = ids
    return padded


def dense(batch: Batch) -> Batch:
    return {**batch, "input_ids": pad(batch["input_ids"], 256)} if "input_ids" in batch else batch


def digest(batch: Batch) -> Array:
    """A number for each row, from its values and their places. harness.jl has the same.

    It ignores what contestants may differ in: widths of numbers, zeros on the right, and whether
    channels come first.
    """
    total: Any = 0
    for number, name in enumerate(sorted(batch), 1):
        values = np.asarray(batch[name])
        if values.ndim == 4 and values.shape[1] <= 3:
            values = np.moveaxis(values, 1, -1)
        if values.dtype.kind == "f":
            values = values.astype(np.float32).view(np.int32)
        values = values.reshape(len(values), -1)
        places = np.arange(1, values.shape[1] + 1) + number
        total = total + np.einsum("ij,j->i", values, places**3, dtype=np.int64)
    return total
