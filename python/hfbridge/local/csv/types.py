"""The type of a CSV column, from the forms of its values."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..messages import Location, Reporter, brief
from .cells import Form

_WHOLE = frozenset({Form.GAP_WORD, Form.INT})
_COMMAS = frozenset({Form.COMMA, Form.DOTTED_COMMA, Form.EITHER, Form.GROUPED})
_PROOFS = (Form.COMMA, Form.DOTTED_COMMA)  # of a decimal comma
_DOTS = frozenset({Form.DOTTED, Form.DOTTED_COMMA})
_DRESSED = frozenset({Form.SPACED, Form.AMOUNT})
_NUMBERS = _COMMAS | _DRESSED | {Form.INT, Form.LONG, Form.HUGE, Form.FLOAT, Form.DOTTED}
# The forms whose first cell a message may have to point at.
NAMED = _COMMAS | _DRESSED | {Form.TEXT, Form.BOOL, Form.LONG, Form.HUGE, Form.DOTTED}


class Kind(enum.Enum):
    """The forms that a kind of column admits. A column gets the first kind that admits its own."""

    EMPTY = frozenset[Form]()
    GAP_WORDS = frozenset({Form.GAP_WORD})  # gaps, unless text follows
    BOOL = frozenset({Form.GAP_WORD, Form.BOOL})
    INT = _WHOLE | {Form.LONG}
    UNSIGNED = _WHOLE | {Form.LONG, Form.HUGE}
    FLOAT = _WHOLE | {Form.FLOAT, Form.DOTTED}
    COMMA_FLOAT = _WHOLE | {Form.COMMA, Form.EITHER}
    DOTTED_COMMA_FLOAT = _WHOLE | {Form.COMMA, Form.EITHER, Form.DOTTED, Form.DOTTED_COMMA}
    TEXT = frozenset(Form)


NUMBER_TYPES = {Kind.INT: pa.int64(), Kind.UNSIGNED: pa.uint64()}
NUMBER_TYPES |= dict.fromkeys((Kind.FLOAT, Kind.COMMA_FLOAT, Kind.DOTTED_COMMA_FLOAT), pa.float64())


@dataclass
class Tally:
    """What a column has held so far."""

    counts: dict[Form, int] = field(default_factory=dict)
    examples: dict[Form, tuple[Location, str]] = field(default_factory=dict)
    beyond_uint64: bool = False

    def check_range(self, cells: pa.Array) -> None:
        self.beyond_uint64 |= pc.match_substring(cells, "-").true_count > 0
        if Form.HUGE in self.counts:
            digits = pc.utf8_lpad(pc.utf8_trim_whitespace(cells), 20, "0")
            larger = pc.greater(digits, str(2**64 - 1))
            longer = pc.greater(pc.binary_length(digits), 20)
            self.beyond_uint64 |= pc.or_(larger, longer).true_count > 0

    def count(self, forms: frozenset[Form] | set[Form]) -> int:
        return sum(self.counts.get(form, 0) for form in forms)


def decide(
    tallies: Mapping[str, Tally],
    options: Mapping[str, Any],
    comma_separated: bool,
    report: Reporter,
) -> dict[str, Kind]:
    """The decimal mark is the table's, so one column's 4,5 settles another's 1,234."""
    kinds = {
        name: next(kind for kind in Kind if tally.counts.keys() <= kind.value)
        for name, tally in tallies.items()
    }
    with_comma = (Kind.COMMA_FLOAT, Kind.DOTTED_COMMA_FLOAT)
    proofs = [
        location
        for name, kind in kinds.items()
        for form, (location, _) in tallies[name].examples.items()
        if kind in with_comma and form in _PROOFS
    ]
    points = any(k is Kind.FLOAT and Form.FLOAT in tallies[n].counts for n, k in kinds.items())
    comma = bool(proofs) and not (comma_separated or points or "decimal" in options)
    comma = comma and options.get("thousands") != ","
    if comma:
        report.note(proofs[0].file, "decimal=','")
    for name, kind in kinds.items():
        tally = tallies[name]
        if (
            (kind in with_comma and not comma)
            or (comma and Form.DOTTED in tally.counts and Form.DOTTED_COMMA not in tally.counts)
            or (kind is Kind.UNSIGNED and tally.beyond_uint64)
        ):
            kinds[name] = Kind.TEXT
        if kinds[name] is Kind.TEXT and (why := _why_text(name, tally, options)):
            report.warn(*why)
    return kinds


def _why_text(name: str, tally: Tally, options: Mapping[str, Any]) -> tuple[Location, str] | None:
    """A warning about a column that is text although most of its values are not."""
    numbers, words = tally.count(_NUMBERS), tally.count({Form.TEXT})
    bools = tally.count({Form.BOOL})
    if Form.CODE in tally.counts or max(numbers, bools) < max(words, 1):
        return None
    if words or bools:
        form = Form.TEXT if words else Form.BOOL
        location, value = tally.examples[form]
        advice = f"pass na_values=[{brief(value)}] if it marks a gap"
        if location.unit == "line":
            advice += f", skiprows=[{location.number - 1}] if the line is not a row"
    elif Form.AMOUNT in tally.counts:
        location, value = tally.examples[Form.AMOUNT]
        advice = "pass converters= to make numbers of such values"
    elif Form.SPACED in tally.counts:
        location, value = tally.examples[Form.SPACED]
        mark = next(char for char in value if char not in "+-0123456789")
        advice = f"pass thousands={mark!r} if it groups digits"
    elif marks := [f for f in (Form.GROUPED, *_PROOFS, Form.EITHER) if f in tally.counts]:
        if "decimal" in options:
            return None
        location, value = tally.examples[marks[0]]
        advice = "pass decimal=',' or thousands=',' to say what the comma means"
        advice += ", with thousands='.' for a point" * bool(tally.count(_DOTS))
    elif long := [form for form in (Form.HUGE, Form.LONG) if form in tally.counts]:
        location, value = tally.examples[long[0]]
        advice = "as a number it would lose digits; pass a float type"
        return location, f"{value} makes column {name!r} text: {advice} in features= to allow it"
    else:
        location, value = tally.examples[Form.DOTTED]
        advice = "pass decimal=',' and thousands='.' if the point groups digits"
    return location, f"{brief(value)} makes column {name!r} text; {advice}, or features="
