"""Checking the arguments of `with_audio_transforms`."""

from collections.abc import Iterable
from typing import Any

import datasets

from ..media.audio.recipe import AudioRecipe
from ..media.audio.transformed import AudioTransforms
from ..steps import Phase
from .split_base import SplitBase


def set_audio_transforms(
    split: SplitBase, column: str, recipe: Any, output: str | None, store: bool
) -> None:
    step = None
    if recipe is not None:
        operations = tuple(recipe) if isinstance(recipe, Iterable) else (recipe,)
        step = AudioTransforms(AudioRecipe(operations, bool(store)), output)
    if split.hf.features is not None:
        feature = split._feature(column)
        if not (isinstance(feature, datasets.Audio) and feature.decode):
            raise ValueError(f"column {column!r} is {feature}, not an Audio")
    split._set_step(column, Phase.ITEM, step)
    split._check_outputs(column)
