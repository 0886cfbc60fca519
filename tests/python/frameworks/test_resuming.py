"""A resumed run has the batches, learning rates and weights of an unbroken one."""

import pytest
import resuming
import running

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("kind", resuming.KINDS)
@pytest.mark.parametrize("run", resuming.RUNS)
@pytest.mark.slow
def test_one_rank(run, kind, tmp_path):
    resuming.check(run, kind, tmp_path)


@pytest.mark.slow
def test_two_ranks(tmp_path):
    printed = running.torchrun(tmp_path, resuming.__file__, tmp_path)
    assert "rank 0 of 2 is done" in printed and "rank 1 of 2 is done" in printed
