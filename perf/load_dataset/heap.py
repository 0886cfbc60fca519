"""Print the most private memory, in bytes, that two epochs over a saved dataset add.

It runs as a fresh process, where no freed memory can hide growth. Mapped files do not count.
"""

import sys
from pathlib import Path

import datasets

from hfbridge import Dataset, Loader


def private() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0])


datasets.disable_progress_bars()
hf = datasets.load_from_disk(sys.argv[1])
before = private()
ds = Dataset(hf).with_padding({"input_ids": 0}) if "input_ids" in hf.column_names else Dataset(hf)
loader = Loader(ds, 128, shuffle=True, seed=0)
samples = (private() for _ in range(2) for step, _ in enumerate(loader) if step % 4 == 0)
print(max(samples) - before)
