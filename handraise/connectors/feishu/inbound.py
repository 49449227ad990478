"""Turns Feishu's clicks and messages into calls on the bot, whichever way they arrived."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from handraise.connectors.background import reply_later
from handraise.connectors.base import Front, Message, Press, TooLarge
from handraise.connectors.feishu.form import inputs_from
from handraise.connectors.feishu.render import Copy, render
from handraise.util.problem import Problem

log = logging.getLogger(__name__)
T = TypeVar("T")

CLICK = "card.action.trigger"
MESSAGE = "im.message.receive_v1"


class Header(Struct):
    event_id: str
    event_type: str
    create_time: str
    app_id: str
    token: str = ""


class Envelope(Struct):
    header: Header
    event: dict[str, Any]


class _User(Struct):
    open_id: str


class _Value(Copy, frozen=True, kw_only=True):
    token: str


class _Action(Struct):
    value: _Value
    form_value: dict[str, Any] | None = None


class _Context(Struct):
    open_chat_id: str | None = None


class _Click(Struct):
    operator: _User
    action: _Action
    context: _Context


class _Sender(Struct):
    sender_id: _User
    sender_type: str


class _Mention(Struct):
    key: str
    name: str = ""
    mentioned_type: str = "bot"


class _Posted(Struct):
    message_id: str
    chat_id: str
    chat_type: str
    message_type: str
    content: str
    mentions: list[_Mention] | None = None
    root_id: str | None = None


class _Received(Struct):
    sender: _Sender
    message: _Posted


class _Text(Struct):
    text: str


class Handled(Struct, frozen=True):
    answer: dict[str, Any] = {}
    replayed: bool = False


def read(data: bytes | str | dict[str, Any], shape: type[T]) -> T:
    try:
        if isinstance(data, dict):
            return msgspec.convert(data, shape)
        return msgspec.json.decode(data, type=shape)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise Problem(
            400,
            "malformed",
            f"This is not a Feishu 2.0 callback ({error}). Subscribe to {CLICK}, not to its older version.",
        ) from None


class Events:
    def __init__(self, front: Front, tell: Callable[[str, str], None]) -> None:
        self._front = front
        self._tell = tell

    def handle(self, envelope: Envelope) -> Handled:
        if envelope.header.event_type == CLICK:
            return self._click(envelope.header.event_id, read(envelope.event, _Click))
        if envelope.header.event_type == MESSAGE:
            return self._message(read(envelope.event, _Received))
        return Handled()

    def _click(self, event_id: str, click: _Click) -> Handled:
        value = click.action.value
        reply = self._front.press(
            Press(
                account=click.operator.open_id,
                event_id=event_id,
                token=value.token,
                inputs=inputs_from(click.action.form_value or {}),
                address=click.context.open_chat_id,
                parcel_id=value.parcel or None,
            )
        )
        answer: dict[str, Any] = {}
        if text := reply.text or "\n".join(reply.errors.values()):
            answer["toast"] = {"type": "success" if reply.ok else "error", "content": text}
        # A card in the answer changes for everyone and empties the form, so a refusal gets one only
        # when the request is over. One that is too large is left to the patch that follows.
        if reply.card and (reply.ok or not reply.card.is_open):
            with suppress(TooLarge):
                copy = Copy(parcel=value.parcel, image=value.image, unfolded=value.unfolded)
                answer["card"] = {"type": "raw", "data": render(reply.card, copy)}
        return Handled(answer, reply.replayed)

    def _message(self, received: _Received) -> Handled:
        posted, account = received.message, received.sender.sender_id.open_id
        in_group = posted.chat_type != "p2p"
        to_bot = any(mention.mentioned_type == "bot" for mention in posted.mentions or [])
        overheard = in_group and not to_bot
        if received.sender.sender_type != "user" or (overheard and not posted.root_id):
            return Handled()
        reply = self._front.message(
            Message(
                account=account,
                # Feishu can push one message twice under different event ids.
                event_id=posted.message_id,
                text=_words(posted),
                address=posted.chat_id if in_group else None,
                thread=posted.root_id or None,
                overheard=overheard,
            )
        )
        if reply.text and not reply.replayed:
            reply_later(self._tell, account, reply.text)
        return Handled(replayed=reply.replayed)


def _words(posted: _Posted) -> str:
    if posted.message_type != "text":
        return ""
    text = read(posted.content, _Text).text
    # Longest first, since "@_user_1" is the start of "@_user_10".
    for mention in sorted(posted.mentions or [], key=lambda each: -len(each.key)):
        text = text.replace(mention.key, "" if mention.mentioned_type == "bot" else f"@{mention.name}")
    return text.strip()
