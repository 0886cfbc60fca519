"""Turning a stage's rows into a table with the stream's features."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import datasets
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
        try:
            feature = feature or _media_feature(cells, audio)
            columns[name], found[name] = _column(cells, feature)
        except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
            raise ValueError(
                f"column {name!r} of the stream holds values that Arrow cannot ({error}); "
                "with_format(None) gives them as they are"
            ) from error
    return pa.table(columns, metadata=datasets.Features(found).arrow_schema.metadata)


def _column(cells: Sequence[object], feature: Feature | None) -> tuple[pa.Array, Feature]:
    typed = TypedSequence([_storable(cell, feature) for cell in cells], type=feature)
    return pa.array(typed), feature or typed.get_inferred_type()


def _is_media(audio: bool, cell: object) -> bool:
    is_clip = audio and isinstance(cell, dict) and cell.keys() == {"array", "sampling_rate"}
    return is_clip or isinstance(cell, Image.Image) or encoded.feature_of(cell) is not None


def _media_feature(cells: list[Any], audio: bool) -> Feature | None:
    """After a `map`, a stream's features are unknown, and the cells that it changed are decoded."""
    if not encoded.any_cell(partial(_is_media, audio), cells):
        return None
    cells = [cell for cell in cells if cell is not None]
    if all(map(encoded.is_list, cells)):
        return datasets.List(_media_feature([item for cell in cells for item in cell], audio))
    if all(map(encoded.is_struct, cells)):
        fields = {n: [c.get(n) for c in cells] for n in dict.fromkeys(chain.from_iterable(cells))}
        return {n: _media_feature(own, audio) or _column(own, None)[1] for n, own in fields.items()}
    kept = [
        cell.feature if isinstance(cell, Clip) and cell.is_unchanged() else encoded.feature_of(cell)
        for cell in cells
    ]
    if own := next(filter(None, kept), None):  # its mode or rate would misread a changed cell
        return own if kept.count(own) == len(kept) else type(own)()
    if isinstance(cells[0], Image.Image):
        return datasets.Image()
    return datasets.Audio() if _is_media(audio, cells[0]) else None


def _storable(cell: Any, feature: Feature | None) -> object:
    feature = innermost(feature)
    if own := encoded.feature_of(cell):
        if own == feature or encoded.has_no_settings(own):
            return encoded.stored(cell)
        cell = encoded.decoded(cell)
    if isinstance(cell, Image.Image):
        return {"bytes": lossless(cell), "path": None}
    if isinstance(cell, dict):
        if isinstance(feature, datasets.Audio):
            return feature.encode_example(cell if isinstance(cell, Clip) else storable(cell))
        fields = feature if isinstance(feature, dict) else {}
        return {name: _storable(value, fields.get(name)) for name, value in cell.items()}
    if encoded.is_list(cell) and len(cell) and not isinstance(cell[0], int | float | str):
        return [_storable(item, feature) for item in cell]
    return storable(cell)
