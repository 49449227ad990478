"""DingTalk's directory. These calls do not count against the monthly quota."""

import re
from typing import Literal

from handraise.connectors.base import Contact, DeliveryError
from handraise.connectors.dingtalk.api import Api
from handraise.connectors.dingtalk.errors import NO_SUCH_USER, OUT_OF_RANGE, DingTalkError


def find(api: Api, contact: Contact) -> str | None:
    if not contact.mobile:
        return None
    mobile = re.sub(r"[\s()]", "", contact.mobile)
    if mobile.startswith("+86") or not mobile.startswith("+"):
        mobile = mobile.removeprefix("+86").replace("-", "")
    try:
        return str(api.call_old("/topapi/v2/user/getbymobile", json={"mobile": mobile})["result"]["userid"])
    except DingTalkError as error:
        if error.code in (NO_SUCH_USER, OUT_OF_RANGE):
            return None
        raise


def members(api: Api, department: str) -> list[str]:
    if not department.isdecimal():
        raise DeliveryError(
            f"A DingTalk department's id is a number, which {department!r} is not. The admin console shows it"
            " under Contacts → Edit department.",
            retryable=False,
        )
    found = api.call_old("/topapi/user/listid", json={"dept_id": int(department)})
    return list(found["result"]["userid_list"])


def standing(api: Api, account: str) -> Literal["active", "deactivated", "unseen"]:
    try:
        profile = api.call_old("/topapi/v2/user/get", json={"userid": account})["result"]
    except DingTalkError as error:
        if error.code == NO_SUCH_USER:  # whoever leaves is deleted
            return "deactivated"
        if error.code == OUT_OF_RANGE:
            return "unseen"
        raise
    return "deactivated" if profile.get("disable_status") else "active"
