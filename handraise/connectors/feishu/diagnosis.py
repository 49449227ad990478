"""What `handraise doctor` can learn about a Feishu app without posting anything."""

from collections.abc import Callable, Sequence
from functools import partial
from urllib.parse import quote

from handraise.connectors.base import Contact, DeliveryError, Finding
from handraise.connectors.diagnosis import run_check
from handraise.connectors.feishu import people
from handraise.connectors.feishu.api import Api
from handraise.connectors.feishu.errors import NO_SCOPE, PUBLISH, SUBSCRIBE, FeishuError
from handraise.connectors.feishu.inbound import CLICK
from handraise.connectors.feishu.settings import FeishuSettings

SCOPES = {
    "im:message:send_as_bot": "cards",
    "im:resource": "screenshots",
    "im:message.p2p_msg:readonly": "typed answers in a DM",
    "im:message.group_at_msg:readonly": "typed answers in a group",
    people.STATUS_SCOPE: "noticing who has left",
}
_WIDER = {
    "im:message:send_as_bot": "im:message",
    "im:resource": "im:resource:upload",
    people.STATUS_SCOPE: "contact:contact:readonly_as_app",
}
_BUZZ_SCOPES = {
    "app": "im:message.urgent",
    "sms": "im:message.urgent:sms",
    "phone": "im:message.urgent:phone",
}
_RANGE = f"Check that they are in the app's availability and contact range, {PUBLISH}."

# A check returns what is wrong, if anything.
Check = Callable[[], str | None]


def diagnose(
    api: Api, settings: FeishuSettings, addresses: Sequence[str], contacts: Sequence[Contact]
) -> list[Finding]:
    try:
        api.token.get()
    except DeliveryError as error:
        return [Finding(False, "credentials", str(error))]
    findings = [Finding(True, "credentials")]
    if settings.encrypt_key is None:
        findings.append(_run("long connection", partial(_socket, api)))
    findings.append(_run("scopes", partial(_scopes, api, settings), optional=True))
    findings.append(_run("card callback", partial(_callback, api, settings), optional=True))
    findings += [_run(f"group {each}", partial(_group, api, each), optional=True) for each in addresses]
    findings += [
        _run(f"person {each.person}", partial(_person, api, each), optional=each.account is not None)
        for each in contacts
    ]
    return findings


def _run(subject: str, check: Check, *, optional: bool = False) -> Finding:
    """An `optional` check needs a scope that cards do not, so lacking it is no fault."""
    return run_check(
        subject,
        lambda: (not (fault := check()), fault or ""),
        excused=lambda error: optional and isinstance(error, FeishuError) and error.code in NO_SCOPE,
    )


def _socket(api: Api) -> None:
    api.socket_endpoint()


def _scopes(api: Api, settings: FeishuSettings) -> str | None:
    listed = api.call("GET", "/application/v6/scopes").get("scopes") or []
    granted = {scope["scope_name"] for scope in listed if scope.get("grant_status") == 1}
    missing = [
        f"{scope} (for {use})"
        for scope, use in {**SCOPES, _BUZZ_SCOPES[settings.buzz]: "urgent steps"}.items()
        if not granted & {scope, _WIDER.get(scope)}
    ]
    return f"Add {', '.join(missing)} under Permissions & Scopes, {PUBLISH}." if missing else None


def _callback(api: Api, settings: FeishuSettings) -> str | None:
    path = f"/application/v6/applications/{quote(settings.app_id, safe='')}"
    info = api.call("GET", path, params={"lang": "en_us"}).get("app", {}).get("callback_info") or {}
    if CLICK not in (info.get("subscribed_callbacks") or []):
        return f"The app does not subscribe to clicks, so each would show error 200340. {SUBSCRIBE}"
    if (info.get("callback_type") == "websocket") != (settings.encrypt_key is None):
        mode = "the long connection" if settings.encrypt_key is None else "HTTP"
        return f"The config uses {mode}, and the console the other mode. {SUBSCRIBE}"
    return None


def _group(api: Api, address: str) -> str | None:
    if api.call("GET", f"/im/v1/chats/{quote(address, safe='')}/members/is_in_chat").get("is_in_chat"):
        return None
    return "The bot is not in this group. Add it under the group's Settings → Bots."


def _person(api: Api, contact: Contact) -> str | None:
    if contact.account is None:
        if people.find(api, contact):
            return None
        return (
            f"No account has their email or mobile (a Feishu mailbox address never matches). {_RANGE}"
            " Or put their id in the config: the bot tells it to whoever writes to it."
        )
    profile = next(people.profiles(api, [contact.account]), None)
    if profile is None:
        return f"The app cannot see {contact.account}. {_RANGE}"
    return (
        "The account is deactivated. Remove it from the config." if people.is_deactivated(profile) else None
    )
