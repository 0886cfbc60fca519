"""Small corpora in files. The row `x` has the tokens `[x, x, ...]`."""

import json

import pyarrow as pa
import pyarrow.parquet as pq

from hfbridge import load_dataset

UNEVEN = [37, 0, 5, 120, 61, 1, 76]  # 300 rows


def table_of(first, count):
    xs = range(first, first + count)
    ids = pa.array([[x] * (1 + x % 7) for x in xs], pa.list_(pa.int32()))
    return pa.table({"x": pa.array(xs, pa.int64()), "ids": ids})


def write(folder, kind="parquet", sizes=UNEVEN, group=10, first=0):
    """`kind` is also the files' ending."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, size in enumerate(sizes):
        table, path = table_of(first, size), folder / f"train-{number:03}.{kind}"
        first += size
        if kind == "parquet":
            with pq.ParquetWriter(path, table.schema) as writer:
                for batch in table.to_batches(group) if size else ():
                    writer.write_batch(batch)
        elif kind == "arrow":
            with (pa.ipc.new_file if number % 2 else pa.ipc.new_stream)(
                path, table.schema
            ) as writer:
                writer.write_table(table, max_chunksize=group)
        elif size:
            path.write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))


def stream(folder, kind="parquet", **options):
    write(folder, kind, **options)
    builder = {"jsonl": "json"}.get(kind, kind)
    return load_dataset(builder, data_files=f"{folder}/*", split="train", streaming=True)


def xs(batches, column="x"):
    return [batch[column].tolist() for batch in batches]


def flat(batches):
    return [x for batch in batches for x in batch]
