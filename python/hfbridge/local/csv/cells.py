"""Classifies the text of CSV cells (an integer, 4,5, a code such as 007) and converts it."""

import enum
import re
from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ... import legacy
from ..options import FileOptions

legacy.serve(__name__)

# The words that pandas reads as missing. Here they are so in any column but one of text.
GAP_WORDS = ["NA", "N/A", "n/a", "<NA>", "#NA", "#N/A", "#N/A N/A", "NULL", "null", "None"]
GAP_WORDS += ["NaN", "-NaN", "nan", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"]
EXACT = 2**53  # a float holds every integer up to here
_NULL = pa.scalar(None, pa.string())


class CellForm(enum.Enum):
    GAP_WORD = enum.auto()
    BOOL = enum.auto()
    INT = enum.auto()
    LONG = enum.auto()  # an integer that a float would round
    HUGE = enum.auto()  # and one that int64 cannot hold
    FLOAT = enum.auto()
    DOTTED = enum.auto()  # 1.234, a thousand and more where the decimal mark is a comma
    COMMA = enum.auto()  # 4,5
    DOTTED_COMMA = enum.auto()  # 1.234,5
    EITHER = enum.auto()  # 1,234
    GROUPED = enum.auto()  # 1,234,567 or 1,234.5
    SPACED = enum.auto()  # 1 234,5
    AMOUNT = enum.auto()  # $5, 5 % or (5)
    CODE = enum.auto()  # 007 or +4930123456
    TEXT = enum.auto()


_WHOLE = r"[+-]?(0|[1-9]\d*)"
_LEAD = r"[+-]?[1-9]\d{0,2}"
_ANY = r"\d[\d.,]*"
_POWER = r"([eE]([+-]?0*[12]?\d?\d|[+-]?30[0-7]|\+308|-3\d\d))?"
_PATTERNS = {  # the first that matches counts
    CellForm.CODE: r"\+?0\d+(\.\d*)?|\+\d{7,}",
    CellForm.INT: r"[+-]?\d{1,15}",
    CellForm.LONG: _WHOLE,
    CellForm.DOTTED: rf"{_LEAD}\.\d{{3}}",
    CellForm.FLOAT: rf"(({_WHOLE}|-\d+)(\.\d*)?|[+-]?\.\d+){_POWER}|[+-]?(?i:inf|infinity)",
    CellForm.EITHER: rf"{_LEAD},\d{{3}}",
    CellForm.COMMA: rf"{_WHOLE},\d+{_POWER}",
    CellForm.DOTTED_COMMA: rf"{_LEAD}(\.\d{{3}})+,\d+",
    CellForm.GROUPED: rf"{_LEAD}(,\d{{3}})+(\.\d+)?",
    CellForm.SPACED: rf"{_LEAD}([\p{{Zs}}']\d{{3}})+([.,]\d+)?",
    CellForm.AMOUNT: rf"(-?\p{{Sc}} ?-?|\x{{2212}}){_ANY}|-?{_ANY}\p{{Zs}}?[\p{{Sc}}%-]|\({_ANY}\)",
}
_COULD_BE_NUMBER = r"^([\d.,eE+()%'\p{Zs}\p{Sc}\x{2212}-]+|[+-]?(?i:inf|infinity))$"


class Notation:
    """How gaps, booleans and numbers are spelled, by the user's arguments."""

    def __init__(self, options: FileOptions) -> None:
        self._filter = options.get("na_filter", True)
        self._default_gaps = options.get("keep_default_na") if self._filter else False
        self._gaps = options.get("na_values", ()) if self._filter else ()
        self._true = _strings(["True", "TRUE", "true", *options.get("true_values", ())])
        false = _strings(["False", "FALSE", "false", *options.get("false_values", ())])
        self._bools = pa.concat_arrays([self._true, false])
        self._decimal, self._thousands = options.get("decimal", "."), options.get("thousands")
        self._respelled = self._decimal != "." or bool(self._thousands)

    def without_gaps(self, name: str, cells: pa.Array) -> pa.Array:
        """Null for what the user declared missing."""
        gaps = self._gaps.get(name, ()) if isinstance(self._gaps, Mapping) else self._gaps
        gaps = [gaps] if isinstance(gaps, str | int | float) else list(gaps)
        for number in [gap for gap in gaps if re.fullmatch(r"-?\d+(\.0)?", str(gap))]:
            gaps += [str(number).removesuffix(".0"), float(number)]  # -999 is also -999.0
        gaps += GAP_WORDS if self._default_gaps else []
        return _nulled(cells, _strings(gaps)) if gaps else cells

    def text(self, cells: pa.Array) -> pa.Array:
        return cells.fill_null("") if self._default_gaps is False and not self._gaps else cells

    def forms(self, cells: pa.Array) -> dict[CellForm, tuple[int, int]]:
        """How many cells have each form, and the index of the first."""
        rows = np.flatnonzero(cells.is_valid().to_numpy(zero_copy_only=False))
        if len(rows) and self._plain(cells, pa.int64(), EXACT) is not None:
            return {CellForm.INT: (len(rows), int(rows[0]))}
        values = pc.utf8_trim_whitespace(cells.take(rows))
        found: dict[CellForm, tuple[int, int]] = {}

        def claim(form: CellForm | None, matches: pa.Array) -> None:
            nonlocal values, rows
            mask = matches.to_numpy(zero_copy_only=False)
            if mask.any():
                if form:
                    count, first = found.get(form, (0, len(cells)))
                    found[form] = count + int(mask.sum()), min(first, int(rows[mask][0]))
                values, rows = values.filter(~mask), rows[~mask]

        claim(None, pc.equal(values, ""))
        if self._default_gaps is not False:
            claim(CellForm.GAP_WORD, pc.is_in(values, _strings(GAP_WORDS)))
        claim(CellForm.BOOL, pc.is_in(values, self._bools))
        values = self._respell(values)
        claim(CellForm.TEXT, pc.invert(pc.match_substring_regex(values, _COULD_BE_NUMBER)))
        for form, pattern in _PATTERNS.items():
            if not len(values):
                return found
            matches = pc.match_substring_regex(values, f"^({pattern})$")
            if form is CellForm.LONG and pc.any(matches).as_py():
                claim(CellForm.HUGE, pc.and_(matches, _beyond_int64(values)))
                matches = pc.match_substring_regex(values, f"^({pattern})$")
            claim(form, matches)
        claim(CellForm.TEXT, values.is_valid())
        return found

    def booleans(self, cells: pa.Array) -> pa.Array:
        cells = self._trimmed(cells)
        if pc.is_in(cells, self._bools).true_count < len(cells) - cells.null_count:
            raise ValueError("not a boolean")
        return pc.if_else(cells.is_valid(), pc.is_in(cells, self._true), None)

    def numbers(
        self, cells: pa.Array, type: pa.DataType, allowed: frozenset[CellForm] | None = None
    ) -> pa.Array:
        """Convert, provided that all cells have one of the `allowed` forms."""
        comma = allowed is not None and CellForm.COMMA in allowed
        limit = EXACT if pa.types.is_floating(type) else None
        if not comma and (result := self._plain(cells, type, limit)) is not None:
            return result
        values = self._trimmed(cells)
        if not comma and (result := self._plain(values, type, limit)) is not None:
            return result
        if allowed is not None and not self.forms(cells).keys() <= allowed:
            raise ValueError(f"not {type}")
        values = self._respell(values)
        values = _respell(values, ",", ".") if comma else values
        values = pc.utf8_ltrim(values, "+")
        if allowed is None and pa.types.is_integer(type):
            values = pc.replace_substring_regex(values, r"\.0*$", "")
        return values.cast(type)

    def _trimmed(self, cells: pa.Array) -> pa.Array:
        words = [""] if self._default_gaps is False else ["", *GAP_WORDS]
        return _nulled(pc.utf8_trim_whitespace(cells), _strings(words))

    def _respell(self, values: pa.Array) -> pa.Array:
        return _respell(values, self._decimal, self._thousands) if self._respelled else values

    def _plain(self, cells: pa.Array, type: pa.DataType, limit: int | None) -> pa.Array | None:
        """The quick way, for cells that are all plain numbers below `limit`; else None."""
        if self._respelled or len(self._bools) > 6:
            return None
        try:
            if not _looks_plain(cells):
                return None
            if len(cells) > 4096:
                cells[:32].cast(type)  # Arrow is slow to fail on many cells
            result = cells.cast(type)
        except pa.ArrowInvalid:
            return None
        if limit and result.null_count < len(result):
            extremes = pc.min_max(result).as_py()
            if not -limit < extremes["min"] <= extremes["max"] < limit:
                return None
        return result


def _looks_plain(cells: pa.Array) -> bool:
    """False for what Arrow would take as a number and we do not: 007, 0x1F, +49 and nan."""
    _, offsets, data = cells.buffers()
    ends = np.frombuffer(offsets, np.int32, len(cells) + 1, cells.offset * 4)
    if ends[0] == ends[-1]:
        return True
    text = np.frombuffer(data, np.uint8)[ends[0] : ends[-1]]
    starts = np.zeros(len(text) + 1, bool)
    starts[np.subtract(ends, ends[0], dtype=np.intp)] = True
    padded = starts[:-2] & (text[:-1] == ord("0")) & ~starts[1:-1] & (text[1:] != ord("."))
    letters = (text > ord("9")) & (text | 32 != ord("e"))
    return not (padded.any() or letters.any() or (starts[:-1] & (text == ord("+"))).any())


def _beyond_int64(values: pa.Array) -> pa.Array:
    digits = pc.utf8_lpad(pc.utf8_ltrim(values, "+-"), 19, "0")
    negative = pc.starts_with(values, "-")
    largest = pc.if_else(negative, str(2**63), str(2**63 - 1))
    return pc.or_(pc.greater(pc.binary_length(digits), 19), pc.greater(digits, largest))


def _respell(values: pa.Array, decimal: str, thousands: str | None) -> pa.Array:
    """Numbers with a decimal point and no grouping. A date such as 31.01.2024 is not grouped."""
    if thousands:
        mark, point = re.escape(thousands), re.escape(decimal)
        pattern = rf"^[+-]?\d{{1,3}}({mark}\d{{2,3}})*{mark}\d{{3}}({point}\d*)?$"
        grouped = pc.match_substring_regex(values, pattern)
        values = pc.if_else(grouped, pc.replace_substring(values, thousands, ""), values)
    if decimal != ".":
        values = pc.replace_substring(pc.replace_substring(values, ".", "_"), decimal, ".")
    return values


def _strings(values: Iterable[object]) -> pa.Array:
    return pa.array(list(map(str, values)), pa.string())


def _nulled(cells: pa.Array, gaps: pa.Array) -> pa.Array:
    missing = pc.is_in(cells, gaps)
    return pc.if_else(missing, _NULL, cells) if missing.true_count else cells
