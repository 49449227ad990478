import socket

import httpx
import pytest

from handraise import Request, Unavailable
from handraise.agent_runtime.protocol import exchange
from handraise.agent_runtime.transports.base import Call
from handraise.bot.api import agents as operations
from handraise.util.problem import Problem
from tests.agents import ROOT, Agents, in_background, output
from tests.fakes.waiting import eventually


def _is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_a_blocked_process_rides_out_the_death_of_the_bot_and_of_redis(durable_world, transport):
    world = durable_world
    world.write()
    commands = world.serve()
    agents = Agents(world, transport)
    if transport == "redis":  # this Redis has no file in which to keep an ACL
        agents.url = agents.url.replace("order-bot:PASSWORD@", "")
    code = """
import handraise
decision = handraise.Client(agent="order-bot").approve("refund", "Refund?", args={"n": 1}, editable=["n"])
with decision.claim():
    print(decision.args["n"])
"""
    try:
        agent = agents.python("-c", code, cwd=ROOT)
        [request] = world.open_requests()
        commands.kill()
        world.redis.kill()
        assert "is not answering" in agent.stderr.readline()
        world.redis.start()
        eventually(lambda: _is_closed(world.port))
        world.start()
        assert world.decide(request, args={"n": 2}).status_code == 200
        assert output(agent) == "2\n"
        assert len(world.call("GET", "/v1/requests").json()["items"]) == 1
    finally:
        agents.close()


def test_no_reply_raises_unavailable_with_the_key_that_rejoins(world, agents, client):
    world.stop()
    with pytest.raises(Unavailable) as raised:
        client.approve("refund", "Refund?", timeout=0.3)
    world.start()

    if agents.transport == "redis":  # it was queued while the bot was down
        eventually(lambda: world.call("GET", "/v1/requests").json()["items"])
    ticket = client.submit(Request("refund", "Refund?", key=raised.value.key))
    assert [each["id"] for each in world.call("GET", "/v1/requests").json()["items"]] == [ticket.id]


def test_an_outage_past_the_time_out_is_never_a_decision(world, client, blocked):
    now = world.clock()
    world.commands.clock = lambda: now  # so the time-out passes only for the agent
    world.submit(key="k", timeout=0.1)
    call = in_background(client.approve, "refund", "Refund?", key="k")
    eventually(lambda: blocked)
    world.stop()
    client._session.patience = 0.2
    with pytest.raises(Unavailable) as raised:
        call.result(30)
    assert raised.value.key == "k"


@pytest.mark.parametrize("transport", ["redis"])
def test_notices_outlive_their_process_while_the_bot_is_down(world, agents):
    world.stop()
    output(agents.python("-c", "import handraise; c = handraise.Client(); [c.notify('n', t) for t in 'abc']"))
    world.start()
    eventually(lambda: len(world.call("GET", "/v1/requests").json()["items"]) == 3)


def test_a_call_that_began_in_an_outage_goes_through(world, client):
    world.stop()
    call = in_background(client.approve, "refund", "Refund?")
    world.start()
    world.decide(world.open_requests()[0])
    assert call.result(30)


def test_a_503_after_the_commit_neither_asks_twice_nor_loses_the_claim(world, client, monkeypatch):
    def fails_once_after(operation):
        failures = [Problem(503, "unreplicated", "No replica confirmed the write.")]

        def flaky(*arguments):
            result = operation(*arguments)
            if failures:
                raise failures.pop()
            return result

        return flaky

    for name in ("submit", "claim", "report"):
        monkeypatch.setattr(operations, name, fails_once_after(getattr(operations, name)))
    call = in_background(client.gate("refund")(lambda: "ran"))
    [request] = world.open_requests()
    world.decide(request)

    assert call.result(30) == "ran"
    assert [each["claims"]["act"]["ok"] for each in world.call("GET", "/v1/requests").json()["items"]] == [
        True
    ]


def test_notices_and_steps_return_in_an_outage_and_arrive_in_order_afterwards(world, client):
    world.stop()
    with client.task("t") as task:
        for n in range(3):
            task.step(f"step {n}")
            client.notify("draft", f"notice {n}")
    world.start()

    eventually(lambda: world.call("GET", "/v1/tasks/t").json()["status"] == "succeeded")
    assert [step["text"] for step in world.call("GET", "/v1/tasks/t").json()["steps"]] == [
        "step 0",
        "step 1",
        "step 2",
    ]
    notices = world.call("GET", "/v1/requests").json()["items"][::-1]
    assert [each["request"]["title"] for each in notices] == ["notice 0", "notice 1", "notice 2"]


def test_a_claim_that_got_no_reply_can_be_taken_later(world, agents):
    ticket = agents.client().submit(Request("refund", "Refund?"))
    world.decide(ticket)
    impatient = agents.client()
    decision = impatient.ticket(ticket.id).wait()
    impatient._session.patience = 0.1
    world.stop()
    with pytest.raises(Unavailable), decision.claim():
        pytest.fail("it ran")
    world.start()

    with ticket.wait().claim():
        pass
    assert world.read(ticket)["claims"]["act"]["ok"] is True


def test_notify_returns_before_the_bot_has_it_and_logs_a_refusal(world, client, monkeypatch, caplog):
    monkeypatch.setattr(exchange, "GRACE_SECONDS", 3600)  # any wait for the reply would now hang
    world.stop()
    in_background(client.notify, "draft", "Saved a draft", requester="nobody").result(30)
    world.start()
    eventually(lambda: "did not take a submit call" in caplog.text and "nobody" in caplog.text)


def test_a_step_whose_reply_was_lost_is_recorded_once(world, client):
    again = Call("update_task", body=b'{"task": "t", "step": "Opened the order"}')
    another = Call("update_task", body=again.body)
    for call in (again, again, another):
        assert client._session.transport.send(call, 30).status == 200
    assert len(world.call("GET", "/v1/tasks/t").json()["steps"]) == 2


@pytest.mark.parametrize("transport", ["http"])
@pytest.mark.parametrize("status", [404, 200])
def test_a_wait_rides_out_the_page_that_a_proxy_shows_during_a_restart(world, client, monkeypatch, status):
    ticket = client.submit(Request("refund", "Refund?"))
    world.decide(ticket)
    http = client._session.transport._client
    pages, send = [httpx.Response(status, html="<p>Back soon") for _ in range(4)], http.send
    monkeypatch.setattr(http, "send", lambda request, **how: pages.pop() if pages else send(request, **how))
    assert ticket.wait(30) and not pages
