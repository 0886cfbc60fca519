"""Decides the type of each CSV column from the forms that its cells have."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from ..messages import Location, Reporter, brief
from ..options import FileOptions
from .cells import CellForm

_WHOLE = frozenset({CellForm.GAP_WORD, CellForm.INT})
_COMMAS = frozenset({CellForm.COMMA, CellForm.DOTTED_COMMA, CellForm.EITHER, CellForm.GROUPED})
_PROOFS = (CellForm.COMMA, CellForm.DOTTED_COMMA)  # of a decimal comma
_DOTS = frozenset({CellForm.DOTTED, CellForm.DOTTED_COMMA})
_DRESSED = frozenset({CellForm.SPACED, CellForm.AMOUNT})
_NUMBERS = (
    _COMMAS
    | _DRESSED
    | {CellForm.INT, CellForm.LONG, CellForm.HUGE, CellForm.FLOAT, CellForm.DOTTED}
)
# The forms whose first cell a message may have to point at.
NAMED = (
    _COMMAS
    | _DRESSED
    | {CellForm.TEXT, CellForm.BOOL, CellForm.LONG, CellForm.HUGE, CellForm.DOTTED}
)


class Kind(enum.Enum):
    """The forms that a kind of column admits. A column gets the first kind that admits its own."""

    EMPTY = frozenset[CellForm]()
    GAP_WORDS = frozenset({CellForm.GAP_WORD})  # gaps, unless text follows
    BOOL = frozenset({CellForm.GAP_WORD, CellForm.BOOL})
    INT = _WHOLE | {CellForm.LONG}
    UNSIGNED = _WHOLE | {CellForm.LONG, CellForm.HUGE}
    FLOAT = _WHOLE | {CellForm.FLOAT, CellForm.DOTTED}
    COMMA_FLOAT = _WHOLE | {CellForm.COMMA, CellForm.EITHER}
    DOTTED_COMMA_FLOAT = _WHOLE | {
        CellForm.COMMA,
        CellForm.EITHER,
        CellForm.DOTTED,
        CellForm.DOTTED_COMMA,
    }
    TEXT = frozenset(CellForm)


NUMBER_TYPES = {Kind.INT: pa.int64(), Kind.UNSIGNED: pa.uint64()}
NUMBER_TYPES |= dict.fromkeys((Kind.FLOAT, Kind.COMMA_FLOAT, Kind.DOTTED_COMMA_FLOAT), pa.float64())


@dataclass
class Tally:
    """What a column has held so far."""

    file: str  # the first with this column
    counts: dict[CellForm, int] = field(default_factory=dict)
    examples: dict[CellForm, tuple[Location, str]] = field(default_factory=dict)
    beyond_uint64: bool = False
    converted: pa.DataType | None = None  # the type of a converter's results

    def count(self, forms: frozenset[CellForm] | set[CellForm]) -> int:
        return sum(self.counts.get(form, 0) for form in forms)


def decide(
    tallies: Mapping[str, Tally],
    options: FileOptions,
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
    points = any(k is Kind.FLOAT and CellForm.FLOAT in tallies[n].counts for n, k in kinds.items())
    comma = bool(proofs) and not (comma_separated or points or "decimal" in options)
    comma = comma and options.get("thousands") != ","
    if comma:
        report.note(proofs[0].file, "decimal=','")
    for name, kind in kinds.items():
        tally = tallies[name]
        if (
            (kind in with_comma and not comma)
            or (
                comma
                and CellForm.DOTTED in tally.counts
                and CellForm.DOTTED_COMMA not in tally.counts
            )
            or (kind is Kind.UNSIGNED and tally.beyond_uint64)
        ):
            kinds[name] = Kind.TEXT
        if kinds[name] is Kind.TEXT and (why := _why_text(name, tally, options)):
            report.warn(*why)
    return kinds


def _why_text(name: str, tally: Tally, options: FileOptions) -> tuple[Location, str] | None:
    """A warning about a column that is text although most of its values are not."""
    numbers, words = tally.count(_NUMBERS), tally.count({CellForm.TEXT})
    bools = tally.count({CellForm.BOOL})
    if CellForm.CODE in tally.counts or max(numbers, bools) < max(words, 1):
        return None
    if words or bools:
        form = CellForm.TEXT if words else CellForm.BOOL
        location, value = tally.examples[form]
        advice = f"pass na_values=[{brief(value)}] if it marks a gap"
        if location.unit == "line":
            advice += f", skiprows=[{location.number - 1}] if the line is not a row"
    elif CellForm.AMOUNT in tally.counts:
        location, value = tally.examples[CellForm.AMOUNT]
        advice = "pass converters= to make numbers of such values"
    elif CellForm.SPACED in tally.counts:
        location, value = tally.examples[CellForm.SPACED]
        mark = next(char for char in value if char not in "+-0123456789")
        advice = f"pass thousands={mark!r} if it groups digits"
    elif marks := [f for f in (CellForm.GROUPED, *_PROOFS, CellForm.EITHER) if f in tally.counts]:
        if "decimal" in options:
            return None
        location, value = tally.examples[marks[0]]
        advice = "pass decimal=',' or thousands=',' to say what the comma means"
        advice += ", with thousands='.' for a point" * bool(tally.count(_DOTS))
    elif long := [form for form in (CellForm.HUGE, CellForm.LONG) if form in tally.counts]:
        location, value = tally.examples[long[0]]
        advice = "as a number it would lose digits; pass a float type"
        return location, f"{value} makes column {name!r} text: {advice} in features= to allow it"
    else:
        location, value = tally.examples[CellForm.DOTTED]
        advice = "pass decimal=',' and thousands='.' if the point groups digits"
    return location, f"{brief(value)} makes column {name!r} text; {advice}, or features="
