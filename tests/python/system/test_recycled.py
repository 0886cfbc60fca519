import numpy as np
import pytest
import torch

from hfbridge.system import recycled


@pytest.mark.parametrize(
    "keep", [lambda a: a, lambda a: a[1].T[2:], lambda a: torch.from_numpy(a)[1]]
)
def test_memory_is_used_again_only_after_its_last_view(keep):
    def filled(value):
        array = recycled.empty((4, 600, 600), np.dtype("float32"))
        array[:] = value
        return array

    first = filled(1)
    address, kept = first.ctypes.data, keep(first)
    del first
    assert address not in [filled(2).ctypes.data for _ in range(3)]
    assert (kept == 1).all()
    del kept
    assert filled(3).ctypes.data == address
