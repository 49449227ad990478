"""Telegram has no directory. All that it can say is who is in a group."""

from functools import partial

from handraise.connectors.base import DeliveryError
from handraise.connectors.retry import patiently
from handraise.connectors.telegram.api import Api, Chat
from handraise.connectors.telegram.errors import TelegramError


def standing(api: Api, group: Chat, account: int) -> str:
    """creator, administrator, member, restricted or left."""
    try:
        member = patiently(partial(api.call, "getChatMember", chat_id=group, user_id=account))
    except TelegramError as error:
        if not error.says("user not found", "member not found", "participant_id_invalid"):
            raise
        return "left"
    return (
        "left" if member["status"] == "kicked" or member.get("is_member") is False else str(member["status"])
    )


def require_admin(api: Api, group: Chat) -> None:
    if standing(api, group, api.bot_id) != "administrator":
        raise DeliveryError(
            "Telegram says who has left only to a group's admins. Make the bot an admin of `staff_group`.",
            retryable=False,
        )
