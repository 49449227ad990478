"""Slack, over Socket Mode or signed HTTP."""

import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from handraise.connectors.base import (
    Connector,
    Contact,
    DeliveryError,
    Finding,
    Front,
    HttpReply,
    Member,
    Parcel,
    Ref,
    Traits,
)
from handraise.connectors.slack import diagnosis
from handraise.connectors.slack.api import NO_THREAD, Api, Refused
from handraise.connectors.slack.markup import Block, clip, link, markup, paragraphs, section
from handraise.connectors.slack.people import People
from handraise.connectors.slack.pictures import Pictures
from handraise.connectors.slack.render import card_blocks, mention_blocks, notification
from handraise.connectors.slack.settings import SlackSettings
from handraise.util.problem import Problem

if TYPE_CHECKING:
    from slack_bolt import App

_FORMAT = 1
_CLOCK_SKEW = 300


class SlackConnector(Connector):
    settings_type = SlackSettings
    traits = Traits(
        dialogs=True,
        room=6000,
        review_room=25_000,
        per_destination=1.0,
        per_connector=5.0,
        updates_per_connector=50 / 60,
    )

    def __init__(self, name: str, settings: SlackSettings) -> None:
        super().__init__(name, settings)
        self._settings = settings
        self._api = Api(settings)
        self._pictures = Pictures(self._api)
        self._dms: dict[str, str] = {}
        self._people = People(self._api)
        self._stop = threading.Event()

    def send(self, parcel: Parcel) -> Ref:
        _blocks(parcel, None)  # refuse what is too large before anything is uploaded
        channel = parcel.address or self._dm(parcel.recipient)
        if parcel.tried_at is not None and (posted := self._posted(channel, parcel.id, parcel.tried_at)):
            return self.update(posted, parcel)
        earlier = parcel.thread or {}
        thread = _root(earlier) if earlier.get("channel") == channel else None

        def post(file_id: str | None) -> Ref:
            return self._post(
                channel,
                parcel.card.summary,
                _blocks(parcel, file_id),
                metadata={"event_type": "handraise_card", "event_payload": {"parcel": parcel.id}},
                thread=thread,
                # A question that is only in a thread is easily missed.
                broadcast=True,
            )

        place, picture = self._pictures.post(parcel.card.picture, {}, post)
        return {"format": _FORMAT, **place, **picture}

    def update(self, ref: Ref, parcel: Parcel) -> Ref:
        def edit(file_id: str | None) -> None:
            blocks, text = _blocks(parcel, file_id), notification(parcel.card.summary)
            with self._api.calling() as slack:
                slack.chat_update(
                    channel=ref["channel"], ts=ref["ts"], text=text, blocks=blocks, parse="none"
                )

        _, picture = self._pictures.post(parcel.card.picture, ref, edit)
        return {"format": _FORMAT, **{key: ref.get(key) for key in ("channel", "ts", "thread")}, **picture}

    def withdraw(self, ref: Ref, kept: Ref) -> None:
        if (ref["channel"], ref["ts"]) != (kept["channel"], kept["ts"]):
            with self._api.calling() as slack:
                slack.chat_delete(channel=ref["channel"], ts=ref["ts"])

    def nudge(self, ref: Ref, parcel: Parcel, text: str, *, urgent: bool) -> None:
        people = [parcel.recipient] if parcel.recipient else parcel.mentions
        blocks = [*paragraphs(clip(text, 3000)), *mention_blocks(people)]
        self._post(ref["channel"], text, blocks, thread=_root(ref), broadcast=urgent)

    def thread_of(self, ref: Ref) -> str:
        return f"{ref['channel']}:{_root(ref)}"

    def tell(self, contact: Contact, subject: str, text: str, url: str | None = None) -> None:
        blocks = paragraphs(clip(f"{subject}\n{text}", 6000))
        if url:
            blocks.append(section(markup(link(url, clip(url, 60)))))
        self._post(self._dm(contact), subject, blocks)

    def find(self, contact: Contact) -> str | None:
        return self._people.find(contact)

    def members(self, group: str) -> list[str]:
        return self._people.members(group)

    def deactivated(self, accounts: Sequence[str]) -> list[str]:
        return self._people.deactivated(accounts)

    def people(self, group: str) -> list[Member]:
        return self._people.listed(group)

    def diagnose(self, addresses: Sequence[str], contacts: Sequence[Contact]) -> list[Finding]:
        return diagnosis.diagnose(self._api, self.find, addresses, contacts)

    def silent_click_advice(self) -> str:
        if self.uses_socket:
            return (
                "In the Slack app's settings, turn on Socket Mode and Interactivity & Shortcuts. Stop any "
                "other program that uses this app: each click goes to only one of its sockets."
            )
        return (
            "In the Slack app's settings, turn Socket Mode off. Under Interactivity & Shortcuts, set the "
            f"Request URL to your public_url followed by /{self.name}/events, and check signing_secret."
        )

    @property
    def uses_socket(self) -> bool:
        return self._settings.app_token is not None

    def listen(self, front: Front) -> None:
        from handraise.connectors.slack.transport import SocketMode

        assert self._settings.app_token
        SocketMode(self._app, front, self._api, self._settings.app_token.get_secret_value()).hold(self._stop)

    def close(self) -> None:
        """Make `listen` return."""
        self._stop.set()

    def prepare(self) -> None:
        if self._settings.signing_secret is not None:
            from handraise.connectors.slack import transport  # noqa: F401

            self._app  # noqa: B018

    def receive(self, headers: Mapping[str, str], body: bytes, front: Front) -> HttpReply:
        from handraise.connectors.slack.transport import dispatch, verify

        if self._settings.signing_secret is None:
            raise Problem(404, "not_found", "This connector uses Socket Mode; HTTP needs signing_secret.")
        verify(self._settings.signing_secret.get_secret_value(), headers, body)
        return dispatch(self._app, front, headers, body)

    @cached_property
    def _app(self) -> "App":
        from handraise.connectors.slack.inbound import bolt_app

        return bolt_app(self._api)

    def _post(
        self,
        channel: str,
        summary: str,
        blocks: list[Block],
        *,
        metadata: dict[str, Any] | None = None,
        thread: str | None = None,
        broadcast: bool = False,
    ) -> Ref:
        """Where the thread is refused, the message goes to the top level."""
        try:
            with self._api.calling() as slack:
                posted = slack.chat_postMessage(
                    channel=channel,
                    text=notification(summary),
                    blocks=blocks,
                    parse="none",
                    mrkdwn=False,
                    unfurl_links=False,
                    unfurl_media=False,
                    metadata=metadata,
                    thread_ts=thread,
                    reply_broadcast=broadcast if thread else None,
                )
        except Refused as refusal:
            if thread is None or refusal.code not in NO_THREAD:
                raise
            return self._post(channel, summary, blocks, metadata=metadata)
        return {"channel": posted["channel"], "ts": posted["ts"], "thread": thread}

    def _dm(self, contact: Contact | None) -> str:
        assert contact, "a parcel has an address or a recipient"
        account = contact.account or self.find(contact)
        if account is None:
            raise DeliveryError(
                f"{contact.person} has no known Slack account: add their member ID, or the email they "
                "use in Slack, under people",
                retryable=False,
            )
        if account not in self._dms:
            with self._api.calling() as slack:
                self._dms[account] = slack.conversations_open(users=account)["channel"]["id"]
        return self._dms[account]

    def _posted(self, channel: str, parcel_id: str, since: float) -> Ref | None:
        """The card of an earlier try. Slack has no idempotency key, so this reads the channel."""
        cursor = None
        while True:
            try:
                with self._api.calling() as slack:
                    page = slack.conversations_history(
                        channel=channel, limit=200, cursor=cursor, include_all_metadata=True
                    )
            except Refused as refusal:
                if refusal.retryable:
                    raise
                return None  # we may not read it, and two cards are better than none
            for message in page["messages"]:
                marked = message.get("metadata", {}).get("event_payload", {}).get("parcel")
                if marked == parcel_id and message.get("bot_id") == self._bot_id:
                    return {"channel": channel, "ts": message["ts"], "thread": message.get("thread_ts")}
            cursor = (page["response_metadata"] or {}).get("next_cursor")
            if not cursor or any(float(message["ts"]) < since - _CLOCK_SKEW for message in page["messages"]):
                return None

    @cached_property
    def _bot_id(self) -> str:
        with self._api.calling() as slack:
            return str(slack.auth_test()["bot_id"])


def _blocks(parcel: Parcel, file_id: str | None) -> list[Block]:
    mentions = parcel.mentions if parcel.address else []
    return card_blocks(parcel.card, marker=parcel.id, file_id=file_id, mentions=mentions)


def _root(ref: Ref) -> str:
    return str(ref.get("thread") or ref["ts"])
