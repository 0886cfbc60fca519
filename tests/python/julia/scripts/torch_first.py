"""torch before juliacall: a Julia transform under a DataLoader, with workers too."""

import runpy
from pathlib import Path


def main():
    import pytest
    import torch
    from torch.utils.data import DataLoader

    from hfbridge import Dataset

    ds = Dataset({"x": torch.arange(12).reshape(6, 2), "y": range(6)}).with_format("torch")
    expected = [[[0, 10], [20, 30], [40, 50]], [[60, 70], [80, 90], [100, 110]]]

    def batches(dataset, **options):
        return [x.tolist() for x, _ in DataLoader(dataset, batch_size=3, **options)]

    from_text = ds.with_jltransform('b -> (10 .* b["x"], b["y"])')
    assert batches(from_text) == expected

    from juliacall import Main as jl

    named = jl.seval('const BY = 10; scaled(b) = (BY .* b["x"], b["y"]); scaled')
    spawned = {"num_workers": 1, "multiprocessing_context": "spawn"}
    assert batches(ds.with_jltransform(named), **spawned) == expected
    with pytest.raises(RuntimeError, match="spawn"):
        batches(from_text, num_workers=1, multiprocessing_context="fork")

    manual = runpy.run_path(str(Path(__file__).parents[2] / "manual.py"))
    for page, blocks in manual["programs"]().items():
        if page.stem == "juliacall":
            manual["run"](page, blocks)
    print("done")


if __name__ == "__main__":
    main()
