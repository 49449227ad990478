"""A server on HTTP with SSE, the transport before Streamable HTTP: one stream brings all that it says."""

import asyncio
from collections.abc import Mapping
from typing import Any

import httpx2

from handraise.agent_runtime.gateway import messages
from handraise.agent_runtime.gateway.messages import INTERNAL_ERROR, Fault, Message
from handraise.agent_runtime.gateway.remote import Remote, unanswered
from handraise.agent_runtime.gateway.upstream import NotSent

_OPENING_SECONDS = 10


class OldRemote(Remote):
    _endpoint: httpx2.URL | None = None  # where messages go, for as long as the stream lasts

    async def _post(self, message: Message, schema: Any, headers: Mapping[str, str]) -> None:
        if self._endpoint is None:
            await self._open_stream(message)
        try:
            async with self._stream(
                "POST", self._headers(message) | dict(headers), message, self._endpoint
            ) as response:
                await response.aread()
        except httpx2.HTTPError as error:
            raise unanswered(error) from None
        if not response.is_success:
            refusal = NotSent if response.is_client_error else Fault
            raise refusal(INTERNAL_ERROR, f"The server answered HTTP {response.status_code}.")

    async def _open_stream(self, first: Message) -> None:
        if self._greeter is asyncio.current_task():
            raise NotSent(INTERNAL_ERROR, "The server hung up as the session was opened.")
        opened: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        async with self._reopening:
            if self._endpoint is not None:
                return
            self._listening = asyncio.create_task(self._follow(opened))
            await asyncio.wait(
                [opened, self._listening], timeout=_OPENING_SECONDS, return_when="FIRST_COMPLETED"
            )
            if self._endpoint is None:
                if self._listening.done():
                    self._listening.result()
                self._listening.cancel()
                raise NotSent(
                    INTERNAL_ERROR,
                    'The server named no endpoint of its own. If it is not on SSE, set "type": "http".',
                )
            if first.get("method") != "initialize":
                await self._greet_again()

    async def _follow(self, opened: "asyncio.Future[None]") -> None:
        try:
            async with self._stream("GET", {}) as response:
                async for event in httpx2.EventSource(response, max_event_size=messages.MOST_BYTES):
                    if event.event == "endpoint" and not opened.done():
                        self._endpoint = self._within_origin(event.data.strip())
                        opened.set_result(None)
                    elif event.data and (message := self._parse(event.data)):
                        self._receive(message)
        except httpx2.HTTPError as error:
            if not opened.done():
                raise NotSent(INTERNAL_ERROR, str(unanswered(error))) from None
        finally:
            self._endpoint = None
            if opened.done():
                self._fail_open("The server behind the gateway hung up without an answer.")

    def _start_listening(self) -> None:
        """Its stream is open already."""
