"""Slack's directory."""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from handraise.connectors.base import Contact, DeliveryError, Member
from handraise.connectors.retry import patiently
from handraise.connectors.slack.api import Api, Refused

User = dict[str, Any]

# Slack allows 100 look-ups of one person a minute, and 20 pages of everyone.
_MOST_ONE_BY_ONE = 20
_PAGE = 500
_EMAILS_SECONDS = 300


class People:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._emails: dict[str, tuple[str, bool]] = {}  # the account, and whether it is deactivated
        self._emails_until = 0.0

    def find(self, contact: Contact) -> str | None:
        if not contact.email:
            return None
        try:
            user = self._call("users.lookupByEmail", email=contact.email)["user"]
        except Refused as refusal:
            if refusal.code != "users_not_found":
                raise
            return self._leaver(contact.email.lower())
        return None if user.get("is_bot") else str(user["id"])

    def members(self, group: str) -> list[str]:
        def read(team: str | None) -> list[str]:
            call = partial(self._call, "usergroups.users.list", usergroup=group, team_id=team)
            return list(patiently(call)["users"])

        *others, last = self._teams()
        for team in others:
            try:
                return read(team)
            except Refused as refusal:
                if refusal.code != "no_such_subteam":
                    raise
        return read(last)

    def deactivated(self, accounts: Sequence[str]) -> list[str]:
        return [user["id"] for user in self._profiles(accounts) if user.get("deleted")]

    def listed(self, group: str) -> list[Member]:
        # No mobile: Slack's is free text, in which anyone can put a colleague's number.
        return [
            Member(
                user["id"],
                user.get("real_name") or user.get("name") or user["id"],
                user["profile"].get("email"),
                active=not user.get("deleted"),
            )
            for user in self._profiles(self.members(group))
            if not user.get("is_bot")
        ]

    def _leaver(self, email: str) -> str | None:
        """The look-up by email can miss a deactivated account. The list of everyone has it."""
        account, has_left = self._emails.get(email, (None, True))
        if not has_left or time.monotonic() >= self._emails_until:
            self._emails = {
                address.lower(): (user["id"], bool(user.get("deleted")))
                for user in self._everyone()
                if (address := user["profile"].get("email"))
            }
            self._emails_until = time.monotonic() + _EMAILS_SECONDS
            account, has_left = self._emails.get(email, (None, True))
        return account if has_left else None

    def _profiles(self, accounts: Sequence[str]) -> Iterator[User]:
        """An unknown id is left out: a typing slip must not cost the person their rights elsewhere."""
        if len(accounts) > _MOST_ONE_BY_ONE:
            wanted = set(accounts)
            yield from (user for user in self._everyone() if user["id"] in wanted)
            return
        for account in accounts:
            try:
                yield patiently(partial(self._call, "users.info", user=account))["user"]
            except Refused as refusal:
                if refusal.code not in ("user_not_found", "user_not_visible"):
                    raise

    def _everyone(self) -> Iterable[User]:
        """Once each. Someone who has left one workspace of a Grid may still be in another."""
        users: dict[str, User] = {}
        for team in self._teams():
            for user in self._pages("users.list", "members", team_id=team):
                if user["id"] not in users or not user.get("deleted"):
                    users[user["id"]] = user
        return users.values()

    @cached_property
    def _is_for_a_grid(self) -> bool:
        return bool(patiently(partial(self._call, "auth.test")).get("is_enterprise_install"))

    def _teams(self) -> Sequence[str | None]:
        """A token for a whole Grid must name a workspace in order to list people."""
        if not self._is_for_a_grid:
            return [None]
        if teams := [each["id"] for each in self._pages("auth.teams.list", "teams")]:
            return teams
        raise DeliveryError("The app is in no workspace of the Grid. An admin must add it.", retryable=False)

    def _pages(self, method: str, key: str, **arguments: Any) -> Iterator[Any]:
        cursor = None
        while True:
            page = patiently(partial(self._call, method, limit=_PAGE, cursor=cursor, **arguments))
            yield from page[key]
            if not (cursor := (page["response_metadata"] or {}).get("next_cursor")):
                return

    def _call(self, method: str, **arguments: Any) -> Any:
        with self._api.calling() as slack:
            return slack.api_call(method, params=arguments)
