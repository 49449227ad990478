"""The refusals of the Bot Connector and of Graph: whether to try again, and what the operator can do."""

import httpx

from handraise.connectors.base import DeliveryError, TooLarge
from handraise.connectors.rest import json_in, retry_after_in

PERMISSIONS = (
    "Under the app registration's API permissions, add Microsoft Graph's application permission User.Read.All"
    " (and GroupMember.Read.All for groups), and grant admin consent."
)

_INSTALL = "Install the app for them: Teams admin center → Teams apps → Setup policies → Installed apps."
_BLOCKED = "They have blocked or removed the app, and can allow it again in its chat."
_FIXES = {
    "ForbiddenOperationException": _INSTALL,
    "BotNotInConversationRoster": "Add the app to that team or chat.",
    "ConversationBlockedByUser": _BLOCKED,
    "MessageWritesBlocked": _BLOCKED,
    "BotDisabledByAdmin": "Allow the app under Teams admin center → Teams apps → Manage apps.",
    "ConversationNotFound": "Check the id. Mention the bot in that channel or chat, and it tells you.",
    "ActivityNotFoundInConversation": "The card was deleted, so it cannot be changed.",
    "Authorization_RequestDenied": PERMISSIONS,
    "Request_ResourceNotFound": "Check the group's Object ID in Microsoft Entra.",
}
_UNAUTHORISED = (
    "Check that the Azure Bot is single-tenant, has this app_id, and has the Teams channel turned on."
)


class TeamsError(DeliveryError):
    def __init__(self, message: str, response: httpx.Response) -> None:
        self.status = response.status_code
        retryable = self.status in (412, 429) or self.status >= 500
        super().__init__(message, retryable=retryable, retry_after=retry_after_in(response))


def error_for(service: str, response: httpx.Response) -> DeliveryError:
    body, status = json_in(response), response.status_code
    error = body["error"] if isinstance(body.get("error"), dict) else body
    said = ": ".join(str(error[key]) for key in ("code", "message") if key in error)[:300] or "no reason"
    # A blocked conversation has its code inside the message.
    fix = next((fix for code, fix in _FIXES.items() if code in said), _UNAUTHORISED if status == 401 else "")
    message = f"{service} answered {status} ({said}). {fix}".strip()
    return TooLarge(message) if status == 413 else TeamsError(message, response)
