"""An MkDocs hook. The built manual holds only docs/, so a link into the repository becomes its path."""

import posixpath
import re
from typing import Any


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    def plain(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join("docs", posixpath.dirname(page.file.src_uri), link[2]))
        return link[0] if target.startswith("docs/") else f"{link[1]} (`{target}`)"

    return re.sub(r"\[([^]]+)\]\((\.\./[^)]*)\)", plain, markdown)
