"""Looking inside nested features."""

from typing import Any

import datasets

LISTS = (datasets.List, datasets.LargeList)


def innermost(feature: Any) -> Any:
    """The feature of the items, under any number of lists."""
    return innermost(feature.feature) if isinstance(feature, LISTS) else feature


def holds_images(feature: Any) -> bool:
    if isinstance(feature := innermost(feature), dict):
        return any(map(holds_images, feature.values()))
    return isinstance(feature, datasets.Image) and feature.decode
