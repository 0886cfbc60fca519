"""Hooks for MkDocs: the pages of the site that are not written out in docs/."""

import re
import subprocess
from pathlib import Path
from typing import Any

import griffe
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).resolve().parent.parent
_OUTSIDE_LINK = re.compile(r"\]\(\.\./([^)#]+)\)")


def on_files(files: Files, config: Any) -> Files:
    readme = (
        (ROOT / "README.md")
        .read_text()
        .replace("](docs/", "](")
        .replace("](LICENSE", "](../LICENSE")
    )
    julia = [ROOT / "scripts" / "julia", ROOT / "scripts" / "reference.jl"]
    pages = {"index.md": readme, "reference-julia.md": subprocess.check_output(julia, text=True)}
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    # A file of the repository that a page links to is shown as a page of its own.
    texts = [page.content_string for page in files.documentation_pages()]
    for path in {path for text in texts for path in _OUTSIDE_LINK.findall(text)}:
        listing = f"# {path}\n\n````{Path(path).suffix[1:]}\n{(ROOT / path).read_text()}````\n"
        unlisted = InclusionLevel.NOT_IN_NAV
        files.append(
            File.generated(config, f"files/{path}.md", content=listing, inclusion=unlisted)
        )
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    is_listing = page.file.src_uri.startswith("files/")
    return markdown if is_listing else _OUTSIDE_LINK.sub(r"](files/\1.md)", markdown)


class FencedExamples(griffe.Extension):
    """Markdown would take a doctest for a quotation."""

    def on_instance(self, *, obj: Any, **_: Any) -> None:
        if docstring := obj.docstring:
            docstring.value = re.sub(
                r"(?m)^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", docstring.value
            )
