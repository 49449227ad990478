"""Measures awaithumans. It runs under the peer's own Python, and prints JSON."""

import asyncio
import contextlib
import json
import random
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed.wire import Connection, pairs_per_second, percentiles

REVIEWER, TOKEN = {"email": "reviewer@example.com", "password": secrets.token_hex(12)}, secrets.token_hex(24)


class Peer:
    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    @contextlib.asynccontextmanager
    async def running(self):
        """Its default set-up: one process on SQLite."""
        command = [
            Path(sys.executable).with_name("awaithumans"),
            "dev",
            "--host",
            "127.0.0.1",
            "--port",
            str(self.port),
        ]
        with tempfile.TemporaryDirectory() as home:
            environment = {
                "HOME": home,
                "AWAITHUMANS_ADMIN_API_TOKEN": TOKEN,
                "AWAITHUMANS_LOG_LEVEL": "WARNING",
            }
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            server = subprocess.Popen(
                [*command, "--log-level", "WARNING"], cwd=home, env=environment, **quiet
            )
            try:
                admin = self.agent()
                while (await admin.call("GET", "/api/health"))[0] != 200:
                    assert server.poll() is None, "the peer did not start"
                    await asyncio.sleep(0.1)
                await admin.call("POST", "/api/admin/users", REVIEWER | {"role": "finance"})
                await admin.call("POST", "/api/auth/login", REVIEWER)
                self._cookie = admin.headers["set-cookie"].partition(";")[0]
                yield self
            finally:
                server.kill()
                server.wait()

    def agent(self):
        return Connection(self.port, f"Authorization: Bearer {TOKEN}")

    def person(self):
        return Connection(self.port, f"Cookie: {self._cookie}")

    async def create(self, agent, key):
        task = {"task": "Refund?", "payload": {"amount": 180}, "payload_schema": {}, "response_schema": {}}
        task |= {"timeout_seconds": 3600, "assign_to": {"email": REVIEWER["email"]}, "idempotency_key": key}
        status, answer = await agent.call("POST", "/api/tasks", task, timeout=35)
        return answer["id"] if status == 201 else None

    async def decide(self, person, task):
        body = {"response": {"approved": True}}
        return (await person.call("POST", f"/api/tasks/{task}/complete", body, timeout=35))[0] == 200

    def client(self):
        agent, person = self.agent(), self.person()

        async def once():
            task = await self.create(agent, secrets.token_hex(8))
            return task is not None and await self.decide(person, task)

        return once


async def wake(peer, samples=100, lanes=5):
    from awaithumans import await_human
    from pydantic import create_model

    refund, answer = create_model("Refund", amount=(int, ...)), create_model("Answer", approved=(bool, ...))
    times = []

    async def lane():
        agent, person = peer.agent(), peer.person()
        for _ in range(samples // lanes):
            task = await peer.create(agent, key := secrets.token_hex(8))
            blocked = asyncio.create_task(
                await_human(
                    task="Refund?",
                    payload_schema=refund,
                    payload=refund(amount=180),
                    response_schema=answer,
                    timeout_seconds=3600,
                    assign_to=REVIEWER["email"],
                    idempotency_key=key,
                    server_url=f"http://127.0.0.1:{peer.port}",
                    api_key=TOKEN,
                )
            )
            await asyncio.sleep(0.5 + random.random())  # any phase of its one-second poll
            started = time.perf_counter()
            assert await peer.decide(person, task) and (await blocked).approved
            times.append(time.perf_counter() - started)

    await asyncio.gather(*(lane() for _ in range(lanes)))
    return percentiles(times)


async def measure():
    async with Peer().running() as peer:
        result = {"wake": await wake(peer)}
    async with Peer().running() as peer:
        pairs = {n: await pairs_per_second(peer.client, n, 5) for n in (1, 8, 32)}
    best = max(pairs, key=lambda n: pairs[n]["per_second"])
    async with Peer().running() as peer:
        again = [(await pairs_per_second(peer.client, best, 5))["per_second"] for _ in range(2)]
    return result | {"pairs": pairs, "three": [pairs[best]["per_second"], *again]}


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        figures = asyncio.run(measure())
    print(json.dumps(figures))
