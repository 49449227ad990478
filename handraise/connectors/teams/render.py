"""Lays a card out for a phone: by when, what and why first, then the screenshot and the buttons."""

import base64
import json
from collections.abc import Sequence

from msgspec import Struct, to_builtins

from handraise.connectors.base import Contact, TooLarge
from handraise.connectors.card import Button, Card, Fact, Passage, Tone
from handraise.connectors.layout import (
    SIGNS,
    code_of,
    footer_beside,
    is_numbered,
    lead_of,
    value_of,
    with_times,
)
from handraise.connectors.pictures import within
from handraise.connectors.rest import Json
from handraise.connectors.teams import markup as el
from handraise.connectors.teams.form import controls

# Where a button's own data lies among the inputs. No input's name has a hyphen.
PRESS = "handraise-press"

_BYTES = 80_000  # of about 100 KB, counted as UTF-16 and without pictures
_PICTURE_SIDE, _PICTURE_BYTES = 1024, 700_000
_BUTTONS_IN_A_ROW = 3
_HEADERS: dict[Tone, str] = {
    "waiting": "accent",
    "danger": "attention",
    "yes": "good",
    "no": "attention",
    "quiet": "emphasis",
}
_STYLES = {"primary": "positive", "danger": "destructive", "plain": "default"}
_SMALL = {"size": "Small", "isSubtle": True}


class Pressed(Struct, frozen=True, omit_defaults=True):
    """What a button carries."""

    token: str
    parcel: str
    copy: str  # one for each try to post the card
    inputs: list[str] = []  # those that it submits, since Teams leaves out one that was emptied


def render(card: Card, parcel: str, copy: str, mentions: Sequence[Contact] = ()) -> Json:
    mentioned, entities = el.mentions(mentions)
    top = [
        _header(card),
        *_facts(card.facts, weight="Bolder"),
        *el.paragraph(card.warning and f"⚠️ {card.warning}", "Default", color="Warning"),
        *_passages(card.passages[:1]),
    ]
    rest = [
        *_passages(card.passages[1:], size="Small"),
        *_facts(card.context, size="Small"),
        *mentioned,
        *_actions(card, parcel, copy),
        *_footer(card, entities),
    ]
    text = json.dumps(
        el.activity(card.summary, top + rest, entities), ensure_ascii=False, separators=(",", ":")
    )
    if len(text.encode("utf-16-le")) > _BYTES:
        raise TooLarge("Teams takes about 100 KB, and this card needs more.")
    return el.activity(card.summary, [*top, *_picture(card), *rest], entities)


def note(text: str, *, url: str | None = None, mentions: Sequence[Contact] = ()) -> Json:
    """A short message. It is a card because Teams reads Markdown in a plain one."""
    mentioned, entities = el.mentions(mentions)
    page = [el.block(el.link(url, url))] if url else []
    return el.activity(text.partition("\n")[0][:200], [*el.paragraph(text), *mentioned, *page], entities)


def _header(card: Card) -> Json:
    items = el.paragraph(f"{SIGNS[card.tone]} {card.title}", size="Medium", weight="Bolder")
    items += el.paragraph(card.subtitle, "None", **_SMALL)
    if card.deadline:
        items.append(el.block(el.timed(with_times(f"⏰ {card.deadline}", card))))
    for line in card.banner.splitlines():
        items.append(el.block(el.timed(with_times(line, card), weight="Bolder")))
    return {"type": "Container", "style": _HEADERS[card.tone], "bleed": True, "items": items}


def _footer(card: Card, mentioned: Sequence[Json]) -> list[Json]:
    lines = [el.timed(with_times(line, card), **_SMALL) for line in footer_beside(card, mentioned)]
    if card.url:
        last = lines.pop() + el.runs(" · ", **_SMALL) if lines else []
        lines.append(last + el.link(card.url_label or card.url, card.url, size="Small"))
    return [el.block(line, "Small" if number else "Default") for number, line in enumerate(lines)]


def _facts(facts: Sequence[Fact], size: str = "Default", weight: str = "Default") -> list[Json]:
    elements: list[Json] = []
    for fact in facts:
        value, spacing = value_of(fact), "Small" if elements else "Default"
        if "\n" in value or (fact.code and not fact.link):
            elements += [*el.paragraph(fact.label, spacing, **_SMALL), el.code_block(code_of(fact))]
        else:
            style = {
                "size": size,
                "weight": weight if len(value) <= 60 and not is_numbered(fact) else "Default",
            }
            label = el.runs(lead_of(fact), size=size, isSubtle=True)
            elements.append(
                el.block(
                    label + (el.link(value, fact.link, **style) if fact.link else el.runs(value, **style)),
                    spacing,
                )
            )
    return elements


def _passages(passages: Sequence[Passage], **style: str) -> list[Json]:
    return [
        element
        for each in passages
        for element in (
            *el.paragraph(each.label, "Default", **_SMALL),
            *el.paragraph(each.text, "None", **style),
        )
    ]


def _picture(card: Card) -> list[Json]:
    if card.picture is None:
        return []
    png = base64.b64encode(within(card.picture.png, _PICTURE_SIDE, _PICTURE_BYTES)).decode()
    image = {"type": "Image", "url": f"data:image/png;base64,{png}", "altText": card.picture.alt}
    return [image | {"msTeams": {"allowExpand": True}}]


def _actions(card: Card, parcel: str, copy: str) -> list[Json]:
    def execute(button: Button, inputs: Sequence[str] = ()) -> Json:
        return {
            "type": "Action.Execute",
            "title": el.inert(button.label),
            "verb": "press",
            "style": _STYLES[button.style],
            "associatedInputs": "auto" if inputs else "none",
            "data": {PRESS: to_builtins(Pressed(button.token, parcel, copy, list(inputs)))},
        }

    def rows(actions: list[Json]) -> list[Json]:
        starts = range(0, len(actions), _BUTTONS_IN_A_ROW)
        return [{"type": "ActionSet", "actions": actions[at : at + _BUTTONS_IN_A_ROW]} for at in starts]

    form = card.form
    if form is None:
        return rows([execute(each) for each in card.buttons if not each.opens_form])
    submit = execute(form.submit, [each.name for each in form.inputs])
    if form.leads:
        return [
            *controls(form),
            *rows([submit, *(execute(each) for each in card.buttons if not each.opens_form)]),
        ]
    # Inputs must have different ids, so one button stands for all that lead to the form.
    first = next((at for at, each in enumerate(card.buttons) if each.opens_form), len(card.buttons))
    title = " · ".join(each.label for each in card.buttons if each.opens_form) or form.title
    folded = {"type": "AdaptiveCard", "version": "1.5", "body": controls(form), "actions": [submit]}
    actions = [execute(each) for each in card.buttons if not each.opens_form]
    actions.insert(first, {"type": "Action.ShowCard", "title": el.inert(title), "card": folded})
    return rows(actions)
