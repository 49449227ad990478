"""A card as Block Kit blocks: what it is, what will be done, why, and then the buttons."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from handraise.connectors.base import Contact, TooLarge
from handraise.connectors.card import Button, Card, Fact, Passage
from handraise.connectors.layout import SIGNS, code_of, footer_beside, is_numbered, lead_of, with_times
from handraise.connectors.slack.markup import (
    SECTION,
    Block,
    bold,
    clip,
    code_block,
    escape,
    fits,
    has_markup,
    is_harmless,
    link,
    local_time,
    markup,
    paragraphs,
    pieces,
    plain,
    section,
    small,
    small_print,
)

_BUTTONS_IN_A_ROW = 3  # more would be folded into a menu on a phone
_HEADER = 150
_LABEL = 160
_CELL_BYTES = 64  # a longer value is hard to read in half the width
_LINK = 1500


@dataclass(frozen=True)
class Surface:
    blocks: int
    size: int

    def holds(self, blocks: Sequence[Block]) -> bool:
        text = json.dumps(blocks, ensure_ascii=False, separators=(",", ":"))
        # A message's limit counts characters and a view's counts bytes.
        size = len(text) if self is MESSAGE else len(text.encode())
        return len(blocks) <= self.blocks and size <= self.size


# Slack documents no size for a message; refusals have been reported from about 11,000 characters.
MESSAGE = Surface(blocks=50, size=10_000)
VIEW = Surface(blocks=100, size=240_000)


def card_blocks(
    card: Card,
    *,
    surface: Surface = MESSAGE,
    marker: str,
    file_id: str | None = None,
    mentions: Sequence[Contact] = (),
    controls: Sequence[Block] = (),
) -> list[Block]:
    """`marker` comes back with each click, as the start of its block's id."""
    for dense in (False, True):
        blocks = [
            *_heading(card),
            *_facts(card.facts, dense),
            *paragraphs(card.warning and f"⚠️ {card.warning}"),
            *_passages(card.passages[:1], dense),
            *_picture(card, file_id),
            *_passages(card.passages[1:], dense, is_minor=True),
            *_facts(card.context, dense),
            *mention_blocks(mentions),
            *controls,
            *_buttons(card.buttons, marker),
            *_footer(card, [each for each in mentions if each.account]),
        ]
        if surface.holds(blocks):
            return blocks
    raise TooLarge


def notification(text: str) -> str:
    """The top-level text, which a phone shows on its lock screen."""
    return escape(clip(text, 300)) or " "


def mention_blocks(people: Sequence[Contact]) -> list[Block]:
    tags = [f"<@{escape(person.account)}>" for person in people if person.account]
    # Past this many it is a crowd, which the channel's own notification serves.
    return [section(markup(" ".join(tags[:50])))] if tags else []


def _heading(card: Card) -> list[Block]:
    title = f"{SIGNS[card.tone]} {card.title}"
    blocks = [{"type": "header", "text": plain(title)}] if fits(title, _HEADER) else paragraphs(title)
    blocks += small_print(card.subtitle)
    if card.deadline:
        blocks.append(section(markup(f"⏰ {_timed(card.deadline, card)}")))
    is_timed = any(each.text in card.banner for each in card.times)
    if is_timed and fits(card.banner, SECTION // 2) and not has_markup(card.banner):
        return [*blocks, section(markup(_timed(card.banner, card)))]
    return blocks + paragraphs(card.banner)


def _timed(text: str, card: Card) -> str:
    """As mrkdwn, so only for text in which Slack would find none."""
    return "".join(
        escape(part) if isinstance(part, str) else local_time(part) for part in with_times(text, card)
    )


def _value(fact: Fact) -> str:
    if fact.before is None:
        return fact.value
    gap = "\n" if "\n" in fact.before + fact.value else " "
    return f"{fact.before}{gap}→ {fact.value}"


def _facts(facts: Sequence[Fact], dense: bool) -> list[Block]:
    blocks: list[Block] = []
    for is_list, some in groupby(facts, lambda fact: dense or is_numbered(fact)):
        if is_list:
            # The indent keeps a line of a value from passing for another argument.
            blocks += paragraphs("\n".join(f"{lead_of(f)}{_value(f)}".replace("\n", "\n│ ") for f in some))
        else:
            blocks += _table(list(some))
    return blocks


def _table(facts: Sequence[Fact]) -> list[Block]:
    blocks: list[Block] = []
    for fact in facts:
        value = _value(fact)
        url = fact.link if fact.link and fits(link(fact.link, ""), _LINK) else None
        if fact.code and fact.value:
            blocks.append(code_block(fact.label, code_of(fact)))
        elif "\n" in value or len(value.encode()) > _CELL_BYTES or not fits(fact.label, _LABEL):
            blocks += _labelled(fact.label, value, dense=False)
        else:
            if not blocks or len(blocks[-1].get("fields", ())) in (0, 10):
                blocks.append({"type": "section", "fields": []})
            linked = url and is_harmless(value)
            blocks[-1]["fields"] += [
                bold(fact.label),
                markup(link(url, value)) if url and linked else plain(value),
            ]
            if linked:
                continue
        if url:
            blocks.append(small(markup(link(url, f"{fact.label} ↗" if is_harmless(fact.label) else "↗"))))
    return blocks


def _passages(passages: Sequence[Passage], dense: bool, *, is_minor: bool = False) -> list[Block]:
    """Minor ones are in small print, which keeps the buttons near the top."""
    blocks: list[Block] = []
    for passage in passages:
        if is_minor and not dense and fits(passage.label + passage.text, SECTION):
            blocks.append(small(bold(passage.label), plain(passage.text)))
        else:
            blocks += _labelled(passage.label, passage.text, dense)
    return blocks


def _labelled(label: str, text: str, dense: bool) -> list[Block]:
    if dense or not fits(label, SECTION):
        return paragraphs(f"{label}\n{text}")
    return [*([small(bold(label))] if label else []), *paragraphs(text)]


def _picture(card: Card, file_id: str | None) -> list[Block]:
    if file_id is None:
        return []
    alt = card.picture.alt if card.picture else ""
    return [{"type": "image", "slack_file": {"id": file_id}, "alt_text": clip(alt or card.title, 2000)}]


def _buttons(buttons: Sequence[Button], marker: str) -> list[Block]:
    elements = [
        {"type": "button", "text": plain(button.label, 75), "action_id": f"press.{n}", "value": button.token}
        | ({} if button.style == "plain" else {"style": button.style})
        for n, button in enumerate(buttons)
    ]
    return [
        {
            "type": "actions",
            "block_id": f"{marker}.{start}",
            "elements": elements[start : start + _BUTTONS_IN_A_ROW],
        }
        for start in range(0, len(elements), _BUTTONS_IN_A_ROW)
    ]


def _footer(card: Card, mentioned: Sequence[Contact]) -> list[Block]:
    elements = []
    for part in with_times("\n".join(footer_beside(card, mentioned)), card):
        if isinstance(part, str):
            elements += [plain(piece) for piece in pieces(part, SECTION) if piece.strip()]
        else:
            elements.append(markup(local_time(part)))
    if card.url:
        elements.append(markup(link(card.url, card.url_label or card.url)))
    return [small(*elements[start : start + 10]) for start in range(0, len(elements), 10)]
