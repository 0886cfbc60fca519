"""A contact sheet: labelled images or clips from all over a split, in one PNG."""

import textwrap

import datasets
import numpy as np
import pyarrow as pa
from PIL import Image, ImageDraw, ImageFont

from ..api.dataset import Dataset
from ..display.describe import class_name, counted
from ..display.thumbnails import RemoteFileError, local_bytes, thumbnail
from ..errors import require_name
from ..media.kinds import KINDS
from ..support.terminal import one_line
from ..upstream.features import Feature, innermost
from .sound import sound_tile

ACROSS, DOWN = 8, 6
SIDE, GAP, LINE = 112, 12, 16  # in pixels: a tile, the space between two, a line of text
TOP, CAPTION = 2 * GAP + LINE, 2 * LINE + 4
_CAPTION_TYPES = ("string", "large_string", "bool", "int", "uint")


def write_sheet(ds: Dataset, split: str, column: str | None, path: str) -> str:
    """Draw evenly spaced rows, since many datasets are sorted by class. Returns the title."""
    features = ds.features
    column, label = _image_column(features, column), _label_column(features)
    if not len(ds):
        raise ValueError(f"split {split!r} has no rows to draw")
    rows = np.linspace(0, len(ds) - 1, min(len(ds), ACROSS * DOWN)).round().astype(int).tolist()
    title = f"{len(rows)} of {counted(len(ds), 'row')} of {split}, column {column!r}"
    title += f", labelled by {label!r}" if label else ""

    step_x, step_y = SIDE + GAP, SIDE + CAPTION + GAP
    size = GAP + ACROSS * step_x, TOP + -(-len(rows) // ACROSS) * step_y
    sheet, font = Image.new("RGB", size, "white"), _font()
    draw = ImageDraw.Draw(sheet)

    def write(x: int, y: int, text: str, colour: str, width: int = SIDE + GAP // 2) -> None:
        text = one_line(text, 200)
        while font.getlength(text) > width:
            text = text[:-2] + "…"
        draw.text((x, y), text, colour, font)

    write(GAP, GAP, title, "black", sheet.width - 2 * GAP)
    for place, row in enumerate(rows):
        x, y = GAP + place % ACROSS * step_x, TOP + place // ACROSS * step_y
        draw.rectangle((x - 1, y - 1, x + SIDE, y + SIDE), "#f4f4f4", "#d0d0d0")
        tile, note = _tile(_cell(ds, column, row), features[column])
        if isinstance(tile, str):
            for line, text in enumerate(textwrap.wrap(tile, 15)[:6]):
                write(x + 5, y + 5 + line * LINE, text, "#b00020", SIDE - 8)
        else:
            sheet.paste(tile, (x + (SIDE - tile.width) // 2, y + (SIDE - tile.height) // 2))
        if label:
            write(x, y + SIDE + 3, _caption(_cell(ds, label, row), features[label]), "black")
        write(x, y + SIDE + 3 + LINE * bool(label), f"row {row}{note}", "#707070")
    try:
        sheet.save(path, "PNG")
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror or error}") from error
    return title


def _cell(ds: Dataset, column: str, row: int) -> pa.Scalar:
    return ds._view().source.stored_row(row).column(column)[0]


def _image_column(features: datasets.Features, wanted: str | None) -> str:
    found = [name for name, f in features.items() if isinstance(innermost(f), tuple(KINDS))]
    found.sort(key=lambda name: isinstance(innermost(features[name]), datasets.Audio))
    if not found:
        raise ValueError("--sheet needs a column of images or audio, and this dataset has none")
    if wanted is not None:
        require_name("image column", wanted, found)
    return wanted or found[0]


def _label_column(features: datasets.Features) -> str | None:
    classes = [n for n, f in features.items() if isinstance(innermost(f), datasets.ClassLabel)]
    values = {n: f.dtype for n, f in features.items() if isinstance(f, datasets.Value)}
    plain = [name for name, dtype in values.items() if dtype.startswith(_CAPTION_TYPES)]
    plain.sort(key=lambda name: not any(w in name.lower() for w in ("label", "caption", "text")))
    return next(iter(classes + plain), None)


def _tile(cell: pa.Scalar, feature: Feature) -> tuple[Image.Image | str, str]:
    """The cell's first file, or the words that stand in its place, and a note for its caption."""
    file, is_audio = cell.as_py(), isinstance(innermost(feature), datasets.Audio)
    while isinstance(file, list):
        file = file[0] if file else None
    if file is None:
        return f"no {'audio' if is_audio else 'image'}", ""
    try:
        if is_audio:
            tile, length = sound_tile(local_bytes(file), SIDE)
            return tile, f", {length}"
        return thumbnail(local_bytes(file), SIDE, innermost(feature).mode)[0], ""
    except RemoteFileError as error:
        return f"not fetched: {error}", ""
    except Exception as error:  # Pillow's plugins raise all kinds
        return f"cannot be decoded: {error}", ""


def _caption(cell: pa.Scalar, feature: Feature) -> str:
    def words(value: object) -> str:
        if isinstance(value, list):
            return ", ".join(map(words, value[:10]))
        if isinstance(value, int) and isinstance(inner, datasets.ClassLabel):
            return class_name(inner, value)
        return "null" if value is None else str(value)

    inner = innermost(feature)
    try:
        return words(cell.as_py())
    except UnicodeDecodeError:
        return "not UTF-8"


def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    # Pillow's own font has little beyond ASCII.
    for name in ("DejaVuSans.ttf", "Arial Unicode.ttf"):
        try:
            return ImageFont.truetype(name, 12)
        except (OSError, ImportError):
            continue
    return ImageFont.load_default(13)
