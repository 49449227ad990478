"""The part of Microsoft Graph that the connector reads."""

import re

from tests.fakes.teams.schema import Refusal, need

_PAGE = 20
_TEXT = r"'((?:[^']|'')*)'"


def _wire(fake, account, query):
    user = fake.users[account]
    fields = {
        "id": account,
        "displayName": user.name,
        "mail": user.email,
        "userPrincipalName": f"{account}@example.onmicrosoft.com",
        "mobilePhone": user.mobile,
        "accountEnabled": not user.deactivated if fake.permission == "User.Read.All" else None,
    }
    selected = {name: fields[name] for name in query["$select"].split(",")}
    return selected | ({"manager": {"id": user.manager}} if "$expand" in query and user.manager else {})


def _page(fake, request, items):
    start = int(request.query.get("$skiptoken", 0))
    after = str(request.url.update_query({"$skiptoken": start + _PAGE}))
    return {"value": items[start : start + _PAGE]} | (
        {"@odata.nextLink": after} if items[start + _PAGE :] else {}
    )


def _admit(fake):
    if fake.permission is None:
        raise Refusal(
            403, "Authorization_RequestDenied", "Insufficient privileges to complete the operation."
        )


def users(fake, request, body):
    _admit(fake)
    query, wanted = request.query, request.query.get("$filter")
    is_advanced = request.headers.get("ConsistencyLevel") == "eventual" and query.get("$count") == "true"
    need(not (is_advanced and "$expand" in query), "$expand is not supported in an advanced query")
    found = list(fake.users)
    if wanted and (ids := re.fullmatch(r"id in \((.+)\)", wanted)):
        asked = re.findall(_TEXT, ids[1])
        need(len(asked) <= 15 and all(len(each) == 36 for each in asked), "too many or invalid object ids")
        found = [each for each in found if each in asked]
    elif wanted:
        clause = rf"(mail|userPrincipalName|mobilePhone) eq {_TEXT}"
        need(re.fullmatch(rf"{clause}(?: or {clause})*", wanted), "Invalid filter clause")
        need(is_advanced or "mobilePhone" not in wanted, "Unsupported query")
        found = [
            each
            for each in found
            for name, value in re.findall(clause, wanted)
            if (_wire(fake, each, {"$select": name})[name] or "").lower() == value.replace("''", "'").lower()
        ]
    return _page(fake, request, [_wire(fake, each, query) for each in dict.fromkeys(found)])


def members(fake, request, body):
    _admit(fake)
    if (group := request.match_info["group"]) not in fake.departments:
        raise Refusal(404, "Request_ResourceNotFound", f"Resource '{group}' does not exist.")
    groups, items = [group], []
    for each in groups:
        groups += fake.below[each]
        items += [{"@odata.type": "#microsoft.graph.group", "id": inner} for inner in fake.below[each]]
        items += [
            {"@odata.type": "#microsoft.graph.user", "id": account} for account in fake.departments[each]
        ]
    return _page(fake, request, items)
