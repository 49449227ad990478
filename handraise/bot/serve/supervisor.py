"""Runs the parts of the service as processes, restarts any that dies, and leaves none behind."""

import fcntl
import logging
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from handraise.bot import audit
from handraise.bot.commands.handler import Commands
from handraise.bot.config.faults import ConfigError
from handraise.bot.directory.current import Current, wait_until_settled
from handraise.bot.serve import parts
from handraise.store.audit.rollback_marker import mark_restored
from handraise.store.health import weaknesses
from handraise.store.redis.connection import StoreError
from handraise.store.redis.private_server import find_server, holds_a_backup
from handraise.store.requests.cases import raise_format
from handraise.util.problem import Problem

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

    def keep_running(self, current: Current | None = None) -> None:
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
                self._start(pickle.dumps(current.handover()) if current else b"")
            except OSError as error:
                self.not_before = now + 1
                log.warning("The part %s could not start, and is tried again: %s", self.arguments[0], error)

    def _start(self, handover: bytes) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-m", parts.__name__, *self.arguments],
            stdin=subprocess.PIPE,
            env=os.environ | {parts.HANDOVER: str(len(handover))},
            pass_fds=self.fds,
            start_new_session=True,  # Ctrl-C reaches only the supervisor, which stops parts in order
        )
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

    def keep_running(self, current: Current | None = None) -> None:
        with suppress(BlockingIOError):
            fcntl.flock(self.fds[0], fcntl.LOCK_EX | fcntl.LOCK_NB)
            super().keep_running()


class Supervisor:
    def __init__(self, config_path: Path, host: str, port: int, only: Collection[str] = PARTS) -> None:
        wait_until_settled(config_path)
        self.commands = Commands.open(config_path)
        self.stop = threading.Event()
        self._only = only
        self._path = str(config_path.absolute())  # not resolved: an update may point a link elsewhere
        self._children: dict[str, _Child] = {}
        self._host, self._port = host, port

    def run(self, on_ready: Callable[[str | None], None]) -> None:
        """Until `stop` is set or a signal comes. `on_ready` gets the API's address, if this serves it."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.stop.set())
        signal.signal(signal.SIGHUP, lambda *_: self._hang_up())
        with self._listener() as listener, self._redis() as redis:
            try:
                self._admit_redis()
                raise_format(self.commands.store)
                self._catch_up()
                url = self._publish_url(listener) if listener else None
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
        threading.Thread(target=self.commands.current.reload, daemon=True).start()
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
            raise ConfigError(
                f"Cannot listen on {self._host}:{self._port}: {cause}. Pick another --port or --host."
            ) from None
        with listener:
            yield listener

    def _publish_url(self, listener: socket.socket) -> str:
        """Without `public_url`, links lead here. The other parts and the CLI read it from the file."""
        host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(
            self._host, f"[{self._host}]" if ":" in self._host else self._host
        )
        url = f"http://{host}:{listener.getsockname()[1]}"
        if self.commands.setup.config.public_url is None:
            self.commands.setup.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
            (self.commands.setup.data_dir / "url").write_text(url)
            wait_until_settled(Path(self._path))
            self.commands.current.reload()
        return url

    @contextmanager
    def _redis(self) -> Iterator[_PrivateRedis | None]:
        """The private Redis, unless the config names one."""
        if self.commands.setup.config.redis is not None:
            yield None
            return
        find_server()
        data_dir = self.commands.setup.data_dir
        data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        if holds_a_backup(data_dir):
            mark_restored(self.commands.store.files)
        with (data_dir / "redis.lock").open("w") as lock:
            # The child holds the lock too, so no second Redis opens these files until the first has gone.
            redis = _PrivateRedis([parts.REDIS, str(data_dir)], (lock.fileno(),))
            try:
                self._wait_for(redis)
                yield redis
            finally:
                redis.signal(signal.SIGTERM)
                redis.finish()

    def _wait_for(self, redis: _PrivateRedis) -> None:
        started = time.monotonic()
        while time.monotonic() - started < _REDIS_SECONDS and not self.stop.is_set() and redis.delay < 1:
            redis.keep_running()
            with suppress(StoreError):
                # A Redis that has just lost its supervisor answers for a moment longer.
                if (redis.process or time.monotonic() - started > 2) and self.commands.store.ping():
                    return
            time.sleep(0.02)
        raise ConfigError(
            f"Redis did not start. Its log is {self.commands.setup.data_dir / 'redis' / 'redis.log'}"
        )

    def _admit_redis(self) -> None:
        if (config := self.commands.setup.config).redis is None:
            return
        found = weaknesses(self.commands.store, config.redis_accept_loss)
        if fatal := [each.text for each in found if each.weight in ("unfit", "fatal")]:
            raise ConfigError("\n".join(fatal))
        for each in found:
            log.warning("%s", each.text)

    def _catch_up(self) -> None:
        """After a restore, before any agent can claim and any deadline can fire."""
        try:
            audit.notice_rollback(self.commands)
            audit.seal_events(self.commands)
        except (OSError, Problem) as error:
            log.warning("The record could not be compared with Redis, and is tried again: %s", error)

    def _tend(self, listener: socket.socket | None, redis: _Child | None) -> None:
        # These two mostly wait, and a process of its own would cost each a quarter of the service's memory.
        shared = "+".join(name for name in ("timers", "workers") if name in self._only)
        wanted = {shared: _Child([shared, self._path])} if shared else {}
        if listener is not None:
            wanted["api"] = _Child(["api", self._path, str(listener.fileno())], (listener.fileno(),))
        for name in parts.socket_connectors(self.commands.setup.loaded) if "sockets" in self._only else []:
            wanted[f"socket:{name}"] = _Child([f"socket:{name}", self._path])
        for name in self._children.keys() - wanted.keys():
            self._children[name].signal(signal.SIGTERM)
            self._children.pop(name).finish()
        self._children = wanted | self._children
        for child in filter(None, (redis, *self._children.values())):
            child.keep_running(self.commands.current)
