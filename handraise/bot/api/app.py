"""The ASGI app, and the server that runs it."""

import asyncio
import signal
import socket
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI

from handraise.bot.api import audit as audit
from handraise.bot.api import enrollment, metrics, platforms, routes, screens
from handraise.bot.api import gateways as gateways
from handraise.bot.api import grants as grants
from handraise.bot.api import people as people
from handraise.bot.api import plans as plans
from handraise.bot.api import receipts as receipts
from handraise.bot.api import requests as requests  # its routes add themselves to the table
from handraise.bot.api import waits as waits
from handraise.bot.commands.handler import Commands
from handraise.bot.http.admission import Acceptor
from handraise.bot.http.context import REFUSALS, Context, refuse
from handraise.bot.web.mount import mount_web
from handraise.connectors.base import Prepares
from handraise.store.coordination.relay import Relay
from handraise.util import limits

_CLOSE = (b"connection", b"close")


def create_app(commands: Commands) -> FastAPI:
    context = Context(commands)
    for connector in commands.setup.connectors.values():
        if isinstance(connector, Prepares):
            connector.prepare()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        context.waiters.start()
        app.state.relay = Relay(commands.store)
        yield
        await app.state.relay.close()
        await context.close()

    # No /docs page: it would load its scripts from a CDN.
    app = FastAPI(
        title="Handraise", version=version("handraise"), lifespan=lifespan, docs_url=None, redoc_url=None
    )
    app.state.context = context
    for kind in REFUSALS:
        app.add_exception_handler(kind, refuse)
    app.router.routes[:0] = routes.ROUTES
    app.router.add_websocket_route("/v1/requests/{id}/screen", screens.agent_socket)
    app.include_router(platforms.router)
    app.include_router(metrics.router)
    app.include_router(enrollment.router)
    mount_web(app)
    plain_document = app.openapi

    def document() -> dict[str, object]:
        if app.openapi_schema is None:
            routes.add_to_document(plain_document())
        return plain_document()

    app.openapi = document  # type: ignore[method-assign]
    return app


class Server(uvicorn.Server):
    def __init__(self, commands: Commands) -> None:
        app = create_app(commands)
        self._context: Context = app.state.context
        config = uvicorn.Config(
            routes.directly(app),
            log_config=None,
            access_log=False,  # personal links are in paths
            server_header=False,
            date_header=False,
            ws_max_size=limits.FRAME_BYTES,
            ws_per_message_deflate=False,  # frames are JPEGs
            timeout_keep_alive=75,
            timeout_graceful_shutdown=10,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        if threading.current_thread() is threading.main_thread():
            asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, self.shed)
        kind: Callable[..., asyncio.Protocol] = self.config.http_protocol_class
        protocol = partial(kind, self.config, self.server_state, self.lifespan.state)
        connections = self.server_state.connections
        self._acceptors = [
            Acceptor(each, self._context.room, protocol, connections) for each in sockets or []
        ]

    def shed(self) -> None:
        """Every other busy connection closes after its reply, so that a less busy process gets its next."""
        calls = [getattr(each, "cycle", None) for each in self.server_state.connections]
        for call in [each for each in calls if each and not each.response_started][::2]:
            if _CLOSE not in call.default_headers:
                call.default_headers = [*call.default_headers, _CLOSE]

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for acceptor in self._acceptors:
            acceptor.close()
        # Waits end at once, and their clients ask another service, or this one when it is back.
        self._context.waiters.drain()
        await super().shutdown(sockets)
