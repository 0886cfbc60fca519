"""One test for each private name of `datasets`, so that a new version fails by that name."""

import ast
import concurrent.futures
import inspect
import re
from pathlib import Path

import datasets
import pytest
from versions import needs_datasets_5

import hfbridge
from hfbridge.streams.tables import StreamTables
from hfbridge.upstream import internals
from hfbridge.upstream.corrections import corrected
from hfbridge.upstream.stages import KINDS

PACKAGE = Path(hfbridge.__file__).parent
SOURCE = Path(internals.__file__)
REACHING_IN = ("stages", "internals", "lightning", "accelerate", "unread")
IMPORTS = [
    (node.module, alias.name)
    for node in ast.parse(SOURCE.read_text()).body
    if isinstance(node, ast.ImportFrom) and node.module.startswith("datasets")
    for alias in node.names
]


def table():
    return datasets.Dataset.from_dict({"x": [3, 1, 2, 0]})


def stream():
    return table().to_iterable_dataset(num_shards=2)


def node_part():
    return datasets.distributed.split_dataset_by_node(stream(), 1, 2)


def formatted():
    return table().with_format("numpy", ["x"], True, dtype=None)


def excerpt(hf, rows):
    return internals.Excerpt(hf, rows, internals.format_arguments(hf))


def refingerprinted():
    internals.set_fingerprint(hf := table(), "abc")
    return internals.fingerprint(hf) == "abc" and len(internals.fingerprint(table())) > 3


CHECKS = {
    "_format_type _format_columns _output_all_columns": lambda: (
        internals.format_arguments(formatted())[:3] == ("numpy", ["x"], True)
    ),
    "_format_kwargs": lambda: internals.format_kwargs(formatted()) == {"dtype": None},
    "_iter_arrow": lambda: all(
        map(inspect.isgeneratorfunction, internals._READS_ON_THREADS.values())
    ),
    "_fingerprint": refingerprinted,
    "_indices": lambda: internals.indices(table().sort("x")).column(0).to_pylist() == [3, 1, 2, 0],
    "query_table": lambda: internals.stored_row(table().sort("x"), 3).to_pydict() == {"x": [3]},
    "_type": lambda: internals.is_feature(datasets.Image()) and not internals.is_feature(table()),
    "_distributed": lambda: (
        (internals.node(node_part()).rank, internals.node(stream())) == (1, None)
    ),
    "_token_per_repo_id": lambda: internals.tokens(stream()) == {},
    "_formatting": lambda: internals.stream_format(stream().with_format("numpy")) == "numpy",
    "_ex_iterable iter_arrow": lambda: (
        internals.gives_arrow(stream()) and not internals.gives_arrow(stream().map(dict))
    ),
    "function": lambda: (
        internals.runs_user_code(stream().with_format("arrow").map(lambda t: t, batched=True))
        and not internals.runs_user_code(stream())
    ),
    "BufferShuffled ex_iterable": lambda: (
        internals.has_shuffle_buffer(stream().shuffle(seed=0).take(2))
        and not internals.has_shuffle_buffer(stream())
    ),
    "ex_iterables": lambda: internals.has_shuffle_buffer(
        datasets.concatenate_datasets([stream(), stream().shuffle(seed=0)])
    ),
    "batched with_indices": lambda: (
        [StreamTables(stream().map(dict, **how)).by_shard for how in HOW] == [True, False, False]
    ),
    "_data _info": lambda: (
        internals.has_read_settings(hf := table(), internals.read_settings(hf), hf.features)
        and list(excerpt(hf, range(1, 3))) == [{"x": 1}, {"x": 2}]
        and list(excerpt(hf.sort("x"), range(1, 2))) == [{"x": 1}]
    ),
    "_getitem": lambda: (
        internals.read_columns(table().add_column("y", [4] * 4), 0, ["y"]) == {"y": 4}
    ),
    "_FORMAT_TYPES _tensorize": lambda: (
        hasattr(datasets.formatting._FORMAT_TYPES["numpy"], "_tensorize")
        and not internals.ReadMethods(formatted()).are_patched
    ),
    "_fast_select_column": lambda: (
        (hf := internals.KeepsColumns.from_dict({"x": [3]}))["x"][0] == 3 and "x" in hf._columns[2]
    ),
    "keys_to_format": lambda: (
        table().map(lambda row: {"y": internals.is_unread(row, "x")})["y"][:] == [True] * 4
    ),
    "_get_cache_file_path": lambda: callable(datasets.Dataset._get_cache_file_path),
    "_prepare_single_hop_path_and_storage_options": lambda: (
        internals.with_hub_options(lambda _: {"token": "own"})[2]("hf://datasets/a/b")[1]["hf"][
            "token"
        ]
        == "own"
    ),
    "file_utils.time": lambda: internals.with_retry_pause(print)[2].sleep is print,
    "_cast_table": lambda: callable(internals.Parquet._cast_table),
    "_get_pipeline_from_tar": lambda: list(internals.tar_samples(["a.tar"], [[]])) == [],
    "utils.json.pd": lambda: (
        corrected(datasets.Json().encode_example)([0.1 + 0.2]) == "[0.30000000000000004]"
        and corrected(datasets.Json().decode_example)("0.30000000000000004") > 0.3
    ),
    "_prepare_ex_iterable_for_iteration": lambda: (
        list(internals.python_rows(stream(), 0)) == list(table())
    ),
}
HOW = [{}, {"batched": True}, {"with_indices": True}]


@pytest.mark.parametrize("names", CHECKS)
def test_private_name(names):
    assert CHECKS[names]()


@pytest.mark.parametrize(("module", "name"), IMPORTS)
def test_name_in_a_submodule(module, name):
    assert hasattr(__import__(module, fromlist=[name]), name)


# `datasets` 4 lacks the last, and shuffles without it.
@pytest.mark.parametrize("name", list(KINDS)[:-1])
def test_stage(name):
    assert isinstance(getattr(datasets.iterable_dataset, name), type)


def test_blocks_of_a_joined_table(tmp_path):
    table().save_to_disk(tmp_path, num_shards=2)
    runs = internals.tables_under(datasets.load_from_disk(tmp_path))
    assert [[(len(t), Path(t.path).parent) for t in run] for run in runs] == [[(2, tmp_path)]] * 2


def test_each_private_name_has_a_check():
    used = set(re.findall(r"""(?:hf\.|")(_[a-z]\w+)""", SOURCE.read_text()))
    assert used <= set(" ".join(CHECKS).split())


def test_no_other_module_reaches_into_datasets_or_torch():
    """A private attribute must be one that our own code defines, and submodules stay unnamed."""
    files = [path for path in PACKAGE.rglob("*.py") if not path.stem.endswith(REACHING_IN)]
    text = "".join(path.read_text() for path in files)
    assigned = re.findall(r"(?:def |^    |self\.)(_[a-z]\w*)", text, re.MULTILINE)
    standard = {"_asdict", "_replace", "_xoptions", "_exit", "_register_atexit"}
    assert set(re.findall(r"\.(_[a-z]\w*)", text)) - set(assigned) - standard == set()
    submodules = re.findall(r"(?:from|import) ((?:datasets|torch)\.[\w.]+)", text)
    assert set(submodules) <= {"datasets.exceptions", "datasets.utils"}


@needs_datasets_5("reads no stream on threads")
def test_a_pool_is_replaced_only_where_it_is_chosen_and_only_for_a_while():
    seen = []

    def choose(callbacks):
        seen.append(callbacks)

    mixed = datasets.interleave_datasets([stream().map(dict), stream()])
    internals.replace_pools(choose)
    try:
        assert datasets.iterable_dataset.concurrent.futures.wait is concurrent.futures.wait
        assert [row["x"] for row in mixed][:6] == [3, 3, 1, 1, 2, 2]
    finally:
        internals.replace_pools(None)
    assert seen == [[dict, *[datasets.Dataset._generate_tables_from_shards] * 2]]
    assert datasets.iterable_dataset.concurrent is concurrent
