"""Feishu's directory. Every id here is an open_id."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from urllib.parse import quote

from handraise.connectors.base import Contact, DeliveryError, Member
from handraise.connectors.feishu.api import Api, Json
from handraise.connectors.feishu.errors import PUBLISH
from handraise.connectors.retry import patiently

STATUS_SCOPE = "contact:user.employee:readonly"

_BATCH = 50
_OPEN_IDS = {"user_id_type": "open_id"}
_ROOT = "0"


def find(api: Api, contact: Contact) -> str | None:
    wanted: Json = {}
    if contact.email:
        wanted["emails"] = [contact.email]
    if contact.mobile:
        wanted["mobiles"] = [re.sub(r"[^\d+]", "", contact.mobile)]
    if not wanted:
        return None
    wanted["include_resigned"] = True
    found = api.call("POST", "/contact/v3/users/batch_get_id", params=_OPEN_IDS, json=wanted)
    users = [user for user in found.get("user_list") or [] if user.get("user_id")]
    # Someone who was hired again has an old account too.
    return str(min(users, key=_has_left)["user_id"]) if users else None


def members(api: Api, group: str) -> list[str]:
    if _is_department(group):
        return [user["open_id"] for user in _directly_in(api, group)]
    if group.startswith("oc_"):
        users = api.pages(f"/im/v1/chats/{quote(group, safe='')}/members", "items", member_id_type="open_id")
    else:
        path = f"/contact/v3/group/{quote(group, safe='')}/member/simplelist"
        users = api.pages(path, "memberlist", member_id_type="open_id", member_type="user")
    return [user["member_id"] for user in users]


def listed(api: Api, group: str) -> list[Member]:
    users: Iterable[Json]
    if _is_department(group):
        path = f"/contact/v3/departments/{quote(group, safe='')}/children"
        below = [each["open_department_id"] for each in api.pages(path, "items", fetch_child=True)]
        users = (user for each in [group, *below] for user in _directly_in(api, each))
    else:
        users = profiles(api, members(api, group))
    return list({user["open_id"]: _member(user) for user in users}.values())


def profiles(api: Api, accounts: Sequence[str]) -> Iterator[Json]:
    """Whoever is outside the app's contact range is left out."""
    for at in range(0, len(accounts), _BATCH):
        params = {"user_ids": list(accounts[at : at + _BATCH]), **_OPEN_IDS}
        page = patiently(partial(api.call, "GET", "/contact/v3/users/batch", params=params))
        yield from page.get("items") or []


def is_deactivated(profile: Json) -> bool:
    # Without the scope, Feishu answers as usual and only leaves the status out.
    if not profile.get("status"):
        raise DeliveryError(
            f"Feishu does not say who has left. Add {STATUS_SCOPE} under Permissions & Scopes, {PUBLISH}.",
            retryable=False,
        )
    return _has_left(profile)


def _has_left(user: Json) -> bool:
    status = user.get("status") or {}
    return any(status.get(flag) for flag in ("is_frozen", "is_resigned", "is_exited"))


def _is_department(group: str) -> bool:
    return group == _ROOT or group.startswith("od-")


def _directly_in(api: Api, department: str) -> Iterator[Json]:
    return api.pages("/contact/v3/users/find_by_department", "items", department_id=department, **_OPEN_IDS)


def _member(user: Json) -> Member:
    mobile = user.get("mobile") or None
    return Member(
        user["open_id"],
        user.get("name") or user["open_id"],
        user.get("enterprise_email") or user.get("email") or None,
        f"+86{mobile}" if mobile and not mobile.startswith("+") else mobile,
        user.get("leader_user_id") or None,
        not is_deactivated(user),
    )
