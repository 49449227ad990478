"""What passes between a person's page and an agent during a take-over. None of it is stored.

Each message is JSON, but for a frame, which is FRAME_HEAD and a JPEG. A place is given in fractions of the
screen's width and height.
"""

import hashlib
import struct
from typing import Annotated, Literal

from msgspec import Meta, Struct

from handraise.util import limits

Fraction = Annotated[float, Meta(ge=0, le=1)]
Pixels = Annotated[float, Meta(ge=-10_000, le=10_000)]
Typed = Annotated[str, Meta(max_length=limits.PASTE_LENGTH)]

# The code with which the service closes a socket that is not to be opened again.
OVER = 4000
# A frame's number, the left and top of the part that it shows, and the width and height of the whole.
FRAME_HEAD = struct.Struct(">I4H")


class Message(Struct, frozen=True, tag=str.lower, forbid_unknown_fields=True):
    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"  # so that no trace can quote what was typed


class Watch(Message, frozen=True):
    """A page has opened, and has nothing yet."""


class Seen(Message, frozen=True):
    """The agent stays only a few frames ahead of this, so that a slow line skips frames and does not lag."""

    frame: int


class Left(Message, frozen=True):
    """The other end's socket has closed."""


class Pointer(Message, frozen=True):
    phase: Literal["down", "move", "up"]
    x: Fraction
    y: Fraction
    button: Literal["left", "middle", "right"] = "left"
    clicks: Literal[1, 2, 3] = 1


class Wheel(Message, frozen=True):
    x: Fraction
    y: Fraction
    right: Pixels = 0
    down: Pixels = 0


class Key(Message, frozen=True):
    """A key that types nothing, or a chord, named as in a browser's KeyboardEvent."""

    key: Annotated[str, Meta(min_length=1, max_length=20)]
    modifiers: Annotated[list[Literal["Control", "Shift", "Alt"]], Meta(max_length=3)] = []


class Text(Message, frozen=True):
    text: Typed


class Navigate(Message, frozen=True):
    to: Literal["back", "reload", "close"]


class Respond(Message, frozen=True):
    """To a prompt: an option's place, a value, or anything for OK. None dismisses it."""

    prompt: int
    value: Typed | None = None


class Flush(Message, frozen=True):
    """The agent sends it back once all before it is done."""


class Hello(Message, frozen=True):
    """The agent is there, and knows of no page."""


class Prompt(Struct, frozen=True):
    """What a browser draws outside the page, where no frame shows it."""

    id: int
    kind: str  # select, alert, confirm, prompt, beforeunload, or the type of an <input> that has a picker
    text: str = ""
    value: str = ""
    options: list[tuple[str, bool]] = []  # each one's label, and whether it can be chosen


class Status(Message, frozen=True):
    address: str  # a page's URL, or a window's application and title
    host: str = ""
    frame: str = ""  # the host of the frame that was last pressed, if it is another
    is_popup: bool = False
    kept_out: str = ""  # what the allow-list has just stopped
    prompt: Prompt | None = None


class Reached(Message, frozen=True):
    """What the agent waited for is on the screen."""


Input = Pointer | Wheel | Key | Text | Navigate | Respond
FromPerson = Input | Watch | Seen | Left | Flush
FromAgent = Hello | Status | Reached | Flush | Left


class ScreenReport(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What an agent says of a take-over, outside its socket."""

    key: str = ""  # the SHA-256, in hex, of a secret with which it will open that socket
    hosts: list[str] = []  # that were visited; on a desktop, applications
    screenshot: str | None = None  # the redacted screen afterwards, in base64


def key_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
