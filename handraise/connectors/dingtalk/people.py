"""DingTalk's directory. DingTalk lists each of these calls as not counted against the monthly quota."""

import re
import threading
import time
from typing import Any, Literal

from handraise.connectors.base import Contact, DeliveryError, Member
from handraise.connectors.dingtalk.api import Api, Json
from handraise.connectors.dingtalk.errors import NO_SUCH_USER, OUT_OF_RANGE, DingTalkError
from handraise.connectors.retry import patiently

# Each API takes 20 calls a second. The rest is left to other processes.
_GAP = 1 / 15


class People:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._lock = threading.Lock()
        self._next_at = 0.0

    def find(self, contact: Contact) -> str | None:
        if not contact.mobile:
            return None
        mobile = re.sub(r"[\s()]", "", contact.mobile)
        if mobile.startswith("+86") or not mobile.startswith("+"):
            mobile = mobile.removeprefix("+86").replace("-", "")
        try:
            found = self._read("v2/user/getbymobile", mobile=mobile, support_exclusive_account_search=True)
        except DingTalkError as error:
            if error.code in (*NO_SUCH_USER, OUT_OF_RANGE):
                return None
            raise
        if account := found.get("userid"):
            return str(account)
        # Accounts that the organisation made come apart from personal ones, and may share a number.
        accounts = found.get("exclusive_account_userid_list") or []
        if len(accounts) > 1:
            raise DeliveryError(
                f"The DingTalk accounts {', '.join(accounts)} all have the mobile of {contact.person}."
                " Put the right id in the config.",
                retryable=False,
            )
        return str(accounts[0]) if accounts else None

    def members(self, department: str) -> list[str]:
        return list(self._read("user/listid", dept_id=_number(department))["userid_list"])

    def listed(self, department: str) -> list[Member]:
        departments = [department]
        for each in departments:
            departments += map(
                str, self._read("v2/department/listsubid", dept_id=_number(each))["dept_id_list"]
            )
        accounts = dict.fromkeys(account for each in departments for account in self.members(each))
        # Only a person's own record names their manager.
        return [_member(profile) for account in accounts if (profile := self._profile(account))]

    def standing(self, account: str) -> Literal["active", "deactivated", "unseen"]:
        try:
            profile = self._profile(account)
        except DingTalkError as error:
            if error.code == OUT_OF_RANGE:
                return "unseen"
            raise
        return "active" if profile and _member(profile).active else "deactivated"

    def _profile(self, account: str) -> Json | None:
        try:
            return self._read("v2/user/get", userid=account)
        except DingTalkError as error:
            if error.code in NO_SUCH_USER:  # whoever leaves is deleted
                return None
            raise

    def _read(self, method: str, **body: Any) -> Json:
        with self._lock:
            time.sleep(max(0.0, self._next_at - time.monotonic()))
            self._next_at = time.monotonic() + _GAP
        result: Json = patiently(lambda: self._api.call_old(f"/topapi/{method}", json=body))["result"]
        return result


def _number(department: str) -> int:
    if not department.isdecimal():
        raise DeliveryError(
            f"A DingTalk department's id is a number, which {department!r} is not. The admin console shows it"
            " under Contacts → Edit department.",
            retryable=False,
        )
    return int(department)


def _member(profile: Json) -> Member:
    mobile = profile.get("mobile")
    return Member(
        profile["userid"],
        profile.get("name") or profile["userid"],
        profile.get("org_email") or profile.get("email") or None,
        f"+{profile.get('state_code') or 86}{mobile}" if mobile else None,
        profile.get("manager_userid") or None,
        not profile.get("disable_status"),
    )
