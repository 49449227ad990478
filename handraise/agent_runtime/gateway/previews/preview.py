"""What a preview holds, and how it reads from the server."""

import asyncio
import base64
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from handraise.agent_runtime.gateway import messages
from handraise.agent_runtime.gateway.messages import Message, part
from handraise.agent_runtime.gateway.tools import Tool, Tools
from handraise.agent_runtime.gateway.upstream import Upstream
from handraise.model.request import Box
from handraise.util import exact_json, limits
from handraise.util.diffs import is_diff
from handraise.util.text import shorten

SECONDS = 20  # for each call
TEXT_BYTES = 16 * 1024

_FENCED_DIFF = re.compile(r"\A(`{3,})diff\n.*?^(@@.*?)\n\1\s*\Z", re.DOTALL | re.MULTILINE)


class Failed(Exception):
    """The server did not give what was asked. The card says so, and people decide without it."""


@dataclass
class Preview:
    shown: dict[str, Any] = field(default_factory=dict)
    before: dict[str, Any] = field(default_factory=dict)
    signals: dict[str, Any] = field(default_factory=dict)
    picture: bytes | None = None
    highlight: list[Box] = field(default_factory=list)
    subject: str = ""  # for the title
    state: list[str] = field(default_factory=list)  # digests of what must be the same when the call runs
    fixed: set[str] = field(default_factory=set)  # arguments whose edit would make it untrue
    must_be_seen: bool = False  # the arguments alone, which are all that a plan shows, would mislead

    def rests_on(self, value: Any) -> None:
        self.state.append(exact_json.digest(value))

    def show(self, label: str, text: str) -> None:
        if fenced := _FENCED_DIFF.match(text):
            text = fenced[2]
        short = shorten(text, TEXT_BYTES)
        self.shown[label] = short.rpartition("\n")[0] + "\n …" if short != text and is_diff(text) else short

    def show_as_before(self, name: str, old: str, args: dict[str, Any]) -> None:
        """The card draws the diff, so it follows an edit."""
        if len(exact_json.encode([old, args, self.shown])) < limits.FIELD_BYTES - TEXT_BYTES:
            self.before[name] = old
        else:
            self.shown["failed"] = f"the {len(old.encode()):,} bytes that are there are too many to compare"


class Result(NamedTuple):
    text: str
    picture: bytes | None


@dataclass
class Reader:
    """The server, for the preview of one call."""

    call: Message
    args: dict[str, Any]  # as the card shows them
    is_recheck: bool  # nobody will look at this one
    _upstream: Upstream
    _tools: Tools
    _may_read: Callable[[], Awaitable[None]] | None = None

    @property
    def name(self) -> str:
        return str(self.call["params"]["name"])

    async def tool(self, name: str) -> Tool:
        return await self._tools.find(self.call, name)

    async def read(self, name: str, arguments: dict[str, Any]) -> Result:
        if self._may_read:
            await self._may_read()
            self._may_read = None
        request = messages.own_request(self.call, "tools/call", name=name, arguments=arguments)
        try:
            async with asyncio.timeout(SECONDS):
                response = await self._upstream.request(
                    request, lambda _: None, (await self.tool(name)).schema
                )
        except TimeoutError:
            raise Failed(f"{name} did not answer within {SECONDS} seconds") from None
        result = part(response, "result")
        if (failure := messages.failure_in(response)) or result.get("resultType", "complete") != "complete":
            raise Failed(shorten(failure or f"{name} gave no result at once", 500))
        items = [part(each) for each in result.get("content") or ()]
        given = (each.get("text", part(each, "resource").get("text")) for each in items)
        texts = [each for each in given if isinstance(each, str)]
        if not items and "structuredContent" in result:
            texts = [exact_json.dumps(result["structuredContent"])]
        try:
            images = [base64.b64decode(each["data"]) for each in items if each.get("type") == "image"]
        except (KeyError, TypeError, ValueError):
            raise Failed(f"{name} gave a picture that cannot be read") from None
        return Result("\n".join(texts), images[0] if images else None)


# Fills the preview in. It raises Failed, or ValueError for a call that nobody could judge.
Previewer = Callable[[Reader, Preview], Awaitable[None]]
# From a tool's name.
Previewers = Callable[[str], Previewer | None]
