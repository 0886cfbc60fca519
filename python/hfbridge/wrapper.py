"""What the four wrapper types share: forwarding to `datasets`, formats and transforms."""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import datasets
from datasets.formatting import get_format_type_from_alias

from . import labels
from .column import Column
from .errors import require_name
from .images.options import MAX_PIXELS, ImageOptions
from .options import Format, Transform
from .readers.padded import Padding
from .source import holds_images

if TYPE_CHECKING:
    from .single import Single

# These verbs read rows through the format and store what they read, which turns integers with
# nulls into floats. They take no callback, so nothing is lost by running them unformatted.
_UNFORMATTED_VERBS = frozenset({"align_labels_with_mapping", "batch", "class_encode_column"})


class _ForwardsConstructors(type):
    """Gives a wrapper class the static methods of its `datasets` class, such as `from_csv`."""

    _hf_type: Any

    def __getattr__(cls, name: str) -> Any:
        if name.startswith(("from_", "load_from_")) and hasattr(cls._hf_type, name):
            return _forwarded(getattr(cls._hf_type, name), wrap)
        raise AttributeError(f"type object {cls.__name__!r} has no attribute {name!r}")


class Wrapper(metaclass=_ForwardsConstructors):
    """A `datasets` object, `hf`, read faster. A dict of splits acts on each of its splits."""

    _hf_type: ClassVar[Any]
    _subclasses: ClassVar[list[type["Wrapper"]]] = []
    hf: Any

    def __init_subclass__(cls) -> None:
        if "_hf_type" in vars(cls):
            Wrapper._subclasses.append(cls)

    def _singles(self) -> Mapping[str | None, "Single"]:
        """Each split by name; a lone dataset has the name None."""
        raise NotImplementedError

    def __copy__(self) -> Self:
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.hf)

    def _repr_html_(self) -> str | None:
        from .notebook import to_html

        return to_html(self)

    # Forwarding

    def __getattr__(self, name: str) -> Any:
        # Private and special names stay ours: torch would find the inner `__getitems__`.
        if name.startswith("_") or name == "hf" or not hasattr(self.hf, name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        if not callable(getattr(type(self.hf), name, None)):
            return getattr(self.hf, name)
        target = self.with_format(None) if name in _UNFORMATTED_VERBS else self
        return _forwarded(getattr(target.hf, name), self._derive)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *(n for n in dir(self.hf) if not n.startswith("_"))})

    def _derive(self, result: Any) -> Any:
        """Wrap the datasets in a verb's result, with this one's format and transforms."""
        result = wrap(result)
        if isinstance(result, Wrapper):
            parents = self._singles()
            for name, child in result._singles().items():
                if (parent := parents.get(name, parents.get(None))) is not None:
                    child._inherit(parent)
        return result

    def rename_column(self, original_column_name: str, new_column_name: str, **kw: Any) -> Self:
        renamed = self.hf.rename_column(original_column_name, new_column_name, **kw)
        return self._renamed(renamed, {original_column_name: new_column_name})

    def rename_columns(self, column_mapping: dict[str, str], **kw: Any) -> Self:
        return self._renamed(self.hf.rename_columns(column_mapping, **kw), column_mapping)

    def _renamed(self, hf: Any, names: Mapping[str, str]) -> Self:
        result = self._derive(hf)
        for single in result._singles().values():
            single._options = single._options.renamed(names)
        return result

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
        columns = [columns] if isinstance(columns, str) else columns and list(columns)
        for single, name in self._per_split(type):
            julia = name == "julia"
            if julia:
                from .julia_support import package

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
        from .julia_support import JuliaTransform

        result = copy.copy(self)
        for single, f in result._per_split(transform):
            single._configure(jltransform=None if f is None else JuliaTransform(f))
        return result

    def to_julia(self) -> Any:
        """The same data as the `HuggingFaceDatasets` type of the same name, through juliacall."""
        from .julia_support import hand_over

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

    # Labels

    def class_names(self, column: str) -> list[str]:
        """The names of a `ClassLabel` column; a name's index is its id."""
        found = [labels.names(column, s._feature(column)) for s in self._singles().values()]
        if not found or any(names != found[0] for names in found):
            raise ValueError(f"the splits do not share one list of classes for column {column!r}")
        return found[0]

    def int2str(self, column: str, ids: Any) -> Any:
        """The name of an id, or of each id. An unlabelled one (-1 or null) gives None."""
        return labels.int2str(column, self.class_names(column), ids)

    def str2int(self, column: str, names: Any) -> Any:
        """The id of a name, or of each name. None gives -1."""
        return labels.str2int(column, self.class_names(column), names)


def wrap(value: Any) -> Any:
    """Wrap a `datasets` object, or a list of them. Anything else passes."""
    for wrapper in Wrapper._subclasses:
        if isinstance(value, wrapper._hf_type):
            return wrapper(value)  # type: ignore[call-arg]
    if isinstance(value, list) and value:
        return list(map(wrap, value)) if isinstance(wrap(value[0]), Wrapper) else value
    return value


def unwrap(value: Any) -> Any:
    if isinstance(value, Wrapper):
        return value.hf
    if isinstance(value, Column):
        return value._plain()
    if (
        isinstance(value, list | tuple)
        and value
        and isinstance(value[0], Wrapper | datasets.Dataset)
    ):
        return list(map(unwrap, value))
    return value


def _forwarded(method: Callable[..., Any], finish: Callable[[Any], Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        return finish(method(*map(unwrap, args), **{k: unwrap(v) for k, v in kwargs.items()}))

    return call
