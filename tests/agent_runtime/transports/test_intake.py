"""Straight into Redis: what the ACL allows, and what the bot does with a stream in a bad state."""

import threading

import pytest
import redis

from handraise import Request
from handraise.agent_runtime.protocol import exchange
from handraise.bot.api import intake
from handraise.bot.audit import recorded_events
from handraise.model import streams
from handraise.store.redis import keys
from handraise.util import exact_json
from tests.agents import in_background
from tests.fakes.waiting import eventually

INTAKE, REPLIES = streams.intake("order-bot"), streams.replies("order-bot")
LARGEST_ID = f"{2**64 - 1}-{2**64 - 1}"
REFUND = {"action": "refund", "title": "Refund?"}


@pytest.fixture
def transport():
    return "redis"


@pytest.fixture
def raw(agents):
    """The agent's own credential, without the SDK."""
    with redis.Redis.from_url(agents.url, protocol=2) as connection:
        yield connection


def entry(id, op, body=None, **envelope):
    body = body if isinstance(body, bytes) else exact_json.encode(body or {})
    return {"call": exact_json.encode({"format": 1, "id": id, "op": op} | envelope), "body": body}


def reply_to(raw, id):
    def found():
        return next((f for _, f in raw.xrevrange(REPLIES) if f.get(b"reply") == id.encode()), None)

    fields = eventually(found)
    return int(fields[b"status"]), exact_json.loads(fields[b"body"])


def refusals(world):
    return [
        event.detail["reason"]
        for event in recorded_events(world.commands.store, world.commands.setup.keyring)
        if event.type == "refused"
    ]


def test_the_acl_allows_submitting_and_reading_ones_own_answers_and_nothing_else(world, raw):
    raw.xadd(INTAKE, entry("a", "submit", REFUND))
    status, view = reply_to(raw, "a")
    assert (status, view["agent"], view["status"]) == (201, "order-bot", "pending")

    case = keys.case(view["id"])
    forbidden = [
        ("XADD", streams.intake("other-bot"), "*", "call", "{}"),
        ("XREAD", "STREAMS", streams.replies("other-bot"), 0),
        ("XREAD", "STREAMS", REPLIES, streams.replies("other-bot"), 0, 0),
        ("XREVRANGE", streams.intake("other-bot"), "+", "-"),
        ("XADD", REPLIES, "*", "view", "{}"),
        ("XDEL", REPLIES, "1-1"),
        ("XADD", keys.EVENTS, "*", "event", "{}"),
        ("XREVRANGE", keys.EVENTS, "+", "-"),
        ("XTRIM", keys.EVENTS, "MAXLEN", 0),
        ("GET", case),
        ("SET", case, "{}"),
        ("DEL", case),
        ("SET", INTAKE, "no stream"),
        ("PUBLISH", keys.CHANGED, view["id"]),
        ("SUBSCRIBE", keys.CHANGED),
        ("EVAL", "return 1", 0),
        ("KEYS", "*"),
        ("SCAN", 0),
        ("FLUSHALL",),
        ("MONITOR",),
        ("CONFIG", "GET", "dir"),
        ("ACL", "SETUSER", "order-bot", "+@all"),
    ]
    for command in forbidden:
        with pytest.raises(redis.exceptions.NoPermissionError):
            raw.execute_command(*command)


def test_the_intake_has_no_way_to_decide_or_to_act_as_another_agent(world, raw):
    own, foreign = world.submit(), world.submit("other-bot")
    raw.xadd(INTAKE, entry("decide", "decision", {"verdict": "approve", "revision": 1}, target=own["id"]))
    raw.xadd(INTAKE, entry("posing", "submit", REFUND | {"agent": "other-bot"}))
    for op in ("read", "cancel", "claim"):
        raw.xadd(INTAKE, entry(op, op, target=foreign["id"]))

    assert [reply_to(raw, id)[0] for id in ("decide", "posing", "read", "cancel", "claim")] == [
        422,
        422,
        404,
        404,
        404,
    ]
    assert (world.case(own).status, world.case(foreign).status) == ("pending", "pending")


def test_bad_entries_are_answered_or_dropped_and_hold_nothing_up(world, raw, client):
    raw.xadd(INTAKE, {"junk": b"\xff"})
    raw.xadd(INTAKE, entry("malformed", "submit", b"\xff{"))
    raw.xadd(INTAKE, entry("newer", "submit", REFUND, format=2))
    raw.xadd(INTAKE, entry("badkey", "submit", REFUND, seal_to="AAAA"))
    ticket = client.submit(Request(**REFUND))

    assert [reply_to(raw, id)[0] for id in ("malformed", "newer", "badkey")] == [400, 422, 422]
    assert [each["id"] for each in world.open_requests()] == [ticket.id]
    eventually(lambda: refusals(world).count("malformed") == 2)


def test_a_reply_that_is_not_sealed_holds_no_secret(world, raw):
    form = {"properties": {"code": {"type": "string", "writeOnly": True}, "note": {"type": "string"}}}
    request = world.submit(kind="input", form=form)
    world.decide(request, verdict="answer", values={"code": "4711", "note": "hi"})
    raw.xadd(INTAKE, entry("r", "read", target=request["id"]))

    decision = reply_to(raw, "r")[1]["decision"]
    assert (decision["values"], decision["withheld_fields"]) == ({"note": "hi"}, ["code"])


@pytest.mark.parametrize("trim", [{}, {"maxlen": 0, "approximate": False}])
def test_a_jammed_stream_is_made_anew(world, raw, client, trim):
    world.stop()
    raw.xadd(INTAKE, {"jam": 1}, id=LARGEST_ID, **trim)
    with pytest.raises(redis.ResponseError, match="exhausted"):
        raw.xadd(INTAKE, entry("a", "submit", REFUND))
    world.start()
    assert client.submit(Request(**REFUND)).status == "pending"


def test_a_call_that_was_trimmed_away_is_sent_again(world, raw, client, monkeypatch):
    monkeypatch.setattr(exchange, "FIRST_ATTEMPT_SECONDS", 1)
    world.stop()
    call = in_background(client.submit, Request(**REFUND))
    eventually(lambda: world.commands.store.redis.xlen(INTAKE))
    raw.xadd(INTAKE, {"trim": 1}, maxlen=0, approximate=False)
    world.start()
    assert [call.result(30).id] == [each["id"] for each in world.open_requests()]


def test_a_flood_is_cut_and_does_not_starve_another_agent(world, raw, monkeypatch):
    monkeypatch.setattr(intake, "MOST_QUEUED", 100)
    world.stop()
    for n in range(150):
        raw.xadd(INTAKE, entry(f"f{n}", "submit", REFUND))
    world.commands.store.redis.xadd(streams.intake("other-bot"), entry("polite", "submit", REFUND))
    world.start()

    flood, [polite] = world.open_requests(100), world.open_requests(agent="other-bot")
    assert sum(each["id"] < polite["id"] for each in flood) <= 25
    assert (len(flood), refusals(world)) == (100, ["flooded"])


def test_what_a_killed_bot_left_is_served_again_without_a_second_effect(world, raw):
    calls = [entry("s", "submit", REFUND), entry("t", "update_task", {"task": "t", "step": "Opened"})]
    for call in calls:
        raw.xadd(INTAKE, call)
    first = reply_to(raw, "s")[1]
    reply_to(raw, "t")
    world.stop()
    # As after a kill between the commits and the replies: the entries and the lease are still there.
    world.commands.store.redis.delete(REPLIES)
    world.commands.store.redis.set("handraise:intake-lease:order-bot", "dead", px=500)
    for call in calls:
        raw.xadd(INTAKE, call)
    world.start()

    assert reply_to(raw, "s")[1]["id"] == first["id"]
    assert len(reply_to(raw, "t")[1]["steps"]) == 1


def test_several_bots_keep_an_agents_calls_in_order(world, raw):
    stop = threading.Event()
    others = [in_background(intake.serve_intake, world.commands, stop) for _ in range(2)]
    for n in range(60):
        raw.xadd(INTAKE, entry(f"c{n}", "update_task", {"task": "t", "step": str(n)}))
    reply_to(raw, "c59")
    stop.set()
    for other in others:
        other.result(30)

    assert [step["text"] for step in world.call("GET", "/v1/tasks/t").json()["steps"]] == [
        str(n) for n in range(60)
    ]


def test_a_waiter_whose_answer_was_trimmed_reads_the_stored_one(world, client):
    ticket = client.submit(Request(**REFUND))
    waiting = in_background(ticket.wait)
    reader = client._session.transport._reader
    eventually(lambda: reader._watchers)
    # Holding its lock stalls the reader, as a paused process would be.
    with reader._lock:
        world.commands.store.redis.xadd(REPLIES, {"view": '{"id": "other", "version": 1}'})
        eventually(
            lambda: reader._position.decode() == world.commands.store.redis.xrevrange(REPLIES, count=1)[0][0]
        )
        world.decide(ticket)
        flood = world.commands.store.redis.pipeline()
        for _ in range(streams.REPLIES_LENGTH):
            flood.xadd(
                REPLIES, {"reply": "another process's"}, maxlen=streams.REPLIES_LENGTH, approximate=False
            )
        flood.execute()
    assert waiting.result(30).status == "approved"
