"""Writes the files beside this one. Only commit 860d931, format version 1, may run it.

They hold what that release stored, with what it read from each. Later releases must read the same.
"""

import json
import os
import shutil
import sys
import tempfile
from itertools import islice
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "python"))
FOLDER = Path(tempfile.mkdtemp())
os.environ["HF_HOME"] = str(FOLDER / "home")

import datasets  # noqa: E402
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


def loader_state(make):
    loader = make()
    loader.set_epoch(2)
    batches = iter(loader)
    list(islice(batches, 2))
    state = loader.state_dict()
    return {"state": state, "rest": released.xs(batches), "next epoch": released.xs(loader)}


def stream_state(make):
    rows = iter(stream := make())
    list(islice(rows, 17))
    return {"state": stream.state_dict(), "rest": released.xs(rows)}


def write_json(name, entries):
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    (HERE / name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write_files()
    write_json("loaders.json", {name: loader_state(f) for name, f in released.LOADERS.items()})
    write_json("streams.json", {name: stream_state(f) for name, f in released.STREAMS.items()})
    objects = pickled_objects()
    (HERE / "pickles").mkdir(exist_ok=True)
    for name, value in objects.items():
        released.dump(value, HERE / "pickles" / f"{name}.pickle", FOLDER)
    values = {name: released.values_of(value) for name, value in objects.items()}
    write_json("pickles.json", {"datasets": datasets.__version__, **values})
    write_json("python_names.json", released.public_names())
    shutil.rmtree(FOLDER)
