"""What every part of the service shares. It holds no state of its own, so any number can run."""

import logging
import threading
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from redis import RedisError

from handraise.bot.config.faults import ConfigError
from handraise.bot.config.keyring import Keyring, stored_root
from handraise.bot.config.reader import load_config
from handraise.bot.directory.setup import Setup
from handraise.core import exact_json
from handraise.core.event import Event
from handraise.routing.roster import Roster
from handraise.store.cases import write_events
from handraise.store.connection import connect
from handraise.store.convoy import leave_convoy, let_convoys_carry
from handraise.store.files import Files, open_files
from handraise.store.private_redis import private_url
from handraise.store.screenshots import Screenshots
from handraise.store.transaction import Store

ROSTER = "handraise:roster"
ROSTER_VERSION = "handraise:roster-version"
_LOOK_EVERY = 0.25

log = logging.getLogger("handraise.bot")


class Bot:
    def __init__(
        self, config_path: Path, *, clock: Callable[[], float] = time.time, last_good: bytes | None = None
    ) -> None:
        """`last_good` is the config to start with if the file has been broken since."""
        self.clock = clock
        self.started_at = clock()
        self.config_error: str | None = None  # why the file on disk is not the config in force
        self.noted_config: str | None = None
        self.roomy_until: dict[str, float] = {}  # by agent: until when its open requests need no counting
        self._path = config_path
        self._stamp = self._file_stamp()
        try:
            self._loaded = load_config(config_path)
        except ConfigError as error:
            if last_good is None:
                raise
            self._loaded, self.config_error = load_config(config_path, last_good), str(error)
        config = self._loaded.config
        self.data_dir = self._loaded.data_dir
        self.redis_url = config.redis.get_secret_value() if config.redis else private_url(self.data_dir)
        self.redis: Any = connect(self.redis_url)
        let_convoys_carry(self.redis)
        self.store = Store(self.redis, replicas=config.redis_replicas)
        self._files = open_files(config.storage, self.data_dir)
        self.screenshots = Screenshots(self._files)
        self._roster, self._roster_version = Roster(), None
        self._setup = self._build()
        self._lock = threading.Lock()
        self._next_look = 0.0

    @property
    def setup(self) -> Setup:
        """The current config. A changed file or roster is noticed within a quarter of a second."""
        if time.monotonic() >= self._next_look and self._lock.acquire(blocking=False):
            try:
                self._look(force=False)
            finally:
                self._lock.release()
        return self._setup

    @property
    def files(self) -> Files:
        leave_convoy()
        return self._files

    @property
    def keyring(self) -> Keyring:
        return Keyring(
            [key.get_secret_value() for key in self.setup.config.secret_key] or [self._stored_root]
        )

    @cached_property
    def _stored_root(self) -> str:
        return stored_root(self.data_dir)

    def reload(self) -> None:
        with self._lock:
            self._look(force=True)

    def record(
        self,
        type: str,
        /,
        by: str | None = None,
        via: str | None = None,
        agent: str | None = None,
        **detail: Any,
    ) -> None:
        """Put on record something that concerns no one case."""
        event = Event(type=type, at=self.clock(), by=by, via=via, agent=agent, detail=detail)
        digest = self.setup.digest
        self.store.transact(lambda transaction: write_events(transaction, [event], digest))

    def _look(self, *, force: bool) -> None:
        self._next_look = time.monotonic() + _LOOK_EVERY
        loaded, roster = self._loaded, self._roster
        if (stamp := self._file_stamp()) != self._stamp or force:
            self._stamp = stamp
            try:
                self._loaded, self.config_error = load_config(self._path), None
            except Exception as error:  # a third party's connector may raise anything
                self.config_error = str(error)
                log.error("The config was not reloaded, and the old one stays in force:\n%s", error)
        try:
            if (version := self.redis.get(ROSTER_VERSION)) != self._roster_version:
                self._roster = exact_json.decode(self.redis.get(ROSTER) or "{}", Roster)
                self._roster_version = version
        except RedisError:
            pass  # Without Redis nothing can be decided either.
        if force or self._loaded is not loaded or self._roster is not roster:
            self._setup = self._build()

    def _build(self) -> Setup:
        try:
            local_url = (self.data_dir / "url").read_text().strip()
        except OSError:
            local_url = "http://127.0.0.1:8420"
        return Setup(self._loaded, self._roster, local_url)

    def _file_stamp(self) -> tuple[int, int, int] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size, status.st_ino
