"""`hfbridge doctor`: the versions in use, and the cure for each known clash.

Nothing here imports juliacall or runs Julia code, as either may download.
"""

import textwrap

from ...display.describe import counted
from ...support.terminal import aligned, one_line
from .findings import Findings
from .folders import check_folders
from .julia import check_julia
from .python import check_kernels, check_python


def doctor() -> int:
    """Print the findings. The exit status is 1 if there is a problem; warnings leave it 0."""
    found = Findings()
    check_python(found)
    check_julia(found)
    check_kernels(found)
    check_folders(found)

    print(aligned(found.facts, indent=0))
    for clash in sorted(found.clashes, key=lambda clash: not clash.serious):
        print()
        _paragraph("problem" if clash.serious else "warning", clash.what)
        _paragraph("cure", clash.cure)
    problems = sum(clash.serious for clash in found.clashes)
    totals = f"{counted(problems, 'problem')}, {counted(len(found.clashes) - problems, 'warning')}."
    print("\n" + (totals if found.clashes else "No known clash was found."), flush=True)
    return 1 if problems else 0


def _paragraph(title: str, text: str) -> None:
    lines = textwrap.wrap(one_line(text), 90, break_long_words=False, break_on_hyphens=False)
    print(f"{title:>7}: " + ("\n" + " " * 9).join(lines))
