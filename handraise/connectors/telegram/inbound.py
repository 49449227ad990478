"""Turns Telegram's updates into calls on the bot."""

import re

import msgspec
from msgspec import Struct, field

from handraise.connectors.background import reply_later
from handraise.connectors.base import DeliveryError, Front, Message, Press
from handraise.connectors.rest import Json
from handraise.connectors.telegram.api import Api
from handraise.connectors.telegram.errors import TelegramError
from handraise.connectors.telegram.form import MARK, PROMPT, Forms
from handraise.connectors.telegram.markup import Text
from handraise.connectors.telegram.render import render
from handraise.util.i18n import Locale, Phrase

_TOAST = 100  # characters; Telegram takes 200 of its own, of which one of ours may be two
_COMMAND = re.compile(r"/(\w+)(?:@(\w+))?(?=\s|$)")
_START_FIRST = Phrase("Open your private chat with the bot and press Start. Then try again.")
_IN_PRIVATE = Phrase("The form is in your private chat with the bot.")


class _User(Struct):
    id: int
    is_bot: bool = False
    language_code: str = ""

    @property
    def locale(self) -> Locale:
        return "zh-CN" if self.language_code.startswith("zh") else "en"


class _Chat(Struct):
    id: int
    type: str


class _Posted(Struct):
    message_id: int
    chat: _Chat
    sender: _User | None = field(name="from", default=None)
    sender_chat: Json | None = None
    forward_origin: Json | None = None
    text: str | None = None
    reply_to_message: "_Posted | None" = None
    message_thread_id: int | None = None
    is_topic_message: bool = False

    @property
    def place(self) -> str:
        return place_of(self.chat.id, self.message_id)


class _Click(Struct):
    id: str
    sender: _User = field(name="from")
    message: _Posted | None = None
    data: str = ""


class _Update(Struct):
    message: _Posted | None = None
    callback_query: _Click | None = None


def place_of(chat: int | str, message: int) -> str:
    return f"{chat}:{message}"


class Events:
    def __init__(self, api: Api, front: Front) -> None:
        self._api, self._front = api, front
        self.forms = Forms(api, front)

    def handle(self, fields: Json) -> None:
        update = msgspec.convert(fields, _Update)
        if update.callback_query:
            self._click(update.callback_query)
        elif update.message:
            self._message(update.message)

    def _click(self, click: _Click) -> None:
        try:
            if click.data.startswith(MARK):
                text = self.forms.press(click.sender.id, click.id, click.data)
                ok = not text
            else:
                ok, text = self._press(click)
        except DeliveryError as error:
            ok, text = (
                False,
                _START_FIRST.text(click.sender.locale) if _has_not_started(error) else str(error),
            )
        is_cut = len(text.encode("utf-16-le")) > 4 * _TOAST
        toast = text[: _TOAST - 1] + "…" if is_cut else text
        reply_later(
            self._api.call,
            "answerCallbackQuery",
            callback_query_id=click.id,
            text=toast or None,
            show_alert=not ok,
        )
        if is_cut:
            reply_later(self._api.say, click.sender.id, Text().literal(text))

    def _press(self, click: _Click) -> tuple[bool, str]:
        posted = click.message
        in_group = posted is not None and posted.chat.type != "private"
        reply = self._front.press(
            Press(
                account=str(click.sender.id),
                event_id=click.id,
                token=click.data,
                copy=posted.place if posted else None,
            )
        )
        if posted and reply.stray:
            reply_later(self._api.edit, posted.chat.id, posted.message_id, *render(reply.stray))
        if reply.dialog is None:
            return reply.ok, reply.text
        self.forms.open(click.sender.id, reply.dialog)
        return not in_group, _IN_PRIVATE.text(reply.dialog.locale) if in_group else ""

    def _message(self, posted: _Posted) -> None:
        sender, parent = posted.sender, posted.reply_to_message
        # An anonymous admin's `from` is a stand-in, and forwarded words are someone else's.
        if sender is None or sender.is_bot or posted.sender_chat or posted.forward_origin:
            return
        in_group = posted.chat.type != "private"
        if parent is not None and not (parent.sender and parent.sender.id == self._api.bot_id):
            parent = None
        if not in_group and parent and (parent.text or "").startswith(PROMPT):
            self.forms.answer(sender.id, parent.message_id, posted.message_id, posted.text)
            return
        words, is_addressed = self._words(posted.text or "")
        if words is None or (in_group and not (is_addressed or parent)):
            return
        topic = posted.message_thread_id if posted.is_topic_message else None
        # Not every app turns the next message into a reply, and a secret must not stay in the chat.
        prompt = None if in_group or parent else self.forms.prompt_for(sender.id, posted.text)
        if not in_group and (start := re.fullmatch(r"/start ([\w-]{1,64})", posted.text or "")):
            reply = self._front.link(str(sender.id), start[1])
        else:
            reply = self._front.message(
                Message(
                    account=str(sender.id),
                    event_id=posted.place,
                    text=words,
                    address=f"{posted.chat.id}{f'/{topic}' if topic else ''}" if in_group else None,
                    thread=parent.place if parent else None,
                    overheard=in_group and not is_addressed,
                    answers_only=prompt is not None,
                )
            )
        if prompt is not None and reply.unread:
            self.forms.answer(sender.id, prompt, posted.message_id, posted.text)
        if reply.text and not reply.replayed:
            reply_later(self._answer, posted, sender, reply.text, topic)

    def _words(self, text: str) -> tuple[str | None, bool]:
        """Without the bot's name, and whether they address it. None if they are for another bot."""
        if command := _COMMAND.match(text):
            if command[2] and command[2].casefold() != self._api.username.casefold():
                return None, False
            return command[1].replace("_", " ") + text[command.end() :], True
        if "@" not in text:
            return text, False
        words, count = re.subn(rf"(?ia)(?<!\w)@{self._api.username}\b", "", text)
        return words.strip(), count > 0

    def _answer(self, posted: _Posted, sender: _User, text: str, topic: int | None) -> None:
        try:
            self._api.say(sender.id, Text().literal(text))
        except DeliveryError as error:
            if not _has_not_started(error) or posted.chat.type == "private":
                raise
            notice = Phrase(
                "The answer is private. Open your chat with the bot and press Start to get such answers."
            )
            self._api.post(
                posted.chat.id, Text().add(notice.text(sender.locale)), under=posted.message_id, topic=topic
            )


def _has_not_started(error: DeliveryError) -> bool:
    return isinstance(error, TelegramError) and (error.status == 403 or error.says("chat not found"))
