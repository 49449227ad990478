"""A company's proxy, speaking HTTP and SOCKS5 on one port. It reaches only this machine, under one name."""

import asyncio
import re
from contextlib import closing, suppress

from tests.fakes.server import Server

NAME = "platform.test"


class FakeProxy(Server):
    def __init__(self):
        self.carried = 0  # connections
        super().__init__([])

    async def _start(self, routes, port):
        self._listener = await asyncio.start_server(self._serve, "127.0.0.1", port)
        return self._listener.sockets[0].getsockname()[1]

    async def _stop(self):
        self._listener.close()
        await self._cancel_tasks()

    async def _serve(self, reader, writer):
        with closing(writer), suppress(ConnectionError, asyncio.CancelledError):
            first = await reader.readexactly(1)
            host, port, onward = await (_socks if first == b"\5" else _http)(first, reader, writer)
            if host != NAME:
                self.crashes.append(f"the proxy was asked for {host}")
                return
            self.carried += 1
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            far_writer.write(onward)
            await asyncio.gather(_pipe(reader, far_writer), _pipe(far_reader, writer))


async def _http(first, reader, writer):
    head = first + await reader.readuntil(b"\r\n\r\n")
    method, host, port = re.match(rb"(\w+) (?:http://)?([^:]+):(\d+)", head).groups()
    if method == b"CONNECT":
        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
    return host.decode(), int(port), b"" if method == b"CONNECT" else head


async def _socks(first, reader, writer):
    await reader.readexactly((await reader.readexactly(1))[0])
    writer.write(b"\5\0")
    if (await reader.readexactly(4))[3] != 3:
        return "an address in place of a name", 0, b""
    host = await reader.readexactly((await reader.readexactly(1))[0])
    port = int.from_bytes(await reader.readexactly(2))
    writer.write(b"\5\0\0\1" + bytes(6))
    return host.decode(), port, b""


async def _pipe(reader, writer):
    with closing(writer):
        while data := await reader.read(65536):
            writer.write(data)
