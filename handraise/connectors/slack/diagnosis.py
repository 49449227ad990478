"""The Slack part of `handraise doctor`. It posts nothing."""

from collections.abc import Callable, Sequence
from functools import partial

from handraise.connectors.base import Contact, DeliveryError, Finding
from handraise.connectors.diagnosis import run_check
from handraise.connectors.slack.api import APP_TOKEN_FIX, FIXES, Api

_NO_DUPLICATES = "preventing a second card after a crash"
# What each scope is for. manifest.yaml asks for exactly these.
SCOPES = {
    "app_mentions:read": "answers typed in a channel",
    "channels:history": _NO_DUPLICATES,
    "channels:read": "checking channels",
    "chat:write": "posting cards",
    "commands": "/handraise",
    "files:write": "screenshots",
    "groups:history": _NO_DUPLICATES,
    "groups:read": "checking private channels",
    "im:history": "answers typed in a DM",
    "im:write": "DMs",
    "usergroups:read": "roles from user groups",
    "users:read": "noticing deactivated accounts",
    "users:read.email": "finding people by email",
}


def diagnose(
    api: Api, find: Callable[[Contact], str | None], addresses: Sequence[str], contacts: Sequence[Contact]
) -> list[Finding]:
    try:
        with api.calling() as slack:
            me = slack.auth_test()
    except DeliveryError as error:
        return [Finding(False, "bot_token", str(error))]
    findings = [Finding(True, "bot_token", f"@{me['user']} in {me['team']}")]
    if (granted := me.headers.get("x-oauth-scopes")) is not None:
        findings.append(_scopes(granted))
    checks: list[tuple[str, Callable[[], tuple[bool, str]]]] = []
    if token := api.settings.app_token:
        checks.append(("app_token", partial(check_app_token, api, token.get_secret_value())))
    checks += [(f"channel {address}", partial(_channel, api, address)) for address in addresses]
    checks += [(contact.person, partial(_person, api, find, contact)) for contact in contacts]
    return findings + [run_check(subject, check) for subject, check in checks]


def _scopes(granted: str) -> Finding:
    have = {scope.strip() for scope in granted.split(",")}
    if missing := ", ".join(f"{scope} (for {use})" for scope, use in SCOPES.items() if scope not in have):
        return Finding(False, "scopes", f"add {missing} under OAuth & Permissions, then reinstall the app")
    return Finding(True, "scopes")


def check_app_token(api: Api, token: str) -> tuple[bool, str]:
    try:
        with api.calling() as slack:
            slack.apps_connections_open(app_token=token)
    except DeliveryError as error:
        if error.retryable:
            raise
        return False, f"Slack refused it: {APP_TOKEN_FIX}"
    return True, ""


def _channel(api: Api, address: str) -> tuple[bool, str]:
    with api.calling() as slack:
        channel = slack.conversations_info(channel=address)["channel"]
    name = f"#{channel.get('name', address)}"
    if channel.get("is_archived"):
        return False, f"{name} is archived: {FIXES['is_archived']}"
    if not channel.get("is_member", True):
        return False, f"the bot is not in {name}: {FIXES['not_in_channel']}"
    if channel.get("is_ext_shared"):
        return True, f"{name} is shared with another organisation, whose members can read the cards"
    return True, name


def _person(api: Api, find: Callable[[Contact], str | None], contact: Contact) -> tuple[bool, str]:
    account = contact.account or find(contact)
    if account is None:
        cause = f"no member has the email {contact.email}" if contact.email else "there is no email"
        return False, f"{cause}: add their member ID (their profile → ⋮ → Copy member ID) under people"
    with api.calling() as slack:
        user = slack.users_info(user=account)["user"]
    if user.get("deleted"):
        return False, f"{account}: {FIXES['user_disabled']}"
    if user.get("is_bot"):
        return False, f"{account} is a bot: use the person's own member ID"
    return True, account
