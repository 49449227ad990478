"""The service, for as long as the set-up needs it."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from handraise.bot.commands.handler import Commands
from handraise.cli.common import fail
from handraise.store.delivery.queues import has_workers
from handraise.store.redis.connection import StoreError

_START_SECONDS = 120
_RELOAD_SECONDS = 2


@contextmanager
def running(config: Path, port: int) -> Iterator[None]:
    """One that runs on this config already will do."""
    commands = Commands.open(config)

    def is_up() -> bool:
        with suppress(StoreError):
            return any(has_workers(commands.store, name) for name in commands.setup.connectors)
        return False

    time.sleep(_RELOAD_SECONDS)  # `serve` waits as long for a fresh file, so this costs a start little
    if is_up():
        yield
        return
    command = [sys.executable, "-m", "handraise", "serve", "--config", str(config), "--port", str(port)]
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            give_up_at = time.monotonic() + _START_SECONDS
            while not is_up():
                if process.poll() is not None or time.monotonic() > give_up_at:
                    log.seek(0)
                    fail(f"The service did not start:\n{log.read().decode(errors='replace')[-2000:]}")
                time.sleep(0.1)
            yield
        finally:
            process.terminate()
