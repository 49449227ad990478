"""Serves agents on Streamable HTTP, with a path for each server."""

import asyncio
import socket
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from mcp.shared import inbound
from mcp_types import HEADER_MISMATCH, METHOD_NOT_FOUND
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from handraise.agent_runtime.adapters.arguments import as_a_model_sends
from handraise.agent_runtime.gateway import messages
from handraise.agent_runtime.gateway.callers import MODERN, Callers, Line, Lines
from handraise.agent_runtime.gateway.gate import Exchange
from handraise.agent_runtime.gateway.messages import INVALID_PARAMS, INVALID_REQUEST, Fault, Message, part
from handraise.agent_runtime.gateway.servers import Server
from handraise.util import exact_json
from handraise.util.proxies import is_loopback

Servers = Mapping[str, Server | str]  # by path; for one that cannot be served, why

_SESSION = "mcp-session-id"
_QUIET_SECONDS = 10  # proxies and clients drop a connection that says nothing
_STREAM = {"content-type": "text/event-stream", "cache-control": "no-cache", "x-accel-buffering": "no"}


async def serve(callers: Callers, servers: Servers, listener: socket.socket) -> None:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(ClientDisconnect):
            await _Visit(Request(scope, receive), send).answer(callers, servers)

    class Http(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            for each in self.servers:
                each.close()
            sweeping.cancel()
            await asyncio.gather(*(caller.close() for caller in callers.known.values()))
            await super().shutdown(sockets)

    sweeping = asyncio.create_task(callers.sweep())
    config = uvicorn.Config(app, lifespan="off", ws="none", log_level="warning", timeout_graceful_shutdown=1)
    await Http(config).serve([listener])


class _Visit:
    """One HTTP request."""

    def __init__(self, request: Request, send: Send) -> None:
        self._request, self._send = request, send
        self._headers: dict[str, str] = {}
        self._events: asyncio.Queue[Message | None] = asyncio.Queue()
        self._is_streaming = False

    async def answer(self, callers: Callers, servers: Servers) -> None:
        request, message = self._request, None
        try:
            if (server := servers.get(request.url.path.rstrip("/"))) is None:
                where = "The gateway is at /mcp." if "/mcp" in servers else "Each server is at /NAME/mcp."
                raise Fault(INVALID_REQUEST, where, status=404)
            if not _may_call(request.headers.get("origin")):
                raise Fault(INVALID_REQUEST, "A web page of another site may not call this.", status=403)
            caller = await callers.admit(request.headers.get("authorization", ""))
            if isinstance(server, str):
                raise Fault(messages.INTERNAL_ERROR, server, status=503)
            lines = caller.lines_to(server)
            if request.method == "POST":
                message = messages.read(await self._body())
                await self._post(lines, message)
            elif request.method not in ("GET", "DELETE") or _SESSION not in request.headers:
                self._headers["allow"] = "POST"
                raise Fault(INVALID_REQUEST, "Without a session, only POST is taken.", status=405)
            elif request.method == "GET":
                await self._listen(self._session_line(lines))
            else:
                self._session_line(lines)
                lines.end(request.headers[_SESSION])
                await self._reply(None, 200)
        except Fault as fault:
            if fault.status == 401:
                self._headers["www-authenticate"] = "Bearer"
            status = fault.status or inbound.ERROR_CODE_HTTP_STATUS.get(fault.error["code"], 502)
            await self._reply(fault.reply((message or {}).get("id")), status)

    async def _body(self) -> bytes:
        body, size = bytearray(), 0
        async for chunk in self._request.stream():
            body += chunk
            if (size := size + len(chunk)) > messages.MOST_BYTES:  # only its ends, where its id is, are kept
                del body[messages.EDGE_BYTES : -messages.EDGE_BYTES]
            if size > 4 * messages.MOST_BYTES:
                break
        if size > messages.MOST_BYTES:
            raise messages.too_long(bytes(body), bytes(body))
        return bytes(body)

    def _session_line(self, lines: Lines) -> Line:
        if not (session_id := self._request.headers.get(_SESSION)):
            raise Fault(INVALID_REQUEST, "Send initialize first, and then its Mcp-Session-Id.", status=400)
        if (line := lines.find(session_id)) is None:
            raise Fault(INVALID_REQUEST, "This session has ended. Send initialize again.", status=404)
        return line

    async def _post(self, lines: Lines, message: Message) -> None:
        version = self._request.headers.get(inbound.MCP_PROTOCOL_VERSION_HEADER)
        is_modern = messages.is_modern(message) or version not in (None, *HANDSHAKE_PROTOCOL_VERSIONS)
        opened = None
        if is_modern and not messages.is_request(message) and _SESSION not in self._request.headers:
            await self._reply(None, 202)  # its ids are not one client's, and hanging up is how it cancels
            return
        if is_modern:
            line = await self._modern_line(lines, message)
        elif message.get("method") == "initialize" and messages.is_request(message):
            opened, line = lines.open()
            self._headers[_SESSION] = opened
        else:
            line = self._session_line(lines)
        if not messages.is_request(message):
            await line.tell(message)
            await self._reply(None, 202)
        elif not await self._exchange(line, message, is_modern) and opened:
            lines.end(opened)

    async def _modern_line(self, lines: Lines, message: Message) -> Line:
        """The headers repeat parts of the body for proxies on the way, and must agree with it."""
        headers, params = self._request.headers, part(message, "params")
        if twice := inbound.find_duplicated_routing_header(headers.items()):
            raise Fault(HEADER_MISMATCH, f"The header {twice} was sent twice.")
        _require(inbound.classify_inbound_request(message, headers=headers))
        if message["method"] == "initialize":  # it would open a session on a connection that many share
            raise Fault(METHOD_NOT_FOUND, "This version of the protocol has no initialize.")
        line = lines.find(MODERN) or lines.open(MODERN)[1]
        if message["method"] == "tools/call" and isinstance(params.get("name"), str):
            schema, arguments = (await line.tools.find(message)).schema, part(params, "arguments")
            with suppress(RecursionError):  # the gate refuses what is so deep, and names the limit
                _require(inbound.validate_mcp_param_headers(schema, as_a_model_sends(arguments), headers))
        return line

    async def _exchange(self, line: Line, message: Message, is_modern: bool) -> bool:
        """Whether the request had a result."""
        exchange = Exchange(message, self._events.put_nowait)
        answering = line.start(exchange)
        answering.add_done_callback(lambda _: self._events.put_nowait(None))

        def hung_up() -> None:
            exchange.lost_its_reader = not is_modern
            if is_modern or exchange.is_held:  # a call runs only while somebody waits for it
                answering.cancel()

        if not is_modern and message["method"] != "initialize":  # no status or header depends on the answer
            await self._write(b"")
        await self._pass_events(hung_up)
        if not answering.done() or answering.cancelled():
            await self._write(b"", more=False)
            return False
        outcome = answering.result()
        response = outcome.reply(message["id"]) if isinstance(outcome, Fault) else outcome
        if self._is_streaming:
            await self._write(_event(response), more=False)
        else:
            await self._reply(response, _status(outcome) if is_modern else 200)
        return "result" in response

    async def _listen(self, line: Line) -> None:
        line.stream = mine = self._events.put_nowait
        while line.unsent:
            mine(line.unsent.popleft())
        ending = self._last(line.upstream.ended.wait())
        try:
            await self._write(b": open\n\n")
            await self._pass_events(lambda: None)
            await self._write(b"", more=False)
        finally:
            ending.cancel()
            if line.stream is mine:
                line.stream = None

    async def _pass_events(self, hung_up: Callable[[], None]) -> None:
        """Until there are no more, or the client hangs up."""

        async def watch() -> None:
            while (await self._request.receive())["type"] != "http.disconnect":
                pass
            hung_up()

        watching = self._last(watch())
        try:
            while True:
                try:
                    async with asyncio.timeout(_QUIET_SECONDS):
                        event = await self._events.get()
                except TimeoutError:
                    await self._write(b": waiting\n\n")
                    continue
                if event is None:
                    return
                await self._write(_event(event))
        finally:
            watching.cancel()

    def _last(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """No event is passed on after `work` has ended."""
        task = asyncio.create_task(work)
        task.add_done_callback(lambda _: self._events.put_nowait(None))
        return task

    async def _write(self, data: bytes, *, more: bool = True) -> None:
        if not self._is_streaming:
            self._is_streaming = True
            headers = [(name.encode(), value.encode()) for name, value in (self._headers | _STREAM).items()]
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        await self._send({"type": "http.response.body", "body": data, "more_body": more})

    async def _reply(self, message: Message | None, status: int) -> None:
        body, kind = (None, None) if message is None else (exact_json.encode(message), "application/json")
        await Response(body, status, self._headers, kind)(
            self._request.scope, self._request.receive, self._send
        )


def _may_call(origin: str | None) -> bool:
    try:
        return origin is None or is_loopback(urlsplit(origin).hostname or "")
    except ValueError:
        return False


def _require(finding: object) -> None:
    if isinstance(finding, inbound.InboundLadderRejection):
        raise Fault(finding.code, finding.message, finding.data)


def _event(message: Message) -> bytes:
    return b"event: message\ndata: " + exact_json.encode(message) + b"\n\n"


def _status(outcome: Message | Fault) -> int:
    """The modern era says some errors in the status too. Bad parameters of a well-formed request are 200."""
    if isinstance(outcome, Fault) and outcome.status:
        return outcome.status
    code = (outcome.error if isinstance(outcome, Fault) else part(outcome, "error")).get("code")
    if not isinstance(code, int) or code in (INVALID_PARAMS, INVALID_REQUEST):
        return 200
    return inbound.ERROR_CODE_HTTP_STATUS.get(code, 200)
