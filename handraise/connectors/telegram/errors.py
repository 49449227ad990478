"""Telegram's refusals, which only their descriptions tell apart: whether to try again, and what to do."""

from handraise.connectors.base import DeliveryError, TooLarge
from handraise.connectors.rest import Json

GONE = (
    "message to edit not found",
    "message can't be edited",
    "message_id_invalid",
    "upgraded to a supergroup",
)
UNCHANGED = "message is not modified"
START = "They must open the chat with the bot and press Start."

_TOO_LARGE = ("too long", "too_long")
_TOKEN = "Copy bot_token again from @BotFather."
_FIXES = {
    "unauthorized": _TOKEN,
    "initiate conversation": START,
    "blocked by the user": "They have blocked the bot, and can unblock it in its chat.",
    "user is deactivated": "Their account is deleted. They can link another in the inbox.",
    "kicked": "Add the bot to the group again.",
    "not a member": "Add the bot to the group.",
    "chat not found": f"Check the id, and that the bot is in that group. For a person: {START}",
    "thread not found": "That topic does not exist. Its number is in the link to any of its messages.",
    "not enough rights": "Let the bot send messages and photos, under the group's Permissions.",
    "webhook is active": "Another program has set a webhook for this bot. Give Handraise a bot of its own.",
    "other getupdates": "Another program polls this bot and takes its clicks. Give Handraise its own.",
}


class TelegramError(DeliveryError):
    def __init__(self, status: int, said: str, parameters: Json) -> None:
        self.status, self._said = status, said.lower()
        self.moved_to: int | None = parameters.get("migrate_to_chat_id")
        fix = _TOKEN if status == 404 else next((fix for key, fix in _FIXES.items() if self.says(key)), "")
        super().__init__(
            f"Telegram answered {status} ({said}). {fix}".strip(),
            retryable=status in (409, 429) or status >= 500,
            retry_after=parameters.get("retry_after"),
        )

    def says(self, *words: str) -> bool:
        return any(each in self._said for each in words)


def error_for(status: int, body: Json) -> DeliveryError:
    error = TelegramError(status, str(body.get("description", "no reason")), body.get("parameters") or {})
    return TooLarge(str(error)) if error.says(*_TOO_LARGE) or status == 413 else error
