"""What an agent asks."""

import hashlib
import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct
from msgspec.structs import force_setattr, replace

from handraise.model.marks import Arguments, Public, Schema

Kind = Literal["approve", "choose", "input", "notify", "take_over"]
Risk = Literal["low", "medium", "high", "critical"]
Trigger = Literal["low_confidence", "ambiguous", "exception", "verification", "branch"]
OnTimeout = Literal["pause", "skip", "expire", "default"]
Box = tuple[int, int, int, int]
if TYPE_CHECKING:
    _GivenBox = Box
else:
    _GivenBox = tuple[float, float, float, float]  # as it is read, before `whole_box`


def whole_box(box: Any) -> Box:
    """The pixels that a box touches. It may have fractions, or be Playwright's mapping.

    What is no box comes back as it is, for the check that follows to name.
    """
    try:
        x, y, width, height = (
            [box[k] for k in ("x", "y", "width", "height")] if isinstance(box, Mapping) else box
        )
        left, top = math.floor(x), math.floor(y)
        if min(width, height) <= 0:
            return left, top, int(width), int(height)
        return left, top, math.ceil(x + width) - left, math.ceil(y + height) - top
    except (TypeError, ValueError, KeyError, OverflowError):
        return box  # type: ignore[no-any-return]


def valid_traceparent(given: object) -> str | None:
    """As the standard says, one that cannot be read is dropped: a trace must not cost a request."""
    pattern = r"(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(?=-|$)"
    found = re.match(pattern, given.strip()) if isinstance(given, str) else None
    return found[0] if found else None


LOST_HYPHENS = "lost_hyphens"  # a signal: any _ in the action may have been a -
# Signals of an MCP tool's call, with the protocol's defaults, so that a rule can always read them.
TOOL_HINTS = {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": False, "openWorldHint": True}
RANDOM_KEY = "random-"  # starts the key that an SDK makes up for its own retries


class Option(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    id: Public[str]
    label: str
    box: Public[_GivenBox | None] = None
    needs_text: bool = False

    def __post_init__(self) -> None:
        force_setattr(self, "box", self.box and whole_box(self.box))


class Bounds(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What an edit may do to a number. A whole number stays whole unless `type` is "number"."""

    minimum: Decimal | None = None
    maximum: Decimal | None = None
    type: Literal["integer", "number"] | None = None


class InPlan(Struct, frozen=True):
    """What an item's rules know of its plan."""

    id: Public[str]
    size: int
    totals: Arguments[dict[str, Any]]  # by argument, over the items of the same action


class Request(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One question. docs/reference/sdk.md explains each field."""

    action: str
    title: str
    kind: Public[Kind] = "approve"
    args: Arguments[dict[str, Any]] = {}
    editable: Public[list[str] | dict[str, Bounds]] = []
    before: Arguments[dict[str, Any]] = {}
    options: list[str | Option] = []
    form: Schema[Any] = None  # a flat JSON Schema; the SDK also takes a Pydantic model
    suggested: Any = None
    reasoning: str = ""
    goal: str = ""
    steps: list[str] = []
    context: Arguments[dict[str, Any]] = {}
    trigger: Public[Trigger | None] = None
    risk: Public[Risk] = "high"
    confidence: float | None = None
    signals: dict[str, Any] = {}
    screenshot: Any = None  # base64 on the wire; the SDK takes bytes, a path or a PIL image
    scanned: bool = False  # the screenshot was searched for personal data before it was sent
    highlight: Public[list[_GivenBox]] = []
    mask: Public[list[_GivenBox]] = []
    task: Public[str | None] = None
    requester: Public[str | None] = None
    key: str | None = None
    timeout: float | None = None
    on_timeout: Public[OnTimeout] = "pause"
    default: Any = None
    checkpoint: Any = None
    revises: Public[str | None] = None
    undo_for: float | None = None
    on_question: Public[Any] = False  # on the wire, whether it answers comments; the SDK takes the function
    # The text of an argument too long for `args`, which holds its digest. Once stored, that digest.
    attachment: Public[str | None] = None
    # Dotted paths in `args` that the call leaves out. Their values are the tool's stated defaults.
    defaults: list[str] = []
    conversation: Public[str | None] = (
        None  # by which its agent finds it again, while it is open or unclaimed
    )
    can_abstain: bool = False  # its agent has permissions of its own, to which a rule may leave it
    plan: InPlan | None = None  # set by the service, on the items of a plan
    description: str = ""  # of the tool, by the server that has it
    preview: Arguments[dict[str, Any]] = {}  # what a gateway read from that server, by label
    traceparent: Public[str | None] = None  # W3C Trace Context: the agent's span that waits for this

    def __post_init__(self) -> None:
        if self.traceparent is not None:
            force_setattr(self, "traceparent", valid_traceparent(self.traceparent))
        for name in ("highlight", "mask"):
            if (boxes := getattr(self, name)) and isinstance(boxes, list | tuple):
                force_setattr(self, name, [whole_box(box) for box in boxes])


def key_digest(key: str | None) -> str | None:
    """As the record has a key. None for one under which no other run would ask."""
    return (
        None if key is None or key.startswith(RANDOM_KEY) else hashlib.sha256(key.encode()).hexdigest()[:32]
    )


def can_be_rejoined(request: Request) -> bool:
    """Whether another run of the agent would ask under the same key."""
    return request.key is not None and not request.key.startswith(RANDOM_KEY)


def attachment_digest(text: str) -> str:
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def as_stored(request: Request) -> Request:
    """Without what is kept beside its case."""
    digest = None if request.attachment is None else attachment_digest(request.attachment)
    return replace(request, screenshot=None, checkpoint=None, attachment=digest)


def options_of(request: Request) -> list[Option]:
    return [Option(each, each) if isinstance(each, str) else each for each in request.options]


def bounds_of(request: Request) -> dict[str, Bounds]:
    editable = request.editable
    return editable if isinstance(editable, dict) else dict.fromkeys(editable, Bounds())
