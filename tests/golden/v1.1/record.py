"""Writes the files beside this one. Only commit 9abdc23 may run it.

They hold what that release added to format version 1, with what it read from each.
"""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "python"))
FOLDER = Path(tempfile.mkdtemp())
os.environ["HF_HOME"] = str(FOLDER / "home")

import augmented  # noqa: E402
import media  # noqa: E402
import pyarrow as pa  # noqa: E402
import pyarrow.parquet as pq  # noqa: E402
import released  # noqa: E402

import hfbridge  # noqa: E402
from hfbridge import Dataset, Loader, compat  # noqa: E402
from hfbridge import vision as v  # noqa: E402

EVERY_OPERATION = [
    v.Resize(24, "bicubic", max_size=40),
    v.RandomCrop(20, (1, 2), True, (1, 2, 3)),
    v.RandomResizedCrop((6, 7), (0.3, 0.9), (0.5, 2), "nearest"),
    v.RandomHorizontalFlip(0.4),
    v.RandomVerticalFlip(0.6),
    v.CenterCrop(2),
    v.ToFloat(),
    v.Normalize([0.25, 0.5, 0.75], [0.5]),
]


def write_files():
    (HERE / "files").mkdir(exist_ok=True)
    tags = pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int64()))
    pq.write_table(pa.table({"tags": tags}), HERE / "files" / "maps.parquet")
    for files in (released.V1 / "files", HERE / "files"):
        shutil.copytree(files, FOLDER, dirs_exist_ok=True)


def pickled_objects():
    tokens = Dataset({"ids": [[1], [2, 3], [4, 5, 6]], "y": ["a", "b", "a"]})
    labelled = tokens.class_encode_column("y")
    table = Dataset({"a": [1, 2, 4], "b": [0.5, None, 2], "c": [True, False, True]})
    matrices = table.with_matrix("a", ["a", "b"], True, 7).with_matrix("m", ["c", "b"], fill=-1)
    scenes = Dataset(augmented.scenes(3)).with_images("image", short_side=20, resample="box")
    fixed = [v.Resize((4, 5), "nearest"), v.RandomHorizontalFlip(1), v.CenterCrop(3)]
    followed = scenes.with_image_transforms("image", fixed, **augmented.FOLLOWERS)
    photos = Dataset(media.files([media.encode(media.pixels(16, 16, 3), "JPEG")]))
    plain = compat.Dataset.from_dict({"x": [1, 2, 3]})

    def local(kind, **where):
        return hfbridge.load_dataset(kind, split="train", streaming=True, **where)

    return {
        "padded": tokens.with_padding(
            {"ids": 9}, side="left", max_length=2, multiple_of=2, lengths=True, mask=True
        ),
        "images": photos.with_images("x", mode="L", size=(2, 2), draft=True, store=False),
        "followed": followed,
        "followed_flat": followed.flatten().rename_column("image", "photo"),
        "followed_stream": followed.to_iterable_dataset().with_format("torch"),
        "matrices": matrices,
        "matrix_stream": table.to_iterable_dataset().with_matrix("x", ["c", "a"], True),
        "statistics": matrices.matrix_statistics("a"),
        "operations": EVERY_OPERATION,
        "batch_with_nulls": table[:],
        "transformed": tokens.with_batch_transform(dict).with_format("torch", ["y"]),
        "labels": labelled.cast(labelled.features),
        "on_disk": Dataset.from_file(str(FOLDER / "rows.arrow")).select([2, 0]),
        "column": tokens["ids"],
        "splits": hfbridge.DatasetDict(train=matrices, test=table),
        "packed": tokens.pack({"ids": 0}, 4),
        "stream_packed": released.packed("best_fit").take(5),
        "stream_mixed": released.mixed(**released.DRAWN).select_columns("x"),
        "stream_mapped": tokens.to_iterable_dataset().with_format("numpy").map(dict),
        "stream_column": tokens.to_iterable_dataset()["ids"],
        "stream_splits": hfbridge.IterableDatasetDict(train=tokens.to_iterable_dataset()),
        "stream_csv": local("csv", data_files=str(FOLDER / "rows.csv")),
        "stream_json": local("json", data_files=str(FOLDER / "rows.jsonl")),
        "stream_folder": local("imagefolder", data_dir=str(FOLDER / "pictures")),
        "stream_maps": local("parquet", data_files=str(FOLDER / "maps.parquet")).take(0),
        "compat_dataset": plain.with_format("numpy").shuffle(seed=0),
        "compat_stream": plain.to_iterable_dataset(),
        "compat_splits": compat.DatasetDict(train=plain),
        "compat_stream_splits": compat.IterableDatasetDict(train=plain.to_iterable_dataset()),
    }


def pickled_loaders():
    mid, ds = released.in_mid_pass, released.numbers().select_columns("x")
    stream = ds.to_iterable_dataset(num_shards=4)
    uncounted = stream.filter(released.is_kept)
    cases = {name: released.LOADERS[name] for name in ("weighted", "by length", "mapped stream")}
    cases |= {
        "rank 2 of 3": lambda: Loader(ds, 4, True, 5, True, rank=2, world_size=3),
        "stream": lambda: Loader(stream, 6, True, 5, buffer_size=8),
        "by shard": lambda: released.by_shard(stream, 3, True, rank=1, world_size=3),
        "uncounted": lambda: released.by_shard(uncounted, 4, False),
        "stepped": lambda: released.by_shard(uncounted, 4, True, steps_per_epoch=9),
        "packed": lambda: Loader(released.packed(), 9, seed=5),
    }
    loaders = {f"{name}, in mid-pass": mid(make()) for name, make in cases.items()}
    for name in ("stream", "mapped stream", "by shard", "stepped"):
        loaders[f"{name}, resumed"] = released.resumed(cases[name])
    bad = media.files([media.encode(media.pixels(2, 2)), b"damaged"] * 3)
    # Draws follow the order in which columns got their operations, not that of the columns.
    scenes = Dataset(augmented.scenes(3).select_columns(["image", "mask"])).with_images("image")
    scenes = scenes.with_image_transforms("mask", [v.RandomCrop(3)])
    scenes = scenes.with_image_transforms("image", EVERY_OPERATION).with_images("mask", mode="L")
    loaders |= {
        "drawn seed": Loader(ds, 6, True),
        "threads": Loader(
            ds, 9, seed=1, transform=dict, random_transform=released.jittered, num_threads=2
        ),
        "workers": Loader(ds, 9, seed=1, transform=released.with_global_draws, num_workers=2),
        "device": Loader(ds, 20, seed=0, device="cpu", pin_memory=True),
        "skipping": mid(Loader(bad, 2, seed=0, on_error="skip", max_skipped=3)),
        "augmented": Loader(scenes, 2, True, 3),
    }
    return {re.sub(r"\W+", "_", name): loader for name, loader in loaders.items()}


if __name__ == "__main__":
    write_files()
    for name, cases, state in (
        ("loaders.json", released.ADDED_LOADERS, released.loader_state),
        ("streams.json", released.ADDED_STREAMS, released.stream_state),
    ):
        released.write_json(HERE / name, {case: state(make) for case, make in cases.items()})
    released.write_pickles(pickled_objects(), HERE / "pickles", FOLDER)
    released.write_pickles(pickled_loaders(), HERE / "pickled_loaders", FOLDER)
    released.write_json(HERE / "python_names.json", released.public_names())
    shutil.rmtree(FOLDER)
