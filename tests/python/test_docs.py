"""The Python examples in the README and docs/ run, a page at a time. So do the releases' own."""

import re

import manual
import pytest
from manual import PAGES, ROOT

# The pages that start Julia run in a process of their own, in julia/scripts/.
PROGRAMS = {page: blocks for page, blocks in manual.programs().items() if page.stem != "juliacall"}


@pytest.mark.slow
@pytest.mark.parametrize("page", PROGRAMS, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual.run(page, PROGRAMS[page])


def test_the_pages_of_each_release_are_found():
    assert {"v1", "v1.1"} <= {page.parents[1].name for page in manual.RELEASED_PAGES}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
