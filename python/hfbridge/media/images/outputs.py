"""Drawing the programs of a batch, and the outputs that its own images give."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from ...arrow.base import Extents, Reader
from ...arrow.convert import ArrayConverter, Convert
from ...arrow.lists import Lists
from ...arrow.nullable import Nullable, without_nulls
from ...arrow.windows import Windows
from ...errors import CellError
from ...order.draws import Draws
from ...steps import Derived, Leader
from ...support.arrays import Array, Ints
from .decoding import ColumnTask
from .operations.instructions import Cropping, Flipping, Resizing
from .program import Code, Program
from .sizes import facts_of, sizes_and_modes
from .transformed import TransformedImages
from .work import ImageWork


class Drawn(NamedTuple):
    """The plan of a batch."""

    positions: Ints  # of the row of each image
    task: ColumnTask
    sizes: Ints  # of its images, as decoded
    programs: list[Program]  # one for each recipe
    lengths: Ints | None  # of each row, in a column of lists

    @property
    def stored_sizes(self) -> Ints:
        """Those of the files, before `with_images` has resized them."""
        column = self.task.column
        if column.codec.size or column.codec.short_side:
            return sizes_and_modes(facts_of(column, self.task.positions))[0]
        return self.sizes


class Recipes(Leader[Drawn]):
    """It takes the column's reader under each recipe, with its number of views or None."""

    def __init__(self, readers: Sequence[tuple[int | None, Reader]]) -> None:
        self.reader, inner = readers[0][1], [without_nulls(reader) for _, reader in readers]
        self.lists = inner[0] if isinstance(inner[0], Lists | Windows) else None
        self.counts = [count for count, _ in readers]
        self.images = [cast(TransformedImages, getattr(each, "items", each)) for each in inner]
        self.stacks = self.images[0].size is not None

    def own(self) -> list[Derived[Drawn]]:
        return [Transformed(self, number) for number in range(len(self.images))]

    def start(self, positions: Ints, draws: Draws | None) -> Drawn:
        if self.lists is None:
            return self._draw(positions, positions, draws, None)
        if (
            isinstance(self.reader, Nullable)
            and not (valid := self.reader.valid.take(positions)).all()
        ):
            raise CellError("it is null, so it cannot be transformed", None, positions[~valid][0])
        items, lengths = self.lists.inside(positions)
        draws = draws or Draws.fresh(len(positions))  # a row's images share theirs
        shared = Draws(draws.key, draws.places.repeat(lengths))
        return self._draw(positions.repeat(lengths), items, shared, lengths)

    def _draw(
        self, rows: Ints, positions: Ints, draws: Draws | None, lengths: Ints | None
    ) -> Drawn:
        """`rows` has the position of each image's row, which is to blame for it."""
        first, counts = self.images[0], self.counts
        sizes = (task := first.task(positions, rows)).sizes()
        if counts[0] is None:
            return Drawn(rows, task, sizes, [first.program(task, sizes, draws)], lengths)
        unchanged = Program(sizes, max(each.channels for each in self.images))
        arrays, programs = task.arrays(unchanged.code(), unchanged.shapes), []
        draws = draws or Draws.fresh(len(positions))
        for number, (count, images) in enumerate(
            zip(cast(list[int], counts), self.images, strict=True)
        ):
            places = (draws.places[:, None] * count + np.arange(count)).ravel()
            own = Draws(draws.for_entry(number).key, places)
            programs.append(
                images.program(task.replaced(arrays, count), sizes.repeat(count, 0), own)
            )
        return Drawn(rows, task, sizes, programs, lengths)


def image_converter(format: ArrayConverter) -> Convert:
    def convert(images: Array | list[Any], axes: int = 0) -> object:
        return list(map(convert, images)) if isinstance(images, list) else format.planes(images)

    return convert


def size_if_alike(program: Program) -> list[int] | None:
    sizes = program.all_sizes
    return sizes[0].tolist() if len(sizes) and (sizes == sizes[0]).all() else None


class Transformed(Derived[Drawn]):
    """The images of one recipe."""

    leader: Recipes
    gives_numbers = True

    def __init__(self, leader: Recipes, number: int) -> None:
        super().__init__(leader)
        self._number, self._images = number, (images := leader.images[number])
        self._groups = (
            leader.counts[number] if leader.lists is None else leader.lists.length or None
        )
        is_even = leader.lists is None or self._groups is not None
        self.dense = images.size is not None and is_even
        may_agree = any(part.sizes_may_agree for part in images.recipe.parts())
        self.stacks_alike = self.needs_whole_batch = may_agree and not self.dense and is_even

    def follow(self, cells: None, plan: Drawn) -> object:
        program, images = plan.programs[self._number], self._images
        size = size_if_alike(program) if self.stacks_alike else images.size
        return ImageWork(program, size, images.planar, self._groups or plan.lengths)

    def converter(self, format: ArrayConverter) -> Convert:
        return image_converter(format)

    def prepare(self, positions: Ints) -> None:
        self.leader.reader.prepare(positions)

    def extents(self, starts: Ints, stops: Ints) -> Extents:
        return self.leader.reader.extents(starts, stops)


class Sizes(Derived[Drawn]):
    """Each image's height and width, as stored."""

    dense = True

    def follow(self, cells: None, plan: Drawn) -> Array:
        return plan.stored_sizes.copy()

    def converter(self, format: ArrayConverter) -> Convert:
        return format.counts


class Crops(Sizes):
    """The top, left, height and width of what is left of each stored image. Warps do not count."""

    def follow(self, cells: None, plan: Drawn) -> Array:
        # Where the result begins in the stored image, and how far one of its pixels reaches there.
        size, start, step = plan.sizes, np.zeros(plan.sizes.shape), plan.stored_sizes / plan.sizes
        for op in followed(plan).ops.swapaxes(0, 1):
            crops, resizes, flips = (
                op[:, :1] == kind.number for kind in (Cropping, Resizing, Flipping)
            )
            flips = flips & (op[:, 1:3] != 0)
            start += step * (op[:, 1:3] * crops + size * flips)
            step = (
                step
                * np.where(flips, -1, 1)
                * np.where(resizes, size / np.maximum(op[:, 1:3], 1), 1)
            )
            size = np.where(crops, op[:, 3:5], np.where(resizes, op[:, 1:3], size))
        corner = np.minimum(start, start + size * step)
        return np.round(np.hstack([corner, size * np.abs(step)])).astype(np.int64)


def followed(plan: Drawn) -> Code:
    """All instructions of the batch, for what moves along with its images."""
    if plan.programs[0].is_reshaped:
        raise ValueError("a function in the recipe changes the size, which nothing else can follow")
    return plan.programs[0].code(whole=True)
