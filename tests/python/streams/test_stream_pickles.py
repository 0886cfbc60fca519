"""A pickle of a stream names nothing of ours but `rebuild`, so that classes are free to move."""

import io
import pickle

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from released import is_kept, packed, stream, values_of

from hfbridge import load_dataset


def with_maps(folder):
    column = pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8()))
    pq.write_table(pa.table({"m": column}), path := folder / "maps.parquet")
    return load_dataset("parquet", data_files=str(path), split="train", streaming=True)


@pytest.mark.parametrize(
    "make",
    [lambda _: packed(), lambda _: stream().with_format("numpy").filter(is_kept), with_maps],
    ids=["packed", "filtered", "with maps"],
)
def test_a_pickle_names_only_rebuild(make, tmp_path):
    names = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    made = make(tmp_path)
    opened = Noting(io.BytesIO(pickle.dumps(made.hf))).load()
    assert values_of(opened) == values_of(made.hf)
    assert {name for name in names if name.startswith("hfbridge")} == {"hfbridge.pickling.rebuild"}
