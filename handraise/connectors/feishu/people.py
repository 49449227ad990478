"""Feishu's directory. Every id here is an open_id."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from handraise.connectors.base import Contact
from handraise.connectors.feishu.api import Api, Json

_BATCH = 50
_OPEN_IDS = {"user_id_type": "open_id"}


def find(api: Api, contact: Contact) -> str | None:
    wanted = {}
    if contact.email:
        wanted["emails"] = [contact.email]
    if contact.mobile:
        wanted["mobiles"] = [re.sub(r"[^\d+]", "", contact.mobile)]
    if not wanted:
        return None
    found = api.call("POST", "/contact/v3/users/batch_get_id", params=_OPEN_IDS, json=wanted)
    return next((str(user["user_id"]) for user in found.get("user_list") or [] if user.get("user_id")), None)


def members(api: Api, group: str) -> list[str]:
    if group.startswith("od-"):
        users = api.pages("/contact/v3/users/find_by_department", "items", department_id=group, **_OPEN_IDS)
        return [user["open_id"] for user in users]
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
        yield from api.call("GET", "/contact/v3/users/batch", params=params).get("items") or []


def is_deactivated(profile: Json) -> bool:
    status = profile.get("status") or {}
    return any(status.get(flag) for flag in ("is_frozen", "is_resigned", "is_exited"))
