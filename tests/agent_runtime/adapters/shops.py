"""One refund agent in each real framework. Its model makes `turns` of calls, then repeats all it heard."""

import os
import sqlite3
import uuid
from typing import Annotated

import agents
import pydantic_ai
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from pydantic import Field
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from handraise.adapters import LangGraphAdapter, OpenAIAgentsAdapter, PydanticAIAdapter

os.environ["LANGSMITH_TRACING"] = "false"
agents.set_tracing_disabled(True)
pydantic_ai.Agent.instrument_all(False)
pydantic_ai.models.ALLOW_MODEL_REQUESTS = False

KINDS = ["batched", "per_call", "openai", "pydantic"]
EDITING = ["batched", "per_call", "pydantic"]


class Shop:
    def __init__(
        self, kind, client, folder, turns, *, durable=False, allowed=True, tool=None, extras=(), **settings
    ):
        """`tool` replaces the function `refund`, and `extras` are more middleware or capabilities."""
        self.kind, self.ledger, self.turns = kind, folder / "ledger", turns
        self.ledger.touch()
        self.before_last_reply = lambda: None
        self.thread = {"configurable": {"thread_id": uuid.uuid4().hex}}
        self.input = ("Refund them.",)
        editable = [] if kind == "openai" else ["order", "amount", "absent"]
        settings = {"name": "shop", "editable": editable} | settings

        def refund(order: Annotated[str, Field(pattern=r"^\w+$")], amount: Annotated[float, Field(le=5000)]):
            """Refund an order."""
            with self.ledger.open("a") as ledger:
                ledger.write(f"{order} {amount:g}\n")
            if order == "broken":
                raise RuntimeError("the bank said no")
            return f"Refunded {order}."

        refund = tool or refund
        if kind == "openai":
            tool = agents.function_tool(refund, needs_approval=True)
            model = ScriptedModel([ModelStep.respond(self._openai_reply)] * 9)
            self.agent = agents.Agent("shop", tools=[tool], model=model)
            self.adapter = OpenAIAgentsAdapter(client, self.agent, **settings)
        elif kind == "pydantic":
            self.agent = pydantic_ai.Agent(
                FunctionModel(self._pydantic_reply, stream_function=self._pydantic_stream),
                capabilities=list(extras),
                tools=[pydantic_ai.Tool(refund, requires_approval=True)],
                output_type=[str, pydantic_ai.DeferredToolRequests],
            )
            self.adapter = PydanticAIAdapter(client, self.agent, **settings)
        else:
            saver = InMemorySaver()
            if durable:
                saver = SqliteSaver(sqlite3.connect(folder / "graph.db", 60, check_same_thread=False))
            review = HumanInTheLoopMiddleware({"refund": allowed}, interrupt_mode=kind)
            self.agent = create_agent(
                _Chat(shop=self), [refund], middleware=[review, *extras], checkpointer=saver
            )
            self.adapter = LangGraphAdapter(client, self.agent, **settings)
            self.input = ({"messages": [("user", "Refund them.")]}, self.thread)

    @property
    def refunds(self):
        return sorted(self.ledger.read_text().splitlines())

    def told(self, result):
        if isinstance(result, dict):
            return result["messages"][-1].content
        return result.final_output if self.kind == "openai" else result.output

    def next_calls(self, results_so_far):
        """(id, args) of each call of the next turn, or nothing once all are answered."""
        made = 0
        for turn in self.turns:
            if made == results_so_far:
                return [
                    (
                        f"call_{made + index}",
                        call if isinstance(call, dict) else {"order": call[0], "amount": call[1]},
                    )
                    for index, call in enumerate(turn)
                ]
            made += len(turn)
        self.before_last_reply()
        return []

    def _openai_reply(self, call):
        calls = self.next_calls(sum("output" in item for item in call.input))
        told = "\n".join(str(item.get("output") or item.get("content", "")) for item in call.input)
        return [function_call("refund", args, call_id=id) for id, args in calls] or [assistant_message(told)]

    def _pydantic_reply(self, messages, info):
        parts = [part for each in messages if each.kind == "request" for part in each.parts]
        calls = self.next_calls(sum(hasattr(part, "tool_call_id") for part in parts))
        told = pydantic_ai.TextPart("\n".join(str(part.content) for part in parts))
        return pydantic_ai.ModelResponse(
            [pydantic_ai.ToolCallPart("refund", args, id) for id, args in calls] or [told]
        )

    async def _pydantic_stream(self, messages, info):
        for index, part in enumerate(self._pydantic_reply(messages, info).parts):
            if isinstance(part, pydantic_ai.TextPart):
                yield part.content
            else:
                yield {
                    index: DeltaToolCall("refund", part.args_as_json_str(), tool_call_id=part.tool_call_id)
                }


class _Chat(BaseChatModel):
    shop: object
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        results = [each.content for each in messages if isinstance(each, ToolMessage)]
        calls = [
            {"name": "refund", "args": args, "id": id} for id, args in self.shop.next_calls(len(results))
        ]
        reply = AIMessage("" if calls else "\n".join(results), tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])
