import asyncio
import io
import itertools
import json
import time
from contextlib import suppress

from aiohttp import web
from PIL import Image

from tests.fakes.card_chat import CardChat
from tests.fakes.telegram.message import Message
from tests.fakes.telegram.schema import Malformed, Refusal, check_keyboard, check_text, need, units
from tests.fakes.waiting import eventually

_POSTING = "reply_parameters message_thread_id"
_TEXT = "entities link_preview_options reply_markup"
# Each method's required fields, then its optional ones.
METHODS = {
    "getMe": ("", ""),
    "getWebhookInfo": ("", ""),
    "getUpdates": ("allowed_updates", "offset timeout"),
    "getChatMember": ("chat_id user_id", ""),
    "sendMessage": ("chat_id text", f"{_TEXT} {_POSTING}"),
    "sendPhoto": ("chat_id photo", f"disable_notification {_POSTING}"),
    "sendChatAction": ("chat_id action", ""),
    "editMessageText": ("chat_id message_id text", _TEXT),
    "deleteMessages": ("chat_id message_ids", ""),
    "answerCallbackQuery": ("callback_query_id", "text show_alert"),
}


class FakeTelegram(CardChat):
    """Ids are text here, as in the config. Everyone has pressed Start, but those in `not_started`."""

    TOKEN = "7000000001:AAE-fake_bot_token"
    ME = {"id": 7000000001, "is_bot": True, "first_name": "Handraise", "username": "hand_bot"}

    def __init__(self):
        self.not_started, self.moved, self.webhook, self.is_admin = set(), {}, "", True
        self.bodies, self.updates, self.deleted = [], [], []
        self.conflicts = 0
        self._messages, self._pending, self._toasts = [], [], {}
        self._ids, self._poller = itertools.count(1), None
        super().__init__([web.post("/bot{token}/{method}", self._call)])

    def settings(self, mode=None):
        return {"bot_token": self.TOKEN, "api_url": self.url}

    def cards(self, to=None):
        return [each for each in super().cards(to) if not each.is_deleted]

    def chat(self, to):
        return [each for each in self._messages if each.to == to]

    def chat_of(self, id):
        return {"id": int(id), "type": "supergroup" if id.startswith("-") else "private"}

    # What people do

    def click(self, message, account, data):
        query = {"id": str(next(self._ids)), "from": _user(account), "chat_instance": "1", "data": data}
        self._toasts[query["id"]] = None
        self._deliver({"callback_query": query | {"message": message.wire()}})
        eventually(lambda: self._toasts[query["id"]] is not None, self.answer_seconds, "the click's answer")
        return self._toasts[query["id"]]

    def type(self, account, text, group=None, reply_to=None, **fields):
        """In a group the words mention the bot, unless they are a reply or a command. Returns their id."""
        text = f"@hand_bot {text}" if group and not (reply_to or text.startswith("/")) else text
        self.not_started -= set() if group else {account}
        message = {
            "message_id": next(self._ids),
            "date": int(time.time()),
            "from": _user(account),
            "text": text,
        }
        message |= {"chat": self.chat_of(group or account), **fields}
        self._wait_for(
            self._deliver({"message": message | ({"reply_to_message": reply_to.wire()} if reply_to else {})})
        )
        return message["message_id"]

    def replay(self):
        """As after a crash before the last update was acknowledged."""
        self._wait_for(self._deliver(self.updates[-1]))

    def _deliver(self, update):
        async def add():
            self.updates.append(numbered := update | {"update_id": next(self._ids)})
            self._pending.append(numbered)
            self._wake()
            return numbered

        return self.run(add())

    def _wait_for(self, update):
        eventually(lambda: update not in self._pending, self.answer_seconds, "the bot to take the update")

    def _wake(self, why="news"):
        if self._poller and not self._poller.done():
            self._poller.set_result(why)

    # The API

    async def _call(self, request):
        method = request.match_info["method"]
        if request.content_type == "application/json":
            body = await request.json()
        else:
            form = await request.post()
            body = {
                name: each.file.read() if name == "photo" else json.loads(each) for name, each in form.items()
            }

        async def handle():
            try:
                if request.match_info["token"] != self.TOKEN:
                    raise Refusal(401, "Unauthorized")
                required, optional = (set(each.split()) for each in METHODS[method])
                need(required <= set(body) <= required | optional, f"wrong fields for {method}: {list(body)}")
                self.calls.append(method)
                self.bodies.append((method, body | ({"photo": "attach://photo"} if "photo" in body else {})))
                result = (
                    await self._updates(request, body)
                    if method == "getUpdates"
                    else getattr(self, f"_{method}")(body)
                )
                return web.json_response({"ok": True, "result": result})
            except Refusal as refusal:
                self.violations += [refusal.description] if isinstance(refusal, Malformed) else []
                return _refusal(refusal)

        def refuse(kind):
            return (
                _refusal(Refusal(429, "Too Many Requests: retry after 1", retry_after=1))
                if kind == "429"
                else None
            )

        try:
            return await self.with_faults(request, method, handle, refuse)
        finally:
            # Whoever clicked stops waiting, even if a fault struck the answer.
            if self._toasts.get(query := body.get("callback_query_id"), "") is None:
                self._toasts[query] = ""

    async def _updates(self, request, body):
        if self.webhook:
            raise Refusal(409, "Conflict: can't use getUpdates method while webhook is active")
        self._wake("conflict")
        self._pending[:] = [each for each in self._pending if each["update_id"] >= body.get("offset", 0)]
        if not self._pending:
            self._poller = asyncio.get_running_loop().create_future()
            with suppress(TimeoutError):
                if await asyncio.wait_for(self._poller, body.get("timeout", 0)) == "conflict":
                    self.conflicts += request.transport is not None
                    raise Refusal(409, "Conflict: terminated by other getUpdates request")
        return [each for each in self._pending if set(each) & set(body["allowed_updates"])][:100]

    def _reach(self, body):
        chat = str(body["chat_id"])
        if chat in self.moved:
            raise Refusal(
                400,
                "Bad Request: group chat was upgraded to a supergroup chat",
                migrate_to_chat_id=int(self.moved[chat]),
            )
        if chat not in self.groups and chat not in self.users:
            raise Refusal(400, "Bad Request: chat not found")
        if chat in self.not_started:
            raise Refusal(403, "Forbidden: bot can't initiate conversation with a user")
        return chat

    def _post(self, body):
        message = Message(self, next(self._ids), self._reach(body), body)
        self._messages.append(message)
        return message

    def _find(self, chat, id):
        return next(
            (
                each
                for each in reversed(self._messages)
                if (each.to, each.id) == (chat, id) and not each.is_deleted
            ),
            None,
        )

    def _getMe(self, body):
        return self.ME

    def _getWebhookInfo(self, body):
        return {"url": self.webhook, "has_custom_certificate": False, "pending_update_count": 0}

    def _getChatMember(self, body):
        members, account = self.groups[self._reach(body)], str(body["user_id"])
        if body["user_id"] == self.ME["id"]:
            return {"status": "administrator" if self.is_admin else "member", "user": self.ME}
        if account not in self.users:
            raise Refusal(400, "Bad Request: PARTICIPANT_ID_INVALID")
        return {"status": "member" if account in members else "left", "user": _user(account)}

    def _sendChatAction(self, body):
        return bool(self._reach(body))

    def _sendMessage(self, body):
        check_text(body["text"], body.get("entities", []))
        check_keyboard(body.get("reply_markup", {}))
        message = self._post(body)
        if message.is_card:
            self._cards.append(message)
        elif not message.keys:
            self._private[message.to].append(message.text)
        return message.wire()

    def _sendPhoto(self, body):
        width, height = Image.open(io.BytesIO(body["photo"])).size
        if width + height > 10_000 or max(width, height) > 20 * min(width, height):
            raise Refusal(400, "Bad Request: PHOTO_INVALID_DIMENSIONS")
        message = self._post(body)
        (self._find(message.to, message.parent) or message).picture = body["photo"]
        return message.wire()

    def _editMessageText(self, body):
        check_text(body["text"], body.get("entities", []))
        check_keyboard(body.get("reply_markup", {}))
        if (message := self._find(self._reach(body), body["message_id"])) is None:
            raise Refusal(400, "Bad Request: message to edit not found")
        if all(message.body.get(key) == body.get(key) for key in ("text", "entities", "reply_markup")):
            raise Refusal(400, "Bad Request: message is not modified")
        message.body, message.edits = body, message.edits + 1
        return message.wire()

    def _deleteMessages(self, body):
        need(1 <= len(body["message_ids"]) <= 100, "too many messages")
        self.deleted += body["message_ids"]
        for message in filter(None, (self._find(self._reach(body), each) for each in body["message_ids"])):
            message.is_deleted = True
        return True

    def _answerCallbackQuery(self, body):
        query, text = body["callback_query_id"], body.get("text", "")
        need(units(text) <= 200, "MESSAGE_TOO_LONG")
        if self._toasts.get(query, "") is not None:
            raise Refusal(
                400, "Bad Request: query is too old and response timeout expired or query ID is invalid"
            )
        click = next(
            each["callback_query"]
            for each in reversed(self.updates)
            if each.get("callback_query", {}).get("id") == query
        )
        self._private[str(click["from"]["id"])] += [text] if text else []
        self._toasts[query] = text
        return True


def _user(account):
    return {"id": int(account), "is_bot": False, "first_name": "Someone", "language_code": "en"}


def _refusal(refusal):
    body = {"ok": False, "error_code": refusal.status, "description": refusal.description}
    return web.json_response(
        body | ({"parameters": refusal.parameters} if refusal.parameters else {}), status=refusal.status
    )
