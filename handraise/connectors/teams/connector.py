import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from handraise.connectors.base import (
    Connector,
    Contact,
    Finding,
    Front,
    HttpReply,
    Member,
    NoAccount,
    Parcel,
    Ref,
    TooLarge,
    Traits,
)
from handraise.connectors.rest import Json
from handraise.connectors.teams import inbound, people
from handraise.connectors.teams.api import Api
from handraise.connectors.teams.render import note, render
from handraise.connectors.teams.settings import TeamsSettings

if TYPE_CHECKING:
    from handraise.connectors.teams.callbacks import Verifier

_CHANNELS = ("@thread.tacv2", "@thread.skype")  # a chat has no threads


class TeamsConnector(Connector):
    settings_type = TeamsSettings
    # A conversation takes 8 calls in 2 s and 1,800 an hour, and the tenant 50 a second.
    traits = Traits(per_destination=0.5, per_connector=25.0, burst=6)

    def __init__(self, name: str, settings: TeamsSettings) -> None:
        super().__init__(name, settings)
        self._settings = settings
        self._api = Api(settings)

    def send(self, parcel: Parcel) -> Ref:
        conversation = parcel.address or self._chat_with(parcel.recipient)
        ref: Ref = {"format": 1, "conversation": conversation, "copy": secrets.token_hex(4)}

        def post(activity: Json) -> None:
            ref["message"] = self._api.post(conversation, activity)

        self._show(ref, parcel, post)
        return ref

    def update(self, ref: Ref, parcel: Parcel) -> Ref:
        ref = dict(ref)
        self._show(ref, parcel, partial(self._api.put, ref["conversation"], ref["message"]))
        return ref

    def withdraw(self, ref: Ref, kept: Ref) -> None:
        self._api.call("DELETE", ref["conversation"], "activities", ref["message"])

    def nudge(self, ref: Ref, parcel: Parcel, text: str, *, urgent: bool) -> None:
        activity = note(text, mentions=parcel.mentions)
        if urgent:
            activity |= {"channelData": {"notification": {"alert": True}}}
        conversation = ref["conversation"]
        self._api.post(self.thread_of(ref) if conversation.endswith(_CHANNELS) else conversation, activity)

    def thread_of(self, ref: Ref) -> str:
        return inbound.thread_name(ref["conversation"], ref["message"])

    def tell(self, contact: Contact, subject: str, text: str, url: str | None = None) -> None:
        self._api.post(self._chat_with(contact), note(f"{subject}\n{text}".strip(), url=url))

    def find(self, contact: Contact) -> str | None:
        return people.find(self._api, contact)

    def members(self, group: str) -> list[str]:
        return people.members(self._api, group)

    def deactivated(self, accounts: Sequence[str]) -> list[str]:
        return people.deactivated(self._api, accounts)

    def people(self, group: str) -> list[Member]:
        return people.listed(self._api, group)

    def diagnose(self, addresses: Sequence[str], contacts: Sequence[Contact]) -> list[Finding]:
        from handraise.connectors.teams.diagnosis import diagnose

        return diagnose(self._api, self._verifier, addresses, contacts)

    def silent_click_advice(self) -> str:
        return (
            "In the Azure Bot's Configuration, set the Messaging endpoint to your public_url followed by"
            f" /{self.name}/events. It must be https, with a certificate that Microsoft trusts."
        )

    def prepare(self) -> None:
        self._verifier  # noqa: B018

    def receive(self, headers: Mapping[str, str], body: bytes, front: Front) -> HttpReply:
        claims = self._verifier.claims(headers)
        self._verifier.check(claims, activity := inbound.read(body))
        return inbound.handle(activity, self._api, front)

    @cached_property
    def _verifier(self) -> "Verifier":
        from handraise.connectors.teams.callbacks import Verifier

        return Verifier(self._api, self._settings)

    def _show(self, ref: Ref, parcel: Parcel, put: Callable[[Json], None]) -> None:
        card, bare = parcel.card, replace(parcel.card, picture=None)
        if card.picture and card.picture.digest == ref.get("refused_picture"):
            card = bare
        activity = render(card, parcel.id, ref["copy"], parcel.mentions)
        try:
            put(activity)
        except TooLarge as error:
            if card.picture is None:
                raise
            put(render(bare, parcel.id, ref["copy"], parcel.mentions))
            ref |= {"refused_picture": card.picture.digest, "warning": f"The card has no screenshot. {error}"}

    def _chat_with(self, contact: Contact | None) -> str:
        if contact and (account := contact.account or self.find(contact)):
            return self._api.chat_with(account)
        raise NoAccount(
            contact, "Teams", f"Give their email, or their Object ID under `{self.name}:` in the config."
        )
