"""The one neutral card. Every string in it is final, translated, masked and plain text.

A connector lays these parts out and escapes them for its platform. It never reads a case.
"""

from typing import Any, Literal

from msgspec import Struct

from handraise.util.i18n import Locale

# What the colour says: waiting (by risk), or how it ended.
Tone = Literal["waiting", "danger", "yes", "no", "quiet"]

TOKEN_BYTES = 64  # all that a Telegram button holds


class Fact(Struct, frozen=True):
    """One labelled value. With `before`, it reads "before → value"."""

    label: str
    value: str
    before: str | None = None
    link: str | None = None  # built from the config's template, so safe to make live
    code: bool = False  # a diff, a command or a query: show it in a code block, still as literal text


class Moment(Struct, frozen=True):
    """A time that the deadline, the banner or the footer spells as `text`, in the config's time zone."""

    text: str
    at: int  # Unix time, for a platform that can show each reader their own
    with_seconds: bool = False


class Passage(Struct, frozen=True):
    """Running text under a heading, such as the reasoning. It may hold line breaks."""

    label: str
    text: str


class Picture(Struct, frozen=True):
    digest: str  # the same picture has the same digest, so one upload can serve every update
    png: bytes
    alt: str


class Choice(Struct, frozen=True):
    value: str  # short, and safe as an id
    label: str


class Input(Struct, frozen=True):
    """A form control. Its answer comes back in `Press.inputs[name]`, as text.

    `select` answers with one Choice's value, `checks` with the ticked values joined by commas, and
    `date` with YYYY-MM-DD. No control is required on the client: the bot checks, and names the field.
    """

    name: str  # letters, digits and _, unique on the card
    label: str
    type: Literal["text", "multiline", "secret", "date", "select", "checks"]
    value: str = ""
    hint: str = ""
    choices: list[Choice] = []


class Button(Struct, frozen=True):
    """`token` comes back in `Press.token`: ASCII, at most 64 bytes, unique on the card.

    A button with `opens_form` only leads to `Card.form`. Where the form stands on the card, leave the
    button out; where it is a dialog, send the press, and show `Reply.dialog`.
    """

    token: str
    label: str
    style: Literal["primary", "danger", "plain"] = "plain"
    opens_form: bool = False


class Form(Struct, frozen=True):
    """Controls, and one button that submits them all."""

    title: str  # at most 24 characters
    inputs: list[Input]
    submit: Button
    leads: bool = False  # the form is the question itself, so do not fold it away


class Card(Struct, frozen=True, kw_only=True):
    """In reading order. A closed card has no form, and no buttons that answer."""

    request_id: str
    locale: Locale
    is_open: bool
    tone: Tone
    title: str
    subtitle: str  # risk, agent, action
    summary: str  # one line, for a notification or a subject
    deadline: str = ""  # "Answer by …", which belongs near the top
    banner: str = ""  # the outcome, or what the reader must know first
    facts: list[Fact] = []  # the arguments: never cut or drop any, raise TooLarge instead
    warning: str = ""  # says that the arguments are cut or masked
    picture: Picture | None = None
    passages: list[Passage] = []
    context: list[Fact] = []
    mention: list[str] = []  # people's names in the config, to be @-mentioned in a group
    footer: list[str] = []  # small print: who can decide, quorum, what a grant covers, the typed answer
    mention_line: str = ""  # the line of `footer` that names the same people as `mention`
    times: list[Moment] = []
    buttons: list[Button] = []
    form: Form | None = None
    url: str | None = None  # the request's page; personal where the connector has `personal_links`
    url_label: str = ""
    risk: str = "high"
    data: dict[str, Any] = {}  # the API's view of the request, only where the connector has `wants_data`
