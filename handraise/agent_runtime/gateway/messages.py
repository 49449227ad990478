"""JSON-RPC messages. MCP has two eras: the legacy one has sessions, and the modern one does without."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from handraise.util import exact_json, limits
from handraise.util.problem import Problem

Message = dict[str, Any]
Sink = Callable[[Message], None]

PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32602, -32603
MOST_BYTES = 64 * 1024 * 1024
PREFIX = "io.modelcontextprotocol/"
VERSION, CAPABILITIES = f"{PREFIX}protocolVersion", f"{PREFIX}clientCapabilities"
EDGE_BYTES = 1024  # of a message that cannot be read, how much of each end is searched for its id

_ID = rb'"id"\s*:\s*(-?\d{1,30}|"(?:[^"\\]|\\.)*")'
_PLAIN_MEMBER = rb'"(?:jsonrpc|method)"\s*:\s*"[^"]*"'
_ID_FIRST = re.compile(rb"\A(?:\xef\xbb\xbf)?\s*\{\s*(?:%s\s*,\s*)*%s" % (_PLAIN_MEMBER, _ID))
_ID_LAST = re.compile(rb",\s*%s(?:\s*,\s*%s)*\s*\}\s*\Z" % (_ID, _PLAIN_MEMBER))


class Fault(Exception):
    """Becomes a JSON-RPC error."""

    def __init__(self, code: int, message: str, data: Any = None, *, status: int | None = None) -> None:
        super().__init__(message)
        self.error: dict[str, Any] = {"code": code, "message": message} | (
            {} if data is None else {"data": data}
        )
        self.status = status  # for HTTP, where the code does not say it

        self.about: Any = None  # the id of a request that could not be read

    def reply(self, to: Any = None) -> Message:
        return {"jsonrpc": "2.0", "id": self.about if to is None else to, "error": self.error}

    def of(self, start: bytes, end: bytes) -> "Fault":
        """For a request with these ends. A client that is not told which it was would wait for it."""
        start, end = start[:EDGE_BYTES], end[-EDGE_BYTES:]
        if b'"method"' in start + end and (found := _ID_FIRST.match(start) or _ID_LAST.search(end)):
            with suppress(ValueError):
                self.about = exact_json.loads(found[1])
        return self


def too_long(start: bytes, end: bytes) -> Fault:
    return Fault(INVALID_REQUEST, f"A message may have {MOST_BYTES >> 20} MB.", status=413).of(start, end)


def read(data: bytes) -> Message:
    """A client's message, with only the keys that were judged, lest a server read another than we did."""
    try:
        body = exact_json.parse(data.removeprefix(b"\xef\xbb\xbf"), object)
    except Problem as problem:
        raise _unreadable(data, problem).of(data, data) from None
    if not isinstance(body, dict):
        raise Fault(INVALID_REQUEST, "Send one JSON-RPC object at a time. Batches are not taken.")
    method = body.get("method")
    if "method" not in body:
        keys, fits = ("id", "result", "error"), "id" in body and ("result" in body or "error" in body)
    else:
        keys, fits = ("id", "method", "params"), isinstance(method, str) and is_id(body.get("id", 0))
    if not fits or body.get("jsonrpc") != "2.0":
        raise Fault(INVALID_REQUEST, "This is no JSON-RPC 2.0 request, notification or response.").of(
            data, data
        )
    if str(method).strip().casefold() == "tools/call" and (method != "tools/call" or "id" not in body):
        raise Fault(INVALID_REQUEST, "A tool call needs an id, and the method 'tools/call'.")
    return {"jsonrpc": "2.0"} | {key: body[key] for key in keys if key in body}


def _unreadable(data: bytes, problem: Problem) -> Fault:
    if problem.status == 413:
        return Fault(INVALID_PARAMS, f"Values may nest {limits.NESTING} deep. Flatten them.")
    try:
        json.dumps(json.loads(data), ensure_ascii=False).encode()
    except UnicodeEncodeError:
        return Fault(
            INVALID_PARAMS,
            "Text must be whole Unicode, and this has half of a character (a lone surrogate),"
            " such as an emoji that was cut. Send it whole, or leave it out.",
        )
    except (ValueError, RecursionError):
        pass
    return Fault(PARSE_ERROR, "This is not JSON. Send one UTF-8 object.")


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


def own_request(call: Message, method: str, **params: Any) -> Message:
    """One of the gateway's, in the era of the client's `call`."""
    envelope = {key: value for key, value in meta_of(call).items() if key.startswith(PREFIX)}
    meta = {"_meta": envelope} if is_modern(call) else {}
    return {"jsonrpc": "2.0", "id": 0, "method": method, "params": params | meta}


def failure_in(response: Message) -> str | None:
    if "error" in response:
        return str(part(response, "error").get("message") or "the server gave an error")
    result = part(response, "result")
    if not result.get("isError"):
        return None
    texts = [part(each).get("text") for each in result.get("content") or ()]
    return " ".join(each for each in texts if isinstance(each, str)) or "the tool gave an error"
