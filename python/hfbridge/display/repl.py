"""What Julia's REPL shows of a dataset, beside the Julia types."""

from typing import Any

import datasets

from ..support.terminal import printable


def summary_of(split: Any) -> dict[str, Any]:
    options, features = split._options, split.hf.features or {}
    notes = {
        name: [f"{len(f.names)} classes"] for name, f in features.items() if hasattr(f, "names")
    }
    for name, each in options.padding.items():
        notes.setdefault(name, []).append(f"padded with {each.value} on the {each.side}")
    for name, images in options.images.items():
        given = ("mode", "size", "short_side")
        notes.setdefault(name, []).extend(f"{n} = {v}" for n in given if (v := getattr(images, n)))
    for transforms in options.image_transforms:
        steps = ", ".join(type(step).__name__ for step in transforms.operations)
        notes.setdefault(transforms.column, []).append(steps)
    for matrix in options.matrices:
        notes[matrix.name] = [
            f"{len(matrix.columns)} columns" + ", standardized" * bool(matrix.mean)
        ]
    return {
        "format": split.format["type"],
        "features": {
            printable(name): printable(str(feature)) for name, feature in features.items()
        },
        "notes": {name: printable("; ".join(each)) for name, each in notes.items()},
        # Learning whether they have one shape would open every file.
        "unscanned": [n for n, f in features.items() if _is_long_and_in_files(split, n, f)],
    }


def _is_long_and_in_files(split: Any, name: str, feature: Any) -> bool:
    is_long = isinstance(split.hf, datasets.Dataset) and len(split) > 2000
    return (
        is_long
        and isinstance(feature, datasets.Image)
        and bool(split.hf.data[name].chunk(0).field("bytes").null_count)
    )
