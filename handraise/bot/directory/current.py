"""Keeps the config in force up to date with its file and with the roster, in threads of its own."""

import logging
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from handraise.bot.config.reader import Loaded, load_config
from handraise.bot.directory.last_uses import LastUses
from handraise.bot.directory.setup import Setup
from handraise.routing.people.roster import Roster
from handraise.store.audit import rollback_marker
from handraise.store.blobs import open_files
from handraise.store.directory import read_roster, roster_version
from handraise.store.redis.connection import StoreError
from handraise.store.redis.private_server import private_url
from handraise.store.store import Store

LOOK_EVERY = 0.25
# The first half of a file can be a valid config, and a laxer one.
_SETTLE_SECONDS = 1.0
_RETRY_SECONDS = 1.0
_RESTART_ONLY = ("data_dir", "redis", "redis_replicas", "storage")

log = logging.getLogger("handraise.bot")


class Handover(NamedTuple):
    """The config in force, for a process that joins others. The file may say something else by now."""

    data: bytes
    dotenv: Mapping[str, str | None]
    restart_only: dict[str, Any]
    copies: Mapping[str, bytes]


class Current:
    def __init__(self, config_path: Path, handover: Handover | None = None) -> None:
        self.error: str | None = None  # why the file on disk is not the config in force
        self._path = config_path
        self._seen, self._read_at = _stamp(config_path), time.monotonic() + _SETTLE_SECONDS
        self._is_read = handover is None
        given = handover[:2] if handover else ()
        loaded = load_config(config_path, *given, copies=handover.copies if handover else {})
        self._restart_only = handover.restart_only if handover else _restart_only(loaded)
        self._roster_version, self._lock = "", threading.Lock()
        self._file_lock, self._roster_lock = threading.Lock(), threading.Lock()
        self._roster, self.last_uses = Roster(), LastUses()
        # Reading it never waits, so an event loop may.
        self.setup = self._set_up(loaded, self._roster)
        config, data_dir = self.setup.config, self.setup.data_dir
        url = config.redis.get_secret_value() if config.redis else private_url(data_dir)
        self.store = Store(url, open_files(config.storage, data_dir), replicas=config.replicas)
        self.look_at_roster()
        self._closed = threading.Event()
        # Apart, so that a stalled Redis does not keep a removed person in the config.
        for look in (self._look_at_file, self.look_at_roster):
            arguments = weakref.WeakMethod(look), self._closed
            threading.Thread(target=_keep_looking, args=arguments, name="current", daemon=True).start()

    def handover(self) -> Handover:
        loaded = self.setup.loaded
        return Handover(loaded.data, loaded.dotenv, self._restart_only, self._copies())

    def _copies(self) -> dict[str, bytes]:
        return {each.file: each.data for each in self.setup.loaded.includes if each.data}

    def _stamp(self) -> object:
        return _stamp(self._path, *(each.file for each in self.setup.loaded.includes))

    def reload(self) -> None:
        """At once: whoever asks for it has finished writing."""
        with self._file_lock:
            self._read_file(self._stamp())
        self.look_at_roster()

    def close(self) -> None:
        self._closed.set()

    def _look_at_file(self) -> None:
        with self._file_lock:
            if (stamp := self._stamp()) != self._seen:
                self._seen, self._is_read = stamp, False
                self._read_at = time.monotonic() + _SETTLE_SECONDS
            elif not self._is_read and time.monotonic() >= self._read_at:
                self._read_file(stamp)

    def _read_file(self, stamp: object) -> None:
        started = time.monotonic()
        try:
            loaded = load_config(self._path, copies=self._copies())
            if self._stamp() != stamp:
                return
            with self._lock:
                self.setup = self._set_up(loaded, self._roster)
        except Exception as error:  # a third party's connector may raise anything
            if str(error) != self.error:
                log.error("The config was not reloaded, and the old one stays in force:\n%s", error)
            # The cause may pass, as a lack of file descriptors does. A large file is tried less often.
            self._read_at = time.monotonic() + max(_RETRY_SECONDS, 5 * (time.monotonic() - started))
            self.error, self._is_read = str(error), False
            return
        self.error, self._seen, self._is_read = None, stamp, True
        if errors := loaded.include_errors:
            log.error("An included file was not reloaded:\n%s", "\n".join(errors))
        if waiting := [
            name for name, new in _restart_only(loaded).items() if new != self._restart_only[name]
        ]:
            log.warning("The change to %s takes a restart of `handraise serve`.", " and ".join(waiting))

    def look_at_roster(self) -> None:
        # Without Redis nothing can be decided either.
        with self._roster_lock, suppress(StoreError):
            if (version := roster_version(self.store)) != self._roster_version:
                roster = read_roster(self.store)
                with self._lock:
                    self.setup = self._set_up(self.setup.loaded, roster)
                    self._roster, self._roster_version = roster, version
            self.last_uses.save(self.store)
            with suppress(OSError):
                rollback_marker.follow(self.store)

    def _set_up(self, loaded: Loaded, roster: Roster) -> Setup:
        loaded = replace(loaded, config=loaded.config.model_copy(update=self._restart_only))
        return Setup(loaded, roster, loaded.data_dir)


def wait_until_settled(config_path: Path) -> None:
    """For a start, when there is no older config to keep meanwhile."""
    seen = None
    while (stamp := _stamp(config_path)) != seen:
        seen = stamp
        with suppress(OSError):
            age = max(time.time() - config_path.stat().st_mtime, 0)
            time.sleep(max(_SETTLE_SECONDS - age, 0))


def _restart_only(loaded: Loaded) -> dict[str, Any]:
    worked_out = {"data_dir": loaded.data_dir, "redis_replicas": loaded.config.replicas}
    return {name: getattr(loaded.config, name) for name in _RESTART_ONLY} | worked_out


def _stamp(config_path: Path, *included: str) -> object:
    stamps = []
    for path in (config_path, *(config_path.parent / each for each in (".env", *included))):
        with suppress(OSError):
            status = path.stat()
            stamps.append((status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino))
    return stamps


def _keep_looking(look: "weakref.WeakMethod[Callable[[], None]]", closed: threading.Event) -> None:
    while not closed.wait(LOOK_EVERY) and (method := look()):
        try:
            method()
        except Exception:
            log.exception("The config in force could not be brought up to date")
        del method
