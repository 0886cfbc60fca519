import re

import media
import numpy as np
import pytest
from cases import CASES

from hfbridge import Dataset
from hfbridge.cli.forms import batch_forms, slow_reasons


def described(hf):
    return Dataset(hf)._view().output("x").reader.describe()


def test_the_python_form_is_that_of_a_real_batch():
    for name, case in CASES.items():
        if not name.startswith("audio"):
            hf = case.build()
            form, batch = batch_forms(described(hf))[0], Dataset(hf)[:]["x"]
            if isinstance(batch, list):
                assert form.startswith("list of "), name
                assert form.endswith("|None") >= (None in case.expected and "object" not in form)
            else:
                shape = re.sub(r"\d+", "N", str(batch.shape), count=1)
                masked = "masked " * np.ma.isMaskedArray(batch)
                assert form == f"{masked}{batch.dtype} {shape}", name


@pytest.mark.parametrize(
    ("case", "julia"),
    [
        ("uint16", "UInt16 (N,)"),
        ("bool_null", "Bool|Missing (N,)"),
        ("date32", "Date (N,)"),
        ("timestamp_ms", "DateTime (N,)"),
        ("string_null", "Vector of String|Missing"),
        ("binary", "Vector of Vector{UInt8}"),
        ("array3d", "Float32 (4, 3, 2, N)"),
        ("list_of_bools", "Bool (3, N)"),
        ("array2d_dynamic", "Vector of Int64 (3, ?)"),
        ("list_ragged_with_holes", "Vector of Int32|Missing (?,)"),
        ("list_ragged_null", "Vector of (Int32 (?,))|Missing"),
        ("struct", "Vector of Dict"),
        ("image_grey", "UInt8 (6, 4, N)"),
        ("image_rgb", "UInt8 (3, 6, 4, N)"),
        ("image_sizes", "Vector of Array ([C,] ?, ?)"),
    ],
)
def test_julia_forms(case, julia):
    assert batch_forms(described(CASES[case].build()))[1] == julia


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("struct_with_image", None),
        ("list_ragged_strings_null", None),
        ("image_sizes_null", None),
        ("audio_mono", None),
        ("list_of_decimals", "formatter"),
    ],
)
def test_slow_reasons(case, reason):
    found = list(slow_reasons(described(CASES[case].build())))
    assert [reason in each for each in found] == [True] * (reason is not None)


@pytest.mark.parametrize(("budget", "reason"), [("0", "no store"), ("120", "room for 2 of 3")])
def test_a_store_without_room_is_slow(budget, reason, monkeypatch):
    monkeypatch.setenv("HFBRIDGE_STORE_BYTES", budget)
    (found,) = slow_reasons(described(media.files([media.encode(media.pixels(4, 6))] * 3)))
    assert reason in found
