"""Large data: streams from a Hub that runs on this machine, and files that are not in memory."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow.parquet as pq
from harness import Results
from inputs import BUILD

import hfbridge

from .limits import limits
from .packing import DOCUMENTS, documents, packing
from .pretraining import mixture

FILES = 16


def _write_repositories(root: Path) -> None:
    if (root / "done").exists():
        return
    import inputs

    for name in ("text", "many", "photos/a"):
        (root / "org" / name).mkdir(parents=True, exist_ok=True)
    table = documents()
    edges = np.sort([0, *np.random.default_rng(0).integers(DOCUMENTS, size=FILES - 1), DOCUMENTS])
    for number, (a, b) in enumerate(itertools.pairwise(edges)):
        pq.write_table(table[a:b], root / f"org/text/{number:02}.parquet", row_group_size=1000)
    for number in range(10_000):
        pq.write_table(table[4 * number :][:4], root / f"org/many/{number:04}.parquet")
    for number, cell in enumerate(inputs.generated("jpegs").load().data["image"][:400].to_pylist()):
        (root / f"org/photos/a/{number:03}.jpg").write_bytes(cell["bytes"])
    (root / "done").touch()


def streams(results: Results, source: str, julia: list[str]) -> None:
    """The readers run in a process of their own, as libraries learn the Hub's address on import."""
    sys.path.append(str(Path(__file__).parents[2] / "tests" / "python"))
    from hub import Hub

    _write_repositories(root := BUILD / "hub")
    with Hub(root) as hub, tempfile.TemporaryDirectory() as home:
        command = [sys.executable, str(Path(__file__).with_name("readers.py")), str(root)]
        environment = os.environ | hub.environment() | {"HF_HOME": home}
        with subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as readers:

            def run(*request: Any, delay: float = 0) -> tuple[float, int, int]:
                """Seconds, bytes and requests."""
                hub.reset()
                hub.delay = delay
                print(json.dumps(request), file=readers.stdin, flush=True)
                seconds = float(readers.stdout.readline())
                return seconds, sum(each.size for each in hub.fetched()), len(hub.fetched())

            def typical(*request: Any, delay: float = 0) -> tuple[float, int, int]:
                return sorted(run(*request, delay=delay) for _ in range(5))[2]

            _ranks(results, typical, root)
            _first_batches(results, run)
            found = {who: typical("photos", who, delay=0.02) for who in ("datasets", "hfbridge")}
    _report(results, "400 photos streamed from the Hub, with 20 ms of latency", found)
    results.at_most(
        "Streamed photos: time over `datasets`", found["hfbridge"][0] / found["datasets"][0], 1
    )
    results.at_most("Streamed photos: requests for each", found["hfbridge"][2] / 400, 1, "")


def _report(results: Results, title: str, found: dict[str, tuple[float, int, int]]) -> None:
    results.column(title, "time", {name: each[0] for name, each in found.items()})
    results.column(
        title, "MB fetched", {name: f"{each[1] / 1e6:.1f}" for name, each in found.items()}
    )
    results.column(title, "requests", {name: f"{each[2]:,}" for name, each in found.items()})


def _ranks(results: Results, run: Any, root: Path) -> None:
    size = sum(path.stat().st_size for path in (root / "org/text").iterdir())
    found = {
        "datasets": run("with_datasets", None, 0),
        "datasets, numpy format": run("with_datasets", "numpy", 0),
        "datasets, numpy format, 2 workers": run("with_datasets", "numpy", 2),
    }
    usual = {name: each[0] for name, each in found.items()}
    found["hfbridge, one rank"] = alone = run("epoch", "shard", 0, 1)
    results.headline("a stream of tokens", usual, alone[0], alone[0])
    found['one of 8 ranks, `"row"`'] = run("epoch", "row", 0, 8)
    each = [run("epoch", "shard", rank, 8) for rank in range(8)]
    found['the most of any of 8 ranks, `"shard"`'] = most = tuple(map(max, zip(*each, strict=True)))
    _report(results, "A shuffled epoch of 20M tokens, streamed from the Hub", found)
    results.at_most("One of 8 ranks: bytes over its share", most[1] / (size / 8), 1.3)
    results.at_most("One of 8 ranks: time over one rank's", most[0] / alone[0], 0.25)
    local = {who: run("local", who)[0] for who in ("pyarrow", "row", "shard")}
    results.column("Reading the same Parquet files from disk", "time", local)
    for split_by in ("row", "shard"):
        results.at_most(
            f'Parquet from disk, `"{split_by}"`: time over pyarrow',
            local[split_by] / local["pyarrow"],
            2,
        )


def _first_batches(results: Results, run: Any) -> None:
    run("first_batch", 8, False)  # which loads the stream
    found = {
        f"{ranks:,} ranks, rows {'counted before' if kept else 'not yet counted'}": run(
            "first_batch", ranks, kept
        )
        for kept in (False, True)
        for ranks in (8, 1024)
    }
    _report(results, "A rank's first batch of 10,000 Parquet files", found)
    few, many = list(found.values())[:2]
    results.at_most("First batch: time on 1,024 ranks over 8", many[0] / few[0], 1.2)
    results.at_most("First batch: requests on 1,024 ranks over 8", many[2] / few[2], 1)


def _bytes_from_disk() -> int:
    return int(Path("/proc/self/io").read_text().partition("\nread_bytes:")[2].split()[0])


def cold(results: Results, source: str, julia: list[str]) -> None:
    """2% of a shuffled epoch over 4 KB rows, none of which is in the page cache."""
    folder, rows = BUILD / "wide", 400_000
    if not (folder / "state.json").exists():
        part = datasets.Dataset(
            hfbridge.Dataset({"x": np.ones((rows // 10, 1024), np.int32)}).data, fingerprint="wide"
        )
        datasets.concatenate_datasets([part] * 10).save_to_disk(folder)
    ds = hfbridge.load_from_disk(folder)
    for path in folder.glob("*.arrow"):
        with path.open("rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    before = _bytes_from_disk()
    batches = itertools.islice(hfbridge.Loader(ds, 128, shuffle=True, seed=0), rows // 50 // 128)
    used = sum(batch["x"].nbytes for batch in batches)
    results.at_most(
        "Cold shuffled reads: bytes fetched for each used",
        (_bytes_from_disk() - before) / used or np.nan,
        4,
    )


PARTS = {"packing": packing, "streams": streams, "limits": limits, "mixture": mixture, "cold": cold}
