"""What a connector is. docs/reference/connectors.md explains how to write one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Protocol, runtime_checkable

from msgspec import Struct

from handraise.connectors.card import Card
from handraise.engine.rule import Settings
from handraise.util.i18n import Locale

# Whatever a connector needs to find its message again. It is stored as JSON, so it is a data format.
Ref = dict[str, Any]


class DeliveryError(Exception):
    """The message names the cause and the fix, holds no secret, and is shown to the operator."""

    def __init__(self, message: str, *, retryable: bool, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.retry_after = retry_after


class TooLarge(DeliveryError):
    """The card does not fit. The bot draws a shorter one, which then offers Review."""

    def __init__(self, message: str = "the card is too large for this platform") -> None:
        super().__init__(message, retryable=False)


class NoAccount(DeliveryError):
    """A private message has nowhere to go."""

    def __init__(self, contact: "Contact | None", platform: str, fix: str) -> None:
        who = contact.person if contact else "The recipient"
        super().__init__(f"{who} has no {platform} account that the app can see. {fix}", retryable=False)


class ConnectorSettings(Settings):
    may_be_empty: ClassVar[tuple[str, ...]] = ("*",)

    type: str | None = None
    locale: Locale | None = None


class Contact(Struct, frozen=True):
    """A person, as one connector may know them."""

    person: str  # their name in the config
    name: str
    account: str | None = None  # their id on this platform, from the config or found earlier
    email: str | None = None
    mobile: str | None = None


class Member(Struct, frozen=True):
    """A person, as a platform's directory lists them. What the app may not read is None."""

    account: str
    name: str
    email: str | None = None
    mobile: str | None = None  # with its country code, as in +8613800138000
    manager: str | None = None  # their manager's account, who may be outside the group
    active: bool = True


class Status(Struct, frozen=True):
    """How an open request stood, from one moment on."""

    name: str  # pending or paused
    revision: int
    at: float


class Parcel(Struct, frozen=True, kw_only=True):
    """One copy of a card, and where it belongs."""

    id: str  # 32 hex digits, the same on every try: use it to prevent a duplicate
    card: Card
    address: str | None = None  # a group's id
    recipient: Contact | None = None  # for a DM
    mentions: list[Contact] = []  # `card.mention`, looked up
    thread: Ref | None = None  # the copy of the request that this one revises
    tried_at: float | None = None  # when an earlier try began, which may have got through
    statuses: list[Status] = []  # each that it has had, oldest first; only with `Traits.wants_data`


class Traits(Struct, frozen=True, kw_only=True):
    personal: bool = True  # `via: [name]` writes to each person; otherwise it is one destination
    needs_address: bool = False  # `via` must name an address
    takes_address: bool = True  # `via` may name one
    fallback: bool = False  # takes over when another connector fails
    interactive: bool = True  # has buttons and typed answers
    commands: bool = False  # in a group the bot hears /commands; otherwise, what @-mentions it
    dialogs: bool = False  # can show `Reply.dialog`; otherwise Review arrives as a card in the DM
    personal_links: bool = False  # `card.url` lets its one recipient decide
    wants_data: bool = False
    pictures: bool = True
    edits: bool = True  # a posted card can be changed; otherwise it waits a little for its picture
    digests: bool = True  # a backlog may be folded into one summary
    room: int = 6000  # how much text fits on a card, in bytes of UTF-8
    review_room: int = 20_000  # and in a Review
    per_destination: float = 1.0  # calls a second
    per_connector: float = 15.0
    updates_per_connector: float | None = None  # where edits have a tighter limit of their own
    burst: int = 3
    settle: float = 0.0  # seconds after a press during which that copy must not be updated
    give_up_after: float = 86_400.0


class Connector(ABC):
    """Renders and translates. Roles, retries and state stay in the bot. Called from several threads."""

    settings_type: ClassVar[type[ConnectorSettings]]
    traits: Traits = Traits()  # `__init__` may replace it, where the settings change a limit

    def __init__(self, name: str, settings: Any) -> None:
        """Must not use the network, nor import a slow SDK."""
        self.name = name

    @abstractmethod
    def send(self, parcel: Parcel) -> Ref:
        """Post the card. If only its picture fails, post it without, and say why in `ref["warning"]`."""

    @abstractmethod
    def update(self, ref: Ref, parcel: Parcel) -> Ref:
        """Make the posted card match this one. Safe to repeat."""


class Press(Struct, frozen=True, kw_only=True):
    """A verified click on a button, or a submitted form."""

    account: str
    event_id: str  # the same for a replay of this callback, and for nothing else
    token: str
    inputs: dict[str, str] = {}  # a control that is absent counts as untouched
    address: str | None = None  # the chat that the card is in, where the platform says
    parcel_id: str | None = None  # `Parcel.id`, where the platform gives it back
    copy: str | None = None  # as in `ref["copy"]`, where a platform cannot prevent a second copy of a card


class Message(Struct, frozen=True, kw_only=True):
    """Words typed to the bot, without its @-mention."""

    account: str
    event_id: str
    text: str
    address: str | None = None  # the group; None in a DM
    thread: str | None = None  # what it replies to, as `Threads.thread_of` names it
    overheard: bool = False  # a reply in a group that does not mention the bot
    answers_only: bool = False  # a form waits for a value, so any other words come back as `Reply.unread`


class Reply(Struct, frozen=True, kw_only=True):
    ok: bool
    text: str = ""  # for this person's eyes only; may be empty when `ok`
    errors: dict[str, str] = {}  # by Input.name
    card: Card | None = None  # the pressed copy as it is now, for platforms that answer with a card
    dialog: Card | None = None  # to show privately; only with `Traits.dialogs`
    stray: Card | None = None  # `Press.copy` is one that nothing updates, so put this in its place
    replayed: bool = False  # this event was handled before and had no second effect
    unread: bool = False  # see `Message.answers_only`


class Front(Protocol):
    """The bot, as a connector sees it. Each call but `alone` takes milliseconds and never raises."""

    def press(self, press: Press) -> Reply: ...

    def message(self, message: Message) -> Reply:
        """A typed answer. Anything else gets the list of what waits for this person, and their id."""

    def waiting(self, account: str) -> tuple[str, list[Card]]:
        """A heading with the person's id, and the newest cards that wait for them, without pictures."""

    def link(self, account: str, code: str) -> Reply:
        """This account has brought the code from `Links.link_url`."""

    def alone(self, poll: Callable[[], None]) -> None:
        """Calls `poll` again and again for ever, but only while no other host does. Raises what it raises."""


class HttpReply(Struct, frozen=True):
    status: int
    body: bytes = b""
    content_type: str = "application/json"


class Finding(Struct, frozen=True):
    ok: bool
    subject: str
    detail: str = ""  # for a failure: the cause, and the console step that mends it


# Optional abilities. The bot uses whichever a connector has.


@runtime_checkable
class Listens(Protocol):
    @property
    def uses_socket(self) -> bool: ...

    def listen(self, front: Front) -> None:
        """Hold the platform's socket for ever. Unless it is built in, in a process of its own."""


@runtime_checkable
class Receives(Protocol):
    def receive(self, headers: Mapping[str, str], body: bytes, front: Front) -> HttpReply:
        """Handle POST /NAME/events. Header names are lower case. Raise a 4xx Problem to refuse."""


@runtime_checkable
class Prepares(Protocol):
    def prepare(self) -> None:
        """Load what `receive` needs, and call nobody. On a busy server, an import can outlast a click."""


@runtime_checkable
class Finds(Protocol):
    def find(self, contact: Contact) -> str | None:
        """The account with this email or mobile: an active one, or else a deactivated one, or None."""


@runtime_checkable
class Links(Protocol):
    def link_url(self, code: str) -> str:
        """Where a signed-in person goes in order to hand this code to the bot from their own account."""


@runtime_checkable
class Tells(Protocol):
    def tell(self, contact: Contact, subject: str, text: str, url: str | None = None) -> None:
        """Send one person a plain private message, such as a sign-in link."""


@runtime_checkable
class Nudges(Protocol):
    def nudge(self, ref: Ref, parcel: Parcel, text: str, *, urgent: bool) -> None:
        """Draw the people of `parcel` back to a posted card; buzz them if `urgent`."""


@runtime_checkable
class Withdraws(Protocol):
    def withdraw(self, ref: Ref, kept: Ref) -> None:
        """Two workers have sent one parcel. Delete the card at `ref`, unless it is the one at `kept`."""


@runtime_checkable
class Threads(Protocol):
    def thread_of(self, ref: Ref) -> str | None:
        """The `Message.thread` that a reply to this card has. Such a reply becomes a comment."""


@runtime_checkable
class Directory(Protocol):
    def members(self, group: str) -> list[str]:
        """The accounts in a user group or department."""

    def deactivated(self, accounts: Sequence[str]) -> list[str]:
        """Those of these that have left or are suspended. Raise DeliveryError if you may not know."""


@runtime_checkable
class Lists(Protocol):
    def people(self, group: str) -> list[Member]:
        """Everyone in a user group, or in a department and those below it, once each.

        It keeps to the platform's rate, so it may take minutes. Raise DeliveryError rather than give a part.
        """


@runtime_checkable
class TakesRecord(Protocol):
    @property
    def takes_record(self) -> bool: ...

    def send_entry(self, seq: int, hash: str, event: bytes) -> None:
        """Pass on one entry of the record, whose event is JSON. After a DeliveryError it comes again."""


@runtime_checkable
class Diagnoses(Protocol):
    def diagnose(self, addresses: Sequence[str], contacts: Sequence[Contact]) -> list[Finding]:
        """Check credentials, scopes, groups and people without posting anything."""

    def silent_click_advice(self) -> str:
        """What to mend when a test card arrived but its click never did."""
