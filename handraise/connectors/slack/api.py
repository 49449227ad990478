"""Calls to Slack's Web API, and what each failure means."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import httpx

from handraise.connectors.base import DeliveryError, TooLarge
from handraise.connectors.rest import http_client
from handraise.connectors.slack.settings import SlackSettings

if TYPE_CHECKING:
    from slack_sdk import WebClient
    from slack_sdk.web import SlackResponse

TIMEOUT = 10

_PASSING = {
    "external_channel_migrating",
    "fatal_error",
    "internal_error",
    "org_login_required",
    "rate_limited",
    "ratelimited",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
    "update_failed",
}
_WANTS_SIMPLER_CARD = {"invalid_blocks", "msg_blocks_too_long", "msg_too_long", "view_too_large"}
NO_THREAD = {
    "cannot_reply_to_message",
    "restricted_action_non_threadable_channel",
    "restricted_action_thread_locked",
    "thread_not_found",
}
NO_FILES = {
    "slack_connect_blocked_file_type",
    "slack_connect_file_link_sharing_blocked",
    "slack_connect_file_upload_sharing_blocked",
}
_REINSTALL = "reinstall the app under OAuth & Permissions and copy its Bot User OAuth Token to bot_token"
_INVITE = "type /invite @Handraise in the channel"
_CHECK_MEMBER = "check the person's member ID (their profile → ⋮ → Copy member ID)"
APP_TOKEN_FIX = "make one with the scope connections:write under Basic Information → App-Level Tokens"
FIXES = {
    "account_inactive": _REINSTALL,
    "invalid_auth": _REINSTALL,
    "not_allowed_token_type": _REINSTALL,
    "not_authed": _REINSTALL,
    "token_expired": _REINSTALL,
    "token_revoked": _REINSTALL,
    "channel_not_found": f"use the channel's ID (channel details → About); if it is private, {_INVITE}",
    "not_in_channel": _INVITE,
    "is_archived": "unarchive the channel, or name another one in `via`",
    "restricted_action": "let the app post there under the channel's Settings → Posting permissions",
    "restricted_action_read_only_channel": "the channel is read-only; name another one in `via`",
    "restricted_action_thread_only_channel": "the channel takes only replies; name another one in `via`",
    **dict.fromkeys(NO_FILES, "an admin has banned files in channels shared through Slack Connect"),
    "messages_tab_disabled": "turn on the Messages Tab under App Home",
    "user_not_found": _CHECK_MEMBER,
    "user_not_visible": _CHECK_MEMBER,
    "user_disabled": "the account is deactivated; take the person out of the config",
    "message_not_found": "the card was deleted, so it cannot be edited",
    "cant_update_message": "only the app that posted a card can edit it; was bot_token replaced?",
    "edit_window_closed": "the workspace limits how long messages can be edited (Settings & permissions)",
    "no_such_subteam": "use the user group's ID, which starts with S",
    "plan_upgrade_required": "user groups need a paid Slack plan",
    "file_uploads_disabled": "the workspace forbids uploads (Settings & permissions → File uploads)",
}


class Refused(DeliveryError):
    """Slack answered, and said no."""

    def __init__(
        self, code: str, message: str, *, retryable: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message, retryable=retryable, retry_after=retry_after)
        self.code = code


class PictureNotReady(DeliveryError):
    def __init__(self) -> None:
        super().__init__("Slack has not finished processing the screenshot", retryable=True)


class Api:
    def __init__(self, settings: SlackSettings) -> None:
        self.settings = settings

    @cached_property
    def _http(self) -> httpx.Client:
        return http_client(TIMEOUT)

    @cached_property
    def client(self) -> "WebClient":
        from handraise.connectors.slack.client import Client

        return Client(self.settings.bot_token.get_secret_value(), str(self.settings.api_url), self._http)

    @contextmanager
    def calling(self) -> Iterator["WebClient"]:
        """The client, with whatever it raises turned into a DeliveryError."""
        from slack_sdk.errors import SlackApiError

        try:
            yield self.client
        except SlackApiError as error:
            raise _explain(error.response) from None
        except httpx.HTTPError as error:
            raise DeliveryError(
                f"Slack could not be reached at {self.settings.api_url.host}: {error!r}", retryable=True
            ) from None

    def post(self, url: str, content: bytes, content_type: str) -> None:
        """To a URL that Slack gave, which needs no token."""
        with self.calling():
            reply = self._http.post(url, content=content, headers={"Content-Type": content_type})
        if reply.status_code != 200:
            raise DeliveryError(f"Slack answered {reply.status_code} {reply.text[:200]}", retryable=False)


def _explain(response: "SlackResponse") -> DeliveryError:
    method = response.api_url.rpartition("/")[2]
    data: dict[str, Any] = response.data if isinstance(response.data, dict) else {}
    status, code = response.status_code, str(data.get("error", ""))
    if status == 429 or code in ("ratelimited", "rate_limited"):
        wait = response.headers.get("retry-after", "")
        after = float(wait) if wait.isdecimal() else None
        return Refused("ratelimited", f"Slack is rate-limiting {method}", retryable=True, retry_after=after)
    # Anything but an error code comes from a proxy or a failing front server.
    if status >= 500 or not code.isidentifier():
        return DeliveryError(f"Slack gave no proper answer to {method} (HTTP {status})", retryable=True)
    details = "; ".join(data.get("errors") or data.get("response_metadata", {}).get("messages", []))
    if "invalid slack file" in details:
        return PictureNotReady()
    message = f"Slack refused {method} with {code}"
    if code in _WANTS_SIMPLER_CARD:
        return TooLarge(f"{message} {details}".strip())
    fix = FIXES.get(code, details)
    if code == "missing_scope":
        fix = f"add the scope {data.get('needed')} under OAuth & Permissions, then reinstall the app"
    return Refused(code, f"{message}: {fix}" if fix else message, retryable=code in _PASSING)
