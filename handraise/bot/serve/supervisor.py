"""Runs the parts of the service as processes, restarts any that dies, and leaves none behind.

It imports next to nothing, since its memory is held for as long as the service runs.
"""

import fcntl
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import NoReturn

from handraise.bot.serve import parts
from handraise.bot.serve.scaling import Scaler

PARTS = ("api", "timers", "workers", "sockets")
_STOP_SECONDS = 25
_REDIS_SECONDS = 120

log = logging.getLogger("handraise.serve")


@dataclass
class _Child:
    arguments: list[str]
    fds: tuple[int, ...] = ()
    process: "subprocess.Popen[bytes] | None" = None
    started: float = 0.0
    delay: float = 0.0
    not_before: float = 0.0
    hear: Callable[[Connection], None] | None = None  # gets the other end of each start's reports

    def keep_running(self, handover: bytes = b"") -> None:
        now = time.monotonic()
        if self.process is not None and (code := self.process.poll()) is not None:
            self.finish()
            # One that dies at once, perhaps of a bad credential, must not hammer its platform.
            self.delay = min(max(self.delay * 2, 0.2), 30) if code > 0 and now - self.started < 30 else 0
            self.not_before = now + self.delay
            log.warning("The part %s ended with status %s; starting it again", self.arguments[0], code)
        if self.process is None and now >= self.not_before:
            self.started = now
            try:
                self.start(handover)
            except OSError as error:
                self.not_before = now + 1
                log.warning("The part %s could not start, and is tried again: %s", self.arguments[0], error)

    def start(self, handover: bytes) -> None:
        ours, theirs = Pipe()
        env = {parts.HANDOVER: str(len(handover)), parts.REPORTS: str(theirs.fileno())}
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-m", parts.__name__, *self.arguments],
                stdin=subprocess.PIPE,
                # glibc would give each of the many threads that mostly wait a heap of its own.
                env={"MALLOC_ARENA_MAX": "1", **os.environ, **env},
                pass_fds=(*self.fds, theirs.fileno()),
                start_new_session=True,  # Ctrl-C reaches only the supervisor, which stops parts in order
            )
        if self.hear:
            self.hear(ours)
        assert self.process.stdin is not None
        self.process.stdin.write(handover)
        self.process.stdin.flush()

    def signal(self, number: int) -> None:
        if self.process is not None:
            self.process.send_signal(number)

    def finish(self) -> None:
        if self.process is None:
            return
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_STOP_SECONDS)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        with suppress(BrokenPipeError):
            self.process.communicate()
        self.process.wait()
        self.process = None


class _PrivateRedis(_Child):
    """Run by whichever `serve` on this folder has the lock. The others wait to take over."""

    def keep_running(self, handover: bytes = b"") -> None:
        with suppress(BlockingIOError):
            fcntl.flock(self.fds[0], fcntl.LOCK_EX | fcntl.LOCK_NB)
            super().keep_running()


class Supervisor:
    def __init__(
        self,
        config_path: Path,
        host: str,
        port: int,
        only: Collection[str] = PARTS,
        api_processes: int | None = None,
    ) -> None:
        self.stop = threading.Event()
        self._only, self._scaler = only, Scaler(api_processes)
        self._path = str(config_path.absolute())  # not resolved: an update may point a link elsewhere
        self._children: dict[str, _Child] = {}
        self._host, self._port = host, port

    def run(self, on_ready: Callable[[str | None], None]) -> None:
        """Until `stop` is set or a signal comes. `on_ready` gets the API's address, if this serves it."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.stop.set())
        signal.signal(signal.SIGHUP, lambda *_: self._hang_up())
        with self._listener() as listener, ExitStack() as stack:
            try:
                url = self._url(listener) if listener else None
                try:
                    redis = self._start_up(url, stack)
                except (EOFError, ConnectionError):
                    _refuse("The service could not start. The log above says why.")
                self._tend(listener, redis)
                on_ready(url)
                while not self.stop.wait(0.1):
                    self._tend(listener, redis)
            finally:
                if listener is not None:
                    listener.close()
                for child in self._children.values():
                    child.signal(signal.SIGTERM)
                for child in self._children.values():
                    child.finish()

    def _hang_up(self) -> None:
        for child in list(self._children.values()):
            # Before it has a handler, the signal would end it; and it is about to read the file anyway.
            if time.monotonic() - child.started > 1:
                child.signal(signal.SIGHUP)

    @contextmanager
    def _listener(self) -> Iterator[socket.socket | None]:
        """Held here, so that connections queue rather than fail while the API restarts."""
        if "api" not in self._only:
            yield None
            return
        family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
        try:
            listener = socket.create_server((self._host, self._port), family=family, backlog=4096)
        except (OSError, OverflowError) as error:
            cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
            _refuse(f"Cannot listen on {self._host}:{self._port}: {cause}. Pick another --port or --host.")
        with listener:
            yield listener

    def _url(self, listener: socket.socket) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(
            self._host, f"[{self._host}]" if ":" in self._host else self._host
        )
        return f"http://{host}:{listener.getsockname()[1]}"

    def _start_up(self, url: str | None, stack: ExitStack) -> _PrivateRedis | None:
        """Returns once the config and the store are fit to serve, with the private Redis if there is one."""
        ends: list[Connection] = []
        startup = self._children[parts.STARTUP] = _Child(
            [parts.STARTUP, self._path, url or ""], hear=ends.append
        )
        startup.start(b"")
        (reports,), redis = ends, None
        self._take(reports)
        if self._report.has_private_redis:
            redis = stack.enter_context(self._redis(self._report.data_dir))
        started, has_told = time.monotonic(), False
        while redis and not reports.poll(0.02):
            redis.keep_running()
            if redis.process and not has_told:
                has_told = True
                with suppress(BrokenPipeError):
                    reports.send(True)
            if time.monotonic() - started > _REDIS_SECONDS or self.stop.is_set() or redis.delay >= 1:
                _refuse(f"Redis did not start. Its log is {self._report.data_dir / 'redis' / 'redis.log'}")
        self._take(reports)
        self._children.pop(parts.STARTUP).finish()
        return redis

    def _take(self, reports: Connection) -> None:
        if isinstance(message := reports.recv(), Exception):
            raise message
        self._report = parts.Report(*message)

    def _follow(self, reports: Connection) -> None:
        def read() -> None:
            with reports, suppress(EOFError, OSError):
                while True:
                    self._take(reports)

        threading.Thread(target=read, daemon=True).start()

    @contextmanager
    def _redis(self, data_dir: Path) -> Iterator[_PrivateRedis]:
        with (data_dir / "redis.lock").open("w") as lock:
            # The child holds the lock too, so no second Redis opens these files until the first has gone.
            redis = _PrivateRedis([parts.REDIS, str(data_dir)], (lock.fileno(),))
            try:
                yield redis
            finally:
                redis.signal(signal.SIGTERM)
                redis.finish()

    def _tend(self, listener: socket.socket | None, redis: _Child | None) -> None:
        report = self._report
        sockets = {f"socket:{name}": each for name, each in report.sockets.items() if "sockets" in self._only}
        # These mostly wait, and a process of its own would cost each a third of the service's memory.
        shared = [*(name for name in PARTS[1:] if name in self._only), *filter(sockets.get, sockets)]
        names = ["+".join(shared), *(name for name in sockets if name not in shared)]
        wanted = {name: _Child([name, self._path], hear=self._follow) for name in names if name}
        if listener is not None:
            running = [each.process for each in self._children.values() if each.arguments[0] == "api"]
            self._scaler.look_at([each.pid for each in running if each])
            for number in range(self._scaler.count):
                fd = listener.fileno()
                wanted[f"api {number}"] = _Child(["api", self._path, str(fd)], (fd,), hear=self._follow)
        for name in self._children.keys() - wanted.keys():
            self._children[name].signal(signal.SIGTERM)
            self._children.pop(name).finish()
        self._children = wanted | self._children
        for child in filter(None, (redis, *self._children.values())):
            child.keep_running(report.handover)


def _refuse(message: str) -> NoReturn:
    from handraise.bot.config.faults import ConfigError

    raise ConfigError(message) from None
