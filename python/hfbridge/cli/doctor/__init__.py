"""`hfbridge doctor`: the versions in use, and the cure for each known clash.

Nothing here imports juliacall or runs Julia code, as either may download.
"""

import textwrap
from collections.abc import Sequence

from ...display.describe import counted
from ...support.terminal import aligned, one_line
from .findings import Findings
from .folders import check_folders
from .julia import check_julia
from .python import check_embedding, check_kernels, check_python


def doctor() -> int:
    """Print the findings. The exit status is 1 if there is a problem; warnings leave it 0."""
    text, is_sound = diagnosis()
    print(text, flush=True)
    return 0 if is_sound else 1


def diagnosis(of_julia: Sequence[tuple[str, str, str]] = ()) -> tuple[str, bool]:
    """The report, and whether it has no problem. A running Julia gives its own facts."""
    found = Findings(list(of_julia))
    check_python(found)
    if not of_julia:
        check_embedding(found)
        check_julia(found)
    check_kernels(found)
    check_folders(found)

    lines = [aligned(found.facts, indent=0)]
    for clash in sorted(found.clashes, key=lambda clash: not clash.serious):
        title = "problem" if clash.serious else "warning"
        lines += ["", _paragraph(title, clash.what), _paragraph("cure", clash.cure)]
    problems = sum(clash.serious for clash in found.clashes)
    totals = f"{counted(problems, 'problem')}, {counted(len(found.clashes) - problems, 'warning')}."
    lines += ["", totals if found.clashes else "No known clash was found."]
    return "\n".join(lines), not problems


def _paragraph(title: str, text: str) -> str:
    lines = textwrap.wrap(one_line(text), 90, break_long_words=False, break_on_hyphens=False)
    return f"{title:>7}: " + ("\n" + " " * 9).join(lines)
