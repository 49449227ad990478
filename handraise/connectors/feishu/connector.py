import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial

from handraise.connectors.base import (
    Connector,
    Contact,
    DeliveryError,
    Finding,
    Front,
    HttpReply,
    Member,
    NoAccount,
    Parcel,
    Ref,
    Traits,
)
from handraise.connectors.feishu import callbacks, diagnosis, people
from handraise.connectors.feishu.api import Api
from handraise.connectors.feishu.errors import (
    BAD_IMAGE,
    BAD_MENTION,
    NO_REPLIES,
    NO_SUBMIT_BUTTON,
    NO_THREADS,
    SUBSCRIBE,
    FeishuError,
)
from handraise.connectors.feishu.inbound import Events
from handraise.connectors.feishu.markup import Element
from handraise.connectors.feishu.render import Copy, encode, note, render
from handraise.connectors.feishu.settings import FeishuSettings

_BUZZ_BATCH = 200


class FeishuConnector(Connector):
    settings_type = FeishuSettings
    # Feishu allows 5 calls a second to one chat, shared by its bots, and 1,000 a minute to the app.
    # It rolls back a patch that arrives within the 3 s in which a click may be answered.
    traits = Traits(per_destination=3.0, per_connector=15.0, burst=2, settle=3.0)

    def __init__(self, name: str, settings: FeishuSettings) -> None:
        super().__init__(name, settings)
        self._settings = settings
        self._api = Api(settings)
        # One upload serves all the copies of a request.
        self._image_key = lru_cache(maxsize=4)(self._upload)

    def send(self, parcel: Parcel) -> Ref:
        ref: Ref = {"format": 1}
        self._show(ref, parcel, partial(self._post_card, ref, parcel))
        # If an earlier try got through, Feishu has returned that message, as it was then.
        return ref if parcel.tried_at is None else self.update(ref, parcel)

    def update(self, ref: Ref, parcel: Parcel) -> Ref:
        ref = dict(ref)
        self._show(ref, parcel, partial(self._patch, ref["message"]))
        return ref

    def nudge(self, ref: Ref, parcel: Parcel, text: str, *, urgent: bool) -> None:
        mentioned = _accounts(parcel.mentions) if parcel.address else []
        refusal = None
        if urgent:
            try:
                self._buzz(ref["message"], mentioned or _accounts([parcel.recipient]))
            except DeliveryError as error:
                if error.retryable:
                    raise
                refusal = error
        if text:
            reminder = note(text, mentioned=mentioned)
            self._post_under(ref["message"], parcel, reminder, f"nudge-{parcel.id}", in_thread=False)
        if refusal:
            raise refusal

    def thread_of(self, ref: Ref) -> str:
        return str(ref["message"])

    def tell(self, contact: Contact, subject: str, text: str, url: str | None = None) -> None:
        self._tell(self._account(contact), f"{subject}\n{text}".strip(), url)

    def find(self, contact: Contact) -> str | None:
        return people.find(self._api, contact)

    def members(self, group: str) -> list[str]:
        return people.members(self._api, group)

    def deactivated(self, accounts: Sequence[str]) -> list[str]:
        profiles = people.profiles(self._api, accounts)
        return [profile["open_id"] for profile in profiles if people.is_deactivated(profile)]

    def people(self, group: str) -> list[Member]:
        return people.listed(self._api, group)

    def diagnose(self, addresses: Sequence[str], contacts: Sequence[Contact]) -> list[Finding]:
        return diagnosis.diagnose(self._api, self._settings, addresses, contacts)

    def silent_click_advice(self) -> str:
        other = (
            "Feishu gives each click to one connection at random, so let no other program use this app."
            if self.uses_socket
            else f"For 200341, 200342, 200343 or 200671, check that Feishu can reach /{self.name}/events."
        )
        return f"If the click showed error 200340, the callback is not subscribed. {SUBSCRIBE} {other}"

    @property
    def uses_socket(self) -> bool:
        return self._settings.encrypt_key is None

    def listen(self, front: Front) -> None:
        from handraise.connectors.feishu.transport import LongConnection

        LongConnection(self._api, Events(front, self._tell)).hold()

    def receive(self, headers: Mapping[str, str], body: bytes, front: Front) -> HttpReply:
        return callbacks.receive(self._settings, headers, body, Events(front, self._tell))

    def _show(self, ref: Ref, parcel: Parcel, put: Callable[[Element], None]) -> None:
        """One bad image or mention fails the whole card, so it goes again without that."""
        mentioned = _accounts(parcel.mentions) if parcel.address else []
        render(parcel.card, Copy(parcel=parcel.id), mentioned)  # TooLarge, before anything is uploaded
        self._attach_picture(ref, parcel)
        while True:
            copy = Copy(parcel=parcel.id, image=ref.get("image", ""), unfolded=ref.get("unfolded", False))
            try:
                put(render(parcel.card, copy, mentioned))
                return
            except FeishuError as error:
                if error.code == BAD_IMAGE and ref.pop("image", None):
                    ref["warning"] = f"The card has no screenshot. {error}"
                elif error.code == BAD_MENTION and mentioned:
                    ref["warning"] = (
                        f"The card mentions nobody: one of {', '.join(mentioned)} is no valid id."
                    )
                    mentioned = []
                elif error.code == NO_SUBMIT_BUTTON and not copy.unfolded:
                    # Reports differ on whether Feishu finds a submit button inside a panel.
                    ref["unfolded"] = True
                else:
                    raise

    def _attach_picture(self, ref: Ref, parcel: Parcel) -> None:
        picture = parcel.card.picture
        if picture is None or picture.digest == ref.get("picture"):
            return
        ref["picture"] = picture.digest
        try:
            ref["image"] = self._image_key(picture.png)
        except DeliveryError as error:
            ref.pop("image", None)
            ref["warning"] = f"The card has no screenshot. {error}"

    def _upload(self, png: bytes) -> str:
        files = {"image": ("screenshot.png", png, "image/png")}
        sent = self._api.call("POST", "/im/v1/images", data={"image_type": "message"}, files=files)
        return str(sent["image_key"])

    def _post_card(self, ref: Ref, parcel: Parcel, document: Element) -> None:
        parent, in_thread = (parcel.thread or {}).get("message"), parcel.address is not None
        ref["message"] = self._post_under(parent, parcel, document, parcel.id, in_thread=in_thread)

    def _post_under(
        self, parent: str | None, parcel: Parcel, document: Element, key: str, *, in_thread: bool
    ) -> str:
        """Where the parent takes no reply, the message goes to the top level."""
        if parent:
            try:
                return self._reply(parent, document, key, in_thread=in_thread)
            except FeishuError as error:
                if error.code not in NO_REPLIES:
                    raise
        if parcel.address:
            return self._post("chat_id", parcel.address, document, key)
        return self._post("open_id", self._account(parcel.recipient), document, key)

    def _post(self, id_type: str, receiver: str, document: Element, key: str) -> str:
        body = {"receive_id": receiver, "msg_type": "interactive", "content": encode(document), "uuid": key}
        sent = self._api.call("POST", "/im/v1/messages", params={"receive_id_type": id_type}, json=body)
        return str(sent["message_id"])

    def _reply(self, message: str, document: Element, key: str, *, in_thread: bool) -> str:
        body = {"msg_type": "interactive", "content": encode(document), "uuid": key}
        try:
            path = f"/im/v1/messages/{message}/reply"
            return str(
                self._api.call("POST", path, json={**body, "reply_in_thread": in_thread})["message_id"]
            )
        except FeishuError as error:
            if error.code != NO_THREADS or not in_thread:
                raise
        return self._reply(message, document, key, in_thread=False)

    def _patch(self, message: str, document: Element) -> None:
        self._api.call("PATCH", f"/im/v1/messages/{message}", json={"content": encode(document)})

    def _buzz(self, message: str, accounts: list[str]) -> None:
        missed: list[str] = []
        for at in range(0, len(accounts), _BUZZ_BATCH):
            reply = self._api.call(
                "PATCH",
                f"/im/v1/messages/{message}/urgent_{self._settings.buzz}",
                params={"user_id_type": "open_id"},
                json={"user_id_list": accounts[at : at + _BUZZ_BATCH]},
            )
            missed += reply.get("invalid_user_id_list") or []
        if missed:
            raise DeliveryError(
                f"Feishu did not buzz {', '.join(missed)}. Check their ids, and add them to the group.",
                retryable=False,
            )

    def _tell(self, account: str, text: str, url: str | None = None) -> None:
        self._post("open_id", account, note(text, url=url), uuid.uuid4().hex)

    def _account(self, contact: Contact | None) -> str:
        if contact and (account := contact.account or self.find(contact)):
            return account
        fix = f"Give their open_id under `{self.name}:` in the config, or their email or mobile."
        raise NoAccount(contact, "Feishu", fix)


def _accounts(contacts: Sequence[Contact | None]) -> list[str]:
    return [contact.account for contact in contacts if contact and contact.account]
