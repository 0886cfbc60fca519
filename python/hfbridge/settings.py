"""The methods that set how a wrapper reads: formats, transforms and shapes."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

from datasets.formatting import get_format_type_from_alias

from .errors import require_name
from .images.options import MAX_PIXELS, ImageOptions
from .options import Format, Transform
from .readers.padded import Padding
from .source import holds_images

if TYPE_CHECKING:
    from .single import Single


class Settings:
    """Each split keeps its own. Given a dict by split, a method changes only those named."""

    def _singles(self) -> Mapping[str | None, "Single"]:
        """Each split by name; a lone dataset has the name None."""
        raise NotImplementedError

    def __copy__(self) -> Self:
        raise NotImplementedError

    # Formats

    def set_format(
        self,
        type: str | Mapping[str, str | None] | None = None,
        columns: Any = None,
        output_all_columns: bool = False,
        **format_kwargs: Any,
    ) -> None:
        """Read as "numpy", "torch", "julia", plain Python (None), or any format of `datasets`."""
        format_kwargs |= format_kwargs.pop("format_kwargs", {})
        if columns is not None:
            columns = [columns] if isinstance(columns, str) else list(columns)
        for single, name in self._per_split(type):
            julia = name == "julia"
            if julia:
                from .julia.host import package

                package()
            name = "numpy" if julia else get_format_type_from_alias(name)
            # Without dtype=None, callbacks would see float64 rounded to float32.
            kwargs = {"dtype": None} | format_kwargs if name == "numpy" else format_kwargs
            single._put_format(Format(name, columns, output_all_columns, kwargs))
            single._configure(numpy_by_default=False, julia=julia)

    def with_format(self, *args: Any, **kwargs: Any) -> Self:
        """A copy with `set_format` applied. It shares the data."""
        result = copy.copy(self)
        result.set_format(*args, **kwargs)
        return result

    def reset_format(self) -> None:
        """Back to "numpy", with no transform."""
        for single in self._singles().values():
            single._put_format(Format(None))
            single._configure(
                numpy_by_default=True, julia=False, batch_transform=None, jltransform=None
            )

    @contextlib.contextmanager
    def formatted_as(self, *args: Any, **kwargs: Any) -> Iterator[None]:
        before = [(s, s._own_format(), s._options) for s in self._singles().values()]
        try:
            self.set_format(*args, **kwargs)
            yield
        finally:
            for single, format, options in before:
                single._put_format(format)
                single._options = options

    def _per_split(self, value: Any) -> list[tuple["Single", Any]]:
        singles = self._singles()
        if not isinstance(value, Mapping) or None in singles:
            return [(single, value) for single in singles.values()]
        for name in value:
            require_name("split", name, map(str, singles))
        return [(singles[name], each) for name, each in value.items()]

    # Transforms

    def set_transform(
        self, transform: Any, columns: Any = None, output_all_columns: bool = False
    ) -> None:
        """As in `datasets`: `transform` replaces the format, and gets plain Python values."""
        for single, f in self._per_split(transform):
            single.set_format("custom", columns, output_all_columns, transform=f)

    def with_transform(self, *args: Any, **kwargs: Any) -> Self:
        result = copy.copy(self)
        result.set_transform(*args, **kwargs)
        return result

    def with_batch_transform(self, transform: Transform | Mapping[str, Transform] | None) -> Self:
        """Apply a function to each formatted batch. It may return a dict, a tuple or an array.

        >>> from hfbridge import Dataset
        >>> ds = Dataset({"x": [1, 2], "y": [0, 1]})
        >>> ds.with_batch_transform(lambda batch: (batch["x"] * 10, batch["y"]))[1]
        (np.int64(20), np.int64(1))
        """
        result = copy.copy(self)
        for single, f in result._per_split(transform):
            if f is not None and not callable(f):
                raise TypeError(f"a batch transform must be callable, not {type(f).__name__}")
            single._configure(batch_transform=f)
        return result

    def with_jltransform(self, transform: Any) -> Self:
        """Apply a Julia function, or its source text, to each batch after any Python transform."""
        from .julia.host import JuliaTransform

        result = copy.copy(self)
        for single, f in result._per_split(transform):
            single._configure(jltransform=None if f is None else JuliaTransform(f))
        return result

    def to_julia(self) -> Any:
        """The same data as the `HuggingFaceDatasets` type of the same name, through juliacall."""
        from .julia.host import hand_over

        return hand_over(self)

    # Shapes

    def with_padding(
        self,
        values: Mapping[str, Any],
        *,
        side: str = "right",
        max_length: int | None = None,
        multiple_of: int = 1,
        lengths: bool = False,
        mask: bool = False,
    ) -> Self:
        """Pad list or audio columns, each with its value, to the longest row of the batch.

        Longer rows keep their first `max_length` items. `lengths` and `mask` add the entries
        `<column>_length` and `<column>_mask`.

        >>> from hfbridge import Dataset
        >>> Dataset({"ids": [[5], [6, 7]]}).with_padding({"ids": 0})[:]["ids"].tolist()
        [[5, 0], [6, 7]]
        """
        if not isinstance(values, Mapping):
            raise TypeError('with_padding takes a pad value per column, as in {"input_ids": 0}')
        padding = {
            column: Padding(value, side, max_length, multiple_of, lengths, mask)
            for column, value in values.items()
        }
        result = copy.copy(self)
        for single in result._singles().values():
            single._configure(padding={**single._options.padding, **padding})
            single._check_padding(padding)
        return result

    def with_images(
        self,
        column: str,
        *,
        mode: str | None = None,
        size: tuple[int, int] | None = None,
        crop: bool = False,
        resample: str = "bilinear",
        max_pixels: int = MAX_PIXELS,
        store: bool = True,
    ) -> Self:
        """Convert a column's images to a Pillow `mode`, and resize them to `size` = (h, w).

        With `crop` the aspect ratio is kept, and the centre is cut out. `store=False` decodes on
        every read.
        """
        options = ImageOptions(mode, size, crop, resample, max_pixels, store)
        result = copy.copy(self)
        for single in result._singles().values():
            if single.hf.features is not None and not holds_images(single._feature(column)):
                raise ValueError(f"column {column!r} is {single._feature(column)}, not an Image")
            single._configure(images={**single._options.images, column: options})
        return result
