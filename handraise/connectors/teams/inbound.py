"""Turns Teams' verified activities into calls on the bot."""

import html
import re
from typing import Any

import msgspec
from msgspec import Struct, field

from handraise.connectors.background import reply_later
from handraise.connectors.base import Front, HttpReply, Message, Press
from handraise.connectors.rest import Json
from handraise.connectors.teams.api import Api
from handraise.connectors.teams.render import PRESS, Pressed, note, render
from handraise.util.problem import Problem

IN_THREAD = ";messageid="


class _Account(Struct, rename="camel"):
    id: str = ""
    aad_object_id: str = ""


class _Conversation(Struct, rename="camel"):
    id: str
    conversation_type: str = ""
    tenant_id: str = ""


class _ChannelData(Struct):
    tenant: _Account = field(default_factory=_Account)


class _Quoted(Struct, rename="camel"):
    message_id: str


class _Entity(Struct, rename="camel"):
    type: str
    text: str | None = None
    mentioned: _Account | None = None
    quoted_reply: _Quoted | None = None


class Activity(Struct, rename="camel"):
    type: str
    conversation: _Conversation
    id: str = ""
    channel_id: str = ""
    service_url: str = ""
    sender: _Account = field(name="from", default_factory=_Account)
    recipient: _Account = field(default_factory=_Account)
    name: str | None = None
    text: str | None = None
    reply_to_id: str | None = None
    entities: list[_Entity] | None = None
    value: Any = None
    channel_data: _ChannelData = field(default_factory=_ChannelData)

    @property
    def tenant(self) -> str:
        return (self.conversation.tenant_id or self.channel_data.tenant.id).lower()


def read(body: bytes) -> Activity:
    try:
        return msgspec.json.decode(body, type=Activity)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise _malformed(error) from None


def _malformed(error: Exception) -> Problem:
    return Problem(
        400, "malformed", f"This is not an activity from one of this bot's cards or chats ({error})."
    )


def thread_name(conversation: str, message: str) -> str:
    return f"{conversation}{IN_THREAD}{message}"


def handle(activity: Activity, api: Api, front: Front) -> HttpReply:
    if activity.type == "invoke" and activity.name == "adaptiveCard/action":
        return _click(activity, api, front)
    if activity.type == "message" and activity.sender.aad_object_id:
        _message(activity, api, front)
    return HttpReply(200)


def _click(activity: Activity, api: Api, front: Front) -> HttpReply:
    try:
        data: Json = activity.value["action"]["data"]
        pressed = msgspec.convert(data[PRESS], Pressed)
        inputs = {name: msgspec.convert(data.get(name) or "", str) for name in pressed.inputs}
    except (msgspec.MsgspecError, KeyError, TypeError) as error:
        raise _malformed(error) from None
    reply = front.press(
        Press(
            account=activity.sender.aad_object_id.lower(),
            event_id=activity.id,
            token=pressed.token,
            inputs=inputs,
            copy=pressed.copy,
        )
    )
    if reply.stray and activity.reply_to_id:
        reply_later(
            api.put,
            activity.conversation.id,
            activity.reply_to_id,
            render(reply.stray, pressed.parcel, pressed.copy),
        )
    # Never a card, which only the clicker might get, and which would empty a form. The edit follows anyway.
    text = reply.text or "\n".join(reply.errors.values()) or "✓"
    answer = {"statusCode": 200, "type": "application/vnd.microsoft.activity.message", "value": text}
    return HttpReply(200, msgspec.json.encode(answer))


def _message(activity: Activity, api: Api, front: Front) -> None:
    account, entities = activity.sender.aad_object_id.lower(), activity.entities or []
    conversation, _, root = activity.conversation.id.partition(IN_THREAD)
    in_group = activity.conversation.conversation_type != "personal"
    tags = [
        each.text
        for each in entities
        if each.text and each.mentioned and each.mentioned.id == activity.recipient.id
    ]
    parent = root or next((each.quoted_reply.message_id for each in entities if each.quoted_reply), "")
    overheard = in_group and not tags
    if overheard and not parent:
        return
    reply = front.message(
        Message(
            account=account,
            event_id=thread_name(conversation, activity.id),
            text=_words(activity.text or "", tags),
            address=conversation if in_group else None,
            thread=thread_name(conversation, parent) if parent else None,
            overheard=overheard,
        )
    )
    if reply.text and not reply.replayed:
        reply_later(lambda: api.post(api.chat_with(account) if in_group else conversation, note(reply.text)))


def _words(text: str, tags: list[str]) -> str:
    for tag in tags:
        text = text.replace(tag, "")
    text = re.sub(r"<quoted [^<>]*>|</at>", "", text).replace("<at>", "@")
    return html.unescape(text).replace("\u00a0", " ").strip()
