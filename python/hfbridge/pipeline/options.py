"""How a wrapper reads, apart from what it reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..arrow.matrix import MatrixOptions
from ..arrow.padded import Padding
from ..media.images.options import ImageOptions
from ..media.images.transforms import ImageTransforms

Transform = Callable[[Any], Any]


@dataclass(frozen=True)
class Format:
    """The arguments of `datasets`' `set_format`."""

    type: str | None
    columns: list[str] | None = None
    output_all_columns: bool = False
    kwargs: Mapping[str, Any] = field(default_factory=dict)

    @property
    def native(self) -> bool:
        """Whether our readers serve it. Anything else goes through `datasets`' formatter."""
        known = {"numpy": {"dtype"}, "torch": {"dtype", "device"}}.get(self.type or "")
        return known is not None and known >= set(self.kwargs)


@dataclass(frozen=True)
class Options:
    """What we add to the wrapped object's own format, which stays the one source of that.

    Derived datasets inherit these.
    """

    # Wrapping leaves an unformatted object as it is, so `map` callbacks still see plain values.
    numpy_by_default: bool = True
    julia: bool = False  # numpy batches are handed on to Julia
    batch_transform: Transform | None = None
    jltransform: Transform | None = None
    padding: Mapping[str, Padding] = field(default_factory=dict)
    images: Mapping[str, ImageOptions] = field(default_factory=dict)
    image_transforms: tuple[ImageTransforms, ...] = ()
    matrices: tuple[MatrixOptions, ...] = ()
    # Streams only: `datasets` keeps just the name of their format, and not who sharded them.
    stream_format: Format | None = None
    sharded_in_worker: bool = False

    @property
    def transforms(self) -> list[Transform]:
        return [f for f in (self.batch_transform, self.jltransform) if f is not None]

    def renamed(self, names: Mapping[str, str]) -> "Options":
        padding = {names.get(column, column): v for column, v in self.padding.items()}
        images = {names.get(column, column): v for column, v in self.images.items()}
        transforms = tuple(each.renamed(names) for each in self.image_transforms)
        matrices = tuple(each.renamed(names) for each in self.matrices)
        return replace(
            self, padding=padding, images=images, image_transforms=transforms, matrices=matrices
        )

    def columns_of(self, entries: list[str]) -> list[str]:
        """The columns that give these entries of a batch."""
        origins = {e: (c,) for c, padding in self.padding.items() for e in padding.outputs(c)}
        origins |= {each.name: each.columns for each in self.matrices}  # type: ignore[misc]
        return list(dict.fromkeys(c for entry in entries for c in origins.get(entry, (entry,))))
