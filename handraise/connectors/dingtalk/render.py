"""A card as the variables of DingTalk's general template, or as robot messages.

The template has two texts, and each variable holds 1 KB. The first text takes the outcome and the
arguments, and the second the rest, unless they fit only when run together.
"""

import hashlib

from handraise.connectors.base import TooLarge
from handraise.connectors.card import Button, Card, Fact
from handraise.connectors.dingtalk import markup as md
from handraise.connectors.layout import value_of
from handraise.util.i18n import translate

Variables = dict[str, str]

# The start of a button's id says what it does; the rest is the bot's token.
PRESSES = "p:"
OPENS_FORM = "f:"

_HEAD = "msgContent"
_TAIL = "staticMsgContent"
_MESSAGE_BYTES = 4800
_MOST_MESSAGES = 8
_SHORT_VALUE = 200
_COLOURS = {"primary": "blue", "danger": "red", "plain": "gray"}
# The template has no coloured header.
_SIGNS = {"waiting": "🔵", "danger": "🟠", "yes": "✅", "no": "⛔", "quiet": "⚪"}


def variables(card: Card, media: str | None, notice: str = "") -> Variables:
    head, tail = _head(card), _tail(card, media, notice)
    return _variables(card, _side_by_side(head, tail) or md.pack(head + tail, md.VALUE_BYTES))


def answer_variables(card: Card) -> Variables:
    """For a click's answer, which cannot know the screenshot's id and so leaves its text in place."""
    values = variables(card, None)
    if card.picture and _side_by_side(_head(card), _tail(card, None, "")):
        del values[_TAIL]
    return values


def pointer_variables(card: Card, media: str | None, notice: str = "") -> Variables:
    """A card whose arguments went ahead of it as `messages`."""
    pointer = md.bold(
        translate(
            card.locale,
            "The whole request is above, marked {mark}. Read it before you answer.",
            mark=mark(card),
        )
    )
    paragraphs = [*_lead(card), pointer, *md.lines(card.warning), *_picture(media), *_foot(card, notice)]
    return _variables(card, md.pack(paragraphs, md.VALUE_BYTES))


def picture_message(card: Card, media: str) -> str:
    return "\n\n".join([md.bold(card.title), *_picture(media)])


def mark(card: Card) -> str:
    """Names this content, so that a card cannot be taken for an earlier revision's."""
    content = "\n".join(_facts(card.facts) + _background(card))
    return "§" + hashlib.sha256(content.encode()).hexdigest()[:6].upper()


def messages(card: Card) -> list[str]:
    return _numbered(card, _facts(card.facts) + _background(card), f" {mark(card)}")


def standalone_messages(card: Card, media: str | None) -> list[str]:
    """The whole card without a template."""
    notice = (
        translate(
            card.locale, "This message has no buttons. Answer by typing; in a group, @-mention the robot."
        )
        if card.is_open
        else ""
    )
    page = [md.link(card.url_label or card.url, card.url)] if card.url else []
    return _numbered(card, _head(card) + _tail(card, media, notice) + page, "")


def outcome_message(card: Card) -> str:
    return md.pack([md.bold(_title(card)), *md.lines(card.banner)], _MESSAGE_BYTES)[0]


def note(text: str, url: str | None = None) -> list[str]:
    return md.pack(md.lines(text) + ([md.link(url, url)] if url else []), _MESSAGE_BYTES)


def _numbered(card: Card, paragraphs: list[str], suffix: str) -> list[str]:
    texts = md.pack(paragraphs, _MESSAGE_BYTES - 400)
    if len(texts) > _MOST_MESSAGES:
        raise TooLarge(f"The card would take over {_MOST_MESSAGES} DingTalk messages.")
    title = md.clip(md.literal(_title(card)), 300) + suffix
    if len(texts) == 1:
        return [f"#### {title}\n\n{texts[0]}"]
    return [f"#### {title} ({number}/{len(texts)})\n\n{text}" for number, text in enumerate(texts, 1)]


def _side_by_side(head: list[str], tail: list[str]) -> list[str] | None:
    texts = md.pack(head, md.VALUE_BYTES) + md.pack(tail, md.VALUE_BYTES)
    return texts if len(texts) == 2 else None


def _variables(card: Card, texts: list[str]) -> Variables:
    if len(texts) > 2:
        raise TooLarge("A DingTalk card holds 2 KB of text, and this one needs more.")
    return {
        "msgTitle": md.clip(md.literal(_title(card)), md.VALUE_BYTES),
        _HEAD: texts[0],
        _TAIL: "".join(texts[1:]),
        "sys_full_json_obj": _layout(card),
    }


def _title(card: Card) -> str:
    return f"{_SIGNS[card.tone]} {card.title}"


def _lead(card: Card) -> list[str]:
    return [
        *md.lines(card.subtitle),
        *md.lines(card.deadline),
        *(md.bold(line) for line in card.banner.splitlines() if line.strip()),
    ]


def _head(card: Card) -> list[str]:
    return [*_lead(card), *_facts(card.facts), *md.lines(card.warning)]


def _tail(card: Card, media: str | None, notice: str) -> list[str]:
    return [*_picture(media), *_background(card), *_foot(card, notice)]


def _picture(media: str | None) -> list[str]:
    return [f"![]({media})"] if media else []


def _foot(card: Card, notice: str) -> list[str]:
    return md.lines("\n".join([*card.footer, notice]))


def _background(card: Card) -> list[str]:
    passages = [line for each in card.passages for line in (md.bold(each.label), *md.quoted(each.text))]
    return passages + _facts(card.context)


def _facts(facts: list[Fact]) -> list[str]:
    paragraphs = []
    for fact in facts:
        label = md.literal(f"{fact.label}:")
        value = value_of(fact)
        if len(value.splitlines()) > 1 or md.size(value) > _SHORT_VALUE:
            paragraphs += [label, *md.quoted(value)]
        else:
            linked = md.link(value, fact.link) if fact.link else ""
            paragraphs.append(f"{label} {linked if 0 < md.size(linked) < 600 else md.bold(value)}")
    return paragraphs


def _layout(card: Card) -> str:
    """All the buttons share one variable. The link gives way first, and then the ends of long labels."""
    shown = [each for each in card.buttons if not (each.opens_form and card.form and card.form.leads)]
    page = [{"text": card.url_label, "color": "gray", "url": card.url}] if card.url else []
    for links, room in ((page, 120), ([], 120), ([], 60), ([], 30)):
        buttons = [_button(button, room) for button in shown] + links
        layout = md.as_json({"order": ["msgTitle", _HEAD, _TAIL, "msgButtons"], "msgButtons": buttons})
        if md.size(layout) <= md.VALUE_BYTES:
            return layout
    raise TooLarge("A DingTalk card holds 1 KB of buttons, and this one needs more.")


def _button(button: Button, room: int) -> dict[str, object]:
    return {
        "text": md.clip(button.label, room),
        "color": _COLOURS[button.style],
        "id": (OPENS_FORM if button.opens_form else PRESSES) + button.token,
        "request": True,
    }
