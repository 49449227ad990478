"""Drives gelab-zero's GUI-MCP server, and puts the GUI agent's questions to people."""

import asyncio
import json
import secrets
from typing import Any

import mcp
from mcp.types import TextContent

from handraise.agent_runtime.adapters.adapter import Adapter, Leg, Options, check_options, step
from handraise.agent_runtime.adapters.calls import ToolCall, Verdict
from handraise.agent_runtime.adapters.pauses import Stop
from handraise.agent_runtime.client.base import BaseClient
from handraise.agent_runtime.errors import HandraiseError
from handraise.agent_runtime.protocol.decision import describe
from handraise.agent_runtime.protocol.session import Flow

_ASKS = "INFO_ACTION_NEEDS_REPLY"


class GelabDriver(Adapter):
    """`run` and `start` take `device_id`, `task` and `max_steps`. The result is the server's own log."""

    _framework = "gelab"

    def __init__(
        self, client: BaseClient, server: Any, *, name: str | None = None, secret: bool = False, **fields: Any
    ) -> None:
        """`server` is a URL, or anything else that `mcp.Client` takes."""
        super().__init__(client, name, None, None, fields)
        self._server = server
        reply = {"type": "string", "title": "Reply", "writeOnly": secret}
        self._form = {"type": "object", "properties": {"reply": reply}, "required": ["reply"]}

    def _begin(self, args: tuple[Any, ...], options: Options) -> Flow[Leg]:
        job = _job(*args, **options)
        options.clear()
        log = yield from self._call("ask_agent", job)
        return log, self._stop(job, log)

    def _restore(self, state: str, options: Options) -> Flow[Any]:
        check_options(options, _job, "device_id", "task", "max_steps")
        saved = json.loads(state)
        device = saved["job"]["device_id"]
        # Before the claim, so that an answer is not used up while the server or the phone is away.
        if device not in (yield from self._call("list_connected_devices", {})):
            raise HandraiseError(f"The device {device!r} is not connected. Connect it, and resume again.")
        return saved["job"], saved["log"]

    def _go_on(self, restored: Any, verdicts: list[Verdict], options: Options) -> Flow[Leg]:
        (job, log), (verdict,) = restored, verdicts
        decision = verdict.decision
        if verdict.refusal is None:
            reply = "\n".join(filter(None, [decision.values["reply"], decision.feedback]))
        elif decision.status == "returned" and decision.feedback and not decision.task_stopped:
            reply = decision.summary
        else:
            # The GUI agent is not told: it would go on tapping, and nothing could hold it to a no.
            reason = "NOBODY_ANSWERED" if decision.status in ("expired", "skipped") else "DECLINED"
            return log | {
                "stop_reason": reason,
                "summary": verdict.refusal if decision else decision.summary,
            }, None
        arguments = job | {"task": None, "session_id": log["session_id"], "reply_from_client": reply}
        try:
            log = yield from self._call("ask_agent", arguments)
        except HandraiseError as error:
            if decision:
                verdict.finish(describe(error))
            raise
        if decision:
            verdict.finish()
        return log, self._stop(job, log)

    def _stop(self, job: dict[str, Any], log: dict[str, Any]) -> Stop | None:
        if log.get("stop_reason") != _ASKS:
            return None
        question = log["final_action"]["agent_action"].get("value") or "The GUI agent needs a reply."
        fields = {"kind": "input", "title": question, "form": self._form, "goal": job["task"]}
        call = ToolCall("gui_question", {"device": job["device_id"]}, fields=fields)
        return Stop(secrets.token_hex(16), [call], json.dumps({"job": job, "log": log}))

    def _call(self, tool: str, arguments: dict[str, Any]) -> Flow[Any]:
        result = yield step(lambda *given: asyncio.run(self._send(*given)), self._send, tool, arguments)
        texts = [each.text for each in result.content if isinstance(each, TextContent)]
        if result.is_error:
            raise HandraiseError(f"gelab-zero's {tool} failed: {' '.join(texts)}")
        # A bare list has no structured form: it comes as one JSON text, and an empty one as nothing.
        return json.loads(texts[0]) if texts else []

    async def _send(self, tool: str, arguments: dict[str, Any]) -> Any:
        # A connection for each call, since a person may take hours between two.
        async with mcp.Client(self._server) as connection:
            return await connection.call_tool(tool, arguments)


def _job(device_id: str, task: str, max_steps: int = 20) -> dict[str, Any]:
    return {"device_id": device_id, "task": task, "max_steps": max_steps}
