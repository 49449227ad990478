"""A server on Streamable HTTP. No header passes between it and the client, in either direction."""

import asyncio
import logging
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import httpx2
from mcp.shared import inbound

from handraise.agent_runtime.adapters.arguments import as_a_model_sends
from handraise.agent_runtime.gateway import messages
from handraise.agent_runtime.gateway.messages import INTERNAL_ERROR, Fault, Message, part
from handraise.agent_runtime.gateway.upstream import NotSent, Upstream, secrets_among
from handraise.util import exact_json
from handraise.util.proxies import proxied

log = logging.getLogger("handraise")

_SESSION = "mcp-session-id"
_BRIEF = httpx2.Timeout(10)
_tls = cache(httpx2.create_ssl_context)


@dataclass
class _Position:
    """Where a stream of events can be taken up again."""

    event: str = ""
    wait: float = 1

    @property
    def headers(self) -> dict[str, str]:
        return {"last-event-id": self.event} if self.event else {}


class Remote(Upstream):
    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        super().__init__(secrets_among({**headers, **httpx2.URL(url).params}, [url]))
        self._url = url
        limits = httpx2.Limits(max_connections=None)
        self._http = httpx2.AsyncClient(
            transport=proxied(httpx2.AsyncHTTPTransport, verify=_tls(), limits=limits),
            headers={**headers, "accept": "application/json, text/event-stream"},
            timeout=httpx2.Timeout(None, connect=10),
        )
        self._session: dict[str, str] = {}  # the headers that the legacy handshake settled
        self._listening: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    async def send(self, message: Message) -> None:
        try:
            content, headers = exact_json.encode(message), self._headers(message)
            await self._http.post(self._url, content=content, headers=headers, timeout=_BRIEF)
        except httpx2.HTTPError as error:
            log.warning("The server did not take a message (%s).", type(error).__name__)
        if message.get("method") == "notifications/initialized" and self._listening is None:
            self._listening = asyncio.create_task(self._listen())

    async def close(self) -> None:
        self._end(self.cause)
        if self._listening:
            self._listening.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=1)
        if _SESSION in self._session:
            with suppress(httpx2.HTTPError):
                await self._http.delete(self._url, headers=self._session, timeout=1)
        await self._http.aclose()

    def _cancel(self, request: Message) -> None:
        if not messages.is_modern(request):  # there, closing the stream has said it
            self._start(self.send(messages.notification("notifications/cancelled", requestId=request["id"])))

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    def _headers(self, message: Message, schema: Any = None) -> dict[str, str]:
        """Made from the body, which a person may have edited."""
        headers, params = {"content-type": "application/json"}, part(message, "params")
        if not messages.is_modern(message):
            return headers | self._session
        method = message["method"]
        name = params.get(inbound.NAME_BEARING_METHODS.get(method, "taskId"))
        named = {
            inbound.MCP_PROTOCOL_VERSION_HEADER: messages.meta_of(message)[messages.VERSION],
            inbound.MCP_METHOD_HEADER: method,
            inbound.MCP_NAME_HEADER: name,
        }
        headers |= {
            key: inbound.encode_header_value(value) for key, value in named.items() if isinstance(value, str)
        }
        arguments = as_a_model_sends(part(params, "arguments"))
        return headers | inbound.mcp_param_headers(inbound.x_mcp_header_map(schema), arguments)

    async def _deliver(self, request: Message, schema: Any) -> None:
        number, position = request["id"], _Position()
        answer, content = self._open[number].response, exact_json.encode(request)
        try:
            async with self._http.stream(
                "POST", self._url, content=content, headers=self._headers(request, schema)
            ) as response:
                if request["method"] == "initialize" and _SESSION in response.headers:
                    self._session[_SESSION] = response.headers[_SESSION]
                await self._take(response, number, position)
            # A legacy server may hang up and be polled. The request itself is never sent twice.
            while not answer.done() and position.event:
                await asyncio.sleep(position.wait)
                async with self._http.stream(
                    "GET", self._url, headers=self._session | position.headers
                ) as response:
                    await self._take(response, number, position)
        except httpx2.HTTPError as error:  # its text may hold the URL, and that a credential
            unsent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout) and not position.event
            detail = f"The server behind the gateway did not answer ({type(error).__name__})."
            raise (NotSent if unsent else Fault)(INTERNAL_ERROR, detail) from None
        if not answer.done():
            raise Fault(INTERNAL_ERROR, "The server behind the gateway hung up without an answer.")
        if request["method"] == "initialize" and (
            version := part(answer.result(), "result").get("protocolVersion")
        ):
            self._session[inbound.MCP_PROTOCOL_VERSION_HEADER] = str(version)

    async def _take(self, response: httpx2.Response, number: int, position: _Position) -> None:
        kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        if response.is_success and kind == "text/event-stream":
            await self._read_events(response, number, position)
            return
        await response.aread()
        message = (self._parse(response.text) if kind == "application/json" else None) or {}
        error, status = part(message, "error"), response.status_code
        if status == httpx2.codes.NOT_FOUND and _SESSION in response.request.headers:
            self.cause = "The server has ended the session. Connect again."
            self.ended.set()
            raise NotSent(INTERNAL_ERROR, self.cause, status=status)
        if status in (httpx2.codes.UNAUTHORIZED, httpx2.codes.FORBIDDEN):
            raise NotSent(
                INTERNAL_ERROR, f"The server refused the gateway (HTTP {status}). Check its --header."
            )
        if response.is_success and (error or "result" in message):
            self._receive(message | {"id": number})
        elif isinstance(error.get("code"), int):
            refusal = NotSent if response.is_client_error else Fault
            raise refusal(error["code"], str(error.get("message")), error.get("data"), status=status)
        else:
            raise Fault(INTERNAL_ERROR, f"The server answered HTTP {status}, and not in MCP. Check --url.")

    async def _read_events(self, response: httpx2.Response, number: int | None, position: _Position) -> None:
        async for event in httpx2.EventSource(response, max_event_size=messages.MOST_BYTES):
            position.event = event.id or position.event
            position.wait = position.wait if event.retry is None else event.retry / 1000
            if event.data and (message := self._parse(event.data)):
                self._receive(message, number)
                if number is not None and self._open[number].response.done():
                    return

    async def _listen(self) -> None:
        """The legacy stream for what belongs to no request."""
        position = _Position()
        while not self.ended.is_set():
            with suppress(httpx2.HTTPError):
                async with self._http.stream(
                    "GET", self._url, headers=self._session | position.headers
                ) as response:
                    if response.is_client_error:
                        return  # it offers none
                    await self._read_events(response, None, position)
            await asyncio.sleep(max(position.wait, 1))
