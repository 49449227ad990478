"""A server that is a child process, on its standard input and output."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

from handraise.agent_runtime.gateway.messages import INTERNAL_ERROR, MOST_BYTES, Message, notification
from handraise.agent_runtime.gateway.upstream import NotSent, Upstream, secrets_among
from handraise.util import exact_json

# Clients give the gateway itself about two seconds to end.
_PATIENCE_SECONDS = 1
_LAST_WORDS_SECONDS = 0.2


class Process(Upstream, asyncio.SubprocessProtocol):
    """A protocol and not streams, which tell of an exit only once every helper has closed the pipe too."""

    def __init__(
        self, command: Sequence[str], environment: Mapping[str, str], cwd: str | None = None
    ) -> None:
        super().__init__(secrets_among(environment, command))
        self._child: asyncio.SubprocessTransport | None = None
        self._line = bytearray()
        self._gone = asyncio.Event()  # it has exited, and nothing holds its output
        self._started = asyncio.Event()
        self._starting = asyncio.create_task(self._start(command, environment, cwd))

    async def send(self, message: Message) -> None:
        await self._started.wait()
        self._write(message)

    async def close(self) -> None:
        await self._started.wait()
        self._end(self.cause)
        if (child := self._child) is None:
            return
        self._input.close()
        for ending in ("SIGTERM", "SIGKILL"):
            if child.get_returncode() is None or ending == "SIGKILL":
                await self._until_gone()
            with suppress(ProcessLookupError, PermissionError):
                if sys.platform == "win32":
                    child.kill()
                elif not self._gone.is_set():  # the group, since npx and uvx pass no signal on
                    os.killpg(child.get_pid(), signal.Signals[ending])
        await self._until_gone()
        child.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._child = cast(asyncio.SubprocessTransport, transport)
        self._input = cast(asyncio.WriteTransport, self._child.get_pipe_transport(0))

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        *ends, start = cast(bytes, data).split(b"\n")
        for end in ends:
            line, self._line = self._line + end, bytearray()
            if line.strip() and (message := self._parse(line.decode(errors="replace"))):
                self._receive(message)
        self._line += start
        if len(self._line) > MOST_BYTES:
            self._line.clear()
            self._end(f"The server sent a message of more than {MOST_BYTES >> 20} MB.")

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.pipe_data_received(fd, b"\n")
            asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, self._end_for_good)

    def process_exited(self) -> None:
        asyncio.get_running_loop().call_later(_LAST_WORDS_SECONDS, self._end_for_good)

    def connection_lost(self, exc: Exception | None) -> None:
        self._gone.set()
        self._end_for_good()

    def _end_for_good(self) -> None:
        status = self._child and self._child.get_returncode()
        self._end(
            "The server closed its output." if status is None else f"The server ended with status {status}."
        )

    async def _until_gone(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._gone.wait(), _PATIENCE_SECONDS)

    async def _deliver(self, request: Message, schema: Any, headers: Mapping[str, str]) -> None:
        await self._started.wait()
        if self._child is None or self._child.get_returncode() is not None:
            await self.ended.wait()
            raise NotSent(INTERNAL_ERROR, self.cause)
        self._write(request)

    def _cancel(self, request: Message) -> None:
        self._write(notification("notifications/cancelled", requestId=request["id"]))

    def _write(self, message: Message) -> None:
        if self._child and not self.ended.is_set():
            self._input.write(exact_json.encode(message) + b"\n")

    async def _start(self, command: Sequence[str], environment: Mapping[str, str], cwd: str | None) -> None:
        program, *arguments = command
        if not os.path.dirname(program):
            program = (
                shutil.which(program, path=environment.get("PATH")) or program
            )  # on Windows, npx is npx.cmd
        try:
            await asyncio.get_running_loop().subprocess_exec(
                lambda: self,
                program,
                *arguments,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=None,
                env=environment,
                cwd=cwd,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self._end(f"{command[0]} could not start ({getattr(error, 'strerror', error)}).")
        finally:
            self._started.set()
