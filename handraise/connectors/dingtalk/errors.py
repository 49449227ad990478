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

# The app's own limits, with the seconds that they last.
_RATE = {
    **dict.fromkeys(("Forbidden.AccessDenied.QpsLimitForAppkeyAndApi", "90018"), 1.0),
    **dict.fromkeys(("Forbidden.AccessDenied.QpsLimitForApi", "90002"), 1.0),
    **dict.fromkeys(("90005", "90006"), 60.0),
}
# These come as HTTP 400. They may be one chat's, so they do not pause the others.
_THROTTLED = {"send.too.fast", "send.byToken.tooFast", "too.many.group", "too.many.people", "toomuch.msg"}
_BUSY = {"system.busy", "-1"}

_CREDENTIALS = "Copy client_id and client_secret again from Credentials & Basic Info."
_QUOTA = "The organisation's API calls for this month are spent. Buy more, or ask through another connector."
_TEMPLATE = "Publish a copy at open-dev.dingtalk.com/fe/card, and set `card_template` or `form_template`."
_RANGE = f"That is outside the app's contact range. Widen it under Permissions, {PUBLISH}."
_ADDRESS = "Add this server's public address under Security Settings → Server Outbound IP (服务器出口IP)."
STREAM_SPENT = (
    "The organisation's Stream messages for this month are spent (20001), so DingTalk passes on no answers."
    " Buy more, or ask through another connector."
)
_FIXES = {
    **dict.fromkeys(("60020", "Forbidden.AccessDenied.IpNotInWhiteList"), _ADDRESS),
    "20001": STREAM_SPENT,
    "ding.serverquota.insufficient": "The organisation's DINGs are spent. Buy more, or set `buzz: app`.",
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
        wait = _RATE.get(code, 1.0 if status == 429 else None)
        super().__init__(
            f"DingTalk answered {code} ({said}). {_FIXES.get(code, '')}".strip(),
            retryable=wait is not None or code in _THROTTLED | _BUSY or status >= 500,
            retry_after=wait,
        )
        self.status = status
        self.code = code
