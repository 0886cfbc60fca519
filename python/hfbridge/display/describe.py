"""Short text for features and values, as previews and reports show them."""

import datasets

from ..upstream.features import LISTS, Feature


def type_name(feature: Feature) -> str:
    """
    >>> type_name({"ids": datasets.List(datasets.Value("int8"), length=2)})
    '{ids: List(int8, 2)}'
    """
    if isinstance(feature, dict):
        fields = (f"{name}: {type_name(inner)}" for name, inner in feature.items())
        return "{" + ", ".join(fields) + "}"
    if isinstance(feature, datasets.Value):
        return feature.dtype
    details = []
    if isinstance(feature, LISTS):
        length = getattr(feature, "length", -1)
        details = [type_name(feature.feature), *([length] if length >= 0 else [])]
    elif isinstance(feature, datasets.ClassLabel):
        details = [feature.num_classes]
    elif hasattr(feature, "shape"):
        details = [feature.dtype, *("?" if n is None else n for n in feature.shape)]
    elif not getattr(feature, "decode", True):
        details = ["decode=False"]
    return type(feature).__name__ + (f"({', '.join(map(str, details))})" if details else "")


def class_name(feature: datasets.ClassLabel, id: int) -> str:
    """
    >>> [class_name(datasets.ClassLabel(names=["cat", "1"]), id) for id in (0, 1, -1, 2)]
    ['cat (0)', '1', 'unlabelled (-1)', 'no such class (2)']
    """
    known = 0 <= id < len(feature.names)
    name = feature.names[id] if known else "unlabelled" if id < 0 else "no such class"
    return name if name == str(id) else f"{name} ({id})"


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"
