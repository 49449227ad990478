"""A tool call that waits for a person, the request that asks about it, and the reply for the framework."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from handraise.agent_runtime.errors import HandraiseError
from handraise.agent_runtime.protocol import exchange
from handraise.agent_runtime.protocol.decision import Decision, as_detail
from handraise.agent_runtime.protocol.drafting import Fields, request_of
from handraise.agent_runtime.protocol.session import Flow
from handraise.agent_runtime.transports.base import Call
from handraise.core import exact_json
from handraise.core.commands import Report
from handraise.core.request import Bounds, Request

if TYPE_CHECKING:
    from pydantic import ValidationError

_SETTABLE = (Fields.__annotations__.keys() | {"action", "title"}) - {"args", "key", "checkpoint", "default"}


class ToolCall(Struct, frozen=True):
    name: str
    args: dict[str, Any]
    id: str | None = None  # the framework's own, where it gives one
    can_edit: dict[str, Bounds] = {}  # the arguments that the framework could take changed
    fields: dict[str, Any] = {}  # of the request, unless the user sets them


def check_fields(fields: Mapping[str, Any]) -> None:
    if unknown := fields.keys() - _SETTABLE:
        raise TypeError(f"An adapter takes no field {min(unknown)!r}. docs/adapters/README.md lists them.")


def request_for(call: ToolCall, key: str, settings: Mapping[str, Any]) -> Request:
    given = {name: value(call.args) if callable(value) else value for name, value in settings.items()}
    fields = {"action": call.name, "title": f"Run {call.name}?"} | call.fields | given
    wanted = fields.get("editable") or ()
    own = wanted if isinstance(wanted, Mapping) else call.can_edit
    # The model may leave an optional argument out, which is no mistake of the user's.
    fields["editable"] = {name: own[name] for name in wanted if name in call.can_edit} or None
    return request_of(fields.pop("action"), fields.pop("title"), fields, args=call.args, key=key)


def bounds_in(schema: Mapping[str, Any], args: Mapping[str, Any]) -> dict[str, Bounds]:
    """What a tool's JSON Schema allows for each argument, so that a person is told while typing."""
    properties = schema.get("properties", {})
    return {name: _bounds(properties[name], args[name]) for name in args if name in properties}


def _bounds(spec: Mapping[str, Any], value: Any) -> Bounds:
    numeric = [each for each in (spec, *spec.get("anyOf", ())) if each.get("type") in ("integer", "number")]
    if len(numeric) != 1 or not exact_json.is_number(value):
        return Bounds()
    (spec,) = numeric
    limits = (spec.get(side.lower(), spec.get(f"exclusive{side}")) for side in ("Minimum", "Maximum"))
    lowest, highest = (None if each is None else Decimal(str(each)) for each in limits)
    return Bounds(lowest, highest, spec["type"])


def as_a_model_sends(value: Any) -> Any:
    """Fractions as floats, which is what frameworks expect, unless that would change the number."""
    if isinstance(value, dict):
        return {name: as_a_model_sends(item) for name, item in value.items()}
    if isinstance(value, list):
        return [as_a_model_sends(item) for item in value]
    return float(value) if isinstance(value, Decimal) and Decimal(str(float(value))) == value else value


class Verdict:
    """Whether one call may run. It may only once `refusal` is cleared, which takes the `act` claim."""

    def __init__(self, call: ToolCall, decision: Decision) -> None:
        self.call = call
        self.decision = decision
        self.args: dict[str, Any] = as_a_model_sends(decision.args)
        self.edits = {
            name: self.args[name] for name, value in decision.args.items() if value != call.args.get(name)
        }
        self.refusal: str | None = self._told(f"{call.name} was not run. {decision.summary}")
        self._result: Call | None = None

    @property
    def note(self) -> str | None:
        """What the model must know about a call that runs: a person's edits, words and instructions."""
        decision = self.decision
        if self.refusal is not None or not (self.edits or decision.feedback or decision.instructions):
            return None
        changed = f" They set {exact_json.dumps(self.edits)}; do not undo that." if self.edits else ""
        return self._told(f"About your call to {self.call.name}: {decision.summary}{changed}")

    def refuse(self, reason: str) -> None:
        """For a yes that cannot be used."""
        self.refusal = self._told(f"{self.call.name} was not run, though it was approved. {reason}")

    def refuse_edit(self, error: "ValidationError") -> None:
        # Pydantic's own message quotes the input, which the card may have masked.
        faults = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        self.refuse(f"A person set {exact_json.dumps(self.edits)}, which the tool does not take ({faults}).")
        self.finish(f"not run, since the edit does not fit the tool ({faults})")

    def finish(self, failure: str | None = None) -> None:
        """Put the result on the cards now: the model may go on for long, or the process may die."""
        if self._result is None:
            report = Report(failure is None, as_detail(failure or "", self.decision._secrets), "act")
            self._result = Call("result", self.decision.request_id, exact_json.encode(report))
            self.decision._session.background.post(self._result)

    def confirm(self) -> Flow[None]:
        """The same report again, which is harmless, for a process that exits with no time to flush."""
        if self._result is not None:
            with suppress(HandraiseError):  # the background goes on trying, and logs a refusal
                yield from exchange.send(self.decision._session, self._result)

    def _told(self, text: str) -> str:
        return f"{text}\n{self.decision.instructions}".rstrip()
