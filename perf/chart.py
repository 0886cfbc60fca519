"""The table of epochs as bars: one panel for each dataset, on a logarithmic scale."""

import math
from collections.abc import Callable
from typing import Any

from PIL import Image, ImageDraw, ImageFont

_OURS, _OTHERS, _LIMIT, _INK, _GRID = "#1769c2", "#9aa3ad", "#c9a227", "#1c2128", "#e4e7eb"
# A label, a colour, and the rows of the table of which it shows the fastest.
_BARS = [
    ("datasets + DataLoader", _OTHERS, ["datasets, torch format", "datasets, with_transform"]),
    ("datasets, whole batches *", _OTHERS, ["datasets, whole batches"]),
    ("LitData *", _OTHERS, ["LitData"]),
    ("Grain *", _OTHERS, ["Grain"]),
    ("TensorDataset in memory", _OTHERS, ["TensorDataset in memory"]),
    ("hfbridge, first epoch", _OURS, ["hfbridge Loader, torch, first epoch"]),
    ("hfbridge, later epochs", _OURS, ["hfbridge Loader, torch"]),
    ("Julia, first epoch", _OURS, ["Julia Loader, first epoch"]),
    ("Julia, later epochs", _OURS, ["Julia Loader"]),
    ("bare numpy.take", _LIMIT, ["bare numpy.take"]),
]
_LEFT, _TOP, _PANEL, _LINE, _DECADE = 330, 130, 370, 40, 54
_FLOOR = 1e-3  # seconds at a bar's foot


def draw(table: dict[str, dict[str, Any]], duration: Callable[[float], str]) -> Image.Image:
    columns = list(table["bare numpy.take"])
    bottom = _TOP + _LINE * len(_BARS)
    image = Image.new("RGB", (_LEFT + _PANEL * max(len(columns), 3), bottom + 90), "white")
    pen = ImageDraw.Draw(image)

    def write(x: float, y: float, text: str, size: int = 22, anchor: str = "lm") -> None:
        pen.text((x, y), text, _INK, ImageFont.load_default(size), anchor)

    write(20, 36, "One shuffled epoch at batch size 128 (logarithmic scale; shorter is faster)", 28)
    write(20, bottom + 66, "* with 0 or 2 workers, whichever is faster", 19)
    for line, (label, _, _) in enumerate(_BARS):
        write(_LEFT - 16, _TOP + _LINE * (line + 0.5), label, anchor="rm")
    for panel, column in enumerate(columns):
        left = _LEFT + _PANEL * panel
        write(left, _TOP - 28, column, 26)
        for decade in range(5):
            x = left + _DECADE * decade
            pen.line((x, _TOP, x, bottom), _GRID, 2)
            if decade % 2 == 0:
                write(x, bottom + 18, duration(_FLOOR * 10**decade), 18, "mm")
        for line, (label, colour, rows) in enumerate(_BARS):
            names = [*rows, f"{rows[0]}, 2 workers"] if label.endswith("*") else rows
            times = [time for name in names if (time := table.get(name, {}).get(column))]
            y, right = _TOP + _LINE * (line + 0.5), float(left)
            if times:
                right += max(_DECADE * math.log10(min(times) / _FLOOR), 2)
                pen.rectangle((left, y - 13, right, y + 13), colour)
            write(right + 8, y, duration(min(times)) if times else "not run", 20)
    return image.quantize(64)
