"""A column's clips under a recipe: `with_audio_transforms`."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, Any, cast

import numpy as np

from ...arrow.base import Extents, Reader
from ...arrow.bits import VALIDITY, Bits
from ...arrow.build import Context
from ...arrow.convert import ArrayConverter, Convert
from ...arrow.padded import Padded
from ...arrow.scan import Part, present_positions
from ...errors import CellError
from ...order.draws import Draws
from ...steps import Columns, Derived, ItemStep, Leader, Spec
from ...support.arrays import Array, Ints
from ...system import recycled
from ..codec import Decoded
from ..column import MediaColumn, MediaReader
from .codec import AudioCodec, channels_of
from .operations import ClipForm, RandomCrop
from .padding import PaddedClips
from .recipe import AudioRecipe

Results = Array | list[Array]
_FLOAT = np.dtype(np.float32)


@dataclass(frozen=True)
class AudioTransforms(ItemStep, kind="audio transforms"):
    recipe: AudioRecipe
    output: str | None = None
    is_row_wise = True

    @property
    def is_random(self) -> bool:
        return self.recipe.draws > 0

    def outputs(self, name: str) -> list[str]:
        return [self.output or name]

    def result(self, spec: Spec) -> Spec:
        return Spec(None, _FLOAT)

    def summary(self, columns: tuple[str, ...]) -> str:
        return ", ".join(type(each).__name__ for each in self.recipe.operations)

    def leader(self, column: str, columns: Columns) -> Leader[Results]:
        if not isinstance(clips := columns.read(column, self.recipe), TransformedClips):
            raise ValueError(f"column {column!r} is {columns.features[column]}, not an Audio")
        return clips


class TransformedClips(MediaReader[AudioCodec], Leader[Results]):
    """The results carry no rate, so all must have that of the first, and its channels too."""

    refuses_nulls = True

    def __init__(
        self,
        column: MediaColumn[AudioCodec],
        recipe: AudioRecipe,
        parts: Sequence[Part],
        context: Context,
    ) -> None:
        super().__init__(column)
        self._recipe, self._valid = recipe, Bits(column.files.arrays, VALIDITY)
        self._form_after = lru_cache(64)(lambda *clip: recipe.form(ClipForm(*clip)))
        self._has_warned = False
        facts, key = context.history.facts if context.history else {}, (*context.path, "first clip")
        if (first := facts.get(key) or _first_clip(column, parts)) is not None:
            facts[key] = first
        self.form = recipe.form(ClipForm(*(first or (1, 1))))  # without one, every row fails

    def own(self) -> list[Derived[Results]]:
        return [ClipResults(self)]

    def start(self, positions: Ints, draws: Draws | None) -> Results:
        if not (valid := self._valid.take(positions)).all():
            raise CellError("it is null, so it cannot be transformed", None, positions[~valid][0])
        random = np.empty((len(positions), 0))
        if count := self._recipe.draws:
            random = (draws or Draws.fresh(len(positions))).uniform(count)
        shape: Any = self.form.shape
        stacks, numbers = self.form.frames is not None, random.tolist()
        batch: Any = (
            recycled.empty((len(positions), *shape), _FLOAT) if stacks else [None] * len(positions)
        )

        def use(index: int, clip: Decoded) -> None:
            result = self._transformed(clip, numbers[index], positions.item(index), batch[index])
            if not stacks:
                batch[index] = result.copy()

        def decode_part(index: int, file: IO[bytes]) -> Decoded | None:
            def choose(frames: int, rate: int) -> tuple[int, int] | None:
                is_kept = self.column.may_keep(frames * (self.column.codec.channels or 2) * 4)
                return (
                    None
                    if is_kept
                    else cast(RandomCrop, crop).part(frames, rate, numbers[index][0])
                )

            return self.column.codec.decode_part(file, choose)

        crop = next(iter(self._recipe.operations), None)
        is_heavy = any(each.is_heavy for each in self._recipe.operations)
        self.column.visit(
            positions, use, decode_part if isinstance(crop, RandomCrop) else None, is_heavy
        )
        return batch

    def _transformed(
        self, clip: Decoded, numbers: list[float], position: int, out: Array | None
    ) -> Array:
        random, clip = iter(numbers), Decoded(clip.array, clip.tag)
        form, steps = self._form_after(channels_of(clip.array), clip.tag), self._recipe.operations
        try:
            if form != self.form:
                raise ValueError(
                    f"it has {form.channels} channel(s) at {form.rate:,} Hz, and the first clip "
                    f"{self.form.channels} at {self.form.rate:,} Hz. Begin the recipe with Mono() "
                    "and Resample(rate)"
                )
            for number, each in enumerate(steps, 1):
                draw = next(random) if each.draws else 0
                if out is not None and number == len(steps):
                    clip = each.apply_into(clip, draw, out)
                else:
                    clip = each.apply(clip, draw)
        except ValueError as error:
            file = self.column.files.paths.cell(position)
            raise CellError(f"the audio cannot be transformed: {error}", file, position) from None
        if clip.flaw is not None and not self._has_warned:
            self._has_warned = True
            self.column.warn(position, clip.flaw)
        return clip.array


def _first_clip(column: MediaColumn[AudioCodec], parts: Sequence[Part]) -> tuple[int, int] | None:
    """The channels and rate of the first clip that can be decoded."""
    codec, files = column.codec, column.files
    if codec.channels and codec.rate:
        return codec.channels, codec.rate
    for position in (p for some in present_positions(parts, 1 << 12) for p in some.tolist()):
        with contextlib.suppress(CellError), column.blaming(position):
            with files.open(*files.sources(np.array([position]))) as file:
                channels, _, rate = codec.measure(file)
            return channels, rate
    return None


class ClipResults(Derived[Results]):
    leader: TransformedClips
    gives_numbers = True

    def __init__(self, leader: TransformedClips) -> None:
        super().__init__(leader)
        self.dense = leader.form.frames is not None

    def follow(self, cells: None, plan: Results) -> Results:
        return plan

    def converter(self, format: ArrayConverter) -> Convert:
        return format.array

    def padder(self) -> tuple[type[Padded], np.dtype[np.generic]]:
        if self.dense:  # lengths and masks would count its silence as sound
            raise ValueError(
                "the audio recipe gives all clips one length, so they cannot be padded too. Use "
                "RandomCrop(seconds, pad=False), and leave out Pad and the seconds of LogMel"
            )
        return _PaddedResults, _FLOAT

    def prepare(self, positions: Ints) -> None:
        self.leader.prepare(positions)

    def extents(self, starts: Ints, stops: Ints) -> Extents:
        return self.leader.extents(starts, stops)


class _PaddedResults(Derived[Results], PaddedClips):
    def __init__(self, *fields: Any) -> None:
        PaddedClips.__init__(self, *fields)
        self.leader = self.source.leader

    cells = Reader.cells

    def follow(self, cells: None, plan: Results) -> Array:
        if self.part == "values":
            return self.stacked(list(plan), self.source.leader.form.shape[:-1])
        lengths = self.margins.clip(np.array([each.shape[-1] for each in plan], np.int64))
        return lengths if self.part == "length" else self.margins.filled(lengths)

    def _values_converter(self, format: ArrayConverter) -> Convert:
        return format.array
