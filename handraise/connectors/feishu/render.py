"""Lays a card out for a phone: by when, what and why first, then the screenshot and the buttons."""

import json
from collections.abc import Sequence

from msgspec import Struct, to_builtins

from handraise.connectors.base import TooLarge
from handraise.connectors.card import Button, Card, Fact, Passage
from handraise.connectors.feishu import markup as el
from handraise.connectors.feishu.form import form_element
from handraise.connectors.feishu.markup import Element
from handraise.connectors.layout import code_of, footer_beside, is_numbered, lead_of, value_of, with_times

# Feishu's 30 KB is for the whole request, in which the card is JSON inside JSON.
_BYTES = 29_500
_ELEMENTS = 200
_SHORT_VALUE = 60
_SHORT_BUTTON = 24
_UNFOLDED_BYTES = 300

_HEADERS = {"waiting": "blue", "danger": "orange", "yes": "green", "no": "red", "quiet": "grey"}
_BUTTONS = {"primary": "primary_filled", "danger": "danger", "plain": "default"}


class Copy(Struct, frozen=True, kw_only=True):
    """What one posted card has of its own. Its buttons carry it, so a click's answer needs no look-up."""

    format: int = 1
    parcel: str = ""
    image: str = ""
    unfolded: bool = False


def encode(document: Element) -> str:
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"))


def render(card: Card, copy: Copy, mentioned: Sequence[str] = ()) -> Element:
    for dense in (False, True):
        document = _document(card, copy, list(mentioned), dense)
        size = len(json.dumps(encode(document), ensure_ascii=False).encode())
        if size <= _BYTES and el.count(document) <= _ELEMENTS:
            return document
    raise TooLarge(f"Feishu takes 30 KB and {_ELEMENTS} elements, and this card needs more.")


def note(text: str, *, url: str | None = None, mentioned: Sequence[str] = ()) -> Element:
    """A short message. It is a card because Feishu finds pings and links in a text message."""
    elements = [*_mentions(list(mentioned)), el.paragraph(text)]
    if url:
        elements.append(el.link(url, url))
    return el.document(text.partition("\n")[0][: el.LABEL_LENGTH], elements)


def _document(card: Card, copy: Copy, mentioned: list[str], dense: bool) -> Element:
    body = [el.timed(with_times(f"⏰ {card.deadline}", card))] if card.deadline else []
    if card.banner:
        body.append(el.timed(with_times(card.banner, card), text_size="heading-4"))
    body += _facts(card.facts, dense, text_size="heading-4")
    if card.warning:
        body.append(el.paragraph(card.warning, text_color="orange"))
    body += _passages(card.passages[:1])
    if card.picture and copy.image:
        alt = el.plain(card.picture.alt)
        body.append({"tag": "img", "img_key": copy.image, "alt": alt, "scale_type": "fit_horizontal"})
    body += _background(card, dense)
    body += _mentions(mentioned)
    body += _actions(card, copy, dense)
    if footer := "\n".join(footer_beside(card, mentioned)):
        body.append(el.timed(with_times(footer, card), text_size="notation", text_color="grey"))
    if card.url:
        body.append(el.link(card.url_label or card.url, card.url, text_size="notation"))
    header = {
        "title": el.plain(card.title),
        "subtitle": el.plain(card.subtitle),
        "template": _HEADERS[card.tone],
    }
    return el.document(card.summary, body, header=header)


def _mentions(accounts: list[str]) -> list[Element]:
    element = el.mentions(accounts)
    return [element] if element["content"] else []


def _facts(facts: list[Fact], dense: bool, **style: str) -> list[Element]:
    if dense and facts:
        # The indent keeps a line inside a value from passing for another fact.
        lines = (f"{fact.label}: {value_of(fact)}".replace("\n", "\n\u3000│ ") for fact in facts)
        return [el.paragraph("\n".join(lines))]
    elements = []
    for fact in facts:
        name, value = el.paragraph(fact.label, text_color="grey"), value_of(fact)
        if is_numbered(fact) and "\n" not in value:
            elements.append(el.paragraph(lead_of(fact) + value))
            continue
        if fact.code and not fact.link:
            elements += [name, el.code_block(code_of(fact))]
            continue
        short = len(value) <= _SHORT_VALUE and "\n" not in value
        shown = el.link(value, fact.link) if fact.link else el.paragraph(value, **(style if short else {}))
        elements += [el.row((1, name), (2, shown))] if short else [name, shown]
    return elements


def _passages(passages: list[Passage]) -> list[Element]:
    return [part for each in passages for part in (el.small_print(each.label), el.paragraph(each.text))]


def _background(card: Card, dense: bool) -> list[Element]:
    """What follows the first passage. If it is long it is folded, to keep the buttons on the screen."""
    others = card.passages[1:]
    rest = _passages(others) + _facts(card.context, dense)
    texts = [each.text for each in others] + [fact.value for fact in card.context]
    if len(texts) > 3 or len("".join(texts).encode()) > _UNFOLDED_BYTES:
        labels = [each.label for each in others] + [fact.label for fact in card.context]
        rest = [el.folded(" · ".join(labels[:3]) + (" …" if labels[3:] else ""), rest)]
    return rest


def _actions(card: Card, copy: Copy, dense: bool) -> list[Element]:
    shown = [button for button in card.buttons if not button.opens_form]
    buttons = [_button(button, copy) for button in shown]
    if not dense and all(len(button.label.encode()) <= _SHORT_BUTTON for button in shown):
        pairs = (buttons[at : at + 2] for at in range(0, len(buttons), 2))
        buttons = [el.row(*((1, button) for button in pair)) for pair in pairs]
    if card.form is None:
        return buttons
    form = form_element(card, card.form, _button(card.form.submit, copy), unfolded=copy.unfolded)
    return [form, *buttons] if card.form.leads else [*buttons, form]


def _button(button: Button, copy: Copy) -> Element:
    return {
        "tag": "button",
        "text": el.label(button.label),
        "type": _BUTTONS[button.style],
        "width": "fill",
        "behaviors": [{"type": "callback", "value": {"token": button.token, **to_builtins(copy)}}],
    }
