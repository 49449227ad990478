"""JSON-RPC messages. MCP has two eras: the legacy one has sessions, and the modern one does without."""

from collections.abc import Callable
from typing import Any

from handraise.util import exact_json
from handraise.util.problem import Problem

Message = dict[str, Any]
Sink = Callable[[Message], None]

PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32602, -32603
MOST_BYTES = 64 * 1024 * 1024
PREFIX = "io.modelcontextprotocol/"
VERSION, CAPABILITIES = f"{PREFIX}protocolVersion", f"{PREFIX}clientCapabilities"


class Fault(Exception):
    """Becomes a JSON-RPC error."""

    def __init__(self, code: int, message: str, data: Any = None, *, status: int | None = None) -> None:
        super().__init__(message)
        self.error: dict[str, Any] = {"code": code, "message": message} | (
            {} if data is None else {"data": data}
        )
        self.status = status  # for HTTP, where the code does not say it

    def reply(self, to: Any) -> Message:
        return {"jsonrpc": "2.0", "id": to, "error": self.error}


def read(data: bytes) -> Message:
    """A client's message, with only the keys that were judged, lest a server read another than we did."""
    try:
        body = exact_json.parse(data.removeprefix(b"\xef\xbb\xbf"), object)
    except Problem:
        raise Fault(PARSE_ERROR, "This is not JSON. Send one UTF-8 object.") from None
    if not isinstance(body, dict):
        raise Fault(INVALID_REQUEST, "Send one JSON-RPC object at a time. Batches are not taken.")
    method = body.get("method")
    if "method" not in body:
        keys, fits = ("id", "result", "error"), "id" in body and ("result" in body or "error" in body)
    else:
        keys, fits = ("id", "method", "params"), isinstance(method, str) and is_id(body.get("id", 0))
    if not fits or body.get("jsonrpc") != "2.0":
        raise Fault(INVALID_REQUEST, "This is no JSON-RPC 2.0 request, notification or response.")
    if str(method).strip().casefold() == "tools/call" and (method != "tools/call" or "id" not in body):
        raise Fault(INVALID_REQUEST, "A tool call needs an id, and the method 'tools/call'.")
    return {"jsonrpc": "2.0"} | {key: body[key] for key in keys if key in body}


def is_id(value: Any) -> bool:
    return type(value) in (int, str)


def is_request(message: Message) -> bool:
    return "method" in message and "id" in message


def part(holder: Any, *path: str) -> dict[str, Any]:
    """The object at `path`, or an empty one."""
    for name in path:
        holder = holder.get(name) if isinstance(holder, dict) else None
    return holder if isinstance(holder, dict) else {}


def meta_of(message: Message) -> dict[str, Any]:
    return part(message, "params", "_meta")


def is_modern(message: Message) -> bool:
    return VERSION in meta_of(message) and message.get("method") != "initialize"


def notification(method: str, **params: Any) -> Message:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def with_params(message: Message, **params: Any) -> Message:
    return message | {"params": part(message, "params") | params}
