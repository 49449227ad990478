"""The parts of the service. `serve` runs each as `python -m handraise.bot.serve.parts PART CONFIG`."""

import gc
import itertools
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

# Each part imports only what it needs, so that it starts, and restarts, quickly.
if TYPE_CHECKING:
    from handraise.bot.bot import Bot
    from handraise.bot.config.reader import Loaded

REDIS = "redis"
# Names an open file that holds the config in force, which the file on disk may no longer be.
LAST_GOOD = "HANDRAISE_LAST_GOOD_FD"
_FULL_COLLECTION_SECONDS = 600


def socket_connectors(loaded: "Loaded") -> list[str]:
    from handraise.connectors.base import Listens

    return [
        name for name, each in loaded.connectors.items() if isinstance(each, Listens) and each.uses_socket
    ]


def run_intake(bot: "Bot", stop: threading.Event) -> None:
    from handraise.bot.api.intake import serve_intake

    serve_intake(bot, stop)


def _run_api(bot: "Bot", listener: int) -> None:
    import resource

    from handraise.bot.api.app import Server

    # Each blocked call holds a socket.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65536) if most > 0 else 24576, most))
    server = Server(bot)
    threading.Thread(target=_collect_garbage, daemon=True).start()
    server.run([socket.socket(fileno=listener)])


def _collect_garbage() -> None:
    """By the clock: blocked calls come and go at one rate, so a count saves them up for one long pause."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 1_000)
    for second in itertools.count(1):
        time.sleep(1)
        gc.collect(2 if second % _FULL_COLLECTION_SECONDS == 0 else 1)


def _run_timers(bot: "Bot", stop: threading.Event) -> None:
    from handraise.bot.directory.roster import refresh_roster
    from handraise.bot.serve.chores import repeat, run_chores

    threading.Thread(target=repeat, args=(bot, refresh_roster, 2, stop), daemon=True).start()
    threading.Thread(target=run_chores, args=(bot, stop), daemon=True).start()
    run_intake(bot, stop)


def _run_socket(bot: "Bot", name: str) -> None:
    from handraise.bot.chat.front import ChatFront
    from handraise.connectors.base import Listens

    connector, section = bot.setup.connectors[name], bot.setup.config.connectors[name]

    def leave_when_settings_change() -> None:
        while bot.setup.config.connectors.get(name) == section:
            threading.Event().wait(1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=leave_when_settings_change, daemon=True).start()
    if isinstance(connector, Listens):
        connector.listen(ChatFront(bot, name))


def _run_redis(command: list[str]) -> int:
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    signal.signal(signal.SIGTERM, lambda *_: server.terminate())
    return server.wait()


def _leave_with_supervisor() -> None:
    """The supervisor holds the other end of stdin, so even its SIGKILL leaves nothing behind."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _last_good() -> bytes | None:
    if LAST_GOOD not in os.environ:
        return None
    with open(int(os.environ[LAST_GOOD]), "rb") as file:
        return file.read()


def main(part: str, *arguments: str) -> int:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    threading.Thread(target=_leave_with_supervisor, daemon=True).start()
    if part == REDIS:
        return _run_redis(list(arguments))

    from handraise.bot.bot import Bot
    from handraise.bot.serve.logs import set_up_logging

    set_up_logging()
    bot, stop = Bot(Path(arguments[0]), last_good=_last_good()), threading.Event()
    signal.signal(signal.SIGHUP, lambda *_: threading.Thread(target=bot.reload).start())
    if part == "api":
        _run_api(bot, int(arguments[1]))
    elif part.startswith("socket:"):
        _run_socket(bot, part.removeprefix("socket:"))
    elif part == "timers":
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        _run_timers(bot, stop)
    else:
        from handraise.bot.delivery.workers import run_workers

        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        run_workers(bot, stop)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
