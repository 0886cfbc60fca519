"""Keeping the media of a stream encoded while its rows pass through `map` and `filter`.

`datasets` decodes every cell before it calls a function, and we would have to encode each again.
Here its features only *tag* the stored cell, and a function's row decodes a column when that is
read. A cell that is never read, or is read and left unchanged, goes on as it was stored.
"""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import CodeType
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
from PIL import Image
from xxhash import xxh3_128_digest

from .features import LISTS, Feature, decodes_media, innermost, leaves
from .internals import Row, Stage, TensorFormatter, get_formatter, stages_under, with_inputs
from .lazy_rows import LazyDict
from .stages import callback_of, kind, python_rows_of

_TAG = "hfbridge"  # the key in a cell
_FIELDS_OF_CELLS = ({"bytes", "path"}, {"array", "sampling_rate"})


class _Tag(str):
    """What decodes a cell. As text, it passes through every formatter."""

    feature: Feature
    tokens: object


def _tagged(feature: Feature, cell: Row, token_per_repo_id: object = None) -> Row:
    if _TAG in cell:
        return cell
    tag = _Tag()
    tag.feature, tag.tokens = feature, token_per_repo_id
    return {**cell, _TAG: tag}


def _encoded(feature: Feature, cell: object) -> object:
    return cell if feature_of(cell) else feature.encode_example(cell)


def feature_of(cell: object) -> Feature | None:
    """That of a cell which is still encoded."""
    tag = cell.get(_TAG) if type(cell) is dict else None
    return tag.feature if isinstance(tag, _Tag) else None


def tagging(feature: Feature) -> Feature:
    """A copy whose media, under any lists and structs, are tagged instead of decoded."""
    if isinstance(feature, dict):
        return {name: tagging(inner) for name, inner in feature.items()}
    if isinstance(feature, LISTS):
        return replace(feature, feature=tagging(feature.feature))
    if not hasattr(feature, "decode") or isinstance(feature, datasets.Json):
        return feature
    result = copy.copy(feature)
    result.decode_example, result.encode_example = (
        partial(f, feature) for f in (_tagged, _encoded)
    )
    return result


def rows_of(table: pa.Table, tokens: object, tags: bool) -> list[Row]:
    """Decoded by the table's own features. With `tags`, media that have no mode or rate wait."""
    features = datasets.Features.from_arrow_schema(table.schema)
    for name, feature in features.items():
        media = [leaf for leaf in leaves(feature) if decodes_media(leaf)]
        if tags and media and all(map(has_no_settings, media)):
            features[name] = tagging(feature)
    return [features.decode_example(row, tokens) for row in python_rows_of(table)]


def is_list(value: object) -> bool:
    return isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object)


def is_struct(value: object) -> bool:
    """A dict that is no cell of media, whether stored or decoded."""
    return isinstance(value, dict) and value.keys() - {_TAG} not in _FIELDS_OF_CELLS


def each_cell(change: Callable[[Any], object], value: Any) -> Any:
    if is_struct(value):
        return {name: each_cell(change, inner) for name, inner in value.items()}
    return [each_cell(change, inner) for inner in value] if is_list(value) else change(value)


def any_cell(test: Callable[[Any], object], value: Any) -> bool:
    """It passes over lists of numbers or text."""
    if is_struct(value):
        return any(any_cell(test, inner) for inner in value.values())
    if not is_list(value):
        return bool(test(value))
    first = next((inner for inner in value if inner is not None), None)
    is_plain = isinstance(first, int | float | str | bytes | None)
    return not is_plain and any(any_cell(test, inner) for inner in value)


def decoded(cell: Any) -> object:
    if (feature := feature_of(cell)) is None:
        return cell
    return feature.decode_example(stored(cell), token_per_repo_id=cell[_TAG].tokens)


def stored(cell: Any) -> object:
    return {n: value for n, value in cell.items() if n != _TAG} if feature_of(cell) else cell


def has_no_settings(feature: Feature) -> bool:
    """Whether it decodes a file as it is, with no other mode or rate."""
    return feature == type(feature)()


def _content(value: object) -> object:
    """What a function could change in a decoded cell. The other kinds are read-only decoders."""
    if isinstance(value, Image.Image):
        return value.mode, value.size, value.getpalette(), xxh3_128_digest(value.tobytes())
    if isinstance(value, dict):
        return {name: xxh3_128_digest(np.array(inner).tobytes()) for name, inner in value.items()}
    return None


class LazyRow(LazyDict):
    """A row or a batch that decodes a column when it is first read."""

    def __init__(self, row: Row, compares: bool) -> None:
        super().__init__(row)
        self.unread = {name for name, value in row.items() if any_cell(feature_of, value)}
        self.opened: Row = {}  # the columns that were read, as they were decoded
        self._origins: dict[tuple[str, int], tuple[object, object, object]] = {}
        self._format: Callable[[Any], object] = lambda value: value
        self._compares = compares

    def format_by(self, format: Callable[[Any], object], function: object) -> None:
        """A column that the function names is always decoded, or only some would be tensors."""
        self._format = format
        for name in self.unread & _texts_in(getattr(function, "__code__", None)):
            self[name]

    def _read(self, name: str) -> object:
        self.opened[name] = each_cell(partial(self._open, name), dict.__getitem__(self, name))
        return self._format(self.opened[name])

    def _open(self, name: str, cell: object) -> object:
        value = decoded(cell)
        if self._compares:
            self._origins[name, id(value)] = value, cell, _content(value)
        return value

    def closed(self, name: str, value: object) -> object:
        """The cell as it was stored, if this is that cell unchanged."""
        _, cell, content = self._origins.get((name, id(value)), (None, value, None))
        return cell if cell is not value and _content(value) == content else value


def _texts_in(code: object) -> set[object]:
    if not isinstance(code, CodeType | tuple):
        return {code}
    return set().union(*map(_texts_in, code if isinstance(code, tuple) else code.co_consts))


def _call(
    function: Callable[..., Any],
    settings: tuple[list[str] | None, list[str] | None, object],
    /,
    *args: Any,
    **kwargs: object,
) -> object:
    """`settings` are the stage's `input_columns`, `remove_columns` (None: a filter), formatter."""
    inputs, removed, formatter = settings
    given = args[0] if inputs is None else dict(zip(inputs, args, strict=False))
    row = LazyRow(given, compares=removed is not None)
    if isinstance(formatter, TensorFormatter):
        row.format_by(formatter.recursive_tensorize, function)
    own = [row] if inputs is None else [row[name] for name in inputs]
    result = function(*own, *args[len(own) :], **kwargs)
    if removed is None or not isinstance(result, Mapping):
        return result
    # What it has read, it may have changed in place.
    changed = {
        name: dict.get(row, name, value) if formatter else value
        for name, value in row.opened.items()
        if name not in removed
    }
    changed |= dict.items(row) if result is row else result.items()
    for name in changed.keys() & row.opened.keys():
        changed[name] = each_cell(partial(row.closed, name), changed[name])
    return {n: v for n, v in changed.items() if not (result is row and n in removed)}


def keeping_cells(top: Stage, features: datasets.Features | None) -> Stage:
    """A copy of the tree that decodes only what is read. Its rows will get these features."""
    return _keeping(top, [features or {}])


def _keeping(stage: Stage, above: Sequence[Mapping[str, Feature]]) -> Stage:
    """`above` are the features that the rows of this stage will be given."""
    formatting, function = (vars(stage).get(name, ()) for name in ("formatting", "function"))
    needs_values = (formatting and formatting.is_table) or inspect.iscoroutinefunction(function)
    if needs_values or kind(stage) in ("source", "other", "pack"):
        return stage
    if kind(stage) == "mix":
        stage = copy.copy(stage)
        stage.tags = stage.decodes
        return stage
    features = stage.features or {}
    stage = with_inputs(stage, partial(_keeping, above=[*above, features]))
    if kind(stage) == "format" and features:
        kept = {
            name: tagging(f) for name, f in features.items() if _may_wait(name, features, above)
        }
        stage._features = datasets.Features(features | kept)
    elif callback_of(stage) and any(map(_tags, stages_under(stage))):
        filters = kind(stage) == "filter"
        name = formatting and formatting.format_type
        removed = None if filters else stage.remove_columns or []
        settings = stage.input_columns, removed, name and get_formatter(name)
        stage.function = partial(_call, stage.mask_function if filters else function, settings)
        if filters:
            stage.mask_function = stage.function
            stage.function = partial(function.func, stage.mask_function, **function.keywords)
    return stage


def _tags(stage: Stage) -> bool:
    features = leaves(stage.features or {})
    is_tagged = ("decode_example" in getattr(each, "__dict__", ()) for each in features)
    return (kind(stage) == "mix" and stage.tags) or any(is_tagged)


def _may_wait(
    name: str, own: Mapping[str, Feature], above: Sequence[Mapping[str, Feature]]
) -> bool:
    """Whether decoding a column by any later feature gives what decoding it twice would."""
    feature = innermost(own[name])
    later = [innermost(features[name]) for features in above if name in features]
    if isinstance(feature, dict):
        media = [leaf for leaf in leaves(feature) if hasattr(leaf, "decode")]
        are_plain = all(has_no_settings(leaf) and decodes_media(leaf) for leaf in media)
        return bool(media) and are_plain and all(each == feature for each in later)
    if not getattr(feature, "decode", False) or isinstance(feature, datasets.Json):
        return False
    if has_no_settings(feature):
        return all(type(each) is type(feature) and each.decode for each in later)
    new = (innermost(f) for features in above for n, f in features.items() if n not in own)
    later += [each for each in new if type(each) is type(feature)]  # it may have been renamed
    return all(each == feature for each in later)
