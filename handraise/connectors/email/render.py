"""A card as a mail, in text and HTML."""

import re
from email import policy
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate
from functools import cache
from typing import TYPE_CHECKING

from handraise.connectors.autolinks import inert
from handraise.connectors.base import TooLarge
from handraise.connectors.card import Card, Tone
from handraise.connectors.layout import code_of
from handraise.util.i18n import Phrase

if TYPE_CHECKING:
    from jinja2 import Environment

_COLOURS: dict[Tone, str] = {
    "waiting": "#1d4ed8",
    "danger": "#b91c1c",
    "yes": "#15803d",
    "no": "#b91c1c",
    "quiet": "#4b5563",
}
_ABOUT_THE_LINK = Phrase(
    "The link is yours alone: do not forward it. Opening it decides nothing, nor does a reply."
)
# Gmail hides whatever lies past about 102 kB.
_HTML_BYTES = 100_000
_SUBJECT = 160
# Some relays still lack 8BITMIME.
_POLICY = policy.SMTP.clone(cte_type="7bit")
_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def one_line(text: str, limit: int = _SUBJECT) -> str:
    """Safe in a header. Python would decode an `=?…?=` word, and write out any line break inside it."""
    line = _CONTROLS.sub(" ", text).replace("=?", "= ?").strip()
    return line if len(line) <= limit else line[: limit - 1] + "…"


def envelope(sender: Address, to: Address, subject: str, message_id: str, thread: list[str]) -> EmailMessage:
    mail = EmailMessage(_POLICY)
    mail["From"], mail["To"], mail["Subject"] = sender, to, one_line(subject, _SUBJECT + len("Re: "))
    mail["Date"], mail["Message-ID"] = formatdate(usegmt=True), message_id
    if thread:
        mail["In-Reply-To"], mail["References"] = thread[-1], " ".join(thread)
    mail["Auto-Submitted"], mail["X-Auto-Response-Suppress"] = "auto-generated", "OOF, AutoReply"
    return mail


def fill(mail: EmailMessage, card: Card) -> None:
    picture_id = f"screenshot.{mail['Message-ID'].strip('<>')}"
    values = {
        "card": card,
        "colour": _COLOURS[card.tone],
        "picture_id": picture_id,
        "about_the_link": _ABOUT_THE_LINK.text(card.locale) if card.is_open else "",
    }
    html = _templates().get_template("card.html").render(values)
    if len(html.encode()) > _HTML_BYTES:
        raise TooLarge
    mail.set_content(_templates().get_template("card.txt").render(values))
    mail.add_alternative(html, subtype="html")
    if card.picture:
        _, html_part = mail.iter_parts()
        html_part.add_related(
            card.picture.png,
            "image",
            "png",
            cid=f"<{picture_id}>",
            disposition="inline",
            filename="screenshot.png",
        )


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

    templates = Environment(
        loader=PackageLoader("handraise.connectors.email"),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(inert=inert, code_of=code_of)
    return templates
