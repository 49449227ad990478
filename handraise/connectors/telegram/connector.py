import re
from collections.abc import Sequence

from handraise.connectors.base import (
    Connector,
    Contact,
    DeliveryError,
    Finding,
    Front,
    NoAccount,
    Parcel,
    Ref,
    Traits,
)
from handraise.connectors.pictures import within
from handraise.connectors.telegram import diagnosis, people
from handraise.connectors.telegram.api import Api
from handraise.connectors.telegram.errors import GONE, TelegramError
from handraise.connectors.telegram.form import PHOTO_BYTES, PHOTO_SIDE
from handraise.connectors.telegram.inbound import Events, place_of
from handraise.connectors.telegram.markup import Text
from handraise.connectors.telegram.render import mention, render
from handraise.connectors.telegram.settings import TelegramSettings
from handraise.connectors.telegram.transport import Poller


class TelegramConnector(Connector):
    settings_type = TelegramSettings
    # A group takes 20 messages a minute, edits included, and a bot 30 a second.
    traits = Traits(
        dialogs=True,
        commands=True,
        room=3600,
        review_room=14_000,
        per_destination=0.28,
        per_connector=20.0,
        burst=3,
    )

    def __init__(self, name: str, settings: TelegramSettings) -> None:
        super().__init__(name, settings)
        self._settings = settings
        self._api = Api(settings)

    def send(self, parcel: Parcel) -> Ref:
        chat, topic = _group(parcel.address) if parcel.address else (self._account(parcel.recipient), None)
        ref = self._post(
            {"format": 1, "chat": chat, "topic": topic}, parcel, (parcel.thread or {}).get("message")
        )
        return self._with_picture(ref, parcel)

    def update(self, ref: Ref, parcel: Parcel) -> Ref:
        try:
            self._api.edit(ref["chat"], ref["message"], *render(parcel.card, parcel.mentions))
        except TelegramError as error:
            if not error.says(*GONE):
                raise
            ref = self._post(ref, parcel, None)
        return self._with_picture(ref, parcel)

    def withdraw(self, ref: Ref, kept: Ref) -> None:
        messages = [ref[each] for each in ("message", "photo") if each in ref]
        self._api.call("deleteMessages", chat_id=ref["chat"], message_ids=messages)

    def nudge(self, ref: Ref, parcel: Parcel, text: str, *, urgent: bool) -> None:
        reminder = Text(dense=True).add("🚨 " if urgent else "").literal(text).line()
        mention(reminder, parcel.mentions)
        self._api.post(ref["chat"], reminder, under=ref["message"], topic=ref["topic"])

    def thread_of(self, ref: Ref) -> str:
        return str(ref["copy"])

    def tell(self, contact: Contact, subject: str, text: str, url: str | None = None) -> None:
        note = Text().literal(subject, "bold").line().literal(text)
        self._api.say(self._account(contact), note.line().link(url, url) if url else note)

    def link_url(self, code: str) -> str:
        return f"https://t.me/{self._api.username}?start={code}"

    def members(self, group: str) -> list[str]:
        raise DeliveryError(
            "Telegram does not list a group's members. Name the people in the role.", retryable=False
        )

    def deactivated(self, accounts: Sequence[str]) -> list[str]:
        if (group := self._settings.staff_group) is None:
            return []
        people.require_admin(self._api, group)
        return [
            each
            for each in accounts
            if each.isdecimal() and people.standing(self._api, group, int(each)) == "left"
        ]

    def diagnose(self, addresses: Sequence[str], contacts: Sequence[Contact]) -> list[Finding]:
        return diagnosis.diagnose(self._api, self._settings, addresses, contacts)

    def silent_click_advice(self) -> str:
        return "Stop any other program that uses this bot's token: each click goes to only one of them."

    @property
    def uses_socket(self) -> bool:
        return True

    def listen(self, front: Front) -> None:
        # Two pollers would end each other's calls, and split the presses on one form between them.
        front.alone(Poller(self._api, Events(self._api, front)).poll)

    def _post(self, ref: Ref, parcel: Parcel, under: int | None) -> Ref:
        text, keyboard = render(parcel.card, parcel.mentions)
        try:
            sent = self._api.post(ref["chat"], text, keyboard, under=under, topic=ref["topic"])
        except TelegramError as error:
            if error.moved_to is None:
                raise
            warning = f"The group has become a supergroup. Put its new id, {error.moved_to}, in the config."
            return self._post(ref | {"chat": error.moved_to, "warning": warning}, parcel, None)
        return ref | {"message": sent["message_id"], "copy": place_of(sent["chat"]["id"], sent["message_id"])}

    def _with_picture(self, ref: Ref, parcel: Parcel) -> Ref:
        """As a reply to the card, since a caption holds a quarter of what a message does."""
        picture = parcel.card.picture
        if picture is None or picture.digest == ref.get("picture"):
            return ref
        try:
            png = within(picture.png, PHOTO_SIDE, PHOTO_BYTES)
            photo = self._api.post_photo(ref["chat"], png, under=ref["message"], topic=ref["topic"])
        except DeliveryError as error:
            ref = ref | {"warning": f"The card has no screenshot. {error}"}
            if error.retryable:
                return ref  # the next update tries again
        else:
            ref = ref | {"photo": photo}
        return ref | {"picture": picture.digest}

    def _account(self, contact: Contact | None) -> int:
        if contact and contact.account and contact.account.isdecimal():
            return int(contact.account)
        raise NoAccount(
            contact, "Telegram", f"{diagnosis.LINK} Or give their number under `{self.name}:` in the config."
        )


def _group(address: str) -> tuple[int, int | None]:
    # Without the minus sign it would be a person, who would get a card that is meant for a group.
    if found := re.fullmatch(r"(-[0-9]{1,19})(?:/([0-9]{1,9}))?", address):
        return int(found[1]), int(found[2]) if found[2] else None
    raise DeliveryError(
        f"{address} is no group's id, such as -1001234567890. Send /id in the group, and the bot tells you.",
        retryable=False,
    )
