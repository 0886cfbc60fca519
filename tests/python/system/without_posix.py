"""Reads as on Windows, whose Python lacks these names. Spawned workers run the top of this too.

They are hidden from hfbridge alone, since other packages need them on a POSIX system.
"""

import builtins
import os
import re

import datasets
import numpy as np
import torch
from PIL import Image

MODULES = {"fcntl", "grp", "pwd", "resource", "termios"}
NAMES = {
    "os": "fork|register_at_fork|gete?[ug]id|uname|pread|pwrite|sysconf|sched_.*|killpg|f?statvfs"
    "|posix_.*|mkfifo|O_(DIRECTORY|NOFOLLOW|CLOEXEC|NONBLOCK)",
    "mmap": "(MADV|MAP|PROT)_.*",
    "signal": "SIG(KILL|ALRM|HUP|PIPE)|alarm|pthread_.*",
    "time": "clock_gettime|CLOCK_.*",
    "sys": "getdlopenflags",
}


class Without:
    def __init__(self, module):
        self._module = module

    def __getattr__(self, name):
        if re.fullmatch(NAMES[self._module.__name__], name):
            raise AttributeError(f"Windows has no {self._module.__name__}.{name}")
        return "win32" if name == "platform" else getattr(self._module, name)


def hiding(name, globals=None, locals=None, fromlist=(), level=0, real=builtins.__import__):
    ours = not level and (globals or {}).get("__name__", "").startswith("hfbridge")
    if ours and name in MODULES:
        raise ModuleNotFoundError(name)
    module = real(name, globals, locals, fromlist, level)
    return Without(module) if ours and name in NAMES else module


builtins.__import__ = hiding


def main():
    import hfbridge
    from hfbridge import Loader, cli, compat, vision
    from hfbridge.system import scratch

    os.makedirs("photos/cat")
    for shade in range(8):
        Image.new("RGB", (6, 6), (shade,) * 3).save(f"photos/cat/{shade}.png")
    photos = hfbridge.load_dataset("photos", split="train")
    crops = photos.with_image_transforms("image", [vision.RandomCrop(4)]).with_format("torch")
    for options in ({}, {"num_threads": 2}, {"num_workers": 1, "multiprocessing_context": "spawn"}):
        shades = [b["image"][:, 0, 0, 0] for b in Loader(crops, 3, shuffle=True, **options)]
        assert sorted(torch.cat(shades).tolist()) == list(range(8))
    assert photos[:]["image"].shape == (8, 6, 6, 3)

    with open("table.csv", "w") as file:
        file.write("x\n1\n2\n")
    assert hfbridge.load_dataset("csv", data_files="table.csv")["train"][:]["x"].tolist() == [1, 2]

    datasets.Dataset.from_dict({"ids": [[1, 2, 3], [4]]}).to_parquet("text.parquet")
    text = {"path": "parquet", "data_files": "text.parquet", "split": "train"}
    assert compat.load_dataset(**text)[1] == {"ids": [4]}
    for streaming in (False, True):
        packed = hfbridge.load_dataset(**text, streaming=streaming).pack({"ids": 0}, 2)
        (batch,) = Loader(packed, 2)
        assert np.array_equal(batch["ids"], [[1, 2], [3, 4]])

    assert cli.main(["inspect", "photos"]) == 0
    assert not scratch.CAN_SHARE
    print(scratch.folder())


if __name__ == "__main__":
    main()
