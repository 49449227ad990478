"""Microsoft Entra's directory, through Graph. An account is a user's object id."""

from collections.abc import Iterator, Sequence
from urllib.parse import quote

from handraise.connectors.base import Contact, DeliveryError, Member
from handraise.connectors.rest import Json
from handraise.connectors.teams.api import Api
from handraise.connectors.teams.errors import PERMISSIONS
from handraise.connectors.teams.settings import GUID

_IDS_IN_A_FILTER = 15
_FIELDS = "id,displayName,mail,userPrincipalName,mobilePhone,accountEnabled"


def find(api: Api, contact: Contact) -> str | None:
    if contact.email:
        wanted = f"mail eq {_text(contact.email)} or userPrincipalName eq {_text(contact.email)}"
    elif contact.mobile:
        # Only without an email, since people may be able to change their own number in Entra.
        wanted = f"mobilePhone eq {_text(contact.mobile)}"
    else:
        return None
    params = {"$filter": wanted, "$select": _FIELDS, "$count": "true"}
    users = list(api.graph("/users", params, {"ConsistencyLevel": "eventual"}))
    # Someone who was hired again has an old account too.
    users = [each for each in users if each.get("accountEnabled")] or users[:1]
    if len(users) > 1:
        raise DeliveryError(
            f"{len(users)} accounts have the email or mobile of {contact.person}."
            " Give their Object ID in the config.",
            retryable=False,
        )
    return str(users[0]["id"]) if users else None


def members(api: Api, group: str) -> list[str]:
    found = api.graph(f"/groups/{quote(group, safe='')}/transitiveMembers", {"$select": "id", "$top": "999"})
    return list(dict.fromkeys(each["id"] for each in found if each["@odata.type"] == "#microsoft.graph.user"))


def deactivated(api: Api, accounts: Sequence[str]) -> list[str]:
    """Graph no longer lists a user who was deleted."""
    ids = [each for each in accounts if GUID.fullmatch(each.lower())]
    active = {user["id"] for user in _users(api, ids) if _is_active(user)}
    return [each for each in ids if each.lower() not in active]


def listed(api: Api, group: str) -> list[Member]:
    return [
        Member(
            user["id"],
            user.get("displayName") or user["id"],
            user.get("mail") or user.get("userPrincipalName"),
            mobile if (mobile := (user.get("mobilePhone") or "").replace(" ", "")).startswith("+") else None,
            (user.get("manager") or {}).get("id"),
            _is_active(user),
        )
        for user in _users(api, members(api, group), {"$expand": "manager($select=id)"})
    ]


def _users(api: Api, ids: Sequence[str], more: dict[str, str] | None = None) -> Iterator[Json]:
    for at in range(0, len(ids), _IDS_IN_A_FILTER):
        wanted = ",".join(_text(each.lower()) for each in ids[at : at + _IDS_IN_A_FILTER])
        yield from api.graph("/users", {"$filter": f"id in ({wanted})", "$select": _FIELDS, **(more or {})})


def _is_active(user: Json) -> bool:
    # With only User.ReadBasic.All, Graph answers as usual and leaves this empty.
    if user.get("accountEnabled") is None:
        raise DeliveryError(f"Graph does not say who has left. {PERMISSIONS}", retryable=False)
    return bool(user["accountEnabled"])


def _text(value: str) -> str:
    """As an OData literal."""
    return "'" + value.replace("'", "''") + "'"
