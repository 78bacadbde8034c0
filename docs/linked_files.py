"""MkDocs hooks that give the site a page for each file outside `docs/` that the manual links to.

A link such as `../agents/react.py` then works on a git host and in the site alike. A link to a missing file gets no
page, so MkDocs reports it like any other broken link.
"""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).parents[1]
LINK = re.compile(r"\]\(\.\./([^)#]+)")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    linked = {name for page in files.documentation_pages() for name in LINK.findall(page.content_string)}
    for name in sorted(linked):
        if (path := ROOT / name).is_file():
            content = f"# `{name}`\n\n````{path.suffix[1:]}\n{path.read_text('utf-8')}````\n"
            files.append(
                File.generated(config, f"files/{name}.md", content=content, inclusion=InclusionLevel.NOT_IN_NAV)
            )
    return files


def on_page_markdown(markdown: str, **context: object) -> str:
    return LINK.sub(r"](files/\1.md", markdown)
