"""Email: one mail with a personal link, then reminders and the outcome in its thread."""

import secrets
from collections.abc import Sequence
from email.headerregistry import Address
from email.message import EmailMessage

from msgspec.structs import replace

from handraise.connectors.autolinks import inert
from handraise.connectors.base import (
    Connector,
    Contact,
    DeliveryError,
    Finding,
    Parcel,
    Ref,
    TooLarge,
    Traits,
)
from handraise.connectors.card import Card
from handraise.connectors.email.api import Smtp
from handraise.connectors.email.render import envelope, fill, one_line
from handraise.connectors.email.settings import EmailSettings, mailbox

_FORMAT = 1


class EmailConnector(Connector):
    settings_type = EmailSettings
    traits = Traits(
        takes_address=False,
        fallback=True,
        interactive=False,
        personal_links=True,
        edits=False,
        digests=False,
        room=20_000,
        per_destination=2.0,
        per_connector=5.0,
        burst=10,
    )

    def __init__(self, name: str, settings: EmailSettings) -> None:
        super().__init__(name, settings)
        self._sender = settings.sender
        self._security = settings.security
        self._smtp = Smtp(settings)
        if settings.oauth:
            # Microsoft 365 takes 30 mails a minute from a mailbox, over three connections at most.
            self.traits = replace(self.traits, per_connector=0.45, burst=3)

    def send(self, parcel: Parcel) -> Ref:
        card, revised = parcel.card, parcel.thread
        # Gmail starts a new conversation whenever the subject changes.
        topic = revised["subject"] if revised else one_line(card.summary)
        subject, earlier = (f"Re: {topic}", revised["thread"][:1]) if revised else (topic, [])
        # An outcome has an id of its own: an unclear try may have delivered the question.
        key = parcel.id if card.is_open else f"{parcel.id}.end"
        thread = [*earlier, self._id(key)]
        ref: Ref = {"format": _FORMAT, "subject": topic, "thread": thread, "closed": not card.is_open}
        try:
            self._mail(parcel, card, subject, key, earlier)
        except TooLarge as error:
            if card.picture is None:
                raise
            self._mail(parcel, replace(card, picture=None), subject, key, earlier)
            ref["warning"] = f"the screenshot is missing: {error}"
        return ref

    def update(self, ref: Ref, parcel: Parcel) -> Ref:
        # A mail cannot be edited, and its link always shows the request as it is. Only the end is news.
        if parcel.card.is_open or ref["closed"]:
            return ref
        card = replace(parcel.card, picture=None)
        self._mail(parcel, card, f"Re: {ref['subject']}", f"{parcel.id}.end", ref["thread"])
        return ref | {"closed": True}

    def nudge(self, ref: Ref, parcel: Parcel, text: str, *, urgent: bool) -> None:
        card = replace(parcel.card, banner=f"{text}\n{parcel.card.banner}".strip(), picture=None)
        self._mail(parcel, card, f"Re: {ref['subject']}", f"{parcel.id}.again", ref["thread"], urgent)

    def tell(self, contact: Contact, subject: str, text: str, url: str | None = None) -> None:
        to = _address(contact)
        mail = envelope(self._sender, to, subject, self._id(secrets.token_hex(16)), [])
        mail.set_content("\n\n".join(filter(None, [inert(text), url])))
        self._submit(mail, to)

    def diagnose(self, addresses: Sequence[str], contacts: Sequence[Contact]) -> list[Finding]:
        try:
            with self._smtp.session():
                how = "without encryption" if self._security == "none" else "with verified TLS"
        except DeliveryError as error:
            return [Finding(False, "SMTP server", str(error))]
        return [Finding(True, "SMTP server", f"{self._smtp.where}, {how}"), *map(self._reaches, contacts)]

    def silent_click_advice(self) -> str:
        return (
            "If no mail came, look in the spam folder and check SPF and DKIM for the domain of `from`. "
            "If its link does not open, set public_url to an address that the reader's phone can reach."
        )

    def _reaches(self, contact: Contact) -> Finding:
        """Begins a mail, and hangs up before its text."""
        try:
            to = _address(contact).addr_spec
            with self._smtp.session() as server:
                options = [] if f"{to}{self._sender.addr_spec}".isascii() else ["SMTPUTF8"]
                code, said = server.mail(self._sender.addr_spec, options)
                if code == 250:
                    code, said = server.rcpt(to)
        except DeliveryError as error:
            return Finding(False, contact.person, str(error))
        if code in (250, 251):
            return Finding(True, contact.person, to)
        return Finding(
            False,
            contact.person,
            f"the server answered {code} {said.decode(errors='replace')}: check the address {to}, "
            "and that this account may send as `from`",
        )

    def _mail(
        self, parcel: Parcel, card: Card, subject: str, key: str, thread: list[str], urgent: bool = False
    ) -> None:
        assert parcel.recipient, "email takes no address"
        to = _address(parcel.recipient)
        mail = envelope(self._sender, to, subject, self._id(key), thread)
        if urgent:
            mail["Importance"], mail["X-Priority"] = "high", "1"
        fill(mail, card)
        self._submit(mail, to)

    def _submit(self, mail: EmailMessage, to: Address) -> None:
        with self._smtp.session() as server:
            server.send_message(mail, self._sender.addr_spec, [to.addr_spec])

    def _id(self, key: str) -> str:
        """The same on every try, so that a mailbox can drop a second copy."""
        return f"<{key}@{self._sender.domain}>"


def _address(contact: Contact) -> Address:
    text = contact.account or contact.email
    if not text:
        raise DeliveryError(f"{contact.person} has no email: add one under people", retryable=False)
    try:
        return mailbox(text, one_line(contact.name, 60))
    except ValueError as error:
        raise DeliveryError(f"{contact.person}: {error}", retryable=False) from None
