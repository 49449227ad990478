"""Takes the busiest routes straight to their handlers. FastAPI's layers cost more than the work does."""

import re
from collections.abc import Awaitable, Callable

from fastapi import FastAPI, Request, Response
from starlette.types import Receive, Scope, Send

from handraise.bot.api import requests
from handraise.bot.http.context import REFUSALS, refuse

_PATH = re.compile(r"/v1/requests(?:/(\w+)(/\w+)?)?")
_HANDLERS: dict[tuple[str, bool, str | None], Callable[[Request], Awaitable[Response]]] = {
    ("POST", False, None): requests.submit,
    ("GET", True, None): requests.read,
    ("POST", True, "/decision"): requests.decide,
    ("POST", True, "/claim"): requests.claim,
    ("POST", True, "/result"): requests.result,
}


class Shortcut:
    def __init__(self, app: FastAPI) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = _PATH.fullmatch(scope["path"]) if scope["type"] == "http" else None
        handler = _HANDLERS.get((scope["method"], found[1] is not None, found[2])) if found else None
        if found is None or handler is None:
            return await self._app(scope, receive, send)
        scope["app"], scope["path_params"] = self._app, {"id": found[1]}
        request = Request(scope, receive)
        try:
            response = await handler(request)
        except REFUSALS as error:
            response = await refuse(request, error)
        await response(scope, receive, send)
