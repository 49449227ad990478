"""What each adapter tells its real framework, with scripted people."""

import asyncio
import dbm.dumb
import subprocess
import sys
from decimal import Decimal
from typing import TypedDict

import agents
import pydantic_ai
import pytest
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel
from pydantic_ai.models.function import FunctionModel

from handraise import (
    AlreadyClaimed,
    Client,
    Declined,
    HandraiseError,
    Invalid,
    Paused,
    Refused,
    Request,
    Unavailable,
)
from handraise.adapters import GelabDriver, LangGraphAdapter, OpenAIAgentsAdapter, PydanticAIAdapter
from handraise.agent_runtime.protocol import flows
from handraise.testing import ScriptedClient, answer, approve, later, reject, send_back, silence
from tests.agent_runtime.adapters.shops import EDITING, KINDS, Shop
from tests.agents import in_background, revoke_at_claim
from tests.fakes.gelab import FakeGelab
from tests.fakes.waiting import eventually

ONE, TWO = [[("A1", 1200)]], [[("A1", 1200), ("B2", 80.5)]]
THREAD = {"configurable": {"thread_id": "t"}}

every_kind = pytest.mark.parametrize("kind", KINDS)


@every_kind
@pytest.mark.parametrize("awaited", [False, True])
def test_equal_calls_get_their_own_answers_turn_after_turn(open_shop, kind, awaited):
    turns = [[("A1", 5), ("A1", 5)], [("A1", 5), ("C3", 7)]]
    shop = open_shop(
        kind, turns, approve("Say sorry"), reject("Once is enough"), send_back("Later"), approve()
    )
    told = shop.told(asyncio.run(shop.adapter.arun(*shop.input))) if awaited else shop.run()
    assert shop.refunds == ["A1 5", "C3 7"]
    assert shop.script.results() == [("refund", True)] * 2
    assert "Rejected by approver" in told and "Once is enough" in told
    assert "Sent back by approver" in told and "Say sorry" in told


@every_kind
def test_a_run_under_a_plan_asks_nothing_and_does_only_its_items(world, tmp_path, kind):
    with Client(world.start().url, "order-bot-token") as client, client.task("job"):
        items = [
            Request("refund", "Refund?", args={"order": each, "amount": 5}) for each in ("A1", "B2", "C3")
        ]
        first, struck, last = client.plan("Clean-up", items, exclusive=True).request_ids
        world.decide(first)
        world.decide(struck, verdict="reject")
        shop = Shop(kind, client, tmp_path, [[("A1", 5), ("B2", 5)], [("C3", 5), ("D4", 5)]])
        paused = shop.adapter.start(*shop.input)
        world.decide(last)
        assert shop.adapter.ready() == [paused.id] and not shop.adapter.resume(paused.id).paused
    assert shop.refunds == ["A1 5", "C3 5"]


@every_kind
@pytest.mark.parametrize("strategy", ["expire", "skip"])
def test_silence_is_neither_a_yes_nor_a_refusal(open_shop, kind, strategy):
    shop = open_shop(kind, ONE, silence(), on_timeout=strategy)
    told = shop.run()
    assert shop.refunds == [] and "Nobody answered" in told and "reject" not in told.lower()


@every_kind
def test_a_run_that_timed_out_goes_on_once_all_is_answered(open_shop, kind):
    shop = open_shop(kind, TWO, approve(), silence())
    with pytest.raises(Paused):
        shop.run()
    assert shop.adapter.ready() == [] and shop.adapter.resume("req_1").paused and shop.refunds == []
    shop.script.decide(approve())
    assert asyncio.run(shop.adapter.aready()) == ["req_1"]
    assert not asyncio.run(shop.adapter.aresume("req_1")).paused
    with pytest.raises(AlreadyClaimed):
        shop.adapter.resume("req_1")
    assert shop.refunds == ["A1 1200", "B2 80.5"]


@every_kind
def test_an_outage_runs_nothing(world, tmp_path, kind):
    with Client(world.url, "order-bot-token", patience=0.01) as client:  # this bot was never started
        shop = Shop(kind, client, tmp_path, ONE)
        with pytest.raises(Unavailable):
            shop.adapter.run(*shop.input)
    assert shop.refunds == []


def test_an_approval_that_lapsed_runs_nothing(world, tmp_path):
    world.start(rules=[{"name": "brief", "valid_for": "5m", "steps": [{"to": ["mei"]}]}])
    with Client(world.url, "order-bot-token") as client:
        shop = Shop("pydantic", client, tmp_path, ONE)
        run = shop.adapter.start(*shop.input)
        world.decide(run.id)
        world.advance(minutes=6)
        assert "valid_for" in shop.told(shop.adapter.resume(run.id).result)
    assert shop.refunds == []


@every_kind
def test_a_run_goes_on_without_the_calls_whose_yes_was_taken_back(world, tmp_path, monkeypatch, kind):
    revoke_at_claim(world.start(), monkeypatch)
    with Client(world.url, "order-bot-token") as client:
        shop = Shop(kind, client, tmp_path, TWO)
        run = shop.adapter.start(*shop.input)
        for ticket in run.tickets:
            world.decide(ticket)
        told = shop.told(shop.adapter.resume(run.id).result)
    assert shop.refunds == [] and told.count("Wrong order") == 2


@pytest.mark.parametrize("kind", EDITING)
def test_an_edit_that_the_tool_would_refuse_stops_only_its_own_call(open_shop, kind):
    shop = open_shop(kind, TWO, approve(order="no such order"), approve(amount=Decimal("7.25")))
    told = shop.run()
    assert shop.refunds == ["B2 7.25"] and "7.25" in told and "pattern" in told
    assert shop.script.results() == [("refund", False), ("refund", True)]


@pytest.mark.parametrize("kind", ["batched", "per_call", "openai"])
def test_edit_is_hidden_where_the_framework_takes_none(open_shop, kind):
    shop = open_shop(kind, ONE, approve(), allowed={"allowed_decisions": ["approve", "reject"]})
    shop.run()
    assert not shop.script.requests[0].editable and shop.refunds == ["A1 1200"]


@every_kind
def test_a_tool_that_fails_is_reported_as_failed(open_shop, kind):
    shop = open_shop(kind, [[("broken", 1)]], approve())
    if kind == "openai":
        shop.run()
    else:
        with pytest.raises(RuntimeError, match="the bank"):
            shop.run()
    assert shop.script.results() == [("refund", False)]


@every_kind
def test_a_tool_stays_done_when_the_model_fails_afterwards(open_shop, kind):
    shop = open_shop(kind, ONE, approve())
    shop.before_last_reply = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        shop.run()
    assert shop.script.results() == [("refund", True)] and shop.script.results("resume") == [
        ("refund", False)
    ]


def test_a_crash_between_two_requests_is_made_good(open_shop, monkeypatch):
    shop, submit = open_shop("pydantic", TWO, approve(), approve()), flows.submit
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(flows, "submit", lambda to, each: submit(to, each) if each.checkpoint else 1 / 0)
        shop.run()
    shop.adapter.resume(*shop.adapter.ready())
    assert shop.refunds == ["A1 1200", "B2 80.5"]


def test_a_resumed_run_keeps_its_task_and_requester(open_shop):
    shop = open_shop("openai", ONE + ONE, later(), later())
    with shop.client.task("order-1", requester="lena"):
        run = shop.adapter.start(*shop.input)
    shop.script.decide(approve())
    assert shop.adapter.resume(run.id).paused
    assert [(each.task, each.requester) for each in shop.script.requests] == [("order-1", "lena")] * 2


@pytest.mark.parametrize(("kind", "option"), [("openai", "context"), ("pydantic", "deps")])
def test_live_objects_are_not_stored_and_must_be_passed_again(open_shop, kind, option):
    shop, live = open_shop(kind, ONE, later()), {option: Decimal("987654321")}
    run = shop.adapter.start(*shop.input, **live)
    assert "987654321" not in str(shop.script.requests[0].checkpoint)
    shop.script.decide(approve())
    with pytest.raises(Invalid, match=f"{option}="):
        shop.adapter.resume(run.id)
    shop.adapter.resume(run.id, **live)
    assert shop.refunds == ["A1 1200"]


def test_a_large_state_needs_a_store(open_shop, tmp_path):
    shop = open_shop("pydantic", ONE)
    with pytest.raises(Invalid, match="store="):
        shop.adapter.start("x" * 2**20)
    assert shop.script.requests == []
    with dbm.dumb.open(str(tmp_path / "runs"), "c") as store:
        shop = open_shop("pydantic", ONE, later(), store=store)
        run = shop.adapter.start("x" * 2**20)
        shop.script.decide(approve())
        assert len(store) == 1
        shop.adapter.resume(run.id)
        assert shop.refunds == ["A1 1200"] and len(store) == 0


def test_an_adapter_leaves_other_agents_runs_alone(open_shop, tmp_path):
    shop = open_shop("pydantic", ONE, later())
    run = shop.adapter.start(*shop.input)
    shop.script.decide(approve())
    other = Shop("pydantic", shop.client, tmp_path, ONE, name="other").adapter
    assert other.ready() == [] and shop.adapter.ready() == [run.id]
    with pytest.raises(Invalid, match="no paused run"):
        other.resume(run.id)
    with pytest.raises(TypeError, match="'editible'"):
        open_shop("pydantic", ONE, tools={"refund": {"editible": ["amount"]}})


def test_openai_hooks_still_run_and_a_reworded_failure_is_not_called_done(open_shop):
    class Hooks(agents.RunHooks):
        async def on_tool_start(self, *event):
            seen.append("start")

        async def on_tool_end(self, *event):
            seen.append("end")

    seen, shop = [], open_shop("openai", [[("broken", 1)]], approve())
    shop.run(hooks=Hooks(), run_config=agents.RunConfig(tool_error_formatter=lambda error: "Oops"))
    assert seen == ["start", "end"] and shop.script.results() == [("refund", None)]


def test_pydantic_shows_defaults_and_edits_a_lone_model_parameter():
    class Refund(BaseModel):
        amount: Decimal
        currency: str = "CNY"

    def reply(messages, info):
        call = pydantic_ai.ToolCallPart("refund", {"amount": "12.50"})
        return pydantic_ai.ModelResponse([pydantic_ai.TextPart("ok") if got else call])

    def refund(wanted: Refund):
        got.append(wanted)

    got, client = [], ScriptedClient(approve(amount=Decimal("0.10"), currency="EUR"))
    tools = [pydantic_ai.Tool(refund, requires_approval=True)]
    agent = pydantic_ai.Agent(
        FunctionModel(reply), tools=tools, output_type=[str, pydantic_ai.DeferredToolRequests]
    )
    PydanticAIAdapter(client, agent, editable=["amount", "currency"]).run("Go")
    assert client.script.requests[0].args == {"amount": Decimal("12.50"), "currency": "CNY"}
    assert got == [Refund(amount=Decimal("0.10"), currency="EUR")]


def test_a_thread_that_moved_on_is_not_resumed(open_shop):
    shop = open_shop("batched", ONE, later(), later())
    stale = shop.adapter.start(*shop.input)
    assert shop.adapter.start(None, shop.thread).id == stale.id
    shop.agent.invoke(Command(resume={"decisions": [{"type": "reject"}]}), shop.thread)
    shop.script.decide(approve())
    with pytest.raises(Refused, match="moved on"):
        shop.adapter.resume(stale.id)
    assert shop.refunds == [] and shop.adapter.ready() == []


def test_a_checkpointer_without_the_thread_uses_nothing_up(open_shop, tmp_path):
    shop = open_shop("per_call", ONE, later())
    run = shop.adapter.start(*shop.input)
    shop.script.decide(approve())
    with pytest.raises(Invalid, match="outlives the process"):
        Shop("per_call", shop.client, tmp_path, ONE).adapter.resume(run.id)
    shop.adapter.resume(run.id)
    assert shop.refunds == ["A1 1200"]


class State(TypedDict):
    paid: list


def graph_of(node):
    return StateGraph(State).add_node("pay", node).add_edge(START, "pay").compile(InMemorySaver())


def test_a_nodes_block_never_runs_twice_or_on_a_no():
    def pay_twice(state):
        for amount in (1.5, 2):
            with LangGraphAdapter.approval("pay", amount=amount) as args:
                paid.append(args["amount"])

    paid = []
    with pytest.raises(Declined, match="Too much"):
        LangGraphAdapter(ScriptedClient(reject("Too much")), graph_of(pay_twice)).run({"paid": []}, THREAD)
    with pytest.raises(HandraiseError, match="a node of its own"):
        LangGraphAdapter(ScriptedClient(approve(), approve()), graph_of(pay_twice)).run({"paid": []}, THREAD)
    assert paid == [1.5]


def test_an_interrupt_of_another_shape_is_left_to_the_caller():
    client = ScriptedClient()
    run = LangGraphAdapter(client, graph_of(lambda state: interrupt("Sure?"))).start({"paid": []}, THREAD)
    assert not run.paused and run.result["__interrupt__"][0].value == "Sure?" and client.script.requests == []


@pytest.mark.parametrize(
    ("move", "reason", "summary"),
    [(reject("Not today"), "DECLINED", "Not today"), (silence(), "NOBODY_ANSWERED", "Nobody answered")],
)
def test_the_gui_agent_stays_stopped_without_an_answer(move, reason, summary):
    gelab = FakeGelab()
    log = GelabDriver(ScriptedClient(move), gelab.server, on_timeout="expire").run("phone-1", "Order a latte")
    assert log["stop_reason"] == reason and summary in log["summary"] and gelab.replies == []


def test_the_gui_agent_gets_feedback_and_secret_replies():
    gelab = FakeGelab(["This shop?", "The code?"])
    client = ScriptedClient(send_back("The one by the station"), answer(reply="493817"))
    log = asyncio.run(GelabDriver(client, gelab.server, secret=True).arun("phone-1", task="Order a latte"))
    assert log["stop_reason"] == "TASK_COMPLETED_SUCCESSFULLY"
    assert "The one by the station" in gelab.replies[0] and gelab.replies[1] == "493817"
    assert client.script.requests[1].form["properties"]["reply"]["writeOnly"]


def test_an_answer_waits_for_the_phone():
    gelab, client = FakeGelab(), ScriptedClient(later())
    driver = GelabDriver(client, gelab.server)
    run = driver.start("phone-1", "Order a latte")
    client.script.decide(answer(reply="Large"))
    gelab.devices = []
    with pytest.raises(HandraiseError, match="not connected"):
        driver.resume(run.id)
    gelab.devices = ["phone-1"]
    driver.resume(run.id)
    assert gelab.replies == ["Large"]


def test_no_framework_is_loaded_until_it_is_named():
    code = """
import sys, handraise.adapters
assert not {"langgraph", "agents", "pydantic_ai", "mcp"} & sys.modules.keys()
sys.modules["agents"] = None
from handraise.adapters import OpenAIAgentsAdapter
"""
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "pip install 'openai-agents" in errors.splitlines()[-1]


@pytest.mark.parametrize("kind", ["batched", "per_call"])
def test_an_agent_inside_a_graph(open_shop, kind):
    shop = open_shop(kind, ONE + TWO, approve(amount=1), approve(amount=2), reject())
    shop.agent.checkpointer = None
    outer = StateGraph(MessagesState).add_node("shop", shop.agent).add_edge(START, "shop")
    LangGraphAdapter(shop.client, outer.compile(InMemorySaver()), editable=["amount"]).run(*shop.input)
    assert shop.refunds == ["A1 1", "A1 2"] and shop.script.results() == [("refund", True)] * 2


def test_an_openai_agent_as_a_tool_with_the_callers_context(open_shop):
    def reply(call):
        done = any("output" in item for item in call.input)
        return [assistant_message("ok") if done else function_call("shop", {"input": "Go"}, call_id="outer")]

    class Hooks(agents.RunHooks):
        async def on_agent_end(self, wrapper, *event):
            contexts.append(wrapper.context)

    contexts, shop = [], open_shop("openai", TWO, reject(), approve())
    model = ScriptedModel([ModelStep.respond(reply)] * 2)
    outer = agents.Agent("outer", tools=[shop.agent.as_tool("shop", "Refunds")], model=model)
    OpenAIAgentsAdapter(shop.client, outer).run("Go", context=shop, hooks=Hooks())
    assert shop.refunds == ["B2 80.5"] and contexts == [shop]


def test_a_claimed_run_outwaits_an_outage(world, tmp_path, caplog):
    with Client(world.start().url, "order-bot-token") as client:
        shop = Shop("pydantic", client, tmp_path, ONE + TWO)
        first = shop.adapter.start(*shop.input)
        world.decide(first.id)
        next_calls = shop.next_calls

        def go_down_then_reply(made):
            world.stop()
            client._session.patience = 0.01
            return next_calls(made)

        shop.next_calls = go_down_then_reply
        resuming = in_background(shop.adapter.resume, first.id)
        eventually(lambda: "The run waits" in caplog.text, 60)
        world.start()
        assert len(resuming.result(60).tickets) == 2
        eventually(lambda: world.read(first.id)["claims"]["act"]["ok"])
    assert shop.refunds == ["A1 1200"]


@pytest.mark.parametrize("kind", ["batched", "per_call"])
@pytest.mark.parametrize("move", [reject(), approve(amount=1)])
def test_a_when_that_turns_false_cannot_undo_the_answer(open_shop, kind, move):
    review = {
        "allowed_decisions": ["approve", "edit", "reject"],
        "when": lambda call: not shop.script.requests,
    }
    shop = open_shop(kind, ONE, move, allowed=review)
    with pytest.raises(HandraiseError, match="without its approval"):
        shop.run()
    assert shop.refunds == []


@every_kind
def test_a_new_message_withdraws_what_the_conversation_had_asked(world, tmp_path, kind):
    world.start()
    with Client(world.url, "order-bot-token") as client:
        shop = Shop(kind, client, tmp_path, TWO)
        options = {"session": agents.SQLiteSession("chat")} if kind == "openai" else {}
        stale = shop.adapter.start(*shop.input, **options)
        world.decide(stale.tickets[1])
        if kind == "pydantic":
            options["conversation_id"] = stale.result.conversation_id
        shop.turns = []
        shop.adapter.run(*shop.input, **options)
        withdrawn, approved = (world.read(each) for each in stale.tickets)
        assert withdrawn["status"] == "cancelled" and approved["claims"]["act"]["ok"] is False
        assert shop.adapter.ready() == []
        with pytest.raises(Refused, match="new message"):
            shop.adapter.resume(stale.id, **options if kind == "openai" else {})
    assert shop.refunds == []
