"""Time and peak memory of a first load of 100 MB files, against plain `datasets`.

Each load runs in a fresh process with an empty cache, and the two libraries take turns.
Exits with 1 if a CSV file takes more than 1.3 times as long as with `datasets`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET = 1.3
CASES = ["mixed.csv", "floats.csv", "pixels.csv", "reviews.csv", "mixed.jsonl"]


def write(path: Path, megabytes: int) -> None:
    import numpy as np
    import pandas as pd

    # The rows repeat, but not within the 10,000 that pandas reads at once and shares strings in.
    random, rows = np.random.default_rng(0), 20_000
    words = np.array(["good", "value", "slow,", "but", "it", "works", "café", "arrived", "broken"])

    def sentences(length: int, end: str = "") -> list[str]:
        return [" ".join(row) + end for row in random.choice(words, (rows, length))]

    if path.stem == "floats":
        frame = pd.DataFrame(random.normal(size=(rows, 16)).round(6)).add_prefix("x")
    elif path.stem == "pixels":
        ink = random.integers(0, 256, (rows, 785)) * (random.random((rows, 785)) < 0.2)
        frame = pd.DataFrame(ink).add_prefix("pixel")
    elif path.stem == "reviews":
        text = sentences(150, '\nThey said "never again".')
        frame = pd.DataFrame({"text": text, "stars": random.integers(1, 6, rows)})
    else:
        columns = {
            "id": random.integers(0, 10**7, rows),
            "text": sentences(6),
            "score": random.random(rows).round(4),
            "date": "2024-03-05",
            "label": random.choice(["pos", "neg"], rows),
        }
        frame = pd.DataFrame(columns)
    if path.suffix == ".csv":
        header, body = frame.to_csv(index=False).encode().split(b"\n", 1)
        header += b"\n"
    else:
        header, body = b"", frame.to_json(orient="records", lines=True).encode()
    with path.open("wb") as file:
        file.write(header)
        for _ in range(max(round(megabytes * 10**6 / len(body)), 1)):
            file.write(body)


def load(library: str, path: str) -> None:
    """Print the cost of one load. Memory is what the heap grows by; mapped files do not count."""
    import importlib
    import threading

    def heap() -> int:
        status = Path("/proc/self/status").read_text()
        return int(status.split("RssAnon:")[1].split()[0]) // 1024

    def watch() -> None:
        while not done.wait(0.02):
            sizes.append(heap())

    module = importlib.import_module(library)
    sizes, done = [heap()], threading.Event()
    threading.Thread(target=watch, daemon=True).start()
    wall, cpu = time.perf_counter(), time.process_time()
    rows = len(module.load_dataset("csv" if ".csv" in path else "json", data_files=path)["train"])
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    done.set()
    print(json.dumps({"rows": rows, "wall": wall, "cpu": cpu, "heap": max(sizes) - sizes[0]}))


def measure(library: str, path: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as home:
        quiet = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_DISABLE_PROGRESS_BARS": "1"}
        env = os.environ | quiet | {"HF_HOME": home, "HF_DATASETS_CACHE": home}
        command = [sys.executable, __file__, "--load", library, str(path)]
        return json.loads(subprocess.check_output(command, env=env))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=f"any of {', '.join(CASES)}")
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--load", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.load:
        load(*args.load)
        return 0
    print("| file | wall s, datasets / hfbridge | ratio | CPU s | ratio | peak heap MB |")
    print("|---|---|---|---|---|---|")
    missed = False
    for case in args.cases:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, case), args.megabytes)
            runs = [
                [measure(library, path) for library in ("datasets", "hfbridge")]
                for _ in range(args.repeats)
            ]
        assert len({run["rows"] for pair in runs for run in pair}) == 1
        cells = [case]
        for key in ("wall", "cpu"):
            plain, ours = (min(pair[side][key] for pair in runs) for side in (0, 1))
            cells += [f"{plain:.2f} / {ours:.2f}", f"{ours / plain:.2f}"]
            missed |= case.endswith(".csv") and ours > TARGET * plain
        cells.append(" / ".join(str(max(pair[side]["heap"] for pair in runs)) for side in (0, 1)))
        print(f"| {' | '.join(cells)} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
