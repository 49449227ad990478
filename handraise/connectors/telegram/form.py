"""Telegram has no dialogs, so one is held as a conversation in the person's own chat with the bot.

The request goes first, and then a panel with a button for each control. All of it is deleted at the end.
"""

import re
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from handraise.connectors.base import DeliveryError, Front, Press
from handraise.connectors.card import Card, Fact, Form, Input
from handraise.connectors.pictures import within
from handraise.connectors.rest import Json
from handraise.connectors.telegram.api import Api
from handraise.connectors.telegram.markup import Text, in_rows, keyboard
from handraise.connectors.telegram.render import card_text
from handraise.util.i18n import translate

MARK = "#"  # starts the data of a panel's button, and no token of the bot's
PROMPT = "✎ "  # starts the message that asks for a value
PHOTO_SIDE, PHOTO_BYTES = 2560, 10_000_000

_KEPT_SECONDS = 3600
_MOST_PER_PERSON = 5
_ROWS_ON_A_PAGE = 12
_INLINE_CHOICES = 6
_PANEL_ROOM = 1600  # characters for the values, each of which may take two of Telegram's
_EMPTY = "/empty"
# Nothing says which language the lost form was in.
_LOST = "This form is closed. Open it again from the card.\n此表单已关闭，请从卡片重新打开。"


@dataclass
class _Panel:
    account: int
    card: Card
    form: Form
    values: dict[str, str]
    messages: list[int]  # all that goes when the form closes, but the panel itself
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    opened_at: float = field(default_factory=time.monotonic)
    message: int = 0
    prompts: dict[int, Input] = field(default_factory=dict)
    listing: int | None = None  # the control whose choices it shows
    page: int = 0
    notice: str = ""


class Forms:
    """Used by the one thread that polls. What is half filled in is only in this process's memory."""

    def __init__(self, api: Api, front: Front) -> None:
        self._api, self._front = api, front
        self._open: dict[str, _Panel] = {}

    def open(self, account: int, card: Card) -> None:
        inputs = card.form.inputs if card.form else []
        # A yes covers what a control holds at first, so what the panel has no room for goes ahead of it.
        long = [
            Fact(each.label, each.value)
            for each in inputs
            if len(each.value) > _share(inputs) and not each.choices
        ]
        shown = replace(card, facts=card.facts + long, deadline="", footer=[])
        messages = self._api.say(account, card_text(shown))
        if card.picture:
            with suppress(DeliveryError):
                messages.append(
                    self._api.post_photo(account, within(card.picture.png, PHOTO_SIDE, PHOTO_BYTES))
                )
        if card.form is not None:
            panel = _Panel(account, card, card.form, {each.name: each.value for each in inputs}, messages)
            panel.message = self._api.post(account, *_draw(panel))["message_id"]
            self._open[panel.id] = panel

    def close_old(self) -> None:
        count: dict[int, int] = {}
        for panel in reversed(list(self._open.values())):
            count[panel.account] = count.get(panel.account, 0) + 1
            if count[panel.account] > _MOST_PER_PERSON or time.monotonic() - panel.opened_at > _KEPT_SECONDS:
                self._close(panel)

    def press(self, account: int, event_id: str, data: str) -> str:
        """Returns what to tell the person."""
        id, _, step = data.removeprefix(MARK).partition(":")
        panel = self._open.get(id)
        if panel is None or panel.account != account:
            return _LOST
        inputs, panel.notice = dict(enumerate(panel.form.inputs)), ""
        match [int(each) if each.isdecimal() else each for each in step.split(":")]:
            case ["close"]:
                self._close(panel)
                return ""
            case ["submit"]:
                if self._submit(panel, event_id):
                    return ""
            case ["page", int(page)]:
                panel.page = page
            case ["edit", int(number)] if number in inputs and inputs[number].choices:
                panel.listing, panel.page = number, 0
            case ["edit", int(number)] if number in inputs:
                self._ask(panel, inputs[number])
                return ""
            case ["pick", int(number), int(choice)] if number in inputs and choice < len(
                inputs[number].choices
            ):
                _pick(panel, inputs[number], inputs[number].choices[choice].value)
            case _:
                panel.listing, panel.page = None, 0
        self._api.edit(account, panel.message, *_draw(panel))
        return panel.notice

    def prompt_for(self, account: int, text: str | None) -> int | None:
        """The newest prompt that waits for this person, unless the text is a command."""
        if text is None or (text != _EMPTY and re.fullmatch(r"/[a-z_]+(?:[@\s].*)?", text, re.DOTALL)):
            return None
        panels = (each for each in self._open.values() if each.account == account)
        return max((prompt for each in panels for prompt in each.prompts), default=None)

    def answer(self, account: int, prompt: int, message: int, text: str | None) -> None:
        """A reply to a prompt. It is deleted first, since it may be a secret."""
        self._delete(account, [message])
        panel = next(
            (each for each in self._open.values() if each.account == account and prompt in each.prompts), None
        )
        if panel is None:
            self._api.post(account, Text().add(_LOST))
        elif text is not None:
            self._delete(account, [prompt])
            panel.values[panel.prompts.pop(prompt).name], panel.notice = "" if text == _EMPTY else text, ""
            self._api.edit(account, panel.message, *_draw(panel))

    def _ask(self, panel: _Panel, control: Input) -> None:
        value, locale = panel.values[control.name], panel.card.locale
        text = Text(dense=True).add(PROMPT).literal(control.label).line()
        text.literal(_clip(control.hint, 300) or ("YYYY-MM-DD" if control.type == "date" else "")).line()
        if value and control.type != "secret":
            text.add(value[:1000], "pre").line()
        text.add(
            translate(locale, "Reply to this message with the value, or with {empty} for none.", empty=_EMPTY)
        )
        prompt = self._api.post(panel.account, text, {"force_reply": True})["message_id"]
        panel.prompts[prompt] = control

    def _submit(self, panel: _Panel, event_id: str) -> bool:
        """Whether that closed the form."""
        press = Press(
            account=str(panel.account), event_id=event_id, token=panel.form.submit.token, inputs=panel.values
        )
        reply = self._front.press(press)
        if not reply.ok:
            panel.notice = reply.text or "\n".join(reply.errors.values())
            return False
        self._close(panel)
        if reply.dialog:
            self.open(panel.account, reply.dialog)
        elif reply.text:
            self._api.say(panel.account, Text().literal(panel.card.title, "bold").line().literal(reply.text))
        return True

    def _close(self, panel: _Panel) -> None:
        del self._open[panel.id]
        self._delete(panel.account, [panel.message, *panel.messages, *panel.prompts])

    def _delete(self, account: int, messages: list[int]) -> None:
        with suppress(DeliveryError):
            self._api.call("deleteMessages", chat_id=account, message_ids=messages[:100])


def _share(inputs: list[Input]) -> int:
    return min(300, _PANEL_ROOM // max(len(inputs), 1) // 2)


def _clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _pick(panel: _Panel, control: Input, value: str) -> None:
    """A second press on a choice takes it back."""
    chosen = set(panel.values[control.name].split(","))
    if control.type == "checks":
        chosen ^= {value}
    elif panel.listing is not None:
        chosen, panel.listing, panel.page = {value} - chosen, None, 0
    else:
        chosen = {value}
    panel.values[control.name] = ",".join(each.value for each in control.choices if each.value in chosen)


def _shown(control: Input, value: str) -> str:
    if control.choices:
        return ", ".join(each.label for each in control.choices if each.value in value.split(","))
    return "••••" if control.type == "secret" and value else value.replace("\n", " ⏎ ")


def _draw(panel: _Panel) -> tuple[Text, Json]:
    def button(label: str, *step: object) -> Json:
        return {"text": label, "callback_data": ":".join(map(str, (MARK + panel.id, *step)))}

    def choices(number: int, control: Input) -> list[list[Json]]:
        chosen, marks = panel.values[control.name].split(","), "☐☑" if control.type == "checks" else "○●"
        return in_rows(
            [
                button(f"{marks[each.value in chosen]} {each.label}", "pick", number, position)
                for position, each in enumerate(control.choices)
            ]
        )

    inputs, locale, most = panel.form.inputs, panel.card.locale, _share(panel.form.inputs)
    text = Text(dense=True).add(panel.form.title, "bold").line()
    if panel.listing is not None:
        text.literal(inputs[panel.listing].label)
        rows, last = (
            choices(panel.listing, inputs[panel.listing]),
            [button(translate(locale, "Back"), "back")],
        )
    else:
        lines = (
            f"{_clip(each.label, most)}: {_clip(_shown(each, panel.values[each.name]), most) or '—'}"
            for each in inputs
        )
        text.add("\n".join(lines), "pre").line().literal(panel.notice and f"⚠️ {_clip(panel.notice, 400)}")
        # A choice's button does not name its control, so only the last list, which is the decision, is open.
        decision = next((each for each in reversed(inputs) if each.type == "select"), None)
        rows = []
        for number, control in enumerate(inputs):
            is_open = control.type == "checks" or (
                control is decision and len(control.choices) <= _INLINE_CHOICES
            )
            rows += (
                choices(number, control) if is_open else [[button(PROMPT + control.label, "edit", number)]]
            )
        last = [
            button(panel.form.submit.label, "submit") | {"style": "primary"},
            button(translate(locale, "Close"), "close"),
        ]
    start = min(panel.page, max(len(rows) - 1, 0) // _ROWS_ON_A_PAGE) * _ROWS_ON_A_PAGE
    turns = [button("‹", "page", start // _ROWS_ON_A_PAGE - 1)] if start else []
    turns += [button("›", "page", start // _ROWS_ON_A_PAGE + 1)] if rows[start + _ROWS_ON_A_PAGE :] else []
    return text, keyboard([*rows[start : start + _ROWS_ON_A_PAGE], *([turns] if turns else []), last])
