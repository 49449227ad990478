"""DingTalk's error codes: whether to try again, and what the operator can do."""

from handraise.connectors.base import DeliveryError

PUBLISH = "then publish a version (Version Management & Release)"

# The older host answers with numbers.
STALE_TOKEN = {"InvalidAuthentication", "40014", "42001"}
ALREADY_CREATED = "param.cardAlreadyExist"
NO_SUCH_CARD = "param.cardNotExist"
NO_SUCH_USER = {"60121", "33012", "40104"}  # not found, no such id, no such mobile
OUT_OF_RANGE = "50002"
NO_PERMISSION = {"Forbidden.AccessDenied.AccessTokenPermissionDenied", "60011"}
NO_CARDS = {"param.templateNotExist", "param.templateUnpublished", *NO_PERMISSION}

_RATE = {
    "Forbidden.AccessDenied.QpsLimitForAppkeyAndApi",
    "Forbidden.AccessDenied.QpsLimitForApi",
    "90018",
    "90002",
}
_BUSY = {"system.busy", "-1"}

_CREDENTIALS = "Copy client_id and client_secret again from Credentials & Basic Info."
_QUOTA = "The organisation's API calls for this month are spent. Buy more, or ask through another connector."
_TEMPLATE = "Publish a copy at open-dev.dingtalk.com/fe/card, and set `card_template` or `form_template`."
_RANGE = f"That is outside the app's contact range. Widen it under Permissions, {PUBLISH}."
_FIXES = {
    **dict.fromkeys(NO_PERMISSION, f"The app lacks a permission. Grant it under Permissions, {PUBLISH}."),
    "invalidClientIdOrSecret": _CREDENTIALS,
    "authFailed": _CREDENTIALS,
    "Forbidden.AccessDenied.ApiCountLimitForOrg": _QUOTA,
    "90020": _QUOTA,
    "param.templateNotExist": _TEMPLATE,
    "param.templateUnpublished": _TEMPLATE,
    "param.openSpaceIdInvalid": "That is no group or user id. @-mention the robot there to learn the id.",
    "param.userIdNotExist": "No member has that id. The person gets theirs by writing to the robot.",
    "param.contentUnsafe": "DingTalk judged the text unsafe. Answer this request in the web inbox.",
    NO_SUCH_CARD: "DingTalk no longer has the card, so it cannot be changed.",
    "60003": "No department has that id. The admin console shows it under Contacts → Edit department.",
    OUT_OF_RANGE: _RANGE,
    "50004": _RANGE,
}


class DingTalkError(DeliveryError):
    def __init__(self, status: int, code: str, said: str) -> None:
        limited = code in _RATE or status == 429
        super().__init__(
            f"DingTalk answered {code} ({said}). {_FIXES.get(code, '')}".strip(),
            retryable=limited or code in _BUSY or status >= 500,
            retry_after=1.0 if limited else None,
        )
        self.status = status
        self.code = code
