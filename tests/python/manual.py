"""The Python programs in today's manual, and in those of the releases, as golden/ keeps them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED_PAGES = sorted((ROOT / "tests" / "golden").glob("*/docs/*.md"))


def programs():
    """The blocks of each page, unless those of another page begin with the same ones."""
    found = {}
    for page in (*PAGES, *RELEASED_PAGES):
        blocks = re.findall(r"(?<!<!-- not run -->\n)```python\n(.*?)```", page.read_text(), re.S)
        found.setdefault(tuple(blocks), page)
    begun = {blocks[:count] for blocks in found for count in range(len(blocks))}
    return {page: blocks for blocks, page in found.items() if blocks not in begun}


def run(page, blocks):
    scope = {"__name__": "example"}
    for code in blocks:
        exec(compile(code, page, "exec"), scope)
