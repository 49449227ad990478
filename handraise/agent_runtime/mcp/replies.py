"""What the tools share: the short wait, and answers and errors in words that a model can act on."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations
from pydantic import Field

from handraise.agent_runtime.errors import HandraiseError
from handraise.agent_runtime.protocol.decision import Decision
from handraise.util import exact_json

# The most impatient client known gives a call 5 seconds.
WAIT = 3.0
Wait = Annotated[float, Field(ge=0, le=50, description="Seconds to wait before returning 'pending'.")]
Reply = dict[str, Any]


def add_tool(
    server: MCPServer,
    function: Callable[..., Any],
    *,
    read_only: bool = False,
    only_asks: bool = False,
    redact: Callable[[str], str] = str,
) -> None:
    @wraps(function)
    def tool(**arguments: Any) -> Any:
        try:
            result = function(**arguments)
        except HandraiseError as error:
            raise ToolError(redact(str(error))) from None
        # Written here, since the SDK would turn an amount into a float or a string.
        return exact_json.dumps(result) if isinstance(result, dict) else result

    server.add_tool(
        tool,
        description=inspect.getdoc(function),
        # A client takes a tool for destructive unless told, and would ask its user for leave to ask.
        annotations=ToolAnnotations(read_only_hint=read_only, destructive_hint=not (read_only or only_asks)),
        structured_output=False,
    )


def pending(request_id: str, waiting_for: list[str]) -> Reply:
    return {
        "request_id": request_id,
        "status": "pending",
        "waiting_for": waiting_for,
        "message": "No answer yet, which is not a yes. Call get_human_feedback with this request_id."
        " Do not ask again.",
    }


def decided(decision: Decision) -> Reply:
    reply = {
        "request_id": decision.request_id,
        "status": decision.status,
        "message": decision.summary,
        "by": decision.by,
        "args": decision.args if decision else None,
        "choice": decision.choice,
        "values": decision.values,
        "instructions": decision.instructions,
    }
    return {name: value for name, value in reply.items() if value}
