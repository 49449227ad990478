"""A card as one message and its inline keyboard."""

from collections.abc import Sequence

from handraise.connectors.base import Contact, TooLarge
from handraise.connectors.card import Card, Fact
from handraise.connectors.layout import (
    SIGNS,
    code_of,
    footer_beside,
    is_numbered,
    lead_of,
    value_of,
    with_times,
)
from handraise.connectors.rest import Json
from handraise.connectors.telegram.markup import Text, in_rows, keyboard


def render(card: Card, mentions: Sequence[Contact] = ()) -> tuple[Text, Json]:
    buttons = [
        {"text": each.label, "callback_data": each.token}
        | ({} if each.style == "plain" else {"style": each.style})
        for each in card.buttons
    ]
    for dense in (False, True):
        if (text := card_text(card, mentions, dense=dense)).fits:
            return text, keyboard(in_rows(buttons))
    raise TooLarge("A Telegram message holds 4,096 characters and 100 entities, and this card needs more.")


def card_text(card: Card, mentions: Sequence[Contact] = (), *, dense: bool = False) -> Text:
    text = Text(dense=dense).add(f"{SIGNS[card.tone]} ").literal(card.title, "bold")
    text.line().literal(card.subtitle)
    _timed(text.line(), card.deadline and f"⏰ {card.deadline}", card)
    _timed(text.line(), card.banner, card, "bold")
    _facts(text.line(gap=True), card.facts)
    text.line().literal(card.warning and f"⚠️ {card.warning}")
    for passage in card.passages:
        text.line(gap=True).literal(passage.label, "bold").line()
        with text.quoted():
            text.literal(passage.text)
    _facts(text.line(gap=True), card.context)
    mentioned = mention(text.line(gap=True), mentions)
    for line in footer_beside(card, mentioned):
        _timed(text.line(), line, card, "italic")
    if card.url:
        text.line().link(card.url_label or card.url, card.url)
    return text


def mention(text: Text, people: Sequence[Contact]) -> list[Contact]:
    """Returns those whom it named: all of them, or none if none has an account."""
    known = [each for each in people if (each.account or "").isdecimal()]
    named = list(people) if known else []
    for number, person in enumerate(named):
        text.add(", " if number else "")
        if person in known:
            text.add(person.name, "text_link", url=f"tg://user?id={person.account}")
        else:
            text.literal(person.name)
    return named


def _timed(text: Text, line: str, card: Card, style: str | None = None) -> None:
    for part in with_times(line, card):
        if isinstance(part, str):
            text.literal(part, style)
        else:
            text.time(part)


def _facts(text: Text, facts: Sequence[Fact]) -> None:
    for fact in facts:
        value = value_of(fact)
        text.line().literal(lead_of(fact))
        if "\n" in value or (fact.code and not fact.link):
            language = {"language": "diff"} if value.startswith(("@@", "--- ")) else {}
            text.line().add(code_of(fact), "pre", **language)
        elif fact.link:
            text.link(value, fact.link)
        else:
            text.literal(value, "bold" if len(value) <= 60 and not is_numbered(fact) else None)
