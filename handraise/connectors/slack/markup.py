"""Slack's text objects. mrkdwn has no escape for *_~`, so an agent's words are never put in it."""

import html
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from handraise.connectors.card import Moment

Block = dict[str, Any]

SECTION = 3000

# Words in which Slack would find no markup, link, mention or emoji.
_HARMLESS = re.compile(r"[^\W_]+(?:(?:[ _-]|\.(?=\d))[^\W_]+)*")


def escape(text: str) -> str:
    return html.escape(text, quote=False)


def fits(text: str, limit: int) -> bool:
    """Slack stores text escaped and measures that on an edit. An emoji may count twice."""
    return len(escape(text).encode("utf-16-le")) // 2 <= limit


def pieces(text: str, limit: int) -> Iterator[str]:
    """All of the text in parts that fit, broken at a line's end where there is one."""
    while not fits(text, limit):
        end = min(limit, len(text))
        while not fits(text[:end], limit):
            end = end * 9 // 10
        end = text.rfind("\n", end // 2, end) + 1 or end
        yield text[:end]
        text = text[end:]
    yield text


def clip(text: str, limit: int) -> str:
    return text if fits(text, limit) else next(pieces(text, limit - 1)) + "…"


def plain(text: str, limit: int | None = None) -> Block:
    shown = clip(text, limit) if limit else text
    # Slack refuses an empty text.
    return {"type": "plain_text", "text": escape(shown) or " ", "emoji": False}


def markup(source: str) -> Block:
    # Without `verbatim`, Slack makes a bare @here or URL live.
    return {"type": "mrkdwn", "text": source, "verbatim": True}


def is_harmless(text: str) -> bool:
    return len(text) <= 200 and _HARMLESS.fullmatch(text) is not None


def has_markup(text: str) -> bool:
    """Any that `escape` leaves live."""
    return re.search(r"[*_~`]|:[^\s:]*[^\s:\d][^\s:]*:|:\d{3,}:", text) is not None


def local_time(moment: Moment) -> str:
    time = "{time_secs}" if moment.with_seconds else "{time}"
    return f"<!date^{moment.at}^{{date_short_pretty}} {time}|{escape(moment.text)}>"


def code_block(label: str, text: str) -> Block:
    """Rich text is never parsed, so a backtick cannot end the block."""
    heading = {"type": "text", "text": label or " ", "style": {"bold": True}}
    return {
        "type": "rich_text",
        "elements": [
            {"type": "rich_text_section", "elements": [heading]},
            {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": text}]},
        ],
    }


def bold(text: str) -> Block:
    return markup(f"*{text}*") if is_harmless(text) else plain(text)


def link(url: str, label: str) -> str:
    target = quote(url, safe="%/:?#[]@!$&'()*+,;=")
    return f"<{escape(target)}|{escape(label)}>"


def section(text: Block) -> Block:
    return {"type": "section", "text": text}


def paragraphs(text: str) -> list[Block]:
    # Without `expand`, Slack folds the end of a long text away behind "see more".
    return [section(plain(part)) | {"expand": True} for part in pieces(text, SECTION) if part]


def small(*elements: Block) -> Block:
    return {"type": "context", "elements": list(elements)}


def small_print(text: str) -> list[Block]:
    return [small(plain(part)) for part in pieces(text, SECTION) if part]
