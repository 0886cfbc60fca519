"""Writes the files beside this one. Only commit 860d931, format version 1, may run it.

They hold what that release stored, with what it read from each. Later releases must read the same.
"""

import os
import re
import shutil
import sys
import tempfile
from itertools import islice
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "python"))
FOLDER = Path(tempfile.mkdtemp())
os.environ["HF_HOME"] = str(FOLDER / "home")

import media  # noqa: E402
import pyarrow as pa  # noqa: E402
import released  # noqa: E402

import hfbridge  # noqa: E402


def write_files():
    files = HERE / "files"
    table = pa.table({"ids": [[1], [2, 3], [4, 5, 6]], "y": [0, 1, 0]})
    with pa.ipc.new_stream(files / "rows.arrow", table.schema) as writer:
        writer.write_table(table)
    (files / "rows.csv").write_text("zip;n;v\n01234;1;4,5\n90210;;2,25\n")
    (files / "rows.jsonl").write_text('{"a": {"b": [0.5]}, "t": "x"}\n{"a": {"b": []}}\n')
    (files / "pictures").mkdir(exist_ok=True)
    (files / "pictures" / "a.png").write_bytes(media.encode(media.pixels(2, 2)))
    (files / "pictures" / "metadata.csv").write_text("file_name,n\na.png,7\n")
    shutil.copytree(files, FOLDER, dirs_exist_ok=True)


def pickled_objects():
    tokens = hfbridge.Dataset({"ids": [[1], [2, 3], [4, 5, 6]], "y": ["a", "b", "a"]})
    sizes = [(4, 6, 3), (5, 3)]
    photos = hfbridge.Dataset(media.files([media.encode(media.pixels(*s)) for s in sizes]))
    labelled = tokens.class_encode_column("y")
    stream = released.numbers().to_iterable_dataset(num_shards=4).shuffle(seed=1, buffer_size=5)
    list(islice(stream, 30))
    stream.load_state_dict(stream.state_dict())

    def local(kind, **where):
        return hfbridge.load_dataset(kind, split="train", streaming=True, **where)

    return {
        "plain": tokens,
        "padded": tokens.with_padding({"ids": 9}, side="left", max_length=2, lengths=True),
        "padded_torch": tokens.with_format("torch", ["ids"]).with_padding({"ids": 0}, mask=True),
        "images": photos.with_images("x", mode="RGB", size=(2, 2), crop=True, resample="nearest"),
        "images_torch": photos.with_images("x", mode="L", size=(2, 3)).with_format("torch"),
        "transformed": tokens.with_batch_transform(dict).shuffle(seed=0),
        "labels": labelled.cast(labelled.features),
        "on_disk": hfbridge.Dataset.from_file(str(FOLDER / "rows.arrow")).select([2, 0]),
        "column": tokens["ids"],
        "splits": hfbridge.DatasetDict(train=tokens.with_padding({"ids": 0}), test=tokens),
        "stream_resumed": stream,
        "stream_padded": tokens.to_iterable_dataset().with_padding({"ids": 0}, multiple_of=2),
        "stream_mapped": tokens.to_iterable_dataset().with_format("numpy").map(dict),
        "stream_column": tokens.to_iterable_dataset()["ids"],
        "stream_splits": hfbridge.IterableDatasetDict(train=tokens.to_iterable_dataset()),
        "stream_csv": local("csv", data_files=str(FOLDER / "rows.csv")),
        "stream_json": local("json", data_files=str(FOLDER / "rows.jsonl")),
        "stream_folder": local("imagefolder", data_dir=str(FOLDER / "pictures")),
    }


def pickled_loaders():
    cases, mid, ds = released.LOADERS, released.in_mid_pass, released.numbers()
    bad = media.files([media.encode(media.pixels(2, 2)), b"damaged"] * 3)
    loaders = {name: make() for name, make in cases.items() if name != "by length"}  # a closure
    for name in ("shuffled", "weighted", "stream", "shuffled stream", "mapped stream"):
        loaders[f"{name}, in mid-pass"] = mid(cases[name]())
        loaders[f"{name}, resumed"] = released.resumed(cases[name])
    loaders["drawn seed"] = hfbridge.Loader(ds, 6, True)
    loaders["threads"] = hfbridge.Loader(
        ds, 9, seed=1, transform=dict, random_transform=released.jittered, num_threads=2, prefetch=3
    )
    loaders["skipping"] = mid(hfbridge.Loader(bad, 2, seed=0, on_error="skip", max_skipped=3))
    return {re.sub(r"\W+", "_", name): loader for name, loader in loaders.items()}


if __name__ == "__main__":
    write_files()
    for name, cases, state in (
        ("loaders.json", released.LOADERS, released.loader_state),
        ("streams.json", released.STREAMS, released.stream_state),
    ):
        released.write_json(HERE / name, {case: state(make) for case, make in cases.items()})
    released.write_pickles(pickled_objects(), HERE / "pickles", FOLDER)
    released.write_pickles(pickled_loaders(), HERE / "pickled_loaders", FOLDER)
    released.write_json(HERE / "python_names.json", released.public_names())
    shutil.rmtree(FOLDER)
