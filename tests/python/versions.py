"""Marks for tests whose independent answer is wrong, or absent, in the oldest `datasets`."""

import datasets
import pytest
from packaging.version import Version

IS_DATASETS_4 = Version(datasets.__version__).major < 5


def needs_datasets_5(reason):
    return pytest.mark.skipif(IS_DATASETS_4, reason=f"datasets 4 {reason}")
