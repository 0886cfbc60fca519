"""Datasets as small HTML tables.

Cells come straight from the Arrow data, so no format or transform runs and no column is scanned.
Text enters the page through `_text` alone, which escapes it.
"""

import base64
import html
import io
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import datasets
import numpy as np
import pyarrow as pa

from ..arrow.offsets import check_throughout
from ..errors import CellError
from ..media.audio.codec import AudioCodec
from ..support.terminal import one_line
from ..upstream.features import Feature
from ..upstream.internals import stored_row
from .describe import class_name, counted, type_name
from .thumbnails import RemoteFileError, local_bytes, thumbnail

_ROWS, _ROWS_OF_A_SPLIT, _SPLITS, _COLUMNS = 5, 3, 8, 20
_ITEMS = 6  # of a list or struct
_VALUES, _PICTURES = 24, 4  # of a whole cell, however deeply it nests
_CHARACTERS, _SIDE = 120, 84

# Notebooks may drop a <style> element. Colours are left to the theme, which may be dark.
_CELL = (
    "text-align:left;vertical-align:middle;padding:4px 10px;max-width:24em;"
    "overflow-wrap:break-word;border-bottom:1px solid #8884"
)
# Without these classes Jupyter typesets whatever stands between two dollar signs.
_NO_MATH = "tex2jax_ignore mathjax_ignore"


def to_html(wrapper: Any, first_index: int = 0) -> str | None:
    """The first rows of a dataset or of each split, or a stream's columns. None if no split."""
    splits = wrapper.hf if isinstance(wrapper.hf, Mapping) else {None: wrapper.hf}
    if not splits:
        return None
    rows = _ROWS if len(splits) == 1 else _ROWS_OF_A_SPLIT
    indices = range(first_index, first_index + rows)
    parts = [_section(name, hf, indices) for name, hf in islice(splits.items(), _SPLITS)]
    if rest := list(splits)[_SPLITS:]:
        parts.append(_faint(f"and {counted(len(rest), 'more split')}: {', '.join(map(str, rest))}"))
    return f'<div class="{_NO_MATH}">{"".join(parts)}</div>'


def _section(
    split: str | None, hf: datasets.Dataset | datasets.IterableDataset, indices: range
) -> str:
    features = hf.features
    if isinstance(hf, datasets.Dataset):
        facts = f"{counted(len(hf), 'row')}, {counted(len(features), 'column')}"
        table = _first_rows(hf, features, indices)
    elif features is None:
        facts, table = "a stream, whose columns are unknown until it is read", ""
    else:
        facts, table = f"a stream, {counted(len(features), 'column')}", _columns(features)
    title = _text(type(hf).__name__ if split is None else split)
    return f'<p style="margin:0.8em 0 0.2em"><b>{title}</b> {_faint(facts)}</p>{table}'


def _columns(features: datasets.Features) -> str:
    shown = list(features.items())[: 5 * _COLUMNS]
    body = [[_text(name), _text(type_name(feature))] for name, feature in shown]
    return _table(["column", "type"], body + [["…", "…"]] * (len(features) > len(shown)))


def _first_rows(hf: datasets.Dataset, features: datasets.Features, indices: range) -> str:
    names = hf.column_names[:_COLUMNS]
    head = ["", *(f"{_text(n, 60)}<br>{_faint(type_name(features[n]), 40)}" for n in names)]
    body = []
    for row, index in enumerate(indices[: len(hf)]):
        table = stored_row(hf, row)
        cells = (_stored_cell(table.column(name), features[name]) for name in names)
        body.append([_faint(str(index)), *cells])
    if hidden := len(features) - len(names):
        head.append(_faint(f"and {hidden:,} more"))
        body = [[*cells, "…"] for cells in body]
    return _table(head, body)


def _stored_cell(column: pa.ChunkedArray, feature: Feature) -> str:
    try:
        for chunk in column.chunks:
            check_throughout(chunk)
    except CellError as error:
        return _failure(error)
    return _Cell().show(column[0], feature)


def _failure(error: Exception) -> str:
    return f'<span style="color:#d33">{_text(f"cannot be decoded: {error}")}</span>'


def _table(head: list[str], body: list[list[str]]) -> str:
    def line(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f'<{tag} style="{_CELL}">{c}</{tag}>' for c in cells) + "</tr>"

    return (
        '<div style="overflow-x:auto"><table style="border-collapse:collapse;table-layout:auto">'
        f"<thead>{line('th', head)}</thead>"
        f"<tbody>{''.join(line('td', cells) for cells in body)}</tbody></table></div>"
    )


class _Cell:
    """Shows one cell, and keeps count of how much of it has been shown."""

    def __init__(self) -> None:
        self.room = _VALUES

    def show(self, value: pa.Scalar, feature: Feature, nested: bool = False) -> str:
        try:
            return self._value(value, feature, nested)
        except RemoteFileError as error:
            return _faint(f"not fetched: {error}")
        except Exception as error:  # decoders raise all kinds
            self.room -= _VALUES // _PICTURES
            return _failure(error)

    def _value(self, value: pa.Scalar, feature: Feature, nested: bool) -> str:
        if isinstance(value, pa.ExtensionScalar) and value.is_valid:
            value = value.value
        if value.is_valid and isinstance(value, pa.ListScalar):
            inner, items = getattr(feature, "feature", None), value.values
            shown = self._some((self.show(item, inner, True) for item in items), len(items))
            return f"[{shown}]"
        is_file = hasattr(feature, "decode")  # as are Image, Audio, Video and their like
        if value.is_valid and isinstance(value, pa.StructScalar) and not is_file:
            known = feature if isinstance(feature, dict) else {}
            fields = (f"{_text(k, 40)}: {self.show(value[k], known.get(k), True)}" for k in value)
            return "{" + self._some(fields, len(value)) + "}"
        self.room -= 1
        if not value.is_valid:
            return f"<i>{_faint('null')}</i>"
        if isinstance(feature, datasets.Image):
            self.room -= _VALUES // _PICTURES - 1
            return _picture(local_bytes(value.as_py()), feature.mode)
        if isinstance(feature, datasets.Audio):
            return _text(_sound(local_bytes(value.as_py())))
        if isinstance(feature, datasets.ClassLabel):
            return _text(class_name(feature, value.as_py()))
        if isinstance(value, pa.StructScalar) and "bytes" in value:
            return _text(value["path"].as_py() or counted(len(value["bytes"].as_py()), "byte"))
        return _text(_plain(value, nested), _CHARACTERS // 3 if nested else _CHARACTERS)

    def _some(self, items: Iterable[str], count: int) -> str:
        shown = []
        for item in islice(items, _ITEMS):
            shown.append(item)
            if self.room <= 0:
                break
        self.room -= not shown  # an empty list takes room too
        if count > len(shown):
            shown.append(_faint(f"… {count - len(shown):,} more"))
        return ", ".join(shown)


def _plain(value: pa.Scalar, nested: bool) -> str:
    item = value.as_py()
    if isinstance(item, bytes):
        return repr(item) if len(item) <= 16 else f"{item[:16]!r}… {len(item):,} bytes"
    if isinstance(item, float):
        return f"{item:.4g}" if nested else str(np.dtype(value.type.to_pandas_dtype()).type(item))
    return f'"{item}"' if nested and isinstance(item, str) else str(item)


def _picture(data: bytes, mode: str | None) -> str:
    image, words = thumbnail(data, _SIDE, mode)
    image.save(png := io.BytesIO(), "PNG")
    source = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    style = "vertical-align:middle;max-width:none;margin:1px;outline:1px solid #8884"
    return f'<img src="{source}" alt="{_text(words)}" title="{_text(words)}" style="{style}">'


def _sound(data: bytes) -> str:
    try:
        channels, frames, rate = AudioCodec(None, None).measure(io.BytesIO(data))
    except (ImportError, OSError):
        return f"audio, {counted(len(data), 'byte')}"
    return f"♪ {frames / rate:.2f} s, {rate:,} Hz, {counted(channels, 'channel')}"


def _faint(text: str, limit: int = _CHARACTERS) -> str:
    return f'<span style="opacity:0.65;font-weight:normal">{_text(text, limit)}</span>'


def _text(text: str, limit: int = _CHARACTERS) -> str:
    return html.escape(one_line(str(text), limit))
