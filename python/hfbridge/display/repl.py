"""What Julia's REPL shows of a dataset, beside the Julia types."""

from typing import Any

import datasets

from ..steps import Step
from ..support.terminal import printable


def summary_of(split: Any) -> dict[str, object]:
    options, features = split._options, split.hf.features or {}
    notes = {
        name: [f"{len(f.names)} classes"] for name, f in features.items() if hasattr(f, "names")
    }
    for entry, step in options.pipeline.steps(Step):
        own = notes.get(entry.name, []) if entry.given_name is None else []
        notes[entry.name] = [*own, *filter(None, [step.summary(entry.columns)])]
    return {
        "format": split.format["type"],
        "features": {
            printable(name): printable(str(feature)) for name, feature in features.items()
        },
        "notes": {name: printable("; ".join(each)) for name, each in notes.items()},
        # Learning whether they have one shape would open every file.
        "unscanned": [n for n, f in features.items() if _is_long_and_in_files(split.hf, n, f)],
    }


def _is_long_and_in_files(hf: object, name: str, feature: object) -> bool:
    if not isinstance(hf, datasets.Dataset) or not isinstance(feature, datasets.Image):
        return False
    return len(hf) > 2000 and hf.data[name].chunk(0).field("bytes").null_count > 0
