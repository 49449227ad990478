"""Calls over HTTP. Waits share one connection, or where that cannot be had, each is a long poll."""

import ssl
import threading
import time
from concurrent.futures import Future
from http import HTTPStatus
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import httpx

from handraise.agent_runtime.transports.base import (
    Call,
    Reply,
    await_reply,
    await_reply_async,
    outage,
    problem_reply,
    settled,
)
from handraise.agent_runtime.transports.routes import ROUTES
from handraise.agent_runtime.transports.shared_wait import SharedWait
from handraise.util import exact_json, limits
from handraise.util.problem import Problem
from handraise.util.proxies import proxied

if TYPE_CHECKING:
    import asyncio  # slow to import, and a hook's process lives for one call

_SLACK_SECONDS = 15
_SILENCE_SECONDS = 40  # a shared wait says something every 15
_COMMANDS_AT_ONCE = 32


class _NoCookies(httpx.Cookies):
    """None is ever sent, and looking for one is a sixth of the time that reading an answer takes."""

    def extract_cookies(self, response: httpx.Response) -> None:
        pass


class _Client(httpx.Client):
    cookies = _NoCookies()  # type: ignore[override]


class _LoopState:
    """Connections belong to the event loop that opened them."""

    def __init__(self) -> None:
        import asyncio

        self.idle: list[httpx.AsyncClient] = []
        self.commands = asyncio.Semaphore(_COMMANDS_AT_ONCE)


class HttpTransport:
    def __init__(self, url: str, token: str) -> None:
        self._url = url.rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        # Reading the certificates takes as long as several calls, and plain HTTP needs none.
        is_tls = url.startswith("https")
        self._tls = httpx.create_ssl_context() if is_tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        pool = httpx.Limits(max_keepalive_connections=_COMMANDS_AT_ONCE + 2)
        self._client = _Client(transport=proxied(httpx.HTTPTransport, verify=self._tls, limits=pool))
        self._loops: dict[asyncio.AbstractEventLoop, _LoopState] = {}
        self._has_answered = False
        # A burst of thousands queues here, where it costs nothing, rather than timing out at the service.
        self._commands = threading.Semaphore(_COMMANDS_AT_ONCE)
        self._last_outage: tuple[float, Reply] | None = None
        self._waits = SharedWait(self)

    def send(self, call: Call, seconds: float) -> Reply:
        queued_at = time.monotonic()
        with self._commands:
            return self._outage_since(queued_at) or self._noted(self._exchange(self._command(call, seconds)))

    async def send_async(self, call: Call, seconds: float) -> Reply:
        queued_at = time.monotonic()
        async with self._state().commands:
            return self._outage_since(queued_at) or self._noted(
                await self._exchange_async(self._command(call, seconds))
            )

    def hand_over(self, call: Call) -> Future[Reply]:
        return settled(self.send(call, 30))

    def watch(self, request_id: str, version: int, seconds: float) -> Reply:
        if not self._waits.is_usable:
            return self._exchange(self._long_poll(request_id, version, seconds))
        with self._waits.watch(request_id, version) as changed:
            reply = await_reply(changed, self._until_reading(seconds))
        return reply or self.send(Call("read", request_id), _SLACK_SECONDS)

    async def watch_async(self, request_id: str, version: int, seconds: float) -> Reply:
        if not self._waits.is_usable:
            return await self._exchange_async(self._long_poll(request_id, version, seconds))
        with self._waits.watch(request_id, version) as changed:
            reply = await await_reply_async(changed, self._until_reading(seconds))
        return reply or await self.send_async(Call("read", request_id), _SLACK_SECONDS)

    def open_wait(self, body: bytes) -> httpx.Response:
        request = self._request("POST", "/v1/waits", "", _SILENCE_SECONDS, content=body)
        request.headers["Accept-Encoding"] = "identity"  # a proxy that compresses would hold lines back
        return self._client.send(request, stream=True)

    def add_to_wait(self, name: str, body: bytes) -> Reply:
        return self._exchange(self._request("POST", "/v1/waits/{}", name, _SLACK_SECONDS, content=body))

    def close(self) -> None:
        self._waits.close()
        self._client.close()

    async def close_async(self) -> None:
        idle = self._state().idle
        while idle:
            await idle.pop().aclose()

    def _until_reading(self, seconds: float) -> float:
        """A new shift changes `waiting_for` but no version. The more that wait, the less often each reads."""
        return min(seconds, max(limits.WAIT_SECONDS, 5 * len(self._waits)))

    def _outage_since(self, moment: float) -> Reply | None:
        last = self._last_outage
        return last[1] if last is not None and last[0] > moment else None

    def _noted(self, reply: Reply) -> Reply:
        self._last_outage = (time.monotonic(), reply) if reply.is_outage else None
        return reply

    def _exchange(self, request: httpx.Request) -> Reply:
        try:
            return self._read(self._client.send(request))
        except httpx.RequestError as error:
            return outage(error)

    async def _exchange_async(self, request: httpx.Request) -> Reply:
        # One small pool per call in flight: httpcore walks its whole pool on every call, which is
        # quadratic with thousands of long polls in one.
        idle = self._state().idle
        client = idle.pop() if idle else self._new_async_client()
        try:
            return self._read(await client.send(request))
        except httpx.RequestError as error:
            return outage(error)
        finally:
            if len(idle) < _COMMANDS_AT_ONCE:
                idle.append(client)
            else:
                await client.aclose()

    def _new_async_client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(transport=proxied(httpx.AsyncHTTPTransport, verify=self._tls))

    def _read(self, response: httpx.Response) -> Reply:
        status = response.status_code
        kind = response.headers.get("content-type", "").partition(";")[0]
        if kind == ("application/json" if response.is_success else "application/problem+json"):
            self._has_answered = True
            return Reply(status, response.content)
        said = f"HTTP {status} {response.reason_phrase}"
        # While the service restarts, some proxies answer 404 or show a maintenance page.
        is_away = self._has_answered and (status < 400 or status == HTTPStatus.NOT_FOUND)
        if is_away or status >= 500 or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
            return outage(said)
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            detail = "A proxy before Handraise refused this as too large. Send less, or raise its limit."
            return problem_reply(Problem(status, "too_large", detail))
        detail = f"The answer ({said}) is not Handraise's. Check HANDRAISE_URL and any proxy in between."
        return problem_reply(Problem(HTTPStatus.MISDIRECTED_REQUEST, "not_handraise", detail))

    def _state(self) -> _LoopState:
        import asyncio

        loop = asyncio.get_running_loop()
        if loop not in self._loops:
            live = {each: state for each, state in list(self._loops.items()) if not each.is_closed()}
            self._loops = live | {loop: _LoopState()}
        return self._loops[loop]

    def _command(self, call: Call, seconds: float) -> httpx.Request:
        method, path = ROUTES[call.op]
        if method == "POST":
            request = self._request(method, path, call.target, seconds, content=call.body)
            if call.op in ("update_task", "redeem"):  # the others are safe to repeat by themselves
                request.headers["Idempotency-Key"] = call.id
            return request
        query = exact_json.loads(call.body) if call.body else None
        return self._request(method, path, call.target, seconds, params=query)

    def _long_poll(self, request_id: str, version: int, seconds: float) -> httpx.Request:
        wait = min(round(seconds + 0.001, 3), limits.WAIT_SECONDS)
        query = {"wait": wait, "after": version}
        return self._request(*ROUTES["read"], request_id, wait + _SLACK_SECONDS, params=query)

    def _request(self, method: str, path: str, target: str, seconds: float, **parts: Any) -> httpx.Request:
        # Dots too, or an id such as ".." would change the path.
        url = self._url + path.format(quote(target, safe="").replace(".", "%2E"))
        timeout = {"timeout": httpx.Timeout(seconds).as_dict()}
        return httpx.Request(method, url, headers=self._headers, extensions=timeout, **parts)
