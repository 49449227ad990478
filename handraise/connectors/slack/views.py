"""Modals, and the list of what waits for one person."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from handraise.connectors.base import TooLarge
from handraise.connectors.card import Card, Input
from handraise.connectors.slack.markup import Block, fits, link, markup, paragraphs, plain, section
from handraise.connectors.slack.render import VIEW, Surface, card_blocks
from handraise.util.i18n import Phrase

_TITLE = "Handraise"
_CLOSE = Phrase("Close")
_TOO_LONG = Phrase("This is too long to show here. Open the request's page.")
_TYPED = 3000
_OPTION = 75
_SHORT_LIST = 10


class Option(Struct):
    value: str


class InputState(Struct):
    """One control of a submitted modal."""

    value: str | None = None
    selected_date: str | None = None
    selected_option: Option | None = None
    selected_options: list[Option] | None = None

    @property
    def text(self) -> str:
        chosen = [self.selected_option] if self.selected_option else self.selected_options or []
        return self.value or self.selected_date or ",".join(option.value for option in chosen)


def dialog(card: Card, origin: str, file_id: str | None) -> Block:
    """The whole card with its form. The submit button's token travels as the callback id."""
    form = card.form
    controls = [block for control in form.inputs for block in _control(control)] if form else []
    try:
        blocks = card_blocks(card, surface=VIEW, marker="dialog", file_id=file_id, controls=controls)
    except TooLarge:
        return notice(_too_long(card), origin)
    view = notice(blocks, origin) | {"close": plain(_CLOSE.text(card.locale))}
    if form:
        view |= {
            "title": plain(form.title, 24),
            "submit": plain(form.submit.label, 24),
            "callback_id": form.submit.token,
        }
    return view


def notice(blocks: list[Block], origin: str) -> Block:
    return {"type": "modal", "title": plain(_TITLE), "blocks": blocks, "private_metadata": origin}


def waiting_blocks(heading: str, cards: Sequence[Card], surface: Surface) -> list[Block]:
    """Whole cards while they fit, and then a line for each. No button stands by a shortened card."""
    blocks = paragraphs(heading)
    for n, card in enumerate(cards):
        try:
            whole = [{"type": "divider"}, *card_blocks(card, surface=surface, marker=f"list{n}")]
        except TooLarge:
            whole = None
        lines = [_line(later) for later in cards[n + 1 : n + 11]]
        if whole and surface.holds([*blocks, *whole, *lines]):
            blocks += whole
        elif surface.holds([*blocks, _line(card)]):
            blocks.append(_line(card))
    return blocks


def _line(card: Card) -> Block:
    page = [markup(link(card.url, card.url_label or card.url))] if card.url else []
    return {"type": "context", "elements": [plain(card.summary, 150), *page]}


def _too_long(card: Card) -> list[Block]:
    page = [section(markup(link(card.url, card.url_label or card.url)))] if card.url else []
    return [*paragraphs(_TOO_LONG.text(card.locale)), *page]


def _control(control: Input) -> list[Block]:
    if not fits(control.value, _TYPED):
        # Slack would cut it, and submitting would then pass for an edit. Left out, it stays as it is.
        return []
    block = {
        "type": "input",
        "block_id": control.name,
        "label": plain(control.label, 2000),
        "optional": True,
        "element": _element(control) | {"action_id": "answer"},
    }
    if control.hint:
        block["hint"] = plain(control.hint, 2000)
    if all(fits(choice.label, _OPTION) for choice in control.choices):
        return [block]
    # Cut labels may look alike, so they are spelt out above the control.
    return [*paragraphs("\n".join(f"• {choice.label}" for choice in control.choices)), block]


def _element(control: Input) -> dict[str, Any]:
    if control.type == "date":
        return {"type": "datepicker"} | ({"initial_date": control.value} if control.value else {})
    if control.type in ("select", "checks"):
        return _menu(control)
    multiline = control.type == "multiline" or "\n" in control.value
    element: dict[str, Any] = {"type": "plain_text_input", "multiline": multiline}
    return element | ({"initial_value": control.value} if control.value else {})


def _menu(control: Input) -> dict[str, Any]:
    options = [{"text": plain(choice.label, _OPTION), "value": choice.value} for choice in control.choices]
    short = len(options) <= _SHORT_LIST
    element: dict[str, Any] = {"options": options}
    if len(options) > 100:
        groups = [(start, options[start : start + 100]) for start in range(0, len(options), 100)]
        element = {
            "option_groups": [
                {"label": plain(f"{n + 1}–{n + len(some)}"), "options": some} for n, some in groups
            ]
        }
    ticked = [option for option in options if option["value"] in control.value.split(",")]
    if control.type == "checks":
        element["type"] = "checkboxes" if short else "multi_static_select"
        return element | ({"initial_options": ticked} if ticked else {})
    element["type"] = "radio_buttons" if short else "static_select"
    return element | ({"initial_option": ticked[0]} if ticked else {})
