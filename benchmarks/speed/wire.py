"""A load generator that costs little, since it shares the cores with what it measures."""

import asyncio
import json
import statistics
import time


class Connection:
    """One keep-alive HTTP/1.1 connection to loopback."""

    def __init__(self, port, credential):
        self._port, self._credential, self._streams = port, credential, None
        self.headers = {}

    async def call(self, method, path, body=None, timeout=70):
        """(status, JSON); the status is 0 where the connection failed."""
        try:
            async with asyncio.timeout(timeout):
                return await self._exchange(method, path, b"" if body is None else json.dumps(body).encode())
        except (OSError, EOFError):
            self.close()
            return 0, None

    async def _exchange(self, method, path, data):
        if self._streams is None or self._streams[0].at_eof():
            self._streams = await asyncio.open_connection("127.0.0.1", self._port)
        reader, writer = self._streams
        head = [
            f"{method} {path} HTTP/1.1",
            "Host: 127.0.0.1",
            self._credential,
            "Content-Type: application/json",
        ]
        writer.write("\r\n".join([*head, f"Content-Length: {len(data)}", "", ""]).encode() + data)
        status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        self.headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
        content = await reader.readexactly(int(self.headers.get("content-length", 0)))
        if self.headers.get("connection") == "close":
            self.close()
        return int(status.split()[1]), json.loads(content) if content[:1] == b"{" else None

    def close(self):
        if self._streams is not None:
            self._streams[1].close()
        self._streams = None


def percentiles(seconds):
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    return {"p50": round(1000 * cuts[49], 2), "p99": round(1000 * cuts[98], 2), "n": len(seconds)}


async def pairs_per_second(make_client, clients, seconds):
    """`make_client()` gives an async function that creates and decides a request, and says if it could."""
    started, results = time.perf_counter(), []

    async def lane():
        once = make_client()
        while time.perf_counter() - started < seconds:
            results.append(await once())

    await asyncio.gather(*(lane() for _ in range(clients)))
    return {
        "per_second": round(sum(results) / (time.perf_counter() - started), 1),
        "done": sum(results),
        "failed": results.count(False),
    }
