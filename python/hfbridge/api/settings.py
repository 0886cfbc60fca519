"""The methods that set how a wrapper reads: formats, transforms and shapes."""

import contextlib
import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from ..errors import require_name
from ..julia import host
from ..media.images.codec import MAX_PIXELS, ImageCodec
from ..pipeline.collate import Padding
from ..pipeline.options import Format, Transform
from ..streams.packing import Packing
from ..upstream.features import holds_images
from . import matrix
from .audio_transforms import set_audio_transforms
from .image_transforms import check_transforms, set_transforms
from .packing import packed_pipeline
from .split_base import SplitBase
from .windows import windowed


class Settings:
    """Each split has its own settings. A dict by split, as an argument, changes those named."""

    def _splits(self) -> Mapping[str | None, SplitBase]:
        """Each split by name; a lone dataset has the name None."""
        raise NotImplementedError

    # Formats

    def set_format(
        self,
        type: str | Mapping[str, str | None] | None = None,
        columns: Iterable[str] | None = None,
        output_all_columns: bool = False,
        **format_kwargs: Any,
    ) -> None:
        """Read as "numpy", "torch", "julia", plain Python (None), or any format of `datasets`."""
        format_kwargs |= format_kwargs.pop("format_kwargs", {})
        for split, name in self._per_split(type):
            split._set_format(name, columns, output_all_columns, format_kwargs)

    def with_format(self, *args: Any, **kwargs: Any) -> Self:
        """A copy with `set_format` applied. It shares the data."""
        result = copy.copy(self)
        result.set_format(*args, **kwargs)
        return result

    def reset_format(self) -> None:
        """Back to "numpy", with no transform."""
        for split in self._splits().values():
            split._put_format(Format(None))
            split._configure(
                numpy_by_default=True, julia=False, batch_transform=None, jltransform=None
            )

    @contextlib.contextmanager
    def formatted_as(self, *args: Any, **kwargs: Any) -> Iterator[None]:
        """`set_format`, for the length of a `with` block."""
        before = [(s, s._own_format(), s._options) for s in self._splits().values()]
        try:
            self.set_format(*args, **kwargs)
            yield
        finally:
            for split, format, options in before:
                split._put_format(format)
                split._options = options

    def _per_split(self, value: Any) -> list[tuple[SplitBase, Any]]:
        splits = self._splits()
        if not isinstance(value, Mapping) or None in splits:
            return [(split, value) for split in splits.values()]
        for name in value:
            require_name("split", name, splits)
        return [(splits[name], each) for name, each in value.items()]

    # Transforms

    def set_transform(
        self,
        transform: Transform | Mapping[str, Transform] | None,
        columns: Iterable[str] | None = None,
        output_all_columns: bool = False,
    ) -> None:
        """As in `datasets`: `transform` replaces the format, and gets plain Python values."""
        for split, f in self._per_split(transform):
            split._set_format("custom", columns, output_all_columns, {"transform": f})

    def with_transform(self, *args: Any, **kwargs: Any) -> Self:
        """A copy with `set_transform` applied. It shares the data."""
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
        for split, f in result._per_split(transform):
            if f is not None and not callable(f):
                raise TypeError(f"a batch transform must be callable, not {type(f).__name__}")
            split._configure(batch_transform=f)
        return result

    def with_jltransform(self, transform: object) -> Self:
        """Apply a Julia function, or its source text, to each batch after any Python transform."""
        result = copy.copy(self)
        for split, f in result._per_split(transform):
            split._configure(jltransform=None if f is None else host.JuliaTransform(f))
        return result

    def to_julia(self) -> Any:
        """The same data as the `HuggingFaceDatasets` type of the same name, through juliacall."""
        result = copy.copy(self)
        for split in result._splits().values():
            if (format := split._format()).type != "custom":
                split._set_format("numpy", format.columns, format.output_all_columns, {})
        return host.package().adopt_from_python(result)

    # Shapes

    def pack(
        self,
        values: Mapping[str, Any],
        length: int = 1024,
        strategy: str = "concat",
        *,
        eos: int | Mapping[str, Any] | None = None,
        overlong: str = "split",
    ) -> Self:
        """Put lists of tokens into rows of one `length`. Each column in `values` has its pad value.

        "concat" runs documents on from one row to the next. "best_fit" cuts only those that are
        longer than a row. The result has these columns and `position_ids`, which count from 0 in
        each document of a row.

        `eos` is appended to every document. One id goes to the tokens (`input_ids`, or else the
        first column) and to `labels`, and `attention_mask` gets 1. With other columns, give a dict
        of an item for each. `overlong` says what becomes of a document that is then longer than a
        row: "split" it, "truncate" it (which cuts off its `eos` too) or "drop" it.

        >>> from hfbridge import Dataset
        >>> rows = Dataset({"ids": [[5, 6, 7], [8, 9]]}).pack({"ids": 0}, length=4)[:]
        >>> rows["ids"].tolist(), rows["position_ids"].tolist()
        ([[5, 6, 7, 8], [9, 0, 0, 0]], [[0, 1, 2, 0], [0, 0, 1, 2]])
        """
        packing, splits = Packing(values, length, strategy, eos, overlong), self._splits()
        packed: Any = {name: split._packed(packing) for name, split in splits.items()}
        for split in packed.values():
            split._configure(pipeline=packed_pipeline(split._options.pipeline, packing))
        return packed[None] if None in splits else type(self)(packed)  # type: ignore[call-arg]

    def with_padding(
        self,
        values: Mapping[str, Any],
        *,
        side: str = "right",
        max_length: int | None = None,
        multiple_of: int = 1,
        lengths: bool = False,
        mask: bool = False,
        keep: str = "first",
        length: int | None = None,
    ) -> Self:
        """Pad list or audio columns, each with its value, to the longest row of the batch.

        Args:
            values: The pad value of each column.
            side: Where the padding goes: "left" or "right".
            max_length: Longer rows are cut to it. It must be a multiple of `multiple_of`.
            multiple_of: Round the width up to a multiple of this.
            lengths: Add `<column>_length`: int64, the items kept of each row.
            mask: Add `<column>_mask`: bool, true where there is an item.
            keep: "last" keeps the newest items of a longer row, as of a user's history.
            length: In place of `max_length`: every batch is exactly this wide.

        >>> from hfbridge import Dataset
        >>> Dataset({"ids": [[5], [6, 7]]}).with_padding({"ids": 0})[:]["ids"].tolist()
        [[5, 0], [6, 7]]
        """
        if not isinstance(values, Mapping):
            raise TypeError('with_padding takes a pad value per column, as in {"input_ids": 0}')
        padding = {
            column: Padding(value, side, max_length, multiple_of, lengths, mask, keep, length)
            for column, value in values.items()
        }
        result = copy.copy(self)
        for split in result._splits().values():
            for column, step in padding.items():
                split._set_step(column, step.phase, step)
            split._check_padding(padding)
        return result

    def with_matrix(
        self,
        name: str,
        columns: Sequence[str],
        standardize: object = False,
        fill: float | Mapping[str, float] | None = None,
        *,
        dtype: object = "float32",
        one_hot: bool | Sequence[str] = False,
    ) -> Self:
        """Read columns of numbers as one entry `name`, of shape `(N, D)`, in their place.

        Args:
            name: The entry that the matrix gets in rows and batches.
            columns: Columns of numbers, bools or class ids, in the matrix's order.
            standardize: True subtracts each column's mean and divides by its deviation. It also
                takes `(mean, std)`, as `matrix_statistics` gives them.
            fill: What a null becomes; NaN by default. It is put in after standardizing, so 0
                stands for the mean. A dict gives each column its own.
            dtype: Also "float64", or an integer dtype for ids. A value that does not fit, or a
                null without a fill, is then a bad cell.
            one_hot: The `ClassLabel` columns that become a column for each class, or True for all.
                They are not standardized, and are all 0 if unlabelled.

        >>> from hfbridge import Dataset
        >>> ds = Dataset({"age": [20, 40], "fare": [7.5, None]})
        >>> ds.with_matrix("x", ["age", "fare"], standardize=True, fill=0)[:]["x"].tolist()
        [[-1.0, 0.0], [1.0, 0.0]]
        """
        result = copy.copy(self)
        matrix.add_matrix(result._splits(), name, columns, standardize, fill, dtype, one_hot)
        return result

    def with_windows(
        self,
        offsets: Mapping[str, Sequence[int]],
        within: str | Sequence[str] | None = None,
        edges: str = "repeat",
    ) -> Self:
        """Let each row hold the cells of the rows around it, as `(N, offsets, ...)` in a batch.

        The windows are of the rows in their present order. Shuffling, selecting or filtering
        afterwards chooses among them. Verbs that write rows anew, such as `map`, must come before.

        Args:
            offsets: For each column of numbers, arrays or images, or each matrix: the rows of its
                window, counted from the row itself.
            within: The column, or columns, whose values no window crosses. The rows of each value
                must be contiguous.
            edges: With "repeat", a window repeats the first or last cell of its series, and
                `<column>_mask` is true for its real cells. "drop" leaves out such rows.

        >>> from hfbridge import Dataset
        >>> ds = Dataset({"x": [1, 2, 3, 8, 9], "series": ["a", "a", "a", "b", "b"]})
        >>> ds.with_windows({"x": [-1, 0]}, within="series", edges="drop")[:]["x"].tolist()
        [[1, 2], [2, 3], [8, 9]]
        """
        splits = self._splits()
        made: Any = {name: windowed(s, offsets, within, edges) for name, s in splits.items()}
        return made[None] if None in splits else type(self)(made)  # type: ignore[call-arg]

    def matrix_statistics(self, name: str) -> matrix.Statistics:
        """The `(mean, std)` that a matrix is standardized with, to pass on for a test split."""
        return matrix.statistics_of(self._splits(), name)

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
        short_side: int | None = None,
        draft: bool = False,
    ) -> Self:
        """Convert a column's images to a Pillow `mode`, and resize them to `size` = (h, w).

        Conversion is Pillow's: "RGB" drops alpha, and 16-bit grey is clipped at 255.

        Args:
            column: A column that holds images, at any depth.
            mode: Such as "RGB" or "L". It is applied after the feature's own.
            size: The height and width of every image.
            crop: Keep the aspect ratio and cut out the centre, instead of stretching.
            resample: A filter of Pillow. A column that is named in `masks` always gets "nearest".
            max_pixels: A larger image is an error, which guards against decompression bombs. For
                formats other than PNG and JPEG, `PIL.Image.MAX_IMAGE_PIXELS` is a limit too.
            store: Whether to keep the decoded images, or decode on every read.
            short_side: In place of `size`: shrink larger images, each in its own proportions.
            draft: Decode a large JPEG at a half, a quarter or an eighth of its size before
                resizing it. That is quicker, and changes the pixels a little.
        """
        codec = ImageCodec(mode, size, crop, resample, max_pixels, store, None, short_side, draft)
        result = copy.copy(self)
        for split in result._splits().values():
            if split.hf.features is not None and not holds_images(split._feature(column)):
                raise ValueError(f"column {column!r} is {split._feature(column)}, not an Image")
            split._set_step(column, codec.phase, codec)
            check_transforms(split)
        return result

    def with_image_transforms(
        self,
        column: str | Sequence[str],
        operations: object = (),
        *,
        masks: Sequence[str] = (),
        boxes: Mapping[str, str] | None = None,
        labels: str | None = None,
        views: Mapping[str, tuple[int, object]] | None = None,
        output: str | None = None,
        mask_fill: int | None = None,
        params: bool = False,
        recipe: object = (),
    ) -> Self:
        """Run a recipe on a column's images, with a draw for each row. A second call replaces it.

        Args:
            column: A column of images, or of lists of them. Further columns in a list move along
                with the first, at their own scale, and keep their colours.
            operations: The recipe: operations of `hfbridge.vision` or of torchvision, functions of
                one image, a `Compose`, or an image processor of transformers. None removes it.
                Splits also take a dict with that of each.
            masks: Columns that follow the image, and are never blended.
            boxes: The same for boxes, each with its format, as in `{"objects.bbox": "xywh"}`.
            labels: The column that `MixUp` and `CutMix` turn into `(N, classes)` float32.
            views: In place of a recipe, `{name: (count, recipe)}`. Each name gives
                `(N, count, ...)`, from one decode.
            output: The name of the result in a batch, in place of the column's.
            mask_fill: What masks are padded with.
            params: Add `<column>_size`, as stored, and `<column>_crop`: the top, left, height and
                width of the part that is left.
            recipe: Another name for `operations`.

        >>> from PIL import Image
        >>> from hfbridge import Dataset, vision
        >>> ds = Dataset({"image": [Image.new("RGB", (40, 30)), Image.new("L", (20, 50))]})
        >>> ds.with_image_transforms("image", [vision.RandomResizedCrop(16)])[:]["image"].shape
        (2, 16, 16, 3)
        """
        result = copy.copy(self)
        others = {
            "labels": labels,
            "output": output,
            "mask_fill": mask_fill,
            "params": bool(params),
        }
        for split, each in result._per_split(operations if recipe == () else recipe):
            set_transforms(split, column, each, masks, boxes, views, **others)
        return result

    def with_audio_transforms(
        self, column: str, recipe: object = (), *, output: str | None = None, store: bool = True
    ) -> Self:
        """Run a recipe on a column's clips, with a draw for each row. A second call replaces it.

        The results are float32 arrays with time last. If the recipe gives them one length, a batch
        is one array, and otherwise a list, which `with_padding` can join.

        Args:
            column: A column of audio.
            recipe: Operations of `hfbridge.audio`. None removes it. Splits also take a dict with
                that of each.
            output: The name of the result in a batch, in place of the column's.
            store: False decodes on every read.

        >>> from hfbridge import Audio, Dataset, Features, audio
        >>> clip = {"array": [0.0] * 24000, "sampling_rate": 8000}
        >>> ds = Dataset.from_dict({"audio": [clip]}, Features(audio=Audio()))
        >>> recipe = [audio.Resample(16000), audio.RandomCrop(seconds=1)]
        >>> ds.with_audio_transforms("audio", recipe)[:]["audio"].shape
        (1, 16000)
        """
        result = copy.copy(self)
        for split, each in result._per_split(recipe):
            set_audio_transforms(split, column, each, output, store)
        return result
