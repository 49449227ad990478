"""One connection to the server behind the gateway, whatever carries it."""

import asyncio
import itertools
import json
import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from handraise.agent_runtime.gateway import messages
from handraise.agent_runtime.gateway.messages import Message, Sink, meta_of, part, with_params
from handraise.privacy.detectors import is_secret_name
from handraise.privacy.masking import HIDDEN
from handraise.util import exact_json

log = logging.getLogger("handraise")

_SUBSCRIPTION = f"{messages.PREFIX}subscriptionId"
_URL_PASSWORD = re.compile(r"://[^\s:/@]*:([^\s@]+)@")
_HELD: dict[str, list[str]] = {}


class NotSent(messages.Fault):
    """The server never got the request."""


class _Open(NamedTuple):
    request: Message  # with the client's own id and progress token
    related: Sink
    response: "asyncio.Future[Message]"


def secrets_among(named: Mapping[str, str], others: Iterable[str] = ()) -> set[str]:
    """The credentials in an environment or in headers, and the passwords in any URL."""
    found = {value.strip().rpartition(" ")[2] for name, value in named.items() if is_secret_name(name)}
    found = {each for each in found if not each.startswith("/") and "://" not in each}  # says where one is
    found |= {password for text in (*named.values(), *others) for password in _URL_PASSWORD.findall(text)}
    # A short one, or a plain word such as "postgres", would also match ordinary text.
    return {each for each in found if len(each) >= (16 if each.isalpha() or each.isdigit() else 8)}


def hide_everywhere(owner: str, secrets: Iterable[str]) -> None:
    """In the answers of every server, since one may read the file that another's tokens are in."""
    earlier = _HELD.get(owner, [])  # a call that is under way has the last token
    _HELD[owner] = list(dict.fromkeys([*_as_in_json(each for each in secrets if len(each) >= 8), *earlier]))[
        :6
    ]


def _as_in_json(secrets: Iterable[str]) -> list[str]:
    return [json.dumps(each)[1:-1] for each in sorted(secrets, key=len, reverse=True)]


class Upstream(ABC):
    """Gives each request an id of its own, since the gateway asks too, and clients' ids may collide."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self.unrelated: Sink = lambda message: None  # takes what belongs to no request
        self.on_tools_changed: Callable[[], None] = lambda: None
        self.ended = asyncio.Event()
        self.cause = "The gateway has closed this connection."
        self._secrets = _as_in_json(secrets)
        self._ids = itertools.count(1)
        self._open: dict[Any, _Open] = {}

    async def request(
        self, message: Message, related: Sink, schema: Any = None, headers: Mapping[str, str] | None = None
    ) -> Message:
        """The server's response. If this is cancelled, so is the request. The last two are a tool call's."""
        if self.ended.is_set():
            raise NotSent(messages.INTERNAL_ERROR, self.cause)
        number = next(self._ids)
        sent = message | {"id": number}
        if "progressToken" in meta_of(message):
            sent = with_params(sent, _meta=meta_of(message) | {"progressToken": number})
        self._open[number] = _Open(message, related, asyncio.get_running_loop().create_future())
        try:
            await self._deliver(sent, schema, headers or {})
            return await self._open[number].response | {"id": message["id"]}
        except asyncio.CancelledError:
            if not self.ended.is_set() and message["method"] != "initialize":
                self._cancel(sent)
            raise
        finally:
            if not (response := self._open.pop(number).response).cancel() and not response.cancelled():
                response.exception()  # or asyncio would log it, where delivering has raised its own

    @abstractmethod
    async def send(self, message: Message) -> None:
        """A notification, or a response to a request of the server's."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def _deliver(self, request: Message, schema: Any, headers: Mapping[str, str]) -> None: ...

    @abstractmethod
    def _cancel(self, request: Message) -> None: ...

    def _end(self, cause: str) -> None:
        if not self.ended.is_set():
            self.cause = cause
            self.ended.set()
        self._fail_open(cause)

    def _fail_open(self, cause: str) -> None:
        for each in self._open.values():
            if not each.response.done():
                each.response.set_exception(messages.Fault(messages.INTERNAL_ERROR, cause))

    def _parse(self, text: str) -> Message | None:
        for secret in itertools.chain(*_HELD.values(), self._secrets):
            text = text.replace(secret, HIDDEN)
        try:
            try:
                message = exact_json.loads(text)
            except ValueError:
                # JavaScript cuts text inside an emoji and Python writes NaN. Neither should lose a result.
                lenient = json.loads(text, parse_constant=lambda name: None)
                message = exact_json.loads(json.dumps(lenient, ensure_ascii=False).encode(errors="replace"))
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict):
            log.warning("The server wrote something that is no MCP message: %.200r", text)
            return None
        return message

    def _receive(self, message: Message, about: Any = None) -> None:
        """`about` is the request on whose stream it came, where the transport has such streams."""
        params, method = part(message, "params"), message.get("method")
        if method is None:
            owner = self._find(message.get("id"))
            if owner and not owner.response.done():
                if _SUBSCRIPTION in (meta := part(message, "result", "_meta")):
                    meta[_SUBSCRIPTION] = owner.request["id"]
                owner.response.set_result(message)
            return
        if method == "notifications/tools/list_changed":
            self.on_tools_changed()
        if method == "notifications/progress":
            if owner := self._find(params.get("progressToken")):
                token = meta_of(owner.request).get("progressToken")
                owner.related(with_params(message, progressToken=token))
        elif method == "notifications/cancelled" and self._is_subscription(params.get("requestId")):
            owner = self._open[params["requestId"]]
            owner.related(with_params(message, requestId=owner.request["id"]))
        elif _SUBSCRIPTION in meta_of(message):
            if owner := self._find(meta_of(message)[_SUBSCRIPTION]):
                owner.related(
                    with_params(message, _meta=meta_of(message) | {_SUBSCRIPTION: owner.request["id"]})
                )
        elif owner := self._find(about):
            owner.related(message)
        else:
            self.unrelated(message)

    def _is_subscription(self, number: Any) -> bool:
        owner = self._find(number)
        return owner is not None and owner.request["method"] == "subscriptions/listen"

    def _find(self, number: Any) -> _Open | None:
        return self._open.get(number) if messages.is_id(number) else None
