"""What an agent asks."""

from decimal import Decimal
from typing import Any, Literal

from msgspec import Struct

Kind = Literal["approve", "choose", "input", "notify"]
Risk = Literal["low", "medium", "high", "critical"]
Trigger = Literal["low_confidence", "ambiguous", "exception", "verification", "branch"]
OnTimeout = Literal["pause", "skip", "expire", "default"]
Box = tuple[int, int, int, int]


class Option(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    id: str
    label: str
    box: Box | None = None
    needs_text: bool = False


class Bounds(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What an edit may do to a number. A whole number stays whole unless `type` is "number"."""

    minimum: Decimal | None = None
    maximum: Decimal | None = None
    type: Literal["integer", "number"] | None = None


class Request(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One question. docs/sdk.md explains each field."""

    action: str
    title: str
    kind: Kind = "approve"
    args: dict[str, Any] = {}
    editable: list[str] | dict[str, Bounds] = []
    before: dict[str, Any] = {}
    options: list[str | Option] = []
    form: Any = None  # a flat JSON Schema; the SDK also takes a Pydantic model
    suggested: Any = None
    reasoning: str = ""
    goal: str = ""
    steps: list[str] = []
    context: dict[str, Any] = {}
    trigger: Trigger | None = None
    risk: Risk = "high"
    confidence: float | None = None
    signals: dict[str, Any] = {}
    screenshot: Any = None  # base64 on the wire; the SDK takes bytes, a path or a PIL image
    scanned: bool = False  # the screenshot was searched for personal data before it was sent
    highlight: list[Box] = []
    mask: list[Box] = []
    task: str | None = None
    requester: str | None = None
    key: str | None = None
    timeout: float | None = None
    on_timeout: OnTimeout = "pause"
    default: Any = None
    checkpoint: Any = None
    revises: str | None = None
    undo_for: float | None = None


def options_of(request: Request) -> list[Option]:
    return [Option(each, each) if isinstance(each, str) else each for each in request.options]


def bounds_of(request: Request) -> dict[str, Bounds]:
    editable = request.editable
    return editable if isinstance(editable, dict) else dict.fromkeys(editable, Bounds())
