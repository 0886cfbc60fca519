"""Turning a stage's rows into a table with the stream's features."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import datasets
import numpy as np
import pyarrow as pa
from PIL import Image

from ..arrow.from_arrays import storable
from ..arrow.tables import checked
from ..media.audio.cells import Clip
from ..media.images.encode import lossless
from ..upstream import encoded_cells as encoded
from ..upstream import stages
from ..upstream.encoded_cells import tagging
from ..upstream.features import Feature, holds_audio, innermost, undecoded
from ..upstream.internals import TypedSequence
from .blocks import join


def had_audio(top: stages.Stage) -> bool:
    """A `map` makes a stream forget its features, but the stages before it have them."""
    return any(holds_audio(stage.features) for stage in stages.stages_under(top))


class ToArrow(NamedTuple):
    features: datasets.Features | None
    typed: bool  # whether the stage has already given its rows their features
    audio: bool

    def __call__(self, rows: stages.Rows) -> pa.Table:
        features = self.features
        if not isinstance(rows, list):
            if features is None:
                return checked(rows)
            if not rows.schema.equals(schema := features.arrow_schema):
                rows = join(_typed(checked(rows), features))
            return checked(rows.replace_schema_metadata(schema.metadata))
        if features is not None and not self.typed:
            # Decoded images would then be compressed a second time.
            rows = _typed(
                rows, datasets.Features({n: tagging(f) for n, f in undecoded(features).items()})
            )
        return _from_rows(rows, features, self.audio)


def _typed(rows: stages.Rows, features: datasets.Features) -> stages.Rows:
    return list(stages.run_over(rows, False, None, [stages.typing_stage(features)], 0))


def _from_rows(rows: list[stages.Row], features: datasets.Features | None, audio: bool) -> pa.Table:
    columns, found = {}, {}
    for name in dict.fromkeys([*(features or ()), *(name for row in rows for name in row)]):
        cells = [row.get(name) for row in rows]
        feature = (features or {}).get(name)
        if encoded.holds_encoded(cells):
            cells, feature = _with_stored_cells(cells, feature)
        feature = feature or _media_feature(cells, audio)
        try:
            typed = TypedSequence(
                [_storable(cell, innermost(feature)) for cell in cells], type=feature
            )
            columns[name], found[name] = pa.array(typed), feature or typed.get_inferred_type()
        except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
            raise ValueError(
                f"column {name!r} of the stream holds values that Arrow cannot ({error}); "
                "with_format(None) gives them as they are"
            ) from error
    return pa.table(columns, metadata=datasets.Features(found).arrow_schema.metadata)


def _with_stored_cells(
    cells: list[Any], declared: Feature | None
) -> tuple[list[Any], Feature | None]:
    """Cells that are still encoded stay so, unless their feature would misread the changed ones."""
    found = list(map(encoded.feature_of, encoded.cells_in(cells)))
    own = next(filter(None, found))
    are_images = all(
        encoded.feature_of(c) or isinstance(c, Image.Image) for c in encoded.cells_in(cells)
    )
    if (
        declared is None
        and found.count(own) < len(found)
        and not (are_images and own == datasets.Image())
    ):
        return encoded.each_cell(encoded.decoded, cells), None
    nested = cells
    while declared is None and (lists := [c for c in nested if isinstance(c, list | np.ndarray)]):
        own, nested = datasets.List(own), [cell for each in lists for cell in each]
    return encoded.each_cell(encoded.stored, cells), declared or own


def _media_feature(cells: Sequence[object], audio: bool) -> Feature | None:
    """After a `map`, the features of a stream are unknown, and its images and audio are decoded."""
    first = next((cell for cell in cells if cell is not None), None)
    if isinstance(first, list) and (inner := _media_feature(first, audio)):
        return datasets.List(inner)
    if audio and isinstance(first, dict) and first.keys() == {"array", "sampling_rate"}:
        kept = (cell is None or (isinstance(cell, Clip) and cell.is_unchanged()) for cell in cells)
        return first.feature if isinstance(first, Clip) and all(kept) else datasets.Audio()
    return datasets.Image() if isinstance(first, Image.Image) else None


def _storable(cell: object, feature: Feature | None = None) -> object:
    if isinstance(cell, Image.Image):
        return {"bytes": lossless(cell), "path": None}
    if isinstance(cell, dict):
        if isinstance(feature, datasets.Audio):
            return feature.encode_example(cell if isinstance(cell, Clip) else storable(cell))
        return {name: _storable(value) for name, value in cell.items()}
    if isinstance(cell, list) and cell and not isinstance(cell[0], int | float | str):
        return [_storable(item, feature) for item in cell]
    return storable(cell)
