"""A server on Streamable HTTP. No header passes between it and the client, in either direction."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Coroutine, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import httpx2
from mcp.shared import inbound

from handraise.agent_runtime.adapters.arguments import as_a_model_sends
from handraise.agent_runtime.gateway import messages
from handraise.agent_runtime.gateway.messages import INTERNAL_ERROR, Fault, Message, part
from handraise.agent_runtime.gateway.oauth import Tokens
from handraise.agent_runtime.gateway.upstream import NotSent, Upstream, secrets_among
from handraise.util import exact_json
from handraise.util.proxies import proxied

log = logging.getLogger("handraise")

_SESSION = "mcp-session-id"
_BRIEF_SECONDS = 10
_MOST_REDIRECTS = 5
# The protocol asks for 404, but the TypeScript SDK and its examples say it with 400.
_NO_SESSION = re.compile(r"session|not initialized", re.IGNORECASE)
_tls = cache(httpx2.create_ssl_context)


class _SessionLost(NotSent):
    """The server turned a message away unread, since it does not know the session."""


@dataclass
class _Position:
    """Where a stream of events can be taken up again."""

    event: str = ""
    wait: float = 1

    @property
    def headers(self) -> dict[str, str]:
        return {"last-event-id": self.event} if self.event else {}


def unanswered(error: httpx2.HTTPError) -> Fault:
    """Without the error's text, which may hold the URL, and that a credential."""
    is_unsent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
    detail = f"The server behind the gateway did not answer ({type(error).__name__})."
    return (NotSent if is_unsent else Fault)(INTERNAL_ERROR, detail)


class Remote(Upstream):
    def __init__(self, name: str, url: str, headers: Mapping[str, str], tokens: Tokens | None) -> None:
        super().__init__(secrets_among({**headers, **httpx2.URL(url).params}, [url]))
        self._name, self._url, self._tokens = name, httpx2.URL(url), tokens
        limits = httpx2.Limits(max_connections=None)
        self._http = httpx2.AsyncClient(
            transport=proxied(httpx2.AsyncHTTPTransport, verify=_tls(), limits=limits),
            headers={**headers, "accept": "application/json, text/event-stream"},
            timeout=httpx2.Timeout(None, connect=10),
        )
        self._session: dict[str, str] = {}  # the headers that the legacy handshake settled
        self._greeting: dict[Any, Message] = {}  # the client's requests that made the session what it is
        self._reopening = asyncio.Lock()
        self._greeter: asyncio.Task[Any] | None = None  # which holds that lock
        self._listening: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    async def send(self, message: Message) -> None:
        try:
            async with asyncio.timeout(_BRIEF_SECONDS):
                await self._post(message, None, {})
        except (Fault, TimeoutError) as error:
            log.warning("%s did not take a message. %s", self._name, error)
        if message.get("method") == "notifications/initialized":
            self._start_listening()

    async def close(self) -> None:
        self._end(self.cause)
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=1)
        if self._listening:
            self._listening.cancel()
        if _SESSION in self._session:
            with suppress(httpx2.HTTPError, Fault, TimeoutError):
                async with asyncio.timeout(1), self._stream("DELETE", self._session):
                    pass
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
            return headers if message.get("method") == "initialize" else headers | self._session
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

    async def _deliver(self, request: Message, schema: Any, headers: Mapping[str, str]) -> None:
        is_greeting = self._greeter is asyncio.current_task()
        if not is_greeting:
            async with self._reopening:
                pass
        session = self._session
        try:
            await self._post(request, schema, headers)
        except _SessionLost:
            if is_greeting:
                raise
            async with self._reopening:
                if self._session is session:  # or another request has opened one meanwhile
                    await self._greet_again()
            await self._post(request, schema, headers)
        method, uri = request["method"], str(part(request, "params").get("uri"))
        if method in ("initialize", "logging/setLevel", "resources/subscribe") and not messages.is_modern(
            request
        ):
            self._greeting[method, uri] = request
        elif method == "resources/unsubscribe":
            self._greeting.pop(("resources/subscribe", uri), None)

    async def _greet_again(self) -> None:
        """Opens a session as the client opened the last one. The client notices nothing."""
        self._greeter = asyncio.current_task()
        try:
            for request in list(self._greeting.values()):
                response = await self.request(request, lambda message: None)
                if request["method"] == "initialize":
                    if "error" in response:
                        raise NotSent(INTERNAL_ERROR, "The server refuses a new session.")
                    await self.send(messages.notification("notifications/initialized"))
        except Fault as fault:  # the request that needs the session has not left
            raise NotSent(INTERNAL_ERROR, str(fault)) from None
        finally:
            self._greeter = None
        self.on_tools_changed()

    async def _post(self, message: Message, schema: Any, headers: Mapping[str, str]) -> None:
        number, position = message["id"] if messages.is_request(message) else None, _Position()
        opened: dict[str, str] = {}
        try:
            async with self._stream(
                "POST", self._headers(message, schema) | dict(headers), message
            ) as response:
                if number is None:
                    await response.aread()
                    return
                if _SESSION in response.headers:
                    opened[_SESSION] = response.headers[_SESSION]
                session = opened if message["method"] == "initialize" else self._session
                await self._take(response, number, position)
        except httpx2.HTTPError as error:
            raise unanswered(error) from None
        answer = self._open[number].response
        # A legacy server may hang up and be polled. The request itself is never sent twice.
        with suppress(httpx2.HTTPError, NotSent):
            while not answer.done() and position.event:
                await asyncio.sleep(position.wait)
                async with self._stream("GET", session | position.headers) as response:
                    await self._take(response, number, position)
        if not answer.done():
            raise Fault(INTERNAL_ERROR, "The server behind the gateway hung up without an answer.")
        if message["method"] == "initialize" and (
            version := part(answer.result(), "result").get("protocolVersion")
        ):
            self._session = opened | {inbound.MCP_PROTOCOL_VERSION_HEADER: str(version)}

    @asynccontextmanager
    async def _stream(
        self,
        method: str,
        headers: Mapping[str, str],
        body: Message | None = None,
        url: httpx2.URL | None = None,
    ) -> AsyncIterator[httpx2.Response]:
        """It goes again only after a redirect or a refused token, both of which come before any work."""
        content, may_renew = body and exact_json.encode(body), True
        for _ in range(_MOST_REDIRECTS + 2):
            token = await self._tokens.current() if self._tokens else None
            signed = {**headers, "authorization": f"Bearer {token}"} if token else headers
            async with self._http.stream(
                method, url or self._url, content=content or None, headers=signed
            ) as response:
                status = response.status_code
                # An old-style redirect may come after the work, so a call does not follow one.
                is_call = body is not None and body.get("method") == "tools/call"
                if response.has_redirect_location and (
                    status in (307, 308) or (status != 303 and not is_call)
                ):
                    moved = self._within_origin(response.headers["location"])
                    if moved is None:
                        raise NotSent(
                            INTERNAL_ERROR, "The server redirects to another origin. Give that one's url."
                        )
                    self._url, url = (self._url, moved) if url else (moved, None)
                elif status not in (401, 403):
                    yield response
                    return
                elif (
                    status == 401
                    and may_renew
                    and self._tokens
                    and await self._tokens.renew(token, response.headers)
                ):
                    may_renew = False
                else:
                    advice = f"run `handraise gateway login {self._name}`, or check its headers"
                    advice = advice if self._tokens else "check its headers"
                    raise NotSent(
                        INTERNAL_ERROR,
                        f"The server refused the gateway (HTTP {status}). Its operator must {advice}.",
                    )
        raise NotSent(
            INTERNAL_ERROR, f"The server redirects more than {_MOST_REDIRECTS} times. Check its url."
        )

    def _within_origin(self, reference: str) -> httpx2.URL | None:
        """Elsewhere, the gateway's credentials would go to someone else."""
        with suppress(httpx2.InvalidURL):
            old, new = self._url, self._url.join(reference)
            # Behind a proxy that ends TLS, a server takes itself for http.
            scheme = "https" if old.port is None and "https" in (old.scheme, new.scheme) else old.scheme
            if (new.host, new.port) == (old.host, old.port) and new.scheme in (scheme, "http"):
                return new.copy_with(scheme=scheme, userinfo=old.userinfo)
        return None

    async def _take(self, response: httpx2.Response, number: int, position: _Position) -> None:
        kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        if response.is_success and kind == "text/event-stream":
            await self._read_events(response, number, position)
            return
        await response.aread()
        message = (self._parse(response.text) if kind == "application/json" else None) or {}
        error, status = part(message, "error"), response.status_code
        # An error that names the request comes from a server that has read it.
        is_unread = status == 400 and _NO_SESSION.search(response.text) and message.get("id") != number
        if _SESSION in response.request.headers and (
            status == 404 or is_unread or _names_no_session(status, error)
        ):
            raise _SessionLost(INTERNAL_ERROR, "The server has ended the session.")
        if response.is_success and (error or "result" in message):
            self._receive(message | {"id": number})
        elif isinstance(error.get("code"), int):
            refusal = NotSent if response.is_client_error else Fault
            raise refusal(error["code"], str(error.get("message")), error.get("data"), status=status)
        else:
            raise Fault(INTERNAL_ERROR, f"The server answered HTTP {status}, and not in MCP. Check its url.")

    async def _read_events(self, response: httpx2.Response, number: int | None, position: _Position) -> None:
        async for event in httpx2.EventSource(response, max_event_size=messages.MOST_BYTES):
            position.event = event.id or position.event
            position.wait = position.wait if event.retry is None else event.retry / 1000
            if event.data and (message := self._parse(event.data)):
                self._receive(message, number)
                if number is not None and self._open[number].response.done():
                    return

    def _start_listening(self) -> None:
        if self._listening:
            self._listening.cancel()
        self._listening = asyncio.create_task(self._listen())

    async def _listen(self) -> None:
        """The legacy stream for what belongs to no request."""
        position = _Position()
        with suppress(Fault):
            while not self.ended.is_set():
                with suppress(httpx2.HTTPError):
                    async with self._stream("GET", self._session | position.headers) as response:
                        if response.is_client_error:
                            return  # it offers none, or the next request will open a new session
                        await self._read_events(response, None, position)
                await asyncio.sleep(max(position.wait, 1))


def _names_no_session(status: int, error: dict[str, Any]) -> bool:
    return status == 400 and "no valid session id" in str(error.get("message")).lower()
