"""From what the caller wrote to the body that is sent, refusing early whatever the service would refuse."""

import base64
import dataclasses
import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypedDict

from msgspec.structs import replace

from handraise.agent_runtime.errors import invalid, refusal
from handraise.agent_runtime.protocol import models, numbers
from handraise.agent_runtime.protocol.task_scope import inherit
from handraise.agent_runtime.protocol.tracing import current_traceparent
from handraise.model.request import RANDOM_KEY, Bounds, Box, OnTimeout, Request, Risk, Trigger, bounds_of
from handraise.model.validation import check_name, check_request
from handraise.util import exact_json, limits
from handraise.util.distribution import how_to_add
from handraise.util.problem import Problem


class Fields(TypedDict, total=False):
    """The keyword arguments of approve, choose, ask and notify. docs/reference/sdk.md explains each."""

    args: dict[str, Any]
    editable: Sequence[str] | Mapping[str, Bounds | dict[str, Any]]
    before: dict[str, Any]
    suggested: Any
    reasoning: str
    goal: str
    steps: Sequence[str]
    context: dict[str, Any]
    trigger: Trigger | None
    risk: Risk
    confidence: float | None
    signals: dict[str, Any]
    screenshot: Any
    scanned: bool
    highlight: Sequence[Box]
    mask: Sequence[Box]
    task: str | None
    requester: str | None
    key: str | None
    timeout: float | None
    on_timeout: OnTimeout
    default: Any
    checkpoint: Any
    revises: Any  # a request's id, or its Decision
    undo_for: float | None
    on_question: Callable[[Any], Any] | None  # takes a Question
    traceparent: str | None


def request_of(action: str, title: str, fields: Mapping[str, Any], **fixed: Any) -> Request:
    # None means "not given", so that a caller can pass on what may be absent.
    return Request(action, title, **{n: v for n, v in fields.items() if v is not None}, **fixed)


def require_name(field: str, name: str) -> None:
    if not isinstance(name, str):
        raise invalid(f"{field} must be text, not {type(name).__name__}.")
    try:
        check_name(field, name)
    except Problem as problem:
        raise refusal(problem.document()) from None


def wire_form(request: Request) -> Request:
    """The request as the service will read it, without its screenshot."""
    request = inherit(request)
    if request.on_question and not callable(request.on_question):
        raise invalid("on_question must be a function that takes the question and returns the answer.")
    request = replace(
        request,
        key=RANDOM_KEY + secrets.token_hex(16) if request.key is None else request.key,
        form=models.schema_of(request.form) if models.is_model(request.form) else request.form,
        suggested=models.values_of(request.suggested),
        default=models.values_of(request.default),
        revises=getattr(request.revises, "request_id", request.revises),
        screenshot=None,
        on_question=bool(request.on_question),
        traceparent=request.traceparent or current_traceparent(),
    )
    try:
        # Before encoding, which would turn a date into text and NaN into null without a word.
        for name in _PLAIN:
            exact_json.check_plain(getattr(request, name), name)
        stored = replace(request, checkpoint=numbers.pack(request.args, request.checkpoint))
        wire = exact_json.parse(exact_json.encode(stored), Request)
        check_request(wire)
    except Problem as problem:
        raise refusal(problem.document()) from None
    except (TypeError, UnicodeError) as error:
        raise invalid(f"This request cannot be written as JSON: {error}.") from None
    return _keep_fractions(wire, request.args)


_PLAIN = (
    "args", "before", "context", "signals", "form", "suggested", "default", "checkpoint",
    "confidence", "timeout", "undo_for",
)  # fmt: skip


def _keep_fractions(wire: Request, args: dict[str, Any]) -> Request:
    """Decimal("1200") reads as a whole number in JSON, yet a person may change it to 1199.50."""
    bounds = bounds_of(wire)
    loosened = {
        name: replace(each, type="number")
        for name, each in bounds.items()
        if each.type is None and isinstance(args[name], float | Decimal) and isinstance(wire.args[name], int)
    }
    return replace(wire, editable=bounds | loosened) if loosened else wire


def with_screenshot(
    wire: Request, source: Any, redact: bool | None, patterns: Sequence[str], keep: Collection[str]
) -> Request:
    if not find_spec("PIL"):
        return _with_file_as_it_is(wire, source, must_cover=bool(wire.mask or redact or patterns))
    from handraise.redaction import PreparedScreenshot, prepare_screenshot

    try:
        if not isinstance(source, PreparedScreenshot):
            source = prepare_screenshot(source, mask=wire.mask, redact=redact, patterns=patterns, keep=keep)
        elif wire.mask:
            source = dataclasses.replace(
                source, png=prepare_screenshot(source.png, mask=wire.mask, redact=False).png
            )
    except Problem as problem:
        raise refusal(problem.document()) from None
    encoded = base64.b64encode(source.png).decode()
    return replace(wire, screenshot=encoded, scanned=source.scanned or wire.scanned)


def _with_file_as_it_is(wire: Request, source: Any, *, must_cover: bool) -> Request:
    """handraise-client has no Pillow of its own. The service reads the picture, and scans it."""
    if must_cover:
        raise invalid(f"Covering parts of a screenshot needs the ocr extra. {how_to_add('ocr')}")
    try:
        picture = source if isinstance(source, bytes | bytearray | memoryview) else Path(source).read_bytes()
    except (OSError, TypeError) as error:
        raise invalid(f"screenshot must be bytes, or the path of an image: {error}") from None
    if len(picture) > limits.SCREENSHOT_BYTES:
        raise invalid("A screenshot may be 10 MB. Scale it down, or save it as a JPEG.")
    return replace(wire, screenshot=base64.b64encode(picture).decode())
