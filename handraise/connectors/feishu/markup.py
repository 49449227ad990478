"""The parts of card JSON 2.0. Text goes into `plain_text`, which Feishu never parses."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from handraise.connectors.card import Moment

Element = dict[str, Any]

LABEL_LENGTH = 100
# Feishu does not document whether its own tags and entities are read inside a fence.
_UNSAFE_IN_A_FENCE = re.compile(r"```|<\s*[A-Za-z/]|&#?\w+;")


def plain(text: str, **style: str) -> Element:
    return {"tag": "plain_text", "content": text, **style}


def label(text: str) -> Element:
    return plain(text if len(text) <= LABEL_LENGTH else text[: LABEL_LENGTH - 1] + "…")


def paragraph(text: str, **style: str) -> Element:
    return {"tag": "div", "text": plain(text, **style)}


def small_print(text: str) -> Element:
    return paragraph(text, text_size="notation", text_color="grey")


def _literal(text: str) -> str:
    return re.sub(r"[!-/:-@\[-`{-~\n]", lambda found: f"&#{ord(found[0])};", text)


def link(text: str, url: str, **style: str) -> Element:
    return {"tag": "markdown", "content": f"[{_literal(text)}]({quote(url, safe=':/?#&=%+@,;')})", **style}


def code_block(text: str) -> Element:
    if _UNSAFE_IN_A_FENCE.search(text):
        return paragraph(text)
    language = "diff" if text.startswith(("@@", "--- ")) else "plain_text"
    return {"tag": "markdown", "content": f"```{language}\n{text}\n```"}


def timed(
    parts: Sequence[str | Moment], *, text_size: str = "normal", text_color: str = "default"
) -> Element:
    """Each time shows in the reader's own zone."""
    if all(isinstance(part, str) for part in parts):
        return paragraph("".join(map(str, parts)), text_size=text_size, text_color=text_color)
    content = "".join(
        "\n".join(map(_literal, part.split("\n"))) if isinstance(part, str) else _local_time(part)
        for part in parts
    )
    if text_color != "default":
        content = "\n".join(f"<font color='{text_color}'>{line}</font>" for line in content.split("\n"))
    return {"tag": "markdown", "content": content, "text_size": text_size}


def _local_time(moment: Moment) -> str:
    return " ".join(
        f"<local_datetime millisecond='{moment.at * 1000}' format_type='{layout}'></local_datetime>"
        for layout in ("date_short", "time_sec" if moment.with_seconds else "time")
    )


def mentions(accounts: list[str]) -> Element:
    # The pattern keeps out "all", which would ping the whole group.
    tags = [f"<at id={account}></at>" for account in accounts if re.fullmatch(r"ou_[\w-]+", account)]
    return {"tag": "markdown", "content": " ".join(tags)}


def row(*cells: tuple[int, Element]) -> Element:
    """Elements side by side, each with its share of the width."""
    columns = [
        {"tag": "column", "width": "weighted", "weight": weight, "elements": [element]}
        for weight, element in cells
    ]
    return {"tag": "column_set", "flex_mode": "none", "columns": columns}


def folded(title: str, elements: list[Element]) -> Element:
    return {
        "tag": "collapsible_panel",
        "expanded": False,
        "header": {
            "title": label(title),
            "icon": {"tag": "standard_icon", "token": "down-small-ccm_outlined"},
            "icon_position": "right",
            "icon_expanded_angle": -180,
        },
        "border": {"color": "grey", "corner_radius": "6px"},
        "padding": "8px",
        "elements": elements,
    }


def document(summary: str, elements: list[Element], **parts: Element) -> Element:
    # A forwarded card would take the arguments to people whom no rule names.
    config = {"update_multi": True, "enable_forward": False, "summary": {"content": summary}}
    return {"schema": "2.0", "config": config, **parts, "body": {"elements": elements}}


def count(node: object) -> int:
    """Elements as Feishu counts them: text nodes too."""
    if isinstance(node, dict):
        return ("tag" in node) + sum(map(count, node.values()))
    return sum(map(count, node)) if isinstance(node, list) else 0
