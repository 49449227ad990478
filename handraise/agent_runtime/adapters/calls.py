"""A tool call that waits for a person, the request that asks about it, and the reply for the framework."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from msgspec import Struct

from handraise.agent_runtime.adapters.arguments import (
    as_a_model_sends,
    as_written,
    faults_in,
    without_defaults,
)
from handraise.agent_runtime.errors import HandraiseError, invalid
from handraise.agent_runtime.protocol import exchange, numbers
from handraise.agent_runtime.protocol.decision import Decision, as_detail
from handraise.agent_runtime.protocol.drafting import Fields, request_of
from handraise.agent_runtime.protocol.session import Flow
from handraise.agent_runtime.transports.base import Call
from handraise.model.commands import Report
from handraise.model.request import Bounds, Request
from handraise.util import exact_json

_UNSETTABLE = {"args", "key", "checkpoint", "default", "on_question"}
_SETTABLE = (Fields.__annotations__.keys() | {"action", "title"}) - _UNSETTABLE


class ToolCall(Struct, frozen=True):
    name: str
    args: dict[str, Any]  # as the tool will get them
    id: str | None = None  # the framework's own, where it gives one
    can_edit: dict[str, Bounds] = {}  # the arguments that the framework could take changed
    fields: dict[str, Any] = {}  # of the request, unless the user sets them
    parameters: list[str] | None = None  # all that could ever be edited, where that is known
    defaults: list[str] = []  # the paths in `args` that the model left out


def check_fields(fields: Mapping[str, Any]) -> None:
    if unknown := fields.keys() - _SETTABLE:
        raise TypeError(
            f"An adapter takes no field {min(unknown)!r}. docs/guides/adapters/README.md lists them."
        )


def request_for(call: ToolCall, key: str, for_all: Mapping[str, Any], for_tool: Mapping[str, Any]) -> Request:
    settings = {**for_all, **for_tool}
    given = {name: value(call.args) if callable(value) else value for name, value in settings.items()}
    fields = {"action": call.name, "title": f"Run {call.name}?"} | call.fields | given
    wanted = fields.get("editable") or ()
    if "editable" in for_tool and call.parameters is not None and (vain := {*wanted} - {*call.parameters}):
        raise invalid(
            f"editable names {min(vain)!r}, but {call.name} has no such argument, or its review allows no"
            f" edit. It can take: {', '.join(call.parameters) or 'nothing'}."
        )
    own = wanted if isinstance(wanted, Mapping) else call.can_edit
    # The model may leave an optional argument out, which is no mistake of the user's.
    fields["editable"] = {name: own[name] for name in wanted if name in call.can_edit} or None
    action, title = fields.pop("action"), fields.pop("title")
    return request_of(action, title, fields, args=call.args, defaults=call.defaults, key=key)


class Verdict:
    """Whether one call may run. It may only once `refusal` is cleared, which takes the `act` claim."""

    def __init__(self, call: ToolCall, decision: Decision) -> None:
        self.call = call
        self.decision = decision
        # The item of a plan that this call joined need not list the tool's defaults.
        decision.args = {name: call.args[name] for name in call.defaults if name in call.args} | decision.args
        edited = numbers.changed(call.args, decision.args)
        self.edits: dict[str, Any] = {name: as_a_model_sends(decision.args[name]) for name in edited}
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

    def arguments(self, sent: dict[str, Any]) -> dict[str, Any]:
        """What to pass on, for a call that the model sent like this."""
        shown = as_a_model_sends(self.call.args)
        return sent | {
            name: without_defaults(value, shown[name], self.call.defaults, name)
            for name, value in self.edits.items()
        }

    def refuse(self, reason: str) -> None:
        """For a yes that cannot be used."""
        self.refusal = self._told(f"{self.call.name} was not run, though it was approved. {reason}")

    def admits(self, read: Callable[[], dict[str, Any]]) -> bool:
        """Whether the tool may run with what `read` says it is about to get. If not, the yes is void."""
        try:
            given = read()
        except ValueError as error:
            self.refuse_unfit(error)
            return False
        approved = self.decision.args
        edited = {name: as_written(given[name], approved[name]) for name in self.edits if name in given}
        different = ", ".join(numbers.changed(approved, given | edited))
        if different:
            self.refuse(
                f"It was about to get another {different} than the card showed. If that is a computed"
                " default, call it again with the value written out."
            )
            self.finish(f"not run, since the tool was about to get another {different} than was approved")
        return not different

    def refuse_unfit(self, error: ValueError) -> None:
        faults = faults_in(error)
        what = f"A person set {exact_json.dumps(self.edits)}" if self.edits else "You sent arguments"
        self.refuse(f"{what}, which the tool does not take ({faults}).")
        self.finish(f"not run, since the {'edit' if self.edits else 'call'} does not fit the tool ({faults})")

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
