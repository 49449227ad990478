"""The parts of the service. `serve` runs each as `python -m handraise.bot.serve.parts PART CONFIG`."""

import itertools
import logging
import os
import pickle
import signal
import socket
import sys
import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from handraise.util.imports import import_without

# Each part imports only what it needs, so that it starts, and restarts, quickly.
if TYPE_CHECKING:
    from handraise.bot.commands.handler import Commands
    from handraise.bot.config.reader import Loaded

REDIS, STARTUP = "redis", "startup"
# How many bytes of standard input are the supervisor's pickled Handover. No file, since a disk can be full.
HANDOVER = "HANDRAISE_HANDOVER_BYTES"
# The descriptor on which a part reports to the supervisor.
REPORTS = "HANDRAISE_REPORTS_FD"


class Report(NamedTuple):
    """What the supervisor needs of the config in force. It reads no config itself."""

    handover: bytes
    data_dir: Path
    has_private_redis: bool
    sockets: dict[str, bool]  # each connector that holds one, and whether it can share a process


def _report(commands: "Commands") -> bytes:
    setup = commands.setup
    # Someone else's connector is promised a process of its own, whose main thread its SDK may need.
    sockets = {
        name: type(setup.connectors[name]).__module__.startswith("handraise.connectors.")
        for name in socket_connectors(setup.loaded)
    }
    handover = pickle.dumps(commands.current.handover())
    return pickle.dumps((handover, setup.data_dir, setup.config.redis is None, sockets))


def _report_reloads(commands: "Commands", supervisor: Connection) -> None:
    told = commands.current.handover()
    while True:
        time.sleep(0.1)
        if (now := commands.current.handover()) != told:
            told = now
            supervisor.send_bytes(_report(commands))


def _start_up(path: Path, url: str, supervisor: Connection) -> int:
    from handraise.bot.serve import startup

    try:
        commands = startup.open_service(path, url)
        supervisor.send_bytes(_report(commands))
        startup.admit_store(commands, supervisor.poll)
        supervisor.send_bytes(_report(commands))
    except Exception as error:
        supervisor.send(error)
        return 1
    return 0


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
    for name in (each.removeprefix("socket:") for each in names if each.startswith("socket:")):
        threading.Thread(target=_keep_socket, args=(commands, name), name=name, daemon=True).start()
    with ThreadPoolExecutor(len(runners) + 1, "part") as pool:
        running: list[Future[Any]] = [
            pool.submit(runners[name], commands, stop) for name in names if name in runners
        ]
        running.append(pool.submit(stop.wait))
        # A signal that reaches another thread is handled only once this one wakes.
        while not wait(running, 0.2, FIRST_COMPLETED).done:
            pass
        stop.set()
    for each in running:
        each.result()


def _keep_socket(commands: "Commands", name: str) -> None:
    """Beside other parts, which a refused credential must not end."""
    _leave_when_settings_change(commands, name)
    for failures in itertools.count():
        try:
            _listen(commands, name)
        except Exception:
            logging.getLogger("handraise.serve").exception("The socket of %s failed; opening it again", name)
        time.sleep(min(0.2 * 2 ** min(failures, 8), 30))


def _listen(commands: "Commands", name: str) -> None:
    from handraise.bot.chat.inbound import ChatFront
    from handraise.connectors.base import Listens

    if isinstance(connector := commands.setup.connectors[name], Listens):
        connector.listen(ChatFront(commands, name))


def _leave_when_settings_change(commands: "Commands", name: str) -> None:
    section = commands.setup.config.connectors[name]

    def watch() -> None:
        while commands.setup.config.connectors.get(name) == section:
            time.sleep(1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()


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
    for number in (signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, signal.SIG_IGN)
    handover = sys.stdin.buffer.read(int(os.environ.get(HANDOVER, 0)))
    threading.Thread(target=_leave_with_supervisor, daemon=True).start()
    if part == REDIS:
        _run_redis(Path(arguments[0]))
    import_without("redis", "opentelemetry")  # or it loads all that the otel extra brings, used or not
    import_without("httpx", "httpx._main")  # its own command line

    from handraise.bot.commands.handler import Commands
    from handraise.bot.directory.current import Current
    from handraise.bot.serve.logs import set_up_logging

    set_up_logging()
    supervisor = Connection(int(os.environ[REPORTS])) if REPORTS in os.environ else None
    if part == STARTUP and supervisor:
        return _start_up(Path(arguments[0]), arguments[1], supervisor)
    current = Current(Path(arguments[0]), pickle.loads(handover) if handover else None)
    commands, stop = Commands(current, time.time), threading.Event()
    signal.signal(signal.SIGHUP, lambda *_: threading.Thread(target=commands.current.reload).start())
    if supervisor:
        threading.Thread(target=_report_reloads, args=(commands, supervisor), daemon=True).start()
    if part == "api":
        _run_api(commands, int(arguments[1]))
    elif part.startswith("socket:") and "+" not in part:
        _leave_when_settings_change(commands, name := part.removeprefix("socket:"))
        _listen(commands, name)
    else:
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        _run_together(commands, stop, part.split("+"))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
