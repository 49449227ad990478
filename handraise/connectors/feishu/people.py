"""Feishu's directory. Every person's id here is an open_id."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar
from urllib.parse import quote

from handraise.connectors.base import Contact, DeliveryError, Member
from handraise.connectors.feishu.api import Api, Json
from handraise.connectors.feishu.errors import PUBLISH, FeishuError
from handraise.connectors.retry import patiently

STATUS_SCOPE = "contact:user.employee:readonly"

_BATCH = 50
_OPEN_IDS = {"user_id_type": "open_id"}
_ROOT, _DEPARTMENT = "0", "department:"

T = TypeVar("T")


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
    return _read(
        group,
        lambda department: [user["open_id"] for user in _directly_in(api, department)],
        lambda: _in_group(api, group),
    )


def listed(api: Api, group: str) -> list[Member]:
    def with_those_below(department: str) -> list[Json]:
        path = f"/contact/v3/departments/{quote(department, safe='')}/children"
        below = api.pages(path, "items", fetch_child=True, **_id_type(department))
        departments = [department, *(each["open_department_id"] for each in below)]
        return [user for each in departments for user in _directly_in(api, each)]

    users = _read(group, with_those_below, lambda: list(profiles(api, _in_group(api, group))))
    return list({user["open_id"]: _member(user) for user in users}.values())


def _read(group: str, as_department: Callable[[str], T], as_group: Callable[[], T]) -> T:
    """A department_id, which is what the console and its export show, looks just like a user group's id."""
    if group == _ROOT or group.startswith(("od-", _DEPARTMENT)):
        return as_department(group.removeprefix(_DEPARTMENT))
    try:
        return as_group()
    except FeishuError as first:
        if first.retryable or group.startswith("oc_"):
            raise
        try:
            return as_department(group)
        except FeishuError as second:
            message = f"As a user group: {first} As a department: {second}"
            raise DeliveryError(message, retryable=second.retryable) from None


def _in_group(api: Api, group: str) -> list[str]:
    if group.startswith("oc_"):
        users = api.pages(f"/im/v1/chats/{quote(group, safe='')}/members", "items", member_id_type="open_id")
    else:
        path = f"/contact/v3/group/{quote(group, safe='')}/member/simplelist"
        users = api.pages(path, "memberlist", member_id_type="open_id", member_type="user")
    return [user["member_id"] for user in users]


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


def _id_type(department: str) -> Json:
    is_open = department == _ROOT or department.startswith("od-")
    return {"department_id_type": "open_department_id" if is_open else "department_id"}


def _directly_in(api: Api, department: str) -> Iterator[Json]:
    path = "/contact/v3/users/find_by_department"
    return api.pages(path, "items", department_id=department, **_id_type(department), **_OPEN_IDS)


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
