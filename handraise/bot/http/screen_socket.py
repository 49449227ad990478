"""One end of a take-over: joins a WebSocket to the relay, for as long as that end may stay."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import suppress

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from starlette.websockets import WebSocket, WebSocketDisconnect

from handraise.bot.http.context import Context
from handraise.model.screen import OVER, Left
from handraise.store.coordination.relay import End, Relay
from handraise.store.redis.connection import StoreError
from handraise.util.problem import Problem

_TRY_AGAIN, _BAD_MESSAGE = 1013, 1007
_LOOK_SECONDS = 1  # a shift, a session or a config can end without a hint
_NONCE = 12

log = logging.getLogger("handraise.api")


class Over(Exception):
    """This end may stay no longer."""


class ScreenSocket:
    """A message is text, which is JSON, or bytes, which are a frame."""

    end: End

    def __init__(self, socket: WebSocket) -> None:
        self.socket = socket
        self.context: Context = socket.app.state.context
        self.commands = self.context.commands
        self.request_id: str = socket.path_params["id"]
        self._relay: Relay = socket.app.state.relay
        self._other: End = "person" if self.end == "agent" else "agent"

    async def check(self) -> None:
        """Raises Over."""
        raise NotImplementedError

    async def from_socket(self, message: str | bytes) -> None:
        raise NotImplementedError

    async def from_relay(self, message: str | bytes) -> None:
        await (
            self.socket.send_text(message) if isinstance(message, str) else self.socket.send_bytes(message)
        )

    async def pass_on(self, message: msgspec.Struct | bytes) -> None:
        """Encrypted, since Redis shows what is published to its monitor and its slow log."""
        plain = b"F" + message if isinstance(message, bytes) else msgspec.json.encode(message)
        nonce = os.urandom(_NONCE)
        sealed = self._ciphers()[0].encrypt(nonce, plain, f"{self.request_id} {self._other}".encode())
        await self._relay.send(self.request_id, self._other, nonce + sealed)

    async def serve(self) -> None:
        code = _TRY_AGAIN
        await self.socket.accept()
        try:
            await self.check()
            with self.context.room.waiting():
                await self._relay_both_ways()
        except* Over:
            code = OVER
        except* msgspec.DecodeError:
            code = _BAD_MESSAGE  # The error would quote the message, so it goes nowhere.
        except* WebSocketDisconnect:
            pass
        except* (StoreError, OSError, Problem) as errors:
            log.warning("A take-over lost its relay: %s", errors.exceptions[0])
        with suppress(RuntimeError, WebSocketDisconnect):  # the other side has closed it
            await self.socket.close(code)

    async def _relay_both_ways(self) -> None:
        async with self._relay.listen(self.request_id, self.end) as incoming:
            try:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._keep_checking())
                    tasks.create_task(self._read_relay(incoming))
                    await self._read_socket()
            finally:
                with suppress(StoreError, OSError):
                    await asyncio.wait_for(self.pass_on(Left()), _LOOK_SECONDS)

    async def _read_socket(self) -> None:
        while (event := await self.socket.receive())["type"] == "websocket.receive":
            await self.from_socket(event.get("bytes") or event.get("text") or "")
        raise WebSocketDisconnect

    async def _read_relay(self, incoming: AsyncIterator[bytes]) -> None:
        async for sealed in incoming:
            for cipher in self._ciphers():
                try:
                    plain = cipher.decrypt(
                        sealed[:_NONCE], sealed[_NONCE:], f"{self.request_id} {self.end}".encode()
                    )
                except (InvalidTag, ValueError):
                    continue
                await self.from_relay(plain[1:] if plain[:1] == b"F" else plain.decode())
                break
            else:
                log.warning("A take-over's message cannot be read. Give every service the same secret_key.")

    async def _keep_checking(self) -> None:
        with self.context.waiters.watch(self.request_id) as changed:
            while True:
                changed.clear()
                await self.check()
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), _LOOK_SECONDS)

    def _ciphers(self) -> list[AESGCM]:
        return [AESGCM(key) for key in self.commands.setup.keyring.derive("take-over relay")]
