import media
import numpy as np

from hfbridge import Dataset
from hfbridge.cli.speed import measure


def test_each_row_is_read_once_for_the_first_pace():
    trial = measure(Dataset({"x": np.arange(300)}), ["x"], 1)
    assert (trial.tried, trial.first.rows, trial.bad) == (300, 300, [])
    assert trial.later.rows > 0


def test_the_deadline_ends_both_reads_after_one_small_batch():
    trial = measure(Dataset({"x": np.arange(300)}), ["x"], 1e-12)
    assert (trial.tried, trial.first.rows, trial.later.rows) == (2, 2, 2)


def test_bad_rows_are_found_and_not_timed():
    files = [media.encode(media.pixels(4, 4))] * 50
    files[7] = files[31] = b"junk"
    trial = measure(Dataset(media.files(files)), ["x"], 1)
    assert sorted(error.row for error in trial.bad) == [7, 31]
    assert trial.tried == 50
    assert trial.first.rows <= 48
