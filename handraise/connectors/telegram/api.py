"""The Bot API. tests/connectors/telegram/test_judge.py holds every call against aiogram's models."""

import json
from functools import cached_property
from typing import Any

import httpx

from handraise.connectors.base import DeliveryError
from handraise.connectors.rest import TIMEOUT, Json, hide_from_log, http_client, json_in, request
from handraise.connectors.telegram.errors import UNCHANGED, TelegramError, error_for
from handraise.connectors.telegram.markup import Text
from handraise.connectors.telegram.settings import TOKEN, TelegramSettings

Chat = int | str

hide_from_log(f"(?<=/bot){TOKEN}")


class Api:
    def __init__(self, settings: TelegramSettings) -> None:
        self._settings = settings
        self.bot_id = int(settings.bot_token.get_secret_value().partition(":")[0])

    @cached_property
    def _http(self) -> httpx.Client:
        return http_client(TIMEOUT, str(self._settings.api_url))

    @cached_property
    def username(self) -> str:
        return str(self.call("getMe")["username"])

    def call(self, method: str, **fields: Any) -> Any:
        """A field that is None is left out."""
        given = {name: value for name, value in fields.items() if value is not None}
        return self._request(method, json=given, timeout=TIMEOUT + given.get("timeout", 0))

    def post(
        self,
        chat: Chat,
        text: Text,
        keyboard: Json | None = None,
        *,
        under: int | None = None,
        topic: int | None = None,
    ) -> Json:
        fields = {"reply_markup": keyboard, "reply_parameters": _reply_to(under), "message_thread_id": topic}
        sent: Json = self.call("sendMessage", chat_id=chat, **text.fields(), **fields)
        return sent

    def say(self, chat: Chat, text: Text) -> list[int]:
        """In as many messages as it takes."""
        return [self.post(chat, part)["message_id"] for part in text.parts()]

    def edit(self, chat: Chat, message: int, text: Text, keyboard: Json) -> None:
        try:
            self.call(
                "editMessageText", chat_id=chat, message_id=message, reply_markup=keyboard, **text.fields()
            )
        except TelegramError as error:
            if not error.says(UNCHANGED):
                raise

    def post_photo(
        self, chat: Chat, png: bytes, *, under: int | None = None, topic: int | None = None
    ) -> int:
        fields = {
            "chat_id": chat,
            "disable_notification": True,
            "reply_parameters": _reply_to(under),
            "message_thread_id": topic,
        }
        data = {
            name: value if isinstance(value, str) else json.dumps(value)
            for name, value in fields.items()
            if value
        }
        files = {"photo": ("screenshot.png", png, "image/png")}
        return int(self._request("sendPhoto", data=data, files=files)["message_id"])

    def _request(self, method: str, **options: Any) -> Any:
        path = f"/bot{self._settings.bot_token.get_secret_value()}/{method}"
        response = request(self._http, "Telegram", "POST", path, **options)
        body, status = json_in(response), response.status_code
        if body.get("ok"):
            return body["result"]
        if "ok" not in body and status != 413:
            raise DeliveryError(
                f"{self._settings.api_url.host} answered HTTP {status} with no Telegram reply."
                " If this lasts, check `api_url`.",
                retryable=status == 429 or status >= 500,
            )
        raise error_for(status, body)


def _reply_to(message: int | None) -> Json | None:
    return {"message_id": message, "allow_sending_without_reply": True} if message else None
