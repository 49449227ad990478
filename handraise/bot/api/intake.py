"""Serves agents that go straight into Redis. Who calls is known from the stream's name alone.

An entry is deleted in the same write as its reply, so one that a killed bot left is served again; each
operation is safe to repeat. A lease gives each stream to one bot at a time, which keeps its calls in order.
"""

import contextlib
import logging
import secrets
import threading
import time
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from redis import RedisError

from handraise.bot.api import agents
from handraise.bot.bot import Bot
from handraise.core import exact_json, limits, streams
from handraise.core.envelope import FORMAT, Envelope, ListQuery, seal
from handraise.core.form import form_fields
from handraise.core.problem import Problem, invalid, too_large
from handraise.core.request import Request
from handraise.core.validation import check_name
from handraise.core.view import RequestView
from handraise.store.connection import connect

log = logging.getLogger("handraise.bot")

MOST_QUEUED = 50_000
_LEASE_MS = 4000
_TURN_ENTRIES = 25
_TURN_SECONDS = 0.25
_BLOCK_MS = 250
_REPAIR_SECONDS = 1

# Renewed only when half used, since each write costs an fsync.
_LEASE = """
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
if redis.call('PTTL', KEYS[1]) < ARGV[2] / 2 then redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) end
return 1
"""
_RELEASE = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end"
# An entry with the largest possible id jams a stream for good. Deleting the empty stream forgets that id.
_REPAIR = """
local length = redis.call('XLEN', KEYS[1])
if length == 0 and redis.call('EXISTS', KEYS[1]) == 1 then redis.call('DEL', KEYS[1]) end
if length > tonumber(ARGV[1]) then return redis.call('XTRIM', KEYS[1], 'MAXLEN', ARGV[1]) end
return 0
"""


def serve_intake(bot: Bot, stop: threading.Event) -> None:
    intake = _Intake(bot)
    failing = False
    while not stop.is_set():
        try:
            if not intake.serve_round():
                stop.wait(_BLOCK_MS / 1000)
            failing = False
        except RedisError as error:
            if not failing:
                log.warning("The Redis intake is waiting for Redis: %s", error)
            failing = True
            stop.wait(0.5)
    intake.close()


def _lease_key(agent: str) -> str:
    return f"handraise:intake-lease:{agent}"


class _Intake:
    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._redis = connect(bot.redis_url, text=False)
        self._name = secrets.token_hex(8)
        self._lease = self._redis.register_script(_LEASE)
        self._elsewhere: dict[str, float] = {}  # agents that another bot serves -> when to look again
        self._repair_at = 0.0

    def serve_round(self) -> bool:
        """Give each agent that has calls one turn. False if there was no stream to wait on."""
        names, now = list(self._bot.setup.config.agents), time.monotonic()
        if now >= self._repair_at:
            self._repair_at = now + _REPAIR_SECONDS
            self._repair(names)
        watched = {streams.intake(name): 0 for name in names if self._elsewhere.get(name, 0) <= now}
        if not watched:
            return False
        for stream, _ in self._redis.xread(watched, count=1, block=_BLOCK_MS):
            agent = stream.decode().removeprefix(streams.INTAKE_PREFIX)
            if self._lease(keys=[_lease_key(agent)], args=[self._name, _LEASE_MS]):
                self._serve_turn(agent)
            else:
                self._elsewhere[agent] = time.monotonic() + _BLOCK_MS / 1000
        return True

    def close(self) -> None:
        with contextlib.suppress(RedisError):  # the leases lapse by themselves
            for agent in self._bot.setup.config.agents:
                self._redis.eval(_RELEASE, 1, _lease_key(agent), self._name)
        self._redis.close()

    def _repair(self, names: list[str]) -> None:
        pipeline = self._redis.pipeline(transaction=False)
        for agent in names:
            pipeline.eval(_REPAIR, 1, streams.intake(agent), MOST_QUEUED)
        for agent, dropped in zip(names, pipeline.execute(), strict=True):
            if dropped:
                log.warning("%s flooded its intake stream; its %d oldest calls were dropped.", agent, dropped)
                self._bot.record("refused", agent=agent, command="Intake", reason="flooded", count=dropped)

    def _serve_turn(self, agent: str) -> None:
        stream = streams.intake(agent)
        reading = self._redis.pipeline(transaction=False)
        (seconds, microseconds), entries = reading.time().xrange(stream, count=_TURN_ENTRIES).execute()
        started, unreadable = time.monotonic(), 0
        writing = self._redis.pipeline()
        for entry_id, fields in entries:
            call = fields.get(b"call", b"")
            if (reply_id := _reply_id(call)) is None:
                unreadable += 1
            else:
                # Both times are Redis's own, so no other clock matters.
                age = seconds + microseconds / 1e6 - int(entry_id.partition(b"-")[0]) / 1000
                reply = {"reply": reply_id} | self._reply(agent, call, fields.get(b"body", b""), age)
                writing.xadd(streams.replies(agent), reply, maxlen=streams.REPLIES_LENGTH)
            writing.xdel(stream, entry_id)
            if time.monotonic() > started + _TURN_SECONDS:
                break
        writing.execute()
        if unreadable:
            self._bot.record("refused", agent=agent, command="Intake", reason="malformed", count=unreadable)

    def _reply(self, agent: str, call: bytes, body: bytes, age: float) -> dict[str, Any]:
        try:
            envelope = exact_json.parse(call, Envelope)
            _check(envelope, body, age)
            status, answer = self._carry_out(agent, envelope, body)
            return {"status": status, **_payload(answer, envelope.seal_to)}
        except Problem as refused:
            problem = refused
        except RedisError:
            raise  # the entry stays, and is served once Redis is back
        except Exception:
            log.exception("The intake failed on a call of %s.", agent)
            problem = Problem(500, "internal", "The bot failed on this call. Its log says why.")
        return {"status": problem.status, "body": exact_json.encode(problem.document())}

    def _carry_out(self, agent: str, envelope: Envelope, body: bytes) -> tuple[int, object]:
        bot, target = self._bot, envelope.target
        match envelope.op:
            case "submit":
                view, created = agents.submit(bot, agent, _keyed(body, envelope.id))
                return 201 if created else 200, view
            case "read":
                return 200, agents.read(bot, agent, target)
            case "list":
                wanted = exact_json.parse(body or b"{}", ListQuery)
                return 200, agents.page(
                    bot,
                    agent,
                    status=wanted.status,
                    task=wanted.task,
                    unclaimed=wanted.unclaimed,
                    resumable=wanted.resumable,
                    cursor=wanted.cursor,
                    limit=wanted.limit,
                )
            case "cancel":
                return 200, agents.cancel(bot, agent, target, body)
            case "claim":
                return 200, agents.claim(bot, agent, target, body)
            case "result":
                return 200, agents.report(bot, agent, target, body)
            case "read_task":
                return 200, agents.read_task(bot, agent, target)
            case "update_task":
                return 200, agents.update_task(bot, agent, body, envelope.once or envelope.id)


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
            f"This call has format {envelope.format}, and the bot reads {FORMAT}. Upgrade the older."
        )
    if len(body) > limits.BODY_BYTES:
        raise too_large("This is larger than any request may be. docs/api.md lists the limits.")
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
