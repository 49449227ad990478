"""Checkpoints, RQ and undo, mostly through the examples, in real processes."""

import importlib.util
import subprocess
import sys
from decimal import Decimal
from itertools import takewhile

import pytest
import redis
from rq import Queue, Retry
from rq.serializers import JSONSerializer

from handraise import Listener, Request
from handraise.agent_runtime.client import listener as listener_module
from handraise.model.commands import Act
from tests.agents import ROOT, output
from tests.commands import actor
from tests.fakes.waiting import eventually

EXAMPLES = ROOT / "examples/sdk"
over_http = pytest.mark.parametrize("transport", ["http"])
over_redis = pytest.mark.parametrize("transport", ["redis"])


@pytest.fixture
def queue(world):
    with redis.Redis.from_url(f"{world.redis.url}/1") as connection:
        yield Queue("refunds", connection=connection, serializer=JSONSerializer)


@pytest.fixture
def refund_jobs(world, agents, monkeypatch):
    monkeypatch.setenv("QUEUE_URL", f"{world.redis.url}/1")
    monkeypatch.setenv("HANDRAISE_URL", agents.url)
    monkeypatch.setenv("HANDRAISE_TOKEN", "order-bot-token")
    spec = importlib.util.spec_from_file_location("refund_jobs", EXAMPLES / "refund_jobs.py")
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "refund_jobs", module)
    spec.loader.exec_module(module)
    yield module
    module.client.close()


def work_off(world, agents, folder=EXAMPLES, preload="rq"):
    """Run a stock, forking RQ worker until the queue is empty, and return what it printed."""
    command = ["worker", "refunds", "--burst", "--url", f"{world.redis.url}/1", "--serializer", "json"]
    worker = agents.python(
        "-c",
        f"import {preload}; from rq.cli import main; main()",
        *command,
        cwd=folder,
        stderr=subprocess.STDOUT,
    )
    # Its exit is not awaited: now and then RQ takes a minute to stop its pub/sub thread.
    return "".join(takewhile(lambda line: "done, quitting" not in line, worker.stdout))


@over_http
def test_the_gate_example(world, agents):
    process = agents.python(EXAMPLES / "gate.py", "8812", "120.50")
    world.decide(world.open_requests()[0], args={"amount": Decimal("99.90")})
    assert output(process) == "Refunded 99.90 for order 8812\n"
    assert output(agents.python(EXAMPLES / "gate.py", "8812", "120.50"), status=1) == ""


@over_http
def test_the_testing_example(agents):
    arguments = ["-m", "pytest", "-q", "-p", "no:cacheprovider", EXAMPLES / "test_gate.py"]
    assert "2 passed" in output(agents.python(*arguments, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}))


def test_an_agent_exits_and_two_later_processes_resume_it_once(world, agents):
    output(agents.python(EXAMPLES / "resume.py", "ask"))
    [request] = world.open_requests()
    world.advance(days=3)
    world.decide(request, args={"amount": 99})

    racers = [agents.python(EXAMPLES / "resume.py", "resume") for _ in range(2)]
    assert "".join(map(output, racers)) == "Refunded 99; next: send_apology\n"
    assert world.read(request)["claims"]["act"] | {"at": None} == {
        "at": None,
        "ok": True,
        "detail": "Refunded 99",
    }


def test_unclaimed_lists_what_is_left_to_do_across_pages(world, client):
    world.configure(
        rules=[{"name": "auto", "when": "action == 'small'", "autonomy": "allow"}, *world.config["rules"]]
    )
    rejected, forgotten, done = (
        client.submit(Request("refund", "?", checkpoint=c)) for c in ({"n": 0.5}, None, 1)
    )
    client.submit(Request("refund", "Still open?", checkpoint=2))
    world.decide(rejected, verdict="reject")
    world.decide(forgotten, verdict="reject")
    world.decide(done)
    with done.wait().claim():
        small = [world.submit(action="small", task=f"t{n % 2}")["id"] for n in range(101)]

    assert [(d.status, repr(d.checkpoint)) for d in client.unclaimed("refund")] == [
        ("rejected", "{'n': 0.5}")
    ]
    assert [d.request_id for d in client.unclaimed("small")] == small
    assert [d.request_id for d in client.unclaimed(task="t1")] == small[1::2]


def test_a_job_frees_its_worker_and_the_decision_enqueues_its_continuation_once(
    world, agents, refund_jobs, queue
):
    queue.enqueue(refund_jobs.start_refund, "8812", "120.50")
    work_off(world, agents)
    [request] = world.open_requests()
    assert refund_jobs.listener.poll() == 0

    world.decide(request, args={"amount": Decimal("99.90")})
    second = Listener(refund_jobs.client, queue)
    second.on_decision("refund")(refund_jobs.finish_refund.__wrapped__)
    assert (refund_jobs.listener.poll(), second.poll(), refund_jobs.listener.poll()) == (1, 0, 0)
    [job] = queue.jobs
    assert JSONSerializer.loads(job.data) == ["refund_jobs.finish_refund", None, [request["id"]], {}]

    queue.enqueue(refund_jobs.finish_refund, request["id"])  # even a second job does nothing
    assert work_off(world, agents).count("Refunded 99.90 for order 8812") == 1
    assert {purpose: claim["ok"] for purpose, claim in world.read(request)["claims"].items()} == {
        "resume": True,
        "act": True,
    }


@over_http
def test_a_continuation_that_failed_before_its_claim_is_requeued(
    world, agents, refund_jobs, queue, monkeypatch
):
    monkeypatch.setattr(listener_module, "RETRY_SECONDS", 0)
    refund_jobs.start_refund("8812", "1")
    world.decide(world.open_requests()[0], verdict="reject", feedback="No")
    refund_jobs.listener.poll()
    work_off(world, agents, folder=ROOT)  # it cannot import the handler from here
    assert queue.failed_job_registry.count == 1

    assert refund_jobs.listener.poll() == 1
    assert "Rejected by mei" in work_off(world, agents)


def test_a_retried_job_never_runs_an_approved_action_twice(world, agents, queue):
    module = "tests.agent_runtime.client.retried_jobs"
    world.configure(rules=[{"name": "auto", "autonomy": "allow"}])
    queue.enqueue(f"{module}.refund_twice_then_crash", retry=Retry(max=1))
    queue.enqueue(f"{module}.refund", "8812")
    work_off(world, agents, folder=ROOT, preload=module)

    # Two equal calls in one job, and one in another, are three questions. The retry asks and runs none.
    assert queue.connection.lrange("refunds", 0, -1) == [b"8812"] * 3 + [b"skipped"] * 2
    assert len(world.call("GET", "/v1/requests").json()["items"]) == 3


@over_redis
def test_the_undo_example_runs_its_handler_once(world, agents):
    process = agents.python(EXAMPLES / "undo.py")
    [notice] = eventually(lambda: world.call("GET", "/v1/requests").json()["items"])
    world.commands.apply(notice["id"], Act(actor("mei", "web"), "undo"))
    assert output(process) == "Archived T-204\nRestored T-204, as mei asked\n"

    later = Listener(agents.client())
    later.on_undo("archive")(lambda decision: pytest.fail("it ran twice"))
    assert (later.poll(), world.read(notice)["claims"]["undo"]["ok"]) == (0, True)


@over_http
def test_a_failing_handler_is_on_record_and_stops_no_other(world, client):
    listener, seen = Listener(client), []

    @listener.on_decision("refund")
    async def finish(decision):
        seen.append(1 / decision.checkpoint)

    tickets = [client.submit(Request("refund", "Refund?", checkpoint=n)) for n in (0, 2)]
    for ticket in tickets:
        world.decide(ticket)

    assert (listener.poll(), seen) == (2, [0.5])
    assert world.read(tickets[0])["claims"]["resume"]["detail"] == "ZeroDivisionError: division by zero"


@over_http
def test_a_handler_that_a_worker_could_not_import_is_refused(client, queue):
    with pytest.raises(ValueError, match="top level"):
        Listener(client, queue).on_decision("refund")(lambda decision: None)
