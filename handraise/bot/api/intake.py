"""Serves agents that go straight into Redis. Who calls is known from the stream's name alone.

An entry is deleted in the same write as its reply, so one that a killed bot left is served again; each
operation is safe to repeat. A lease gives each stream to one bot at a time, which keeps its calls in order.
"""

import contextlib
import logging
import threading
import time
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from handraise.bot.api import agents
from handraise.bot.commands.handler import Commands
from handraise.model.form import form_fields
from handraise.model.request import Request
from handraise.model.validation import check_name
from handraise.model.view import RequestView
from handraise.model.wire import FORMAT, Envelope, ListQuery, seal
from handraise.store.coordination.lease import Lease
from handraise.store.intake import Streams
from handraise.store.redis.connection import StoreError
from handraise.util import exact_json, limits
from handraise.util.problem import Problem, invalid, too_large

log = logging.getLogger("handraise.bot")

MOST_QUEUED = 50_000
_TURN_ENTRIES = 25
_TURN_SECONDS = 0.25
_BLOCK_SECONDS = 0.25
_REPAIR_SECONDS = 1


def serve_intake(commands: Commands, stop: threading.Event) -> None:
    intake = _Intake(commands)
    failing = False
    while not stop.is_set():
        try:
            if not intake.serve_round():
                stop.wait(_BLOCK_SECONDS)
            failing = False
        except StoreError as error:
            if not failing:
                log.warning("The Redis intake is waiting for Redis: %s", error)
            failing = True
            stop.wait(0.5)
    intake.close()


class _Intake:
    def __init__(self, commands: Commands) -> None:
        self._commands = commands
        self._streams = Streams(commands.store)
        self._leases: dict[str, Lease] = {}
        self._elsewhere: dict[str, float] = {}  # agents that another service serves -> when to look again
        self._repair_at = 0.0

    def serve_round(self) -> bool:
        """Give each agent that has calls one turn. False if there was no stream to wait on."""
        names, now = list(self._commands.setup.config.agents), time.monotonic()
        if now >= self._repair_at:
            self._repair_at = now + _REPAIR_SECONDS
            self._repair(names)
        watched = [name for name in names if self._elsewhere.get(name, 0) <= now]
        if not watched:
            return False
        for agent in self._streams.wait_for_calls(watched, _BLOCK_SECONDS):
            if self._leases.setdefault(agent, Lease(self._commands.store, f"intake-lease:{agent}", 4)).take():
                self._serve_turn(agent)
            else:
                self._elsewhere[agent] = time.monotonic() + _BLOCK_SECONDS
        return True

    def close(self) -> None:
        with contextlib.suppress(StoreError):  # the leases lapse by themselves
            for lease in self._leases.values():
                lease.release()
        self._streams.close()

    def _repair(self, names: list[str]) -> None:
        for agent, dropped in self._streams.repair(names, MOST_QUEUED).items():
            log.warning("%s flooded its intake stream; its %d oldest calls were dropped.", agent, dropped)
            self._commands.record("refused", agent=agent, command="Intake", reason="flooded", count=dropped)

    def _serve_turn(self, agent: str) -> None:
        started, served, replies = time.monotonic(), [], []
        for each in self._streams.oldest(agent, _TURN_ENTRIES):
            if (reply_id := _reply_id(each.call)) is not None:
                replies.append({"reply": reply_id} | self._reply(agent, each.call, each.body, each.age))
            served.append(each.id)
            if time.monotonic() > started + _TURN_SECONDS:
                break
        self._streams.answer(agent, served, replies)
        if unreadable := len(served) - len(replies):
            self._commands.record(
                "refused", agent=agent, command="Intake", reason="malformed", count=unreadable
            )

    def _reply(self, agent: str, call: bytes, body: bytes, age: float) -> dict[str, Any]:
        try:
            envelope = exact_json.parse(call, Envelope)
            _check(envelope, body, age)
            if self._commands.setup.has_lost_its_person(agent):
                raise Problem(401, "unauthorized", "The person whom this agent is tied to has left.")
            status, answer = self._carry_out(agent, envelope, body)
            return {"status": status, **_payload(answer, envelope.seal_to)}
        except Problem as refused:
            problem = refused
        except StoreError:
            raise  # the entry stays, and is served once Redis is back
        except Exception:
            log.exception("The intake failed on a call of %s.", agent)
            problem = Problem(500, "internal", "The service failed on this call. Its log says why.")
        return {"status": problem.status, "body": exact_json.encode(problem.document())}

    def _carry_out(self, agent: str, envelope: Envelope, body: bytes) -> tuple[int, object]:
        commands, target = self._commands, envelope.target
        match envelope.op:
            case "submit":
                view, created = agents.submit(commands, agent, _keyed(body, envelope.id))
                return 201 if created else 200, view
            case "read":
                return 200, agents.read(commands, agent, target)
            case "list":
                return 200, agents.page(commands, agent, exact_json.parse(body or b"{}", ListQuery))
            case "cancel":
                return 200, agents.cancel(commands, agent, target, body)
            case "claim":
                return 200, agents.claim(commands, agent, target, body)
            case "result":
                return 200, agents.report(commands, agent, target, body)
            case "comment":
                return 200, agents.comment(commands, agent, target, body)
            case "submit_plan":
                plan, created = agents.submit_plan(commands, agent, body, envelope.id)
                return 201 if created else 200, plan
            case "read_plan":
                return 200, agents.read_plan(commands, agent, target)
            case "cancel_plan":
                return 200, agents.cancel_plan(commands, agent, target, body)
            case "list_denied":
                return 200, agents.list_denied(commands, agent, body)
            case "record_refusal":
                return 200, agents.record_refusal(commands, agent, body)
            case "redeem":
                raise Problem(403, "forbidden", "A service redeems over HTTP, with its own token.")
            case "screen":
                return 200, agents.share_screen(commands, agent, target, body)
            case "read_task":
                return 200, agents.read_task(commands, agent, target)
            case "update_task":
                return 200, agents.update_task(commands, agent, body, envelope.once or envelope.id)


class _Named(Struct):
    id: str


def _reply_id(call: bytes) -> str | None:
    """None where the entry does not even say whom to reply to."""
    try:
        reply_id = exact_json.parse(call, _Named).id
        check_name("id", reply_id)
    except Problem:
        return None
    return reply_id


def _check(envelope: Envelope, body: bytes, age: float) -> None:
    if envelope.format != FORMAT:
        raise invalid(
            f"This call has format {envelope.format}, and the service reads {FORMAT}. Upgrade the older."
        )
    if len(body) > limits.BODY_BYTES:
        raise too_large("This is larger than any request may be. docs/reference/api.md lists the limits.")
    check_name("target", envelope.target or None)
    check_name("once", envelope.once)
    if envelope.seal_to is not None and len(envelope.seal_to) != 32:
        raise invalid("seal_to is not an X25519 public key: 32 bytes, in base64.")
    if envelope.ttl is not None and age > envelope.ttl:
        raise Problem(503, "late", "The call waited longer than its ttl, and was not carried out.")


def _keyed(body: bytes, call_id: str) -> bytes:
    """Without a key, a submit that is served again after a crash would ask twice."""
    try:
        request = exact_json.parse(body, Request)
    except Problem:
        return body  # `submit` refuses it, on record
    return body if request.key is not None else exact_json.encode(replace(request, key=call_id))


def _payload(answer: object, public_key: bytes | None) -> dict[str, bytes]:
    if public_key is not None:
        try:
            return {"sealed": seal(exact_json.encode(answer), public_key)}
        except ValueError:
            raise invalid("Nothing can be sealed to the key in seal_to. Generate another.") from None
    return {
        "body": exact_json.encode(
            _without_secret_values(answer) if isinstance(answer, RequestView) else answer
        )
    }


def _without_secret_values(view: RequestView) -> RequestView:
    if view.decision is None or not view.decision.values:
        return view
    hidden = [field.name for field in form_fields(view.request.form) if field.secret]
    values = {name: value for name, value in view.decision.values.items() if name not in hidden}
    return replace(view, decision=replace(view.decision, values=values, withheld_fields=hidden))
