"""Serves the one client that started the gateway, on standard input and output."""

import asyncio
import signal
import sys
import threading
from contextlib import suppress
from functools import partial
from typing import IO

from handraise.agent_runtime.gateway import messages
from handraise.agent_runtime.gateway.approvals import Approvals
from handraise.agent_runtime.gateway.gate import Exchange, Settings
from handraise.agent_runtime.gateway.messages import Fault, Message
from handraise.agent_runtime.gateway.relay import Answering, Connect, Relay
from handraise.agent_runtime.protocol.session import Session
from handraise.util import exact_json


async def serve(settings: Settings, session: Session, connect: Connect) -> str | None:
    """Until the client leaves. If the server ends first, gives the cause."""
    approvals, lines, loop = Approvals(session), asyncio.Queue[bytes | Fault](), asyncio.get_running_loop()
    relay = Relay(settings, approvals, connect())
    relay.upstream.unrelated = _write
    reading = asyncio.create_task(_serve_lines(relay, lines))
    # A thread, since standard input may be a file, or a pipe of Windows, which no event loop takes.
    threading.Thread(target=_read, args=(loop, lines), daemon=True).start()
    if sys.platform != "win32":
        for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(ending, reading.cancel)
    ending_first = asyncio.create_task(relay.upstream.ended.wait())
    await asyncio.wait([reading, ending_first], return_when=asyncio.FIRST_COMPLETED)
    cause = relay.upstream.cause if ending_first.done() else None
    reading.cancel()
    await relay.drop_held()
    await asyncio.gather(approvals.settle(), relay.close())
    await session.close_async()
    return cause


def _read(loop: asyncio.AbstractEventLoop, lines: asyncio.Queue[bytes | Fault]) -> None:
    # Not sys.stdin, whose lock this thread would hold as the interpreter exits.
    with suppress(RuntimeError), open(sys.stdin.fileno(), "rb", closefd=False) as source:
        while line := _next_line(source):
            loop.call_soon_threadsafe(lines.put_nowait, line)
        loop.call_soon_threadsafe(lines.put_nowait, b"")


def _next_line(source: IO[bytes]) -> bytes | Fault:
    line = source.readline(messages.MOST_BYTES + 1)
    if len(line) <= messages.MOST_BYTES or line.endswith(b"\n"):
        return line
    end = line[-messages.EDGE_BYTES :]
    while not end.endswith(b"\n") and (more := source.readline(1 << 20)):
        end = (end + more)[-messages.EDGE_BYTES :]
    return messages.too_long(line, end)


async def _serve_lines(relay: Relay, lines: asyncio.Queue[bytes | Fault]) -> None:
    while line := await lines.get():
        if isinstance(line, bytes) and line.isspace():
            continue
        try:
            if isinstance(line, Fault):
                raise line
            message = messages.read(line)
        except Fault as fault:
            _write(fault.reply())
            continue
        if messages.is_request(message):
            relay.start(Exchange(message, _write)).add_done_callback(partial(_respond, message))
            await asyncio.sleep(0)  # so that it sets off before what follows it
        else:
            await relay.tell(message)


def _respond(request: Message, task: Answering) -> None:
    if not task.cancelled():
        outcome = task.result()
        _write(outcome.reply(request["id"]) if isinstance(outcome, Fault) else outcome)


def _write(message: Message) -> None:
    with suppress(BrokenPipeError):  # the client has gone, which the end of its input says too
        sys.stdout.buffer.write(exact_json.encode(message) + b"\n")
        sys.stdout.buffer.flush()
