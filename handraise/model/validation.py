"""Whether a request makes sense. The SDK checks before it sends, and the service checks again."""

from msgspec import Raw, Struct
from msgspec.structs import astuple, replace

from handraise.model.form import check_bounds
from handraise.model.kinds import KINDS, kind_of
from handraise.model.request import Request, attachment_digest, bounds_of, options_of
from handraise.util import exact_json, limits
from handraise.util.problem import Problem, invalid, too_large


class _LongTexts(Struct):
    screenshot: Raw = Raw()
    attachment: Raw = Raw()


def parse_request(body: bytes | str) -> Request:
    """Measures first, since megabytes of tiny values take many times their size once parsed."""
    # Twice the limits leaves room for indentation and escapes.
    most = 2 * (limits.FIELD_BYTES + limits.CHECKPOINT_BYTES)
    if len(body) > most:
        texts = [memoryview(each) for each in astuple(exact_json.parse(body, _LongTexts))]
        if len(body) - sum(len(each) for each in texts if bytes(each[:1]) == b'"') > most:
            raise too_large("Beside its screenshot, a request may have 256 KB and a 1 MB checkpoint.")
    return exact_json.parse(body, Request)


def check_request(request: Request) -> None:
    """Raise a Problem unless `request`, in its wire form, can be asked. The screenshot is checked apart."""
    for name in (
        "args",
        "before",
        "context",
        "preview",
        "signals",
        "form",
        "suggested",
        "default",
        "checkpoint",
    ):
        exact_json.check_plain(getattr(request, name), name)
    for name, bounds in bounds_of(request).items():
        check_bounds(name, bounds.minimum, bounds.maximum)
    _check_sizes(request)
    _check_attachment(request)
    _check_numbers(request)
    for name in ("action", "key", "task", "requester", "revises", "conversation"):
        check_name(name, getattr(request, name))
    if not request.title.strip():
        raise invalid("title is empty. Say in a line what you are asking.")
    if not isinstance(request.on_question, bool):
        raise invalid("on_question must be true or false: whether this agent answers comments.")
    if request.plan is not None:
        raise invalid("plan is set by the service. Leave it out, and propose the items as a plan.")
    _check_kind(request)
    _check_timeout(request)


def check_name(field: str, name: str | None) -> None:
    if name is not None and not (name.strip() and len(name) <= limits.NAME_LENGTH and name.isprintable()):
        raise invalid(f"{field} must be 1 to {limits.NAME_LENGTH} printable characters.")


def _check_sizes(request: Request) -> None:
    if len(exact_json.encode(request.checkpoint)) > limits.CHECKPOINT_BYTES:
        raise too_large("A checkpoint may be 1 MB. Keep the state elsewhere and pass its id.")
    fields = replace(request, screenshot=None, checkpoint=None, attachment=None)
    if len(exact_json.encode(fields)) > limits.FIELD_BYTES:
        raise too_large("The fields of a request may be 256 KB together. Shorten them, or link to the rest.")
    if len(request.options) > limits.OPTIONS:
        raise invalid(f"A request may have {limits.OPTIONS} options; this has {len(request.options)}.")


def _check_attachment(request: Request) -> None:
    if request.attachment is None:
        return
    if len(exact_json.encode(request.attachment)) > limits.ATTACHMENT_BYTES:
        raise too_large("An attachment may be 12 MB, as JSON. Split the change into smaller ones.")
    digest = attachment_digest(request.attachment)
    if not any(value == digest and name not in request.editable for name, value in request.args.items()):
        raise invalid(f"An argument that is not editable must hold the attachment's digest, {digest}.")


def _check_numbers(request: Request) -> None:
    if request.confidence is not None and not 0 <= request.confidence <= 1:
        raise invalid(f"confidence is {request.confidence}; it must be from 0 to 1.")
    for name in ("timeout", "undo_for"):
        seconds = getattr(request, name)
        if seconds is not None and not 0 < seconds <= limits.LONGEST_SECONDS:
            raise invalid(f"{name} is {seconds}; it must be a positive number of seconds, up to a year.")
    boxes = [*request.highlight, *request.mask, *(each.box for each in options_of(request) if each.box)]
    if len(boxes) > limits.BOXES:
        raise invalid(f"A request may have {limits.BOXES} boxes; this has {len(boxes)}.")
    for box in boxes:
        if box[2] <= 0 or box[3] <= 0 or max(map(abs, box)) > limits.SCREENSHOT_PIXELS:
            raise invalid(f"The box {box} is not (x, y, width, height) in pixels, with a positive size.")


def _check_kind(request: Request) -> None:
    kind = kind_of(request)
    for name in dict.fromkeys(name for each in KINDS.values() for name in each.takes):
        if getattr(request, name) and name not in kind.takes:
            others = " or ".join(repr(each.name) for each in KINDS.values() if name in each.takes)
            raise invalid(f"Only a request of kind {others} takes {name}.")
    kind.check(request)
    if request.suggested is not None:
        kind.own_answer(request, request.suggested, "suggested")


def _check_timeout(request: Request) -> None:
    if request.on_timeout != "default":
        if request.default is not None:
            raise invalid("default is used only with on_timeout='default'. Set that too.")
    elif not kind_of(request).takes_answer:
        raise invalid("on_timeout='default' is only for choose and input: silence never approves.")
    elif request.default is None:
        raise invalid("on_timeout='default' needs default=, the option or values to fall back on.")
    else:
        kind_of(request).own_answer(request, request.default, "default")


def difference(first: Request, second: Request) -> str | None:
    """The field in which two requests under one key ask different things, if any."""
    for name in ("kind", "action", "args", "form", "requester"):
        if not exact_json.same(getattr(first, name), getattr(second, name)):
            return name
    # A box belongs to the screenshot, which may be new.
    shown = [[(each.id, each.label, each.needs_text) for each in options_of(r)] for r in (first, second)]
    return "options" if shown[0] != shown[1] else None


def require_same(first: Request, again: Request, request_id: str) -> None:
    """A repeated key rejoins its request only if it asks the same."""
    if field := difference(first, again):
        detail = f"The key {again.key!r} was used with other {field}. Give this call a key of its own."
        raise Problem(409, "key_conflict", detail, request_id=request_id)
