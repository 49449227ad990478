"""What every stand-in shares: a loopback HTTP and WebSocket server in a thread, and faults on demand."""

import asyncio
import random
import socket
import threading
import traceback

from aiohttp import web


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Faults:
    """Which call fails, and how. The kinds below work everywhere; a stand-in may add its vendor's own.

    down: the connection drops before the call has any effect.  429 and 5xx: refused with that status.
    slow: answered after `slow_seconds`.  after_accepting: it takes effect, then the connection drops.
    """

    KINDS = ("down", "429", "5xx", "slow", "after_accepting")

    def __init__(self):
        self.slow_seconds = 0.5
        self.struck = []  # (kind, call), in order
        self._lock = threading.Lock()
        self.clear()

    def clear(self):
        with self._lock:
            self._planned, self._chaos = [], None

    def plan(self, kind, times=1, on=None):
        with self._lock:
            self._planned.append({"kind": str(kind), "left": times, "on": on})

    def at_random(self, seed, rate, kinds=KINDS):
        with self._lock:
            self._chaos = (random.Random(seed), rate, list(kinds))

    def take(self, call):
        """The fault that strikes this call, if any."""
        with self._lock:
            kind = self._next(call)
            if kind:
                self.struck.append((kind, call))
            return kind

    def _next(self, call):
        for fault in self._planned:
            if fault["left"] != 0 and (fault["on"] is None or fault["on"] in call):
                if fault["left"] is not None:
                    fault["left"] -= 1
                return fault["kind"]
        if self._chaos:
            dice, rate, kinds = self._chaos
            if dice.random() < rate:
                return dice.choice(kinds)
        return None


class Server:
    """Serves aiohttp `routes` at `url`. Handlers run on one event loop, so they need no locks.

    A handler that raises is a bug in the stand-in: `close` fails the test with it.
    """

    def __init__(self, routes, port=0):
        self.faults = Faults()
        self.crashes = []
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, name=type(self).__name__, daemon=True)
        self._thread.start()
        self.port = self.run(self._start(routes, port))
        self.url = f"http://127.0.0.1:{self.port}"

    @property
    def socket_url(self):
        return self.url.replace("http", "ws", 1)

    def run(self, coroutine, timeout=60):
        """Run a coroutine on the server's loop, from a test's thread."""
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(timeout)

    def fail(self, kind, times=1, on=None):
        """Fail the next calls (`times=None`: until `recover`); with `on`, only those whose name holds it."""
        self.faults.plan(kind, times, on)

    def fail_at_random(self, seed, rate=0.2, kinds=Faults.KINDS):
        self.faults.at_random(seed, rate, kinds)

    def recover(self):
        self.faults.clear()

    async def with_faults(self, request, call, handle, refuse=None):
        """Answer with `await handle()` unless a fault strikes the call named `call`.

        `refuse(kind)` may give the vendor's own response to "429", "5xx" or a kind of its own.
        """
        kind = self.faults.take(call)
        if kind == "slow":
            await asyncio.sleep(self.faults.slow_seconds)
        if kind in (None, "slow"):
            return await handle()
        await request.read()
        if kind == "after_accepting":
            await handle()
        if kind in ("down", "after_accepting"):
            if request.transport:
                request.transport.abort()
            return web.Response(status=503)
        if refuse and (response := refuse(kind)) is not None:
            return response
        if kind == "429":
            return web.Response(status=429, headers={"Retry-After": "1"})
        return web.Response(status=503 if kind == "5xx" else int(kind), text="Not now")

    def close(self):
        if self.loop.is_closed():
            return
        self.run(self._stop())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()
        assert not self.crashes, "the stand-in crashed:\n" + "\n".join(self.crashes)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    async def _start(self, routes, port):
        @web.middleware
        async def note_crashes(request, handler):
            try:
                return await handler(request)
            except (web.HTTPException, ConnectionError):
                raise
            except Exception:
                self.crashes.append(traceback.format_exc())
                raise

        app = web.Application(middlewares=[note_crashes], client_max_size=64 * 1024 * 1024)
        app.add_routes(routes)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port).start()
        return self._runner.addresses[0][1]

    async def _stop(self):
        await self._runner.cleanup()
        await self._cancel_tasks()

    async def _cancel_tasks(self):
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
