"""Keeps the config in force up to date with its file and with the roster."""

import logging
import threading
import time
from pathlib import Path

from handraise.bot.config.faults import ConfigError
from handraise.bot.config.reader import load_config
from handraise.bot.directory.setup import Setup
from handraise.routing.roster import Roster
from handraise.store.connection import StoreError
from handraise.store.directory import read_roster, roster_version
from handraise.store.files import open_files
from handraise.store.private_redis import private_url
from handraise.store.store import Store

_LOOK_EVERY = 0.25

log = logging.getLogger("handraise.bot")


class Current:
    def __init__(self, config_path: Path, last_good: bytes | None = None) -> None:
        """`last_good` is the config to start with if the file has been broken since."""
        self.error: str | None = None  # why the file on disk is not the config in force
        self._path = config_path
        self._stamp = self._file_stamp()
        try:
            self._loaded = load_config(config_path)
        except ConfigError as error:
            if last_good is None:
                raise
            self._loaded, self.error = load_config(config_path, last_good), str(error)
        config, self._data_dir = self._loaded.config, self._loaded.data_dir
        url = config.redis.get_secret_value() if config.redis else private_url(self._data_dir)
        self.store = Store(url, open_files(config.storage, self._data_dir), replicas=config.replicas)
        self._roster, self._roster_version = Roster(), ""
        self._setup = Setup(self._loaded, self._roster, self._data_dir)
        self._lock = threading.Lock()
        self._next_look = 0.0

    @property
    def setup(self) -> Setup:
        """A changed file or roster is noticed within a quarter of a second."""
        if time.monotonic() >= self._next_look and self._lock.acquire(blocking=False):
            try:
                self._look(force=False)
            finally:
                self._lock.release()
        return self._setup

    def reload(self) -> None:
        with self._lock:
            self._look(force=True)

    def _look(self, *, force: bool) -> None:
        self._next_look = time.monotonic() + _LOOK_EVERY
        loaded, roster = self._loaded, self._roster
        if (stamp := self._file_stamp()) != self._stamp or force:
            self._stamp = stamp
            try:
                self._loaded, self.error = load_config(self._path), None
            except Exception as error:  # a third party's connector may raise anything
                self.error = str(error)
                log.error("The config was not reloaded, and the old one stays in force:\n%s", error)
        try:
            if (version := roster_version(self.store)) != self._roster_version:
                self._roster, self._roster_version = read_roster(self.store), version
        except StoreError:
            pass  # Without Redis nothing can be decided either.
        if force or self._loaded is not loaded or self._roster is not roster:
            self._setup = Setup(self._loaded, self._roster, self._data_dir)

    def _file_stamp(self) -> tuple[int, int, int] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size, status.st_ino
