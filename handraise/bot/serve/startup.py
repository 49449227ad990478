"""What must be settled before any part runs. Its process then ends, which frees its memory."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from handraise.bot import audit
from handraise.bot.commands.handler import Commands
from handraise.bot.config.faults import ConfigError
from handraise.bot.directory.current import wait_until_settled
from handraise.store.audit.rollback_marker import mark_restored
from handraise.store.health import weaknesses
from handraise.store.redis.connection import StoreError
from handraise.store.redis.private_server import find_server, holds_a_backup
from handraise.store.requests.cases import raise_format
from handraise.util.problem import Problem

log = logging.getLogger("handraise.serve")


def open_service(path: Path, url: str) -> Commands:
    """`url` is where this service's API listens, if it has one."""
    wait_until_settled(path)
    commands = Commands.open(path)
    config, data_dir = commands.setup.config, commands.setup.data_dir
    if config.redis is None:
        find_server()
        data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        if holds_a_backup(data_dir):
            mark_restored(commands.store.files)
    if url and config.public_url is None:
        # Links then lead here. The other parts and the CLI read it from the file.
        data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        (data_dir / "url").write_text(url)
    return commands


def admit_store(commands: Commands, is_redis_ours: Callable[[], bool]) -> None:
    config = commands.setup.config
    if config.redis is None:
        _wait_for_redis(commands, is_redis_ours)
    else:
        found = weaknesses(commands.store, config.redis_accept_loss)
        if fatal := [each.text for each in found if each.weight in ("unfit", "fatal")]:
            raise ConfigError("\n".join(fatal))
        for each in found:
            log.warning("%s", each.text)
    raise_format(commands.store)
    # After a restore, before any agent can claim and any deadline can fire.
    try:
        audit.notice_rollback(commands)
        audit.seal_events(commands)
    except (OSError, Problem) as error:
        log.warning("The record could not be compared with Redis, and is tried again: %s", error)


def _wait_for_redis(commands: Commands, is_ours: Callable[[], bool]) -> None:
    """The supervisor ends this process if Redis does not start."""
    started = time.monotonic()
    while True:
        with suppress(StoreError):
            # A Redis that has just lost its supervisor answers for a moment longer.
            if (is_ours() or time.monotonic() - started > 2) and commands.store.ping():
                return
        time.sleep(0.02)
