"""The parts of the service. `serve` runs each as `python -m handraise.bot.serve.parts PART CONFIG`."""

import os
import pickle
import signal
import socket
import sys
import threading
import time
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

# Each part imports only what it needs, so that it starts, and restarts, quickly.
if TYPE_CHECKING:
    from handraise.bot.commands.handler import Desk
    from handraise.bot.config.reader import Loaded

REDIS = "redis"
# How many bytes of standard input are the supervisor's pickled Handover. No file, since a disk can be full.
HANDOVER = "HANDRAISE_HANDOVER_BYTES"


def socket_connectors(loaded: "Loaded") -> list[str]:
    from handraise.connectors.base import Listens

    return [
        name for name, each in loaded.connectors.items() if isinstance(each, Listens) and each.uses_socket
    ]


def run_intake(desk: "Desk", stop: threading.Event) -> None:
    from handraise.bot.api.intake import serve_intake

    serve_intake(desk, stop)


def _run_api(desk: "Desk", listener: int) -> None:
    from handraise.bot.api.app import Server
    from handraise.bot.http.admission import raise_file_limit
    from handraise.bot.http.speed import collect_garbage_by_the_clock

    raise_file_limit()
    server = Server(desk)
    collect_garbage_by_the_clock()
    server.run([socket.socket(fileno=listener)])


def _run_timers(desk: "Desk", stop: threading.Event) -> None:
    from handraise.bot.serve.periodic import read_directories, repeat, run_chores

    threading.Thread(target=repeat, args=(desk, read_directories, 2, stop), daemon=True).start()
    chores = threading.Thread(target=run_chores, args=(desk, stop), daemon=True)
    chores.start()
    run_intake(desk, stop)
    chores.join(10)


def run_workers(desk: "Desk", stop: threading.Event) -> None:
    from handraise.bot.delivery import workers
    from handraise.bot.scanning.worker import run_scans

    threading.Thread(target=run_scans, args=(desk, stop), name="scans", daemon=True).start()
    workers.run_workers(desk, stop)


def _run_together(desk: "Desk", stop: threading.Event, names: list[str]) -> None:
    """If one fails, the process ends, so that the supervisor starts it again."""
    runners = {"timers": _run_timers, "workers": run_workers}
    with ThreadPoolExecutor(len(names), "part") as pool:
        running = [pool.submit(runners[name], desk, stop) for name in names]
        # A signal that reaches another thread is handled only once this one wakes.
        while not wait(running, 0.2, FIRST_COMPLETED).done:
            pass
        stop.set()
    for each in running:
        each.result()


def _run_socket(desk: "Desk", name: str) -> None:
    from handraise.bot.chat.inbound import ChatFront
    from handraise.connectors.base import Listens

    connector, section = desk.setup.connectors[name], desk.setup.config.connectors[name]

    def leave_when_settings_change() -> None:
        while desk.setup.config.connectors.get(name) == section:
            threading.Event().wait(1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=leave_when_settings_change, daemon=True).start()
    if isinstance(connector, Listens):
        connector.listen(ChatFront(desk, name))


def _run_redis(data_dir: Path) -> NoReturn:
    from handraise.store.redis.private_server import repair_log, server_command

    repair_log(data_dir)
    # A shell does what `_leave_with_supervisor` does, in a twentieth of the memory.
    script = 'exec 3<&0; (read -r _ <&3; kill $$) & exec "$@" </dev/null 3<&-'
    os.execv("/bin/sh", ["sh", "-c", script, "sh", *server_command(data_dir)])


def _leave_with_supervisor() -> None:
    """The supervisor holds the other end of stdin, so even its SIGKILL leaves nothing behind."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def main(part: str, *arguments: str) -> int:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    handover = sys.stdin.buffer.read(int(os.environ.get(HANDOVER, 0)))
    threading.Thread(target=_leave_with_supervisor, daemon=True).start()
    if part == REDIS:
        _run_redis(Path(arguments[0]))

    from handraise.bot.commands.handler import Desk
    from handraise.bot.directory.current import Current
    from handraise.bot.serve.logs import set_up_logging

    set_up_logging()
    current = Current(Path(arguments[0]), pickle.loads(handover) if handover else None)
    desk, stop = Desk(current, time.time), threading.Event()
    signal.signal(signal.SIGHUP, lambda *_: threading.Thread(target=desk.current.reload).start())
    if part == "api":
        _run_api(desk, int(arguments[1]))
    elif part.startswith("socket:"):
        _run_socket(desk, part.removeprefix("socket:"))
    else:
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        _run_together(desk, stop, part.split("+"))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
