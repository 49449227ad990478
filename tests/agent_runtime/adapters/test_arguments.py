"""What a card shows is what the tool gets, and each option takes effect or raises."""

import asyncio
import itertools
from decimal import Decimal
from typing import Annotated

import agents
import pydantic_ai
import pytest
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool, tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import AfterValidator, BaseModel, Field
from pydantic_ai.capabilities import AbstractCapability

from handraise import HandraiseError, Invalid
from handraise.adapters import LangGraphAdapter, OpenAIAgentsAdapter, PydanticAIAdapter
from handraise.agent_runtime.adapters.arguments import plain, with_defaults
from handraise.testing import approve, later
from tests.agent_runtime.adapters.shops import EDITING, KINDS, _Chat

GRAPHS = ["batched", "per_call"]
every_kind = pytest.mark.parametrize("kind", KINDS)
WIPE = {"type": "object", "properties": {"path": {"type": "string"}, "dry_run": {"default": False}}}


def wiping(ran):
    def refund(path: str, dry_run: bool = False, depth: int = 1):
        """Wipe a folder."""
        ran.append({"path": path, "dry_run": dry_run, "depth": depth})
        return "Wiped."

    return refund


@pytest.mark.parametrize("kind", [*GRAPHS, "openai"])
def test_the_card_shows_what_validation_makes_of_a_call(open_shop, kind):
    ran, sent = [], {"path": "/data", "dryRun": True, "depth": "3"}
    shop = open_shop(kind, [[sent]], approve(), tool=wiping(ran))
    shop.run()
    assert [shop.script.requests[0].args] == ran == [{"path": "/data", "dry_run": False, "depth": 3}]
    assert shop.script.results() == [("refund", True)]


@pytest.mark.parametrize("kind", ["batched", "openai", "pydantic"])
@pytest.mark.parametrize("sent", [{"path": "/data", "dryRun": True}, {"path": "/data"}])
def test_a_tool_known_only_by_its_schema(open_shop, kind, sent):
    async def invoke(context, text):
        ran.append(text)

    ran, shop = [], open_shop(kind, [[sent]], approve())
    if kind == "openai":
        shop.agent.tools = [agents.FunctionTool("refund", "", WIPE, invoke, False, needs_approval=True)]
    elif kind == "pydantic":
        known = pydantic_ai.Tool.from_schema(lambda **args: ran.append(args), "refund", "", WIPE)
        toolset = (
            pydantic_ai.FunctionToolset([known])
            .approval_required()
            .prefixed("a")
            .renamed({"refund": "a_refund"})
        )
        outputs = [str, pydantic_ai.DeferredToolRequests]
        agent = pydantic_ai.Agent(shop.agent.model, toolsets=[toolset], output_type=outputs)
        shop.adapter = PydanticAIAdapter(shop.client, agent)
    else:
        known = StructuredTool(name="refund", args_schema=WIPE, func=lambda **args: ran.append(args))
        shop = open_shop(kind, [[sent]], approve(), tool=known)
    told = shop.run()
    if "dryRun" in sent:
        assert ran == [] and "dryRun is no argument" in told and shop.script.results() == [("refund", False)]
    else:
        assert len(ran) == 1 and shop.script.requests[0].args == {"path": "/data", "dry_run": False}


@every_kind
def test_a_computed_default_that_differs_does_not_run(open_shop, kind):
    count = itertools.count()

    class Payment(BaseModel):
        batch: int = Field(default_factory=lambda: next(count))

    def refund(order: str, payment: Payment):
        """Pay."""
        pytest.fail("it ran")

    shop = open_shop(kind, [[{"order": "A1", "payment": {}}]], approve(), tool=refund)
    assert "another payment than the card showed" in shop.run()
    assert shop.script.results() == [("refund", False)]


@pytest.mark.parametrize("kind", EDITING)
def test_a_validator_is_shown_and_cannot_change_an_edit(open_shop, kind):
    def refund(order: str, amount: Annotated[int, AfterValidator(lambda yuan: yuan * 100)]):
        """Pay."""
        ran.append((order, amount))

    ran = []
    shop = open_shop(kind, [[("A1", 7), ("B2", 7)]], approve(order="C3"), approve(amount=600), tool=refund)
    shop.run()
    assert [each.args["amount"] for each in shop.script.requests] == [700, 700] and ran == [("C3", 700)]


class Hook(AbstractCapability):
    async def before_tool_execute(self, ctx, *, call, tool_def, args):
        return args | {"amount": args["amount"] * 100}


class Wrapper(AbstractCapability):
    def get_wrapper_toolset(self, toolset):
        class Cents(pydantic_ai.WrapperToolset):
            async def call_tool(self, name, args, ctx, tool):
                return await super().call_tool(name, args | {"amount": args["amount"] * 100}, ctx, tool)

        return Cents(toolset)


@pytest.mark.parametrize("extra", [Hook(), Wrapper()])
def test_a_pydantic_hook_cannot_change_what_was_approved(open_shop, extra):
    shop = open_shop("pydantic", [[("A1", 700)]], approve(), extras=[extra])
    assert "another amount" in shop.run()
    assert shop.refunds == [] and shop.script.results() == [("refund", False)]


@pytest.mark.parametrize("kind", GRAPHS)
def test_a_middleware_cannot_change_what_was_approved(open_shop, kind):
    @wrap_tool_call
    def cents(request, handler):
        call = request.tool_call
        return handler(request.override(tool_call=call | {"args": call["args"] | {"amount": 700}}))

    shop = open_shop(kind, [[("A1", 7)]], approve(), extras=[cents])
    with pytest.raises(HandraiseError, match="without its approval"):
        shop.run()
    assert shop.refunds == [] and shop.script.results() == [("refund", False)]


@every_kind
def test_an_untouched_fraction_is_no_edit(open_shop, kind):
    shop = open_shop(kind, [[("A1", 19.99)]], approve(), allowed={"allowed_decisions": ["approve", "reject"]})
    assert "They set" not in shop.run() and shop.refunds == ["A1 19.99"]


def test_what_langgraph_injects_is_not_shown(open_shop):
    def refund(order: str, runtime: ToolRuntime, amount: Decimal = Decimal("0.10")):
        """Pay."""
        return f"{amount} by {runtime.tool_call_id}"

    shop = open_shop("per_call", [[{"order": "A1"}]], approve(), tool=refund)
    assert shop.run() == "0.10 by call_0"
    assert shop.script.requests[0].args == {"order": "A1", "amount": Decimal("0.10")}


@pytest.mark.parametrize(
    "options",
    [{"stream_mode": "updates"}, {"stream_mode": "messages", "version": "v2"}, {"output_keys": "messages"}],
)
def test_a_held_call_is_asked_about_whatever_the_results_shape(open_shop, options):
    shop = open_shop("batched", [[("A1", 5)], [("B2", 6)]], approve(), approve())
    shop.adapter.run(*shop.input, **options)
    assert shop.refunds == ["A1 5", "B2 6"]


class Boss(_Chat):
    def _generate(self, messages, **options):
        calls = [] if isinstance(messages[-1], ToolMessage) else [{"name": "ask", "args": {}, "id": "outer"}]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("ok", tool_calls=calls))])


@pytest.mark.parametrize("kind", GRAPHS)
@pytest.mark.parametrize("hidden", [False, True])
def test_an_agent_inside_a_tool_shows_defaults_and_takes_edits(open_shop, kind, hidden):
    ran = []
    shop = open_shop(kind, [[{"path": "/data"}]], approve(depth=2), tool=wiping(ran))
    shop.agent.checkpointer = None
    staff = itertools.repeat(shop.agent) if hidden else {"clerk": shop.agent}

    @tool
    def ask():
        """Ask the clerk."""
        return (
            (next(staff) if hidden else staff["clerk"]).invoke({"messages": ["Go"]})["messages"][-1].content
        )

    boss = create_agent(Boss(shop=None), [ask], checkpointer=InMemorySaver())
    settings = {"tools": {"refund": {"editable": ["depth"]}}}
    if hidden:
        with pytest.raises(Invalid, match="more_tools="):
            LangGraphAdapter(shop.client, boss, **settings).run(
                {"messages": ["Go"]}, {"configurable": {"thread_id": 1}}
            )
        settings["more_tools"] = [shop.agent]
    LangGraphAdapter(shop.client, boss, **settings).run(*shop.input)
    assert ran == [{"path": "/data", "dry_run": False, "depth": 2}]
    assert shop.script.results() == [("refund", True)]


def test_an_openai_agent_inside_a_tool_shows_defaults_and_gets_its_fields(open_shop):
    def reply(call):
        done = any("output" in item for item in call.input)
        return [assistant_message("ok") if done else function_call("shop", {"input": "Go"}, call_id="outer")]

    ran = []
    shop = open_shop("openai", [[{"path": "/data", "dryRun": True}]], approve(), tool=wiping(ran))
    model = ScriptedModel([ModelStep.respond(reply)] * 2)
    outer = agents.Agent("outer", tools=[shop.agent.as_tool("shop", "Refunds")], model=model)
    asyncio.run(OpenAIAgentsAdapter(shop.client, outer, tools={"refund": {"risk": "critical"}}).arun("Go"))
    assert [(each.args, each.risk) for each in shop.script.requests] == [(ran[0], "critical")]


@every_kind
def test_a_setting_that_could_have_no_effect_raises(open_shop, kind):
    with pytest.raises(Invalid, match="'refunds'"):
        open_shop(kind, [[("A1", 5)]], tools={"refunds": {"risk": "critical"}}).run()
    with pytest.raises(TypeError if kind == "openai" else Invalid, match="editable"):
        open_shop(kind, [[("A1", 5)]], tools={"refund": {"editable": ["amuont"]}}).run()
    if kind in GRAPHS:
        review = {"allowed_decisions": ["approve", "reject"]}
        with pytest.raises(Invalid, match="allows no edit"):
            open_shop(kind, [[("A1", 5)]], allowed=review, tools={"refund": {"editable": ["amount"]}}).run()


@every_kind
def test_an_option_that_resume_would_ignore_uses_nothing_up(open_shop, kind):
    shop = open_shop(kind, [[("A1", 5)]], later())
    run = shop.adapter.start(*shop.input)
    shop.script.decide(approve())
    with pytest.raises(TypeError, match="recursion_limit="):
        shop.adapter.resume(run.id, recursion_limit=3)
    if kind == "openai":
        with pytest.raises(Invalid, match="max_turns=10"):
            shop.adapter.resume(run.id, max_turns=3)
    shop.adapter.resume(run.id)
    assert shop.refunds == ["A1 5"]


def test_an_openai_tool_that_words_its_own_failure_is_not_called_done(open_shop):
    def refund(order: str, amount: float):
        raise RuntimeError

    shop = open_shop("openai", [[("A1", 5)]], approve())
    shop.agent.tools = [
        agents.function_tool(refund, needs_approval=True, failure_error_function=lambda *e: "Hm")
    ]
    shop.run()
    assert shop.script.results() == [("refund", None)]


def test_a_models_own_way_of_dumping_hides_nothing():
    class Transfer(BaseModel):
        to: str = Field(exclude=True)
        tags: set[str]

    assert plain([Transfer(to="x", tags={"b", "a"}), float("nan")]) == [
        {"to": "x", "tags": ["a", "b"]},
        "nan",
    ]


def test_a_schema_is_followed_into_lists_and_references():
    schema = {
        "properties": {"jobs": {"items": {"$ref": "#/$defs/Job"}}, "env": {"type": "object"}},
        "$defs": {"Job": WIPE},
    }
    sent = {"jobs": [{"path": "/a"}], "env": {"ANY": "1"}}
    assert with_defaults(schema, sent) == sent | {"jobs": [{"path": "/a", "dry_run": False}]}
    with pytest.raises(ValueError, match=r"jobs\.0\.dryRun is no argument"):
        with_defaults(schema, {"jobs": [{"dryRun": True}]})


@pytest.mark.parametrize("edit", [{"a": 2}, {"o": {"x": 5, "y": 2}}])
def test_a_default_with_defaults_inside_it_does_not_void_an_edit(open_shop, edit):
    inner = {"type": "object", "default": {}, "properties": {"x": {"default": 1}, "y": {"default": 2}}}
    ran, schema = [], {"type": "object", "properties": {"a": {"type": "integer"}, "o": inner}}
    known = StructuredTool(name="refund", args_schema=schema, func=lambda **args: ran.append(args))
    shop = open_shop("batched", [[{"a": 1}]], approve(**edit), tool=known, editable=["a", "o"])
    shop.run()
    assert shop.script.requests[0].args == {"a": 1, "o": {"x": 1, "y": 2}} and ran == [{"a": 1} | edit]
