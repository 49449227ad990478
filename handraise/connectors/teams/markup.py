"""The parts of an Adaptive Card 1.5. A TextBlock reads Markdown, so text goes into TextRuns, which do not."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from handraise.connectors.base import Contact
from handraise.connectors.card import Moment
from handraise.connectors.rest import Json

_DIFF_COLOURS = {"+": "Good", "-": "Attention", "@": "Accent"}


def runs(text: str, **style: object) -> list[Json]:
    """`{{DATE(…)}}` is the one thing that a run expands, and it cannot span two. Spaces would collapse."""
    kept = re.sub(r"(?m)^ +|(?<= ) +", lambda spaces: "\u00a0" * len(spaces[0]), text.replace("\t", "    "))
    return [{"type": "TextRun", "text": part, **style} for part in re.split(r"(?<=\{)(?=\{)", kept) if part]


def inert(text: str) -> str:
    """For a label or a title, which cannot be split into runs."""
    return re.sub(r"(?<=\{)(?=\{)", "\u2060", text)


def block(inlines: list[Json], spacing: str = "Small") -> Json:
    return {"type": "RichTextBlock", "inlines": inlines or runs(" "), "spacing": spacing}


def paragraph(text: str, spacing: str = "Small", **style: object) -> list[Json]:
    """A block for each line, since not every client breaks a line inside a run."""
    lines = text.split("\n") if text else []
    return [block(runs(line, **style), "None" if number else spacing) for number, line in enumerate(lines)]


def timed(parts: Sequence[str | Moment], **style: object) -> list[Json]:
    """Each time shows in the reader's own zone."""
    inlines = []
    for part in parts:
        if isinstance(part, str):
            inlines += runs(part, **style)
        else:
            at = f"{datetime.fromtimestamp(part.at, UTC):%Y-%m-%dT%H:%M:%SZ}"
            inlines.append(
                {"type": "TextRun", "text": f"{{{{DATE({at}, SHORT)}}}} {{{{TIME({at})}}}}", **style}
            )
    return inlines


def link(text: str, url: str, **style: object) -> list[Json]:
    return runs(text, color="Accent", selectAction={"type": "Action.OpenUrl", "url": url}, **style)


def code_block(text: str) -> Json:
    """Not Teams' own CodeBlock, which folds away all but ten lines of what a yes would cover."""
    colours = _DIFF_COLOURS if text.startswith(("@@", "--- ")) else {}
    lines = [
        block(runs(line, fontType="Monospace", size="Small", color=colours.get(line[:1], "Default")), "None")
        for line in text.split("\n")
    ]
    return {"type": "Container", "style": "emphasis", "items": lines, "spacing": "Small"}


def mentions(people: Sequence[Contact]) -> tuple[list[Json], list[Json]]:
    """The element that shows them, and the entities that make them live."""
    entities = []
    for person in (each for each in people if each.account):
        name = re.sub(r"[<>&*_\[\]{}`\\]", " ", person.name).strip() or "?"
        entities.append(
            {"type": "mention", "text": f"<at>{name}</at>", "mentioned": {"id": person.account, "name": name}}
        )
    shown = {"type": "TextBlock", "text": ", ".join(str(each["text"]) for each in entities), "wrap": True}
    return [shown] if entities else [], entities


def activity(summary: str, body: list[Json], entities: Sequence[Json] = ()) -> Json:
    """With `text` beside the card, Teams would split the message and give back no id."""
    content = {
        "type": "AdaptiveCard",
        "version": "1.5",
        "body": body,
        "msteams": {"width": "Full", "entities": list(entities)},
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": content}
    return {"type": "message", "summary": summary, "attachments": [attachment]}
