"""The saved figures of the parts, as Markdown."""

import contextlib
import dataclasses
import json
import math
import os
import platform
import re
import shutil
from importlib import metadata
from pathlib import Path
from typing import Any

import chart
from harness import Results
from inputs import BUILD

from hfbridge.media.images import native

_PACKAGES = ["datasets", "pyarrow", "numpy", "pillow", "torch", "litdata", "grain"]
_PACKAGES += [
    "torchvision",
    "albumentations",
    "ffcv",
    "nvidia-dali-cuda120",
    "transformers",
    "torchcodec",
    "trl",
]
_PAGES = ["README.md", "docs/performance.md"]
_FIGURES = re.compile(r"(<!-- figures: (.*?) -->\n).*?(?=<!-- end of figures -->)", re.DOTALL)


def forget(part: str) -> None:
    (BUILD / f"{part}.json").unlink(missing_ok=True)


def save(part: str, results: Results) -> None:
    versions = {"Python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    versions["the kernels"] = " ".join(native.summary())
    results.versions = versions | results.versions
    BUILD.mkdir(parents=True, exist_ok=True)
    (BUILD / f"{part}.json").write_text(json.dumps(dataclasses.asdict(results), indent=1))


def write(parts: list[str], root: Path | None) -> None:
    """With the repository's `root`, each page also gets the sections that its markers name."""
    merged = Results()
    for path in (BUILD / f"{part}.json" for part in parts):
        if not path.exists():
            if root:
                raise SystemExit(f"the docs need every part, and {path.stem} has not run")
            continue
        saved = Results(**json.loads(path.read_text()))
        merged.targets += saved.targets
        merged.versions |= saved.versions
        for title, rows in saved.tables.items():
            for row, cells in rows.items():
                merged.tables.setdefault(title, {}).setdefault(row, {}).update(cells)
    if not merged.targets:
        raise SystemExit("no part has run; name MNIST's folder or Hub name to run them")
    versions = ", ".join(f"{name} {version}" for name, version in merged.versions.items())
    sections = {"Setting": f"Measured on {_hardware()}, with {versions}."}
    sections |= {title: _table(rows) for title, rows in merged.tables.items()}
    sections["Targets"] = targets(merged.targets) + "\n\nperf/README.md says why some are missed."
    text = "".join(f"## {title}\n\n{body}\n\n" for title, body in sections.items())
    (BUILD / "report.md").write_text(text)
    if epochs := merged.tables.get("One shuffled epoch"):
        chart.draw(epochs, duration).save(BUILD / "performance.png", optimize=True)
    print(f"{text}\nThe report and its chart are in {BUILD}")
    if root:
        for page in map(root.joinpath, _PAGES):
            page.write_text(_FIGURES.sub(lambda m: f"{m[1]}{sections[m[2]]}\n", page.read_text()))
        shutil.copy(BUILD / "performance.png", root / "docs")


def _hardware() -> str:
    processor, info = platform.processor(), Path("/proc/cpuinfo")
    if info.exists() and (model := re.search(r"model name\s*: (.*)", info.read_text())):
        processor = model[1]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{os.cpu_count()} cores of {processor}, {memory:.0f} GiB, {platform.system()}"


def _digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.5 else f"{value:.3g}"


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= scale:
            return f"{_digits(seconds / scale)} {unit}"
    return f"{_digits(seconds * 1e9)} ns"


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return " → ".join(map(_cell, value))
    if isinstance(value, str):
        return value
    return "not run" if value is None or math.isnan(value) else duration(value)


def _table(rows: dict[str, dict[str, Any]]) -> str:
    columns = list({column: None for cells in rows.values() for column in cells})
    lines = [["", *columns], ["---", *["--:"] * len(columns)]]
    lines += [[row, *(_cell(cells.get(c, "")) for c in columns)] for row, cells in rows.items()]
    text = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return re.sub(r"(?<=\d)x\b", "\N{MULTIPLICATION SIGN}", text)


def targets(found: list[dict[str, Any]]) -> str:
    rows = {}
    for target in found:
        value, limit, unit = target["value"], target["limit"], target["unit"].replace("s", " s")
        met = value >= limit if target["sense"] == "≥" else value <= limit
        rows[target["what"]] = {
            "measured": "" if math.isnan(value) else _digits(value) + unit,
            "target": f"{target['sense']} {limit}{unit}",
            "result": "not run" if math.isnan(value) else "met" if met else "**missed**",
        }
    return _table(rows)
