"""The recipe with other libraries. Each gives None where it is not installed."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import datasets
import numpy as np
from harness import Pass
from inputs import Input
from torch.utils.data import DataLoader

BATCH, SIDE, CORES = 64, 224, 2
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def _transformed(recipe: Any, batch: dict[str, Any]) -> dict[str, Any]:
    return batch | {"image": list(map(recipe, batch["image"]))}


def torchvision(data: Input, workers: int = CORES) -> Pass | None:
    try:
        import torch
        from torchvision.transforms import v2
    except (ImportError, RuntimeError):
        return None
    steps = [v2.RandomResizedCrop(SIDE), v2.RandomHorizontalFlip(), v2.ToImage()]
    recipe = v2.Compose([*steps, v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)])
    ds = data.load().with_transform(partial(_transformed, recipe))
    loader = DataLoader(
        ds,
        BATCH,
        shuffle=True,
        num_workers=workers,
        persistent_workers=True,
        pin_memory=torch.cuda.is_available(),
    )
    return Pass(lambda: loader)


def dali(data: Input) -> Pass | None:
    """From JPEG files, written off the clock. Its batches are not even copied out of it."""
    try:
        from nvidia.dali import Pipeline, fn, types
    except ImportError:
        return None
    cells = data.load().cast_column("image", datasets.Image(decode=False))["image"]
    files = [data.folder / f"{row}.jpg" for row in range(len(cells))]
    for path, cell in zip(files, cells, strict=True):
        path.write_bytes(cell["bytes"])
    # With no GPU it has one stage, and reading ahead would only work during another's turn.
    in_step = {"exec_async": False, "exec_pipelined": False, "prefetch_queue_depth": 1}
    with Pipeline(BATCH, CORES, device_id=None, seed=0, **in_step) as pipeline:
        names, rows = list(map(str, files)), list(range(len(files)))
        jpegs, labels = fn.readers.file(files=names, labels=rows, shuffle_after_epoch=True)
        images = fn.decoders.image_random_crop(jpegs, output_type=types.RGB)
        images = fn.resize(images, size=(SIDE, SIDE), antialias=True)
        mean, std = ([255 * x for x in each] for each in (MEAN, STD))
        images = fn.crop_mirror_normalize(images, mean=mean, std=std, mirror=fn.random.coin_flip())
        pipeline.set_outputs(images, labels)
    pipeline.build()

    def epoch() -> Iterator[Any]:
        return (pipeline.run() for _ in range(len(files) // BATCH))

    def as_batch(outputs: Any) -> dict[str, Any]:
        images, labels = (np.stack(list(map(np.asarray, each))) for each in outputs)
        return {"image": images, "label": labels[:, 0]}

    return Pass(epoch, as_batch=as_batch)


def ffcv(data: Input, write_mode: str) -> Pass | None:
    """From a file of its own, written off the clock, that holds "jpg" files or "raw" pixels."""
    try:
        from ffcv import DatasetWriter, Loader, fields, transforms
        from ffcv.fields import decoders
        from ffcv.loader import OrderOption
    except ImportError:
        return None
    if not (path := data.folder / f"{write_mode}.beton").exists():
        columns = {
            "image": fields.RGBImageField(write_mode, jpeg_quality=92),
            "label": fields.IntField(),
        }
        rows = [(np.asarray(row["image"]), row["label"]) for row in data.load()]
        DatasetWriter(str(path), columns, num_workers=CORES).from_indexed_dataset(rows)
    images = [
        decoders.RandomResizedCropRGBImageDecoder((SIDE, SIDE)),
        transforms.RandomHorizontalFlip(),
        transforms.NormalizeImage(255 * np.array(MEAN), 255 * np.array(STD), np.float32),
    ]
    pipelines = {"image": images, "label": [decoders.IntDecoder()]}
    loader = Loader(str(path), BATCH, CORES, order=OrderOption.RANDOM, seed=0, pipelines=pipelines)

    def as_batch(outputs: Any) -> dict[str, Any]:
        return {"image": outputs[0].transpose(0, 3, 1, 2), "label": outputs[1][:, 0]}

    return Pass(lambda: loader, as_batch=as_batch)
