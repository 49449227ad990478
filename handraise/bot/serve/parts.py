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
    from handraise.bot.commands.handler import Commands
    from handraise.bot.config.reader import Loaded

REDIS = "redis"
# How many bytes of standard input are the supervisor's pickled Handover. No file, since a disk can be full.
HANDOVER = "HANDRAISE_HANDOVER_BYTES"


def socket_connectors(loaded: "Loaded") -> list[str]:
    from handraise.connectors.base import Listens

    return [
        name for name, each in loaded.connectors.items() if isinstance(each, Listens) and each.uses_socket
    ]


def run_intake(commands: "Commands", stop: threading.Event) -> None:
    from handraise.bot.api.intake import serve_intake

    serve_intake(commands, stop)


def _run_api(commands: "Commands", listener: int) -> None:
    from handraise.bot.api.app import Server
    from handraise.bot.http.admission import raise_file_limit
    from handraise.bot.http.speed import collect_garbage_by_the_clock

    raise_file_limit()
    server = Server(commands)
    collect_garbage_by_the_clock()
    server.run([socket.socket(fileno=listener)])


def _run_timers(commands: "Commands", stop: threading.Event) -> None:
    from handraise.bot.serve.periodic import read_directories, repeat, run_periodic_jobs

    threading.Thread(target=repeat, args=(commands, read_directories, 2, stop), daemon=True).start()
    periodic_jobs = threading.Thread(target=run_periodic_jobs, args=(commands, stop), daemon=True)
    periodic_jobs.start()
    run_intake(commands, stop)
    periodic_jobs.join(10)


def run_workers(commands: "Commands", stop: threading.Event) -> None:
    from handraise.bot.delivery import workers
    from handraise.bot.scanning.worker import run_scans

    threading.Thread(target=run_scans, args=(commands, stop), name="scans", daemon=True).start()
    workers.run_workers(commands, stop)


def _run_together(commands: "Commands", stop: threading.Event, names: list[str]) -> None:
    """If one fails, the process ends, so that the supervisor starts it again."""
    runners = {"timers": _run_timers, "workers": run_workers}
    with ThreadPoolExecutor(len(names), "part") as pool:
        running = [pool.submit(runners[name], commands, stop) for name in names]
        # A signal that reaches another thread is handled only once this one wakes.
        while not wait(running, 0.2, FIRST_COMPLETED).done:
            pass
        stop.set()
    for each in running:
        each.result()


def _run_socket(commands: "Commands", name: str) -> None:
    from handraise.bot.chat.inbound import ChatFront
    from handraise.connectors.base import Listens

    connector, section = commands.setup.connectors[name], commands.setup.config.connectors[name]

    def leave_when_settings_change() -> None:
        while commands.setup.config.connectors.get(name) == section:
            threading.Event().wait(1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=leave_when_settings_change, daemon=True).start()
    if isinstance(connector, Listens):
        connector.listen(ChatFront(commands, name))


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

    from handraise.bot.commands.handler import Commands
    from handraise.bot.directory.current import Current
    from handraise.bot.serve.logs import set_up_logging

    set_up_logging()
    current = Current(Path(arguments[0]), pickle.loads(handover) if handover else None)
    commands, stop = Commands(current, time.time), threading.Event()
    signal.signal(signal.SIGHUP, lambda *_: threading.Thread(target=commands.current.reload).start())
    if part == "api":
        _run_api(commands, int(arguments[1]))
    elif part.startswith("socket:"):
        _run_socket(commands, part.removeprefix("socket:"))
    else:
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        _run_together(commands, stop, part.split("+"))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
