from collections.abc import Sequence

from handraise.connectors.base import (
    Connector,
    Contact,
    DeliveryError,
    Finding,
    Front,
    Member,
    NoAccount,
    Parcel,
    Ref,
    Traits,
)
from handraise.connectors.dingtalk import diagnosis, render
from handraise.connectors.dingtalk.api import Api
from handraise.connectors.dingtalk.cards import Cards
from handraise.connectors.dingtalk.errors import PUBLISH
from handraise.connectors.dingtalk.inbound import Events
from handraise.connectors.dingtalk.people import People
from handraise.connectors.dingtalk.robot import Robot, Space
from handraise.connectors.dingtalk.settings import DingTalkSettings


class DingTalkConnector(Connector):
    settings_type = DingTalkSettings
    # Each API takes 20 calls a second, and one send or update can call the same API twice.
    # A card must not be updated in the 2 s in which a click may be answered.
    traits = Traits(room=1700, per_destination=2.0, per_connector=8.0, burst=2, settle=2.0)

    def __init__(self, name: str, settings: DingTalkSettings) -> None:
        super().__init__(name, settings)
        self._settings = settings
        self._api = Api(settings)
        self._people = People(self._api)
        self._robot = Robot(self._api, settings)
        self._cards = Cards(self._robot)

    def send(self, parcel: Parcel) -> Ref:
        space = Space(parcel.address, is_group=True) if parcel.address else self._dm(parcel.recipient)
        return self._cards.send(space, parcel)

    def update(self, ref: Ref, parcel: Parcel) -> Ref:
        return self._cards.update(ref, parcel)

    def nudge(self, ref: Ref, parcel: Parcel, text: str, *, urgent: bool) -> None:
        # A robot's message in a group can mention nobody, so each person gets a DM.
        accounts = (
            [each.account for each in parcel.mentions if each.account] if ref["group"] else [ref["space"]]
        )
        title = parcel.card.title
        words = text if title in text else f"{text}\n{title}".strip()
        refusal = None
        if urgent and accounts:
            try:
                if not (accounts := self._robot.ding(accounts, words)):
                    return
                refusal = f"It did not reach {', '.join(accounts)}."
            except DeliveryError as error:
                if error.retryable:
                    raise
                refusal = f"It needs a paid edition, and the permission Premium.Ding.Write. {error}"
        if accounts:
            self._robot.post_to_each(accounts, words, render.note(words)[0])
        else:
            self._robot.post_text(Space(ref["space"], is_group=True), words, render.note(words)[0])
        if refusal:
            raise DeliveryError(f"A DM went in place of the DING. {refusal}", retryable=False)

    def thread_of(self, ref: Ref) -> str | None:
        return ref.get("carrier")

    def tell(self, contact: Contact, subject: str, text: str, url: str | None = None) -> None:
        space = self._dm(contact)
        for part in render.note(f"{subject}\n{text}", url):
            self._robot.post_text(space, subject or text, part)

    def find(self, contact: Contact) -> str | None:
        return self._people.find(contact)

    def members(self, group: str) -> list[str]:
        return self._people.members(group)

    def deactivated(self, accounts: Sequence[str]) -> list[str]:
        return [account for account in accounts if self._people.standing(account) == "deactivated"]

    def people(self, group: str) -> list[Member]:
        return self._people.listed(group)

    def diagnose(self, addresses: Sequence[str], contacts: Sequence[Contact]) -> list[Finding]:
        return diagnosis.diagnose(self._api, self._people, self._settings, addresses, contacts)

    def silent_click_advice(self) -> str:
        return (
            f"In the console, set the Robot's receive mode to Stream, {PUBLISH}. Check `corp_id`."
            " Each click goes to one connection at random, so let no other program use this client_id."
        )

    @property
    def uses_socket(self) -> bool:
        return True

    def listen(self, front: Front) -> None:
        from handraise.connectors.dingtalk.transport import Stream

        Stream(self._api, Events(front, self._robot, self._cards, self._settings.corp_id)).hold()

    def _dm(self, contact: Contact | None) -> Space:
        if contact and (account := contact.account or self.find(contact)):
            return Space(account)
        raise NoAccount(
            contact, "DingTalk", f"Give their user id under `{self.name}:` in the config, or their mobile."
        )
