"""Feishu's error codes: whether to try again, and what the operator can do."""

import re

from handraise.connectors.base import DeliveryError, TooLarge
from handraise.connectors.feishu.settings import FEISHU, LARK

PUBLISH = "then publish a version (Version Management & Release)"
SUBSCRIBE = (
    "In the console, open Events & Callbacks → Callback Configuration (not Event Configuration), pick the"
    f" mode while `handraise serve` runs, add card.action.trigger, {PUBLISH}."
)

STALE_TOKEN = {99991663, 99991665}
NO_SCOPE = {99991672, 230027}
# The message is recalled, deleted, without its topic, hidden, aggregated, or about to destroy itself.
NO_REPLIES = {230011, 230110, 230019, 230050, 230072, 230111}
NO_THREADS = 230071
# Sub-codes of 230099, "failed to create card content".
BAD_IMAGE = 200570
BAD_MENTION = 100290
NO_SUBMIT_BUTTON = 300123

_TOO_BIG = 230025
_BAD_CARD = 11310  # only its text says how
# The last two are the long connection's.
_PASSING = {99991400, 230020, 11232, 230049, 1, 1000040343}

_CREDENTIALS = "Copy app_id and app_secret again from Credentials & Basic Info."
_HOSTS = f"A Lark app needs `api_url: {LARK}`, and a Feishu app {FEISHU}."
_SCOPE = f"The app lacks a scope. Add it under Permissions & Scopes, {PUBLISH}."
_MUTED = "The bot may not post there. Ask the group's owner to let it speak."
_FIXES = {
    1000040351: f"The app belongs to the other host, so switch hosts. {_HOSTS}",
    1000040345: _CREDENTIALS,
    10003: f"{_CREDENTIALS} {_HOSTS}",
    10014: f"The app is disabled or unknown here. Enable it in the admin console. {_HOSTS}",
    10015: _CREDENTIALS,
    99991672: _SCOPE,
    230027: f"If the group has people from other organisations, name an internal one. Otherwise: {_SCOPE}",
    99991401: "Add this server's address under Security Settings → IP Allowlist.",
    99991403: "The tenant's API calls for this month are spent. Raise the quota in the admin console.",
    230006: f"Add the Bot feature to the app, {PUBLISH}.",
    99992361: "That open_id is another app's. The person gets the right one by writing to this bot.",
    230002: "The bot is not in that group. Add it under the group's Settings → Bots.",
    230013: f"The person has left or is outside the app's availability. Widen that, {PUBLISH}.",
    230018: _MUTED,
    230035: _MUTED,
    230029: "The person has left the tenant. Remove them from the config.",
    230034: "That id is not valid. A group's starts with oc_ and a person's with ou_.",
    230053: "The person has stopped this bot's messages. They can turn them on again in its chat.",
    232009: "The group was dissolved. Name another in the rule's `via`.",
    230022: "Feishu judged the text sensitive. Answer this request in the web inbox.",
    230028: (
        "The tenant's data-leak filter refused the card; a whole phone number or email address can trip it."
        " Ask the Feishu admin to exempt this app, or answer this request in the web inbox."
    ),
    230011: "The card was recalled, so it cannot be changed.",
    230110: "The card was deleted, so it cannot be changed.",
    230031: "Feishu allows no change to a card after 14 days.",
    230023: "The person has over 200 unread urgent messages, and gets no more until they read them.",
    230024: "The tenant's quota of urgent texts and calls is spent. Set `buzz: app`.",
    230052: "The group does not let the bot buzz. Ask its owner to allow that.",
    41050: f"The person is outside the app's contact range. Widen that, {PUBLISH}.",
    40004: f"The department is outside the app's contact range. Widen that, {PUBLISH}.",
}


class FeishuError(DeliveryError):
    def __init__(self, code: int, message: str, *, retryable: bool, retry_after: float | None) -> None:
        super().__init__(message, retryable=retryable, retry_after=retry_after)
        self.code = code


def error_for(status: int, code: int, said: str, retry_after: float | None) -> DeliveryError:
    if sub_code := re.search(r"ErrCode: (\d+)", said):
        code = int(sub_code[1])
    click_in_flight = "card action is lock" in said
    if code == _TOO_BIG or (code == _BAD_CARD and re.search(r"exceed|over limit", said)):
        return TooLarge(f"Feishu answered {code} ({said}). The card is too large.")
    passing = click_in_flight or code in _PASSING or status == 429 or status >= 500
    message = f"Feishu answered {code} ({said}). {_FIXES.get(code, '')}".strip()
    # A spent monthly quota also comes as HTTP 429.
    return FeishuError(code, message, retryable=passing and code not in _FIXES, retry_after=retry_after)
